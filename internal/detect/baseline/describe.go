package baseline

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// Describe says what is usual, for people to read.
func (b *Baselines) Describe(source *policy.Source, limits *policy.Detect) decision.Usual {
	const classesShown = 12
	all := b.In(&reading.Reading{Source: source, Limits: limits}, reading.WholeSource)
	usual := decision.Usual{Known: b.Known(limits), LearntSeconds: b.Age.Seconds(), Paused: b.Paused, Rate: all.Rate, HurtShare: all.Hurt()}
	if !usual.Known {
		return usual
	}
	if b.described.lessons != b.Lessons {
		b.described.lessons, b.described.classes = b.Lessons, b.busiestClasses(source, limits, classesShown)
	}
	usual.Classes = b.described.classes
	return usual
}

func (b *Baselines) busiestClasses(source *policy.Source, limits *policy.Detect, most int) (shown []decision.Class) {
	var requests float64
	for _, id := range []reading.ID{allAtStore, allAtOrigin} {
		requests += float64(cmp.Or(b.Classes[id], &class{}).Requests)
	}
	ids := slices.SortedFunc(maps.Keys(b.Classes), func(x, y reading.ID) int {
		return cmp.Or(cmp.Compare(b.Classes[y].Requests, b.Classes[x].Requests), cmp.Compare(x, y))
	})
	for _, id := range ids {
		if c := b.Classes[id]; id > allAtOrigin && c.known(limits) && c.MedianMS > 0 && len(shown) < most {
			shown = append(shown, decision.Class{
				Op: c.Op, Family: c.Family, Origin: c.Origin, Share: measure.Share(float64(c.Requests), requests),
				MedianMS: float64(c.MedianMS), SlowMS: c.shownSlowMS(source, limits),
			})
		}
	}
	return shown
}

// shownSlowMS is an objective's latency where one matches the whole family, and 0 if it is never slow.
func (c *class) shownSlowMS(source *policy.Source, limits *policy.Detect) float64 {
	if i := source.ObjectiveOf(c.Family, ""); i >= 0 {
		if ms := source.Objectives[i].LatencyMS(); math.IsInf(ms, 1) {
			return 0
		} else if ms > 0 {
			return ms
		}
	}
	if source.Collected() { // whose only class is its probes
		return float64(min(c.slowMS(limits), mostUsualProbe*marginMS(limits)))
	}
	return float64(c.slowMS(limits))
}
