package history

import (
	"cmp"
	"time"

	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/state/subject"
)

// mostSteps lets a week have steps of 15 minutes.
const mostSteps = 720

// A Step is a roll-up that has yet to be unpacked.
type Step struct {
	From, To time.Time
	packed   packedRollUp
}

// RollUp unpacks it.
func (s Step) RollUp() *RollUp { return s.packed.unpack() }

// Steps returns what is known from a time on, oldest first, in the finest steps of one length that cover it.
// Only such steps can be compared, since a longer one has a higher peak.
func (l *Loads) Steps(source string, since, now time.Time) (steps []Step) {
	all := l.of(source, now)
	var begins time.Time
	for i, s := range all {
		first, _ := s.search(since)
		if all[i] = s[first:]; len(all[i]) > 0 {
			if oldest := all[i][0].unpack().First; begins.IsZero() || oldest.Before(begins) {
				begins = oldest
			}
		}
	}
	if begins.Before(since) {
		begins = since
	}
	mayLack := now.Sub(begins) / 20 // a coarser step reaches a little further back
	for i, s := range all {
		if len(s) == 0 {
			continue
		}
		steps = steps[:0]
		for _, packed := range s {
			steps = append(steps, Step{packed.end.Add(-tiers[i].step), packed.end, packed})
		}
		if len(steps) <= mostSteps && steps[0].From.Sub(begins) <= mayLack {
			break
		}
	}
	return steps
}

// A Point is a subject's highest rate in each measure, in one step.
type Point struct {
	From, To time.Time // as far as the step has windows
	Rates    [measure.Count]subject.Rate
}

// Follow takes a subject through Steps. The source's window says how long before its end each has begun.
func (l *Loads) Follow(source string, of subject.Subject, window time.Duration, since, now time.Time) (points []Point) {
	for _, step := range l.Steps(source, since, now) {
		r := step.RollUp()
		p := Point{From: r.First.Add(-cmp.Or(window, time.Second)), To: r.Peak.At}
		for _, m := range measure.All {
			p.Rates[m] = r.RateOf(of, m)
		}
		points = append(points, p)
	}
	return points
}

// RateOf returns a subject's highest rate in the step.
func (r *RollUp) RateOf(s subject.Subject, m measure.Measure) subject.Rate {
	return s.RateIn(&r.Peak, m, r.MostGroups())
}
