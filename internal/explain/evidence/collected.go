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
	e.Store = r.Source.Store
	e.Probed = c.Harm != nil && slices.Contains([]alert.Signal{alert.SignalLatency, alert.SignalErrors, alert.SignalCPU}, c.Harm.Signal) &&
		slices.ContainsFunc(c.Span.Samples, func(s *reading.Sample) bool { return s.Totals[c.Place].Judged > 0 })
	if c.AtOrigin() {
		if e.Lost = new(c.Lost); e.Lost.Evicted > 0 {
			e.Prefix = c.mostWritten(r)
		}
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

// mostWritten returns the prefix that has most of the writes whose keys are known, or nil.
func (c *Case) mostWritten(r *reading.Reading) *alert.Share {
	writes := func(one *reading.Row) float64 { return one.Load(measure.Writes) }
	leader, share := c.leader(reading.LongPrefix, writes)
	if share < r.Limits.BlameShare {
		return nil
	}
	return &alert.Share{Name: leader.Name(), Share: Rounded(share)}
}

// prevailing returns the one name in a field that nearly all of the culprit's load has, of the load that has any. Otherwise it is empty.
func (c *Case) prevailing(field reading.Field) string {
	const nearlyAll = 0.75
	leader, share := c.leader(field, func(one *reading.Row) float64 {
		if !c.owns(one) {
			return 0
		}
		return cmp.Or(one.Load(c.Measure), one.Load(measure.Requests))
	})
	if share < nearlyAll {
		return ""
	}
	return leader.Name()
}

// leader returns the subject in a field that has the most of some load, with its share of the rows that have any subject there.
func (c *Case) leader(field reading.Field, loadOf func(*reading.Row) float64) (leader reading.Subject, share float64) {
	var all float64
	loads := map[reading.ID]float64{}
	for one := range c.Span.Rows(reading.WholeSource) {
		if s := one.Subject(field); s.ID != 0 {
			all, loads[s.ID] = all+loadOf(one), loads[s.ID]+loadOf(one)
			if loads[s.ID] > loads[leader.ID] {
				leader = s
			}
		}
	}
	return leader, measure.Share(loads[leader.ID], all)
}
