package verdict

import (
	"cmp"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/reason"
	"github.com/keyheat/keyheat/internal/detect/harm"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// facts are all that decides a finding's kind, reason and severity.
type facts struct {
	scope  alert.Scope
	signal alert.Signal
	strain harm.Strain
	hurts  alert.Victims
	timed  bool // the log has the latencies of the place's requests, or a collector probes it
	firm   bool // the strain is harm whoever suffers it
	// as is the reason, where the sign itself gives one: a key or a table at capacity, or a popular key.
	as string

	ordinary bool // what suffers alone is a large part of the usual traffic

	key    bool
	by     alert.Grounds // empty if nobody is to blame
	isMost bool          // the culprit is most of the scope's requests
	fault  alert.Fault

	wide bool // the partition is the only one, or only the first to feel what is everywhere
	most bool // most partitions are harmed

	cached          bool // the key is one that the cache serves, and it misses
	surged, expired bool // more keys miss; and they used to hit
}

// kind is the table of verdicts. The first row that fits is taken.
func (f *facts) kind() (kind alert.Kind, why string) {
	origin, sign := f.scope == alert.ScopeOrigin, f.signReason()
	switch {
	case f.key && f.by == alert.ByOwnHarm:
		return alert.HotKey, sign
	case f.key && origin && f.cached:
		return alert.Stampede, reason.KeyMisses
	case f.key:
		return alert.HotKey, f.keyReason()
	case origin && f.surged && f.by != alert.ByOwnHarm && f.expired:
		return alert.MassExpiry, reason.MissRatio
	case origin && f.surged && f.by != alert.ByOwnHarm:
		return alert.MissFlood, reason.NewMisses
	case f.scope == alert.ScopePartition && !f.wide:
		return alert.HotPartition, sign
	case f.most:
		return alert.Overload, reason.MostStrained
	}
	return alert.Overload, sign
}

func (f *facts) signReason() string {
	switch {
	case f.scope == alert.ScopeObjective:
		return reason.Objective
	case f.as != "", f.strain != "":
		return cmp.Or(f.as, string(f.strain))
	case f.signal == alert.SignalErrors:
		return reason.Errors
	case f.signal == alert.SignalThrottles:
		return reason.Throttling
	}
	return reason.Latency
}

func (f *facts) keyReason() string {
	switch {
	case f.as != "", f.strain == harm.LockQueue, f.scope == alert.ScopeObjective:
		return f.signReason()
	case f.by == alert.ByCost:
		return reason.KeyCost
	case f.strain == harm.Throttling && f.scope == alert.ScopeSource && f.isMost:
		return reason.KeyThrottleShare
	case f.by == alert.ByShare, f.strain != "" && f.isMost:
		return reason.KeyShare
	}
	return reason.KeyVolume
}

// severity is the table of who is woken. It is empty for what is no news.
func (f *facts) severity() alert.Severity {
	switch {
	case f.hurts == alert.HurtsOthers, f.hurts == alert.HurtsItself && f.ordinary:
		return alert.Page
	case f.strain == harm.BusyCPU && f.timed: // the log would show it if anyone waited
		return alert.Notice
	case f.firm && f.fault == alert.FaultNode && !f.strain.RefusesWork() && !f.most: // it is busy, but its load is ordinary
		return alert.Notice
	case f.hurts == alert.HurtsUnknown:
		return alert.Page
	case f.hurts == alert.HurtsItself && f.signal == alert.SignalThrottles: // a quota is doing its job
		return ""
	case f.hurts == alert.HurtsItself, f.as == reason.KeyPopular, f.cached, f.surged:
		return alert.Notice
	}
	return ""
}

// ownMeasure is the measure of what suffers alone.
func ownMeasure(signal alert.Signal) measure.Measure {
	switch signal {
	case alert.SignalErrors:
		return measure.Errors
	case alert.SignalThrottles:
		return measure.Throttles
	}
	return measure.Time
}

// measureOf is what a verdict's rate is given in.
func measureOf(r *reading.Reading, f *Finding, sign *harm.Sign, culprits measure.Measure) measure.Measure {
	switch {
	case f.Kind == alert.Stampede, f.Kind == alert.MassExpiry, f.Kind == alert.MissFlood:
		return measure.Misses
	case f.Hurts == alert.HurtsItself:
		return ownMeasure(sign.Signal)
	case sign.Strain != harm.AtCapacity, sign.Key != nil, culprits == measure.Time:
		return culprits
	case sign.Partition == nil:
		m, _ := reading.Fullest(&r.Total.Rates, new(r.Source.TableCapacity.Rates()))
		return m
	}
	m, _ := reading.Fullest(&sign.Partition.Rates, &r.Capacity)
	return m
}
