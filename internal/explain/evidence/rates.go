package evidence

import (
	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// RateOf returns the load of a case's culprit, or else of its scope.
func RateOf(r *reading.Reading, c *Case, m measure.Measure) alert.Rate {
	rate, lull := r.Total.Rates[m], c.Until < r.End
	switch {
	case m == measure.Time && c.WorkMS > 0:
		rate = c.WorkMS
	case c.Key != nil && len(c.Names) > 0 && (c.Key.Low[m] == 0 || lull): // it comes less than once a window
		rate = c.load(c.Span, m)
	case c.Key != nil:
		return bounds(r.Rate(&c.Key.Low, m), r.Rate(&c.Key.High, m))
	case len(c.Names) > 0 && unitOf(r.Source, m) != "": // rows count requests, and not units
		rate *= measure.Share(c.load(c.Span, m), c.Span.Load(reading.WholeSource, reading.AnyRow, m))
	case len(c.Names) > 0: // from this window if that has enough of them, since a flood may have only just begun
		if rate = c.load(r.Now(), m); lull || c.Queued || c.load(r.Now(), measure.Requests) < float64(r.Limits.MinRecords)*r.Scale[measure.Requests] {
			rate = c.load(c.Span, m)
		}
	case m == measure.Requests && (c.Objective != nil || (c.Queued && (c.Kind == alert.HotPartition || c.AtOrigin()))):
		rate = c.Rate
	case c.Kind == alert.HotPartition:
		rate = c.Partition.Rates[m]
	case c.Kind == alert.Overload && m == measure.Bytes:
		var fed float64
		for _, p := range r.Present {
			fed += p.Rates[m]
		}
		rate = max(rate, fed)
	}
	return bounds(rate, rate)
}

// PresentRate returns the load that an incident's culprit, or else its place, has in this window.
func PresentRate(r *reading.Reading, in *alert.Incident, about reading.Ref) alert.Rate {
	m, _ := measure.Parse(in.Measure)
	c := &Case{Kind: in.Kind, Key: r.Key(about), Partition: r.Partition(in.Partition), Until: r.End}
	switch {
	case in.Key != "" && c.Key == nil:
		return bounds(0, r.Rate(new(r.Summary.Absent()), m))
	case in.Key == "" && in.Evidence.Blame != nil:
		now := r.Now()
		rate := r.Total.Rates[m] * measure.Share(now.Load(reading.WholeSource, reading.InGroups(about), m), now.Load(reading.WholeSource, reading.AnyRow, m))
		return bounds(rate, rate)
	}
	return RateOf(r, c, m)
}

// PresentStrain returns the figure that the store, and not its requests' fate, now gives for an incident's signal.
func PresentStrain(r *reading.Reading, in *alert.Incident, about reading.Ref) (now float64, known bool) {
	p := &r.Total
	if in.Partition != "" && in.Evidence.Scope != alert.ScopeSource {
		p = r.Partition(in.Partition)
	}
	switch in.Harm.Signal {
	case alert.SignalCapacity:
		if in.Evidence.OwnCapacity || in.Partition == "" {
			return measure.Share(PresentRate(r, in, about).Low, in.Evidence.Capacity), true
		}
		_, used := reading.Fullest(&p.Rates, &r.Capacity)
		return used, true
	case alert.SignalThrottles:
		return min(measure.Share(p.Rates[measure.Throttles], p.Rates[measure.Requests]), 1), p.Rates[measure.Requests] > 0
	case alert.SignalCPU:
		return p.Feed.Value[series.CPU], p.Feed.Known[series.CPU]
	case alert.SignalLocks:
		return p.Feed.Value[series.LockQueue], p.Feed.Known[series.LockQueue]
	case alert.SignalMisses:
		return r.Total.Rates[measure.Misses], true
	}
	return 0, false
}

func bounds(low, high float64) alert.Rate {
	return alert.Rate{Low: Rounded(low), High: new(Rounded(high))}
}

func unitOf(source *policy.Source, m measure.Measure) string {
	if source.Store != policy.DynamoDB {
		return ""
	}
	return map[measure.Measure]string{measure.Reads: "read units", measure.Writes: "write units"}[m]
}
