package blame

import (
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/detect/baseline"
	"github.com/keyheat/keyheat/internal/detect/harm"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// A tally sums some rows. Tallies add and subtract.
type tally struct {
	records, requests, writes, bytes float64
	refused, throttled, hurt         float64
	// workMS is at their classes' usual cost. askedMS has the throttled requests too.
	workMS, askedMS, workSquares float64
	heldOpen, heldOpenMS         float64
	loggedMS, uncountedMS        float64 // costs, as the store gives them
	cost, served                 costs   // the second without the requests that failed, which may have done no work
}

func (t *tally) add(o *tally, times float64) {
	t.records, t.requests, t.writes, t.bytes = t.records+times*o.records, t.requests+times*o.requests, t.writes+times*o.writes, t.bytes+times*o.bytes
	t.refused, t.throttled, t.hurt = t.refused+times*o.refused, t.throttled+times*o.throttled, t.hurt+times*o.hurt
	t.workMS, t.askedMS, t.workSquares = t.workMS+times*o.workMS, t.askedMS+times*o.askedMS, t.workSquares+times*o.workSquares
	t.heldOpen, t.heldOpenMS = t.heldOpen+times*o.heldOpen, t.heldOpenMS+times*o.heldOpenMS
	t.loggedMS, t.uncountedMS = t.loggedMS+times*o.loggedMS, t.uncountedMS+times*o.uncountedMS
	t.cost.add(&o.cost, times)
	t.served.add(&o.served, times)
}

func (t tally) without(part *tally) *tally {
	t.add(part, -1)
	return &t
}

func (t *tally) load(m measure.Measure) float64 {
	switch m {
	case measure.Reads:
		return t.requests - t.writes
	case measure.Writes:
		return t.writes
	case measure.Bytes:
		return t.bytes
	case measure.Throttles:
		return t.throttled
	case measure.Time:
		return t.workMS
	}
	return t.requests
}

func tallyOf(one *reading.Row, place reading.Place) tally {
	t := tally{records: 1, requests: one.Requests(), writes: one.Load(measure.Writes), bytes: one.Load(measure.Bytes)}
	t.workMS = baseline.Load(one, place, measure.Time)
	t.askedMS, t.workSquares = t.workMS, t.workMS*t.workMS
	switch {
	case one.Is(summary.Throttled):
		t.refused, t.throttled, t.askedMS = t.requests, t.requests, t.requests*float64(one.WorkMS)
	case one.Failed():
		t.refused = t.requests
	case one.HeldOpen:
		t.heldOpen, t.heldOpenMS = t.requests, t.requests*float64(one.MedianMS)
	}
	if one.Hurt() || one.Delayed {
		t.hurt = t.requests
	}
	if one.Is(summary.Costed) {
		t.loggedMS = one.Weight * float64(one.CostMS)
	}
	if one.Is(summary.Uncounted) {
		t.uncountedMS = t.loggedMS
	}
	return t
}

// An exhibit is a row under examination.
type exhibit struct {
	*reading.Row
	tally tally
}

// A counted subject has the tally of its rows.
type counted struct {
	reading.Subject
	tally
}

// A census tallies the rows, in all and by subject.
type census struct {
	all      tally
	subjects []counted // in the order first seen
	index    map[reading.ID]int

	everywhere map[reading.ID]*tally // in the whole source; worked out when first needed
}

func (e *examination) gather(leftOut reading.Names) {
	var most int
	for _, s := range e.span.Samples {
		most += len(s.In(e.place))
	}
	e.rows = make([]exhibit, 0, most)
	records := make(map[reading.ID]int32, most)
	for one := range e.span.Rows(e.place) {
		if leftOut.Has(one) || !e.bearsOn(one) {
			continue
		}
		e.rows = append(e.rows, exhibit{one, tallyOf(one, e.place)})
		for _, id := range &one.Subjects {
			if id != 0 {
				records[id]++
			}
		}
	}
	measureCosts(e.rows, e.place, e.Source)

	e.index = map[reading.ID]int{}
	for i := range e.rows {
		one := &e.rows[i]
		e.all.add(&one.tally, 1)
		for f, id := range &one.Subjects {
			if id == 0 {
				continue
			}
			at, seen := e.index[id]
			// Most keys have too few records to be a culprit, unless a collector has summed them.
			if !seen && records[id] < baseline.LeastRecords && !e.Source.Collected() {
				continue
			}
			if !seen {
				at, e.index[id] = len(e.subjects), len(e.subjects)
				e.subjects = append(e.subjects, counted{Subject: one.Subject(reading.Field(f))})
			}
			e.subjects[at].add(&one.tally, 1)
		}
	}
}

// bearsOn keeps a collector's rows apart: probes are no load, and waiting for a lock is no work.
func (e *examination) bearsOn(one *reading.Row) bool {
	if !e.Source.Collected() || !one.Is(summary.Uncounted) {
		return true
	}
	return !one.IsProbe() && (one.Op == series.OpLockWait) == (e.sign != nil && e.sign.Strain == harm.LockQueue)
}

// inSource sums a subject's loads within the scope and outside it.
func (e *examination) inSource(s reading.Subject) *tally {
	if e.everywhere[s.ID] != nil {
		return e.everywhere[s.ID]
	}
	if e.everywhere == nil {
		e.everywhere = map[reading.ID]*tally{}
	}
	total := new(tally)
	for one := range e.span.Rows(reading.WholeSource) {
		if s.ID == reading.Everyone || s.Has(one) {
			total.requests, total.writes = total.requests+one.Requests(), total.writes+one.Load(measure.Writes)
			total.bytes, total.workMS = total.bytes+one.Load(measure.Bytes), total.workMS+baseline.Load(one, reading.WholeSource, measure.Time)
		}
	}
	e.everywhere[s.ID] = total
	return total
}
