package evidence

import (
	"math"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// A Toll is a running count of requests, for an incident's impact.
type Toll struct {
	Hurt   float64 `json:"hurt,omitempty"`
	Failed float64 `json:"failed,omitempty"`
	Of     float64 `json:"of,omitempty"`
	Until  int64   `json:"until,omitempty"` // the end of the last window that is counted
}

// Plus adds the windows of a time that are not yet counted, without some requests.
func (t Toll) Plus(r *reading.Reading, from, until int64, leftOut func(*reading.Row) bool) Toll {
	for _, s := range r.Samples {
		if s.End <= max(from, t.Until) || s.Start >= until {
			continue
		}
		var all, slow, delayed float64
		for _, one := range s.Identify(r.Families).In(reading.WholeSource) {
			if !one.ShowsFate() || leftOut(one) {
				continue
			}
			weight := one.Weight / r.Source.SampleRate
			switch all += weight; {
			case one.Is(summary.Refused):
				t.Failed, t.Hurt = t.Failed+weight, t.Hurt+weight
			case one.Slow:
				slow += weight
			case one.Delayed:
				delayed += weight
			}
		}
		if 2*(slow+delayed) > all { // as in the judge, a delay counts only if most requests have one
			slow += delayed
		}
		t.Hurt, t.Of, t.Until = t.Hurt+slow, t.Of+all, s.End
	}
	return t
}

// Impact is nil if no request has been counted.
func (t Toll) Impact() *alert.Impact {
	if t.Of == 0 {
		return nil
	}
	return &alert.Impact{Hurt: uint64(math.Round(t.Hurt)), Failed: uint64(math.Round(t.Failed)), Of: uint64(math.Round(t.Of))}
}
