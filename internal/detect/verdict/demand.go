package verdict

import (
	"cmp"
	"slices"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/feed/metric"
	"github.com/keyheat/keyheat/internal/measure"
	"github.com/keyheat/keyheat/internal/summary"
)

// A remedy that absorbs less of a key's demand than this makes no difference.
const leastAbsorbed = 0.05

// Demand is all that was asked of one key in a window, in requests a second.
type Demand struct {
	Rate     float64
	Absorbed []alert.Absorption // the largest first
	RuleMark uint32

	absorbed, writes float64
}

// DemandOf returns the zero Demand for a key that the window knows nothing of.
func DemandOf(r *Reading, key Subject) (d Demand) {
	if listed := keyOf(r, key); listed != nil {
		d.Rate, d.RuleMark = r.rate(&listed.Low, measure.Requests), listed.RuleMark
		d.writes = d.Rate * measure.Share(listed.Low[measure.Writes], listed.Low[measure.Reads]+listed.Low[measure.Writes])
	}
	for _, part := range absorbedOf(r, key) {
		d.add(part, float64(part.Requests)*r.scale[measure.Requests])
	}
	slices.SortFunc(d.Absorbed, func(a, b alert.Absorption) int {
		return cmp.Or(cmp.Compare(b.Rate, a.Rate), cmp.Compare(a.Action, b.Action))
	})
	d.Rate = rounded(d.Rate)
	return d
}

func absorbedOf(r *Reading, key Subject) []summary.Absorbed {
	if r.absorbed == nil {
		r.absorbed = map[Subject][]summary.Absorbed{}
		for _, part := range r.summary.Absorbed() {
			subject := keySubject(part.Key)
			r.absorbed[subject] = append(r.absorbed[subject], part)
		}
	}
	return r.absorbed[key]
}

func (d *Demand) add(part summary.Absorbed, rate float64) {
	d.Rate += rate
	d.absorbed += rate
	d.RuleMark = part.RuleMark
	if part.Write {
		d.writes += rate
	}
	i := slices.IndexFunc(d.Absorbed, func(a alert.Absorption) bool { return a.Action == part.Remedy })
	if i < 0 {
		i = len(d.Absorbed)
		d.Absorbed = append(d.Absorbed, alert.Absorption{Action: part.Remedy})
	}
	d.Absorbed[i].Rate = rounded(d.Absorbed[i].Rate + rate)
}

// Relieved reports that clients keep a part of the demand from the store.
func (d *Demand) Relieved() bool { return measure.Share(d.absorbed, d.Rate) >= leastAbsorbed }

// Of names the kind of request that nearly all of the demand is.
func (d *Demand) Of() measure.Measure {
	const nearlyAll = 0.99
	switch writes := measure.Share(d.writes, d.Rate); {
	case writes >= nearlyAll:
		return measure.Writes
	case 1-writes >= nearlyAll:
		return measure.Reads
	}
	return measure.Requests
}

// HarmfulRate estimates the least request rate at which an incident's key does harm, from the
// window that the incident describes. It errs low, since a remedy that lapses too soon flaps.
// It is 0 where the store does not count the key's requests.
func HarmfulRate(r *Reading, in *alert.Incident, d *Demand) float64 {
	const quarter = 0.25
	e := &in.Evidence
	requests, usual := d.Rate-d.absorbed, e.BaselineRate
	if e.Blame != nil {
		requests, usual = cmp.Or(requests, e.Blame.Rate), e.Blame.UsualRate
	}
	atCapacity := in.Harm != nil && in.Harm.Signal == alert.SignalCapacity
	if atCapacity && e.Capacity > 0 {
		full, others := r.limits.HotAt*e.Capacity, max(e.PartitionRate-in.Rate.Low, 0)
		room := max(full-others, quarter*full)
		return rounded(requests * min(measure.Share(room, in.Rate.Low), 1))
	}
	if e.Blame != nil && e.Blame.By == alert.ByCost { // at its new cost, its usual rate is not known to be safe
		usual = 0
	}
	return rounded(min(usual+quarter*(requests-usual), (1-quarter)*requests))
}

// A Condition is how the place of an incident fares in one window.
type Condition struct {
	Harm     *alert.Harm // by the incident's signal; nil if the window does not show it
	Unwell   bool        // in this window
	Troubled bool        // in this window or lately
}

// ConditionOf looks at the place where an incident's harm was measured.
func ConditionOf(r *Reading, in *alert.Incident, key Subject) (c Condition) {
	p := cmp.Or(r.byName[in.Partition], &r.total)
	if p == &r.total && in.Partition != "" && in.Evidence.Scope != alert.ScopeSource {
		p = unlogged(in.Partition)
	}
	s := &p.scope
	if in.Evidence.Scope == alert.ScopeOrigin {
		s = &r.origin
	}
	if !in.Evidence.OwnCapacity {
		c.Unwell, c.Troubled = s.unwell(), s.unwell() || s.troubled()
	}
	if in.Harm == nil {
		return c
	}
	now, known := presentValue(r, in, key, p, s)
	if known {
		c.Harm = &alert.Harm{Signal: in.Harm.Signal, Usual: in.Harm.Usual, Now: rounded(now)}
	}
	return c
}

func presentValue(r *Reading, in *alert.Incident, key Subject, p *Partition, s *scope) (now float64, known bool) {
	switch in.Harm.Signal {
	case alert.SignalCapacity:
		if in.Evidence.OwnCapacity || in.Partition == "" {
			return measure.Share(PresentRate(r, in, key).Low, in.Evidence.Capacity), true
		}
		_, used := fullest(&p.rates, &r.capacity)
		return used, true
	case alert.SignalLatency:
		return s.now.mean(), s.now.Count > 0
	case alert.SignalErrors:
		return measure.Share(s.now.Errors, s.now.Requests), s.now.Requests > 0
	case alert.SignalThrottles:
		return min(measure.Share(p.rates[measure.Throttles], p.rates[measure.Requests]), 1), p.rates[measure.Requests] > 0
	case alert.SignalCPU:
		return p.feed.value[metric.CPU], p.feed.known[metric.CPU]
	case alert.SignalLocks:
		return p.feed.value[metric.LockQueue], p.feed.known[metric.LockQueue]
	case alert.SignalMisses:
		return r.total.rates[measure.Misses], true
	}
	return 0, false
}

// CulpritName returns the name of the key or group that a finding blames, or nothing.
func CulpritName(r *Reading, f *Finding) string {
	var in alert.Incident
	nameSubjects(r, f, &in)
	if culprits := in.Culprits(); len(culprits) > 0 {
		return culprits[0].Name
	}
	return ""
}
