package evidence

import (
	"cmp"
	"slices"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// addCollected gives an incident what only a collector knows.
func (c *Case) addCollected(r *reading.Reading, in *alert.Incident) {
	e := &in.Evidence
	e.Probed = c.Harm != nil && slices.Contains([]alert.Signal{alert.SignalLatency, alert.SignalErrors, alert.SignalCPU}, c.Harm.Signal) &&
		slices.ContainsFunc(c.Span.Samples, func(s *reading.Sample) bool { return s.Totals[c.Place].Judged > 0 })
	if c.AtOrigin() {
		e.Lost = new(r.Notes.Lost())
		return
	}
	var name string
	if len(c.Names) > 0 {
		name = c.Names[0].Example.Key
	}
	detail := r.Notes.Detail(in.Partition, name)
	if c.Harm != nil && c.Harm.Signal == alert.SignalLocks {
		if c.Key == nil && name != "" { // the rows of a job queue have a key each, and the same detail
			detail.Lock = cmp.Or(r.Notes.Detail("", c.Names[0].Name()).Lock, detail.Lock)
		}
		e.Lock = detail.Lock
		return
	}
	if c.Key != nil {
		e.Value, in.Op, in.Caller = detail.Value, c.prevailing(reading.Op), c.prevailing(reading.Caller)
	}
}

// prevailing returns the one name in a field that nearly all of the culprit's load has, of the load that has any. Otherwise it is empty.
func (c *Case) prevailing(field reading.Field) string {
	const nearlyAll = 0.75
	var all float64
	loads := map[reading.ID]float64{}
	var leader reading.Subject
	for one := range c.Span.Rows(reading.WholeSource) {
		if s := one.Subject(field); s.ID != 0 && c.owns(one) {
			load := cmp.Or(one.Load(c.Measure), one.Load(measure.Requests))
			all, loads[s.ID] = all+load, loads[s.ID]+load
			if loads[s.ID] > loads[leader.ID] {
				leader = s
			}
		}
	}
	if leader.ID == 0 || loads[leader.ID] < nearlyAll*all {
		return ""
	}
	return leader.Name()
}
