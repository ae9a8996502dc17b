package evidence

import (
	"cmp"
	"slices"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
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

// AbsorbedByKey sorts out what clients kept from the store in a window.
func AbsorbedByKey(r *reading.Reading) map[reading.Ref][]summary.Absorbed {
	byKey := map[reading.Ref][]summary.Absorbed{}
	for _, part := range r.Summary.Absorbed() {
		ref := reading.KeyRef(part.Key)
		byKey[ref] = append(byKey[ref], part)
	}
	return byKey
}

// DemandOf returns the zero Demand for a key that the window knows nothing of.
func DemandOf(r *reading.Reading, key reading.Ref, absorbed []summary.Absorbed) (d Demand) {
	if listed := r.Key(key); listed != nil {
		d.Rate, d.RuleMark = r.Rate(&listed.Low, measure.Requests), listed.RuleMark
		d.writes = d.Rate * measure.Share(listed.Low[measure.Writes], listed.Low[measure.Reads]+listed.Low[measure.Writes])
	}
	for _, part := range absorbed {
		d.add(part, float64(part.Requests)*r.Scale[measure.Requests])
	}
	slices.SortFunc(d.Absorbed, func(a, b alert.Absorption) int {
		return cmp.Or(cmp.Compare(b.Rate, a.Rate), cmp.Compare(a.Action, b.Action))
	})
	d.Rate = Rounded(d.Rate)
	return d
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
	d.Absorbed[i].Rate = Rounded(d.Absorbed[i].Rate + rate)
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
func HarmfulRate(r *reading.Reading, in *alert.Incident, d *Demand) float64 {
	const quarter = 0.25
	e := &in.Evidence
	requests, usual := d.Rate-d.absorbed, e.BaselineRate
	if e.Blame != nil {
		requests, usual = cmp.Or(requests, e.Blame.Rate), e.Blame.UsualRate
	}
	atCapacity := alertinfo.HarmedBy(in, alert.SignalCapacity)
	if atCapacity && e.Capacity > 0 {
		full, others := r.Limits.HotAt*e.Capacity, max(e.PartitionRate-in.Rate.Low, 0)
		room := max(full-others, quarter*full)
		return Rounded(requests * min(measure.Share(room, in.Rate.Low), 1))
	}
	if e.Blame != nil && e.Blame.By == alert.ByCost { // at its new cost, its usual rate is not known to be safe
		usual = 0
	}
	return Rounded(min(usual+quarter*(requests-usual), (1-quarter)*requests))
}
