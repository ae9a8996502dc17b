package harm

import (
	"math"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/reason"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/detect/baseline"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// A Strain is a sign of harm that one window is enough to show, or empty. Each is also an incident's reason.
type Strain string

// The strains.
const (
	AtCapacity Strain = reason.Capacity
	Throttling Strain = reason.Throttling
	BusyCPU    Strain = reason.CPU
	LockQueue  Strain = reason.LockQueue
	SlowByFeed Strain = reason.Latency
)

// RefusesWork tells a partition that is full from one that may only be unwell.
func (s Strain) RefusesWork() bool { return s == AtCapacity || s == Throttling || s == LockQueue }

// Firm reports a strain that is harm whoever suffers it. Throttles in a log may be a quota doing its job, but not the store's own.
func (s *Sign) Firm(source *policy.Source) bool {
	return s.Strain != "" && (s.Strain != Throttling || s.FedSince != 0 || source.Store == policy.DynamoDB)
}

// addStrain reports whether the sign's place has one.
func (w *watch) addStrain(sign *Sign) bool {
	p, throttleRate := sign.Partition, w.Limits.ThrottleRate
	switch {
	case sign.Place == reading.Origin:
		return false
	case p != nil:
		sign.Strain, sign.FedSince = w.strainOf(p)
	case w.Placed:
		p, throttleRate = &w.Total, w.Limits.SpreadThrottleRate
	default:
		p = &w.Total
	}
	if sign.Strain != AtCapacity && w.throttlesLogged(p, throttleRate) {
		since := w.Start
		if held := w.was.Runs[reading.Ref(sign.Place)]; held.Windows > 0 {
			since = max(held.Start, w.largeFrom())
		}
		others, _, _ := fared(w.Now(), sign.Place, w.quotas(sign, w.Span(since, w.End)))
		if w.Often(uint64(others.throttled), throttleRate) && others.throttled >= w.throttleLine(&sign.Usual)*others.all {
			sign.Strain, sign.FedSince = Throttling, 0
		}
	}
	// The log can tell whose requests are slow, and probes whether a busy CPU matters.
	if (sign.Strain == SlowByFeed && sign.Burn > Faint) || (sign.Strain == BusyCPU && w.Source.Collected() && sign.Large >= LongShare/2) {
		sign.Strain, sign.FedSince = "", 0
	}
	if sign.Strain == "" {
		return false
	}
	strained := w.lasting(&Sign{}, reading.Ref(sign.Place), nil)
	if strained.Level > sign.Level || (strained.Level == sign.Level && strained.Began < sign.Began) {
		sign.Level, sign.Began, sign.Checks = strained.Level, strained.Began, strained.Checks
		h := StrainHarm(w.Reading, w.usual, sign)
		if sign.Signal, sign.Share = h.Signal, h.Now; h.Signal == alert.SignalLocks || h.Signal == alert.SignalLatency {
			sign.Share = 0
		}
	}
	sign.Until = w.End
	return true
}

// strainOf finds all but the throttles in the log.
func (w *watch) strainOf(p *reading.Partition) (why Strain, fedSince int64) {
	feed := &p.Feed
	switch throttles := feed.Value[series.Throttles]; {
	case w.reaches(&p.Logged.Load, &w.Capacity, 2): // every partition is tried in every window, so a sample must be surer
		return AtCapacity, 0
	case feed.Known == [series.NumKinds]bool{}:
	case measure.Share(feed.Value[series.NetBytes], w.Capacity[measure.Bytes]) >= w.Limits.HotAt:
		return AtCapacity, feed.Since[series.NetBytes]
	case throttles >= max(w.Limits.ThrottleRate, w.Limits.ThrottleShare*p.Rates[measure.Requests]):
		return Throttling, feed.Since[series.Throttles]
	case feed.Value[series.CPU] >= min(w.Limits.HotAt, 1):
		return BusyCPU, feed.Since[series.CPU]
	case w.newlyQueued(p):
		return LockQueue, feed.Since[series.LockQueue]
	case w.slowByFeed(p):
		return SlowByFeed, feed.Since[series.LatencyP99]
	}
	return "", 0
}

// newlyQueued is false of a wait that is always there, unless it is too long ever to be usual.
func (w *watch) newlyQueued(p *reading.Partition) bool {
	feed, least := &p.Feed.Value, w.Limits.LockQueue
	usual, known := w.usual.Prompt.Waiters(p.Name)
	isNew := (known || !p.Feed.Known[series.LockWaiters]) && max(feed[series.LockWaiters], feed[series.LockQueue])-usual >= max(least-1, usual)
	return feed[series.HeldUp] >= least || (feed[series.LockQueue] >= least && isNew)
}

// reaches reports a load at hot_at of capacity, with so many standard errors of sampling to spare.
func (w *watch) reaches(load *measure.Load, capacity *measure.Rates, spare float64) bool {
	rates, records := w.Rates(load), load[measure.Requests]
	_, used := reading.Fullest(&rates, capacity)
	if used < w.Limits.HotAt || w.Source.SampleRate == 1 {
		return used >= w.Limits.HotAt
	}
	return 2*records >= w.Limits.MinRecords && used*(1-spare*math.Sqrt((1-w.Source.SampleRate)/float64(records))) >= w.Limits.HotAt
}

func (w *watch) throttlesLogged(p *reading.Partition, rate float64) bool {
	return w.Enough(&p.Logged.Load) && w.Often(p.Logged.Load[measure.Throttles], rate)
}

func (w *watch) throttleLine(usual *baseline.Norm) float64 {
	return 2*usual.Throttled + w.Limits.ThrottleShare
}

// slowByFeed reports a p99 in the metrics that is far over both the usual and the other partitions'.
func (w *watch) slowByFeed(p *reading.Partition) bool {
	fed, usual := p.Feed.Value[series.LatencyP99], w.usual.Prompt.P99(w.Reading, p.Name)
	if usual == 0 || fed < max(w.Limits.LatencyFactor*usual, float64(w.Limits.LatencyFloor)/float64(time.Millisecond)) {
		return false
	}
	return fed >= w.Limits.LatencyFactor*w.MedianP99(p)
}

// StrainHarm gives the figures of a sign's strain.
func StrainHarm(r *reading.Reading, usual *baseline.Baselines, sign *Sign) alert.Harm {
	p := sign.Partition
	if p == nil {
		p = &r.Total
	}
	switch sign.Strain {
	case AtCapacity:
		m, used := reading.Fullest(&p.Rates, &r.Capacity)
		harm := alert.Harm{Signal: alert.SignalCapacity, Now: used}
		if m == measure.Requests {
			harm.Usual = measure.Share(sign.Usual.Rate, r.Capacity[m])
		}
		return harm
	case BusyCPU:
		return alert.Harm{Signal: alert.SignalCPU, Now: p.Feed.Value[series.CPU]}
	case LockQueue:
		return alert.Harm{Signal: alert.SignalLocks, Now: p.Feed.Value[series.LockQueue]}
	case SlowByFeed:
		return alert.Harm{Signal: alert.SignalLatency, Now: p.Feed.Value[series.LatencyP99], Usual: usual.Prompt.P99(r, p.Name)}
	}
	throttled := measure.Share(p.Rates[measure.Throttles], p.Rates[measure.Requests])
	return alert.Harm{Signal: alert.SignalThrottles, Now: min(throttled, 1), Usual: sign.Usual.Throttled}
}
