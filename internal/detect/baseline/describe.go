package baseline

import (
	"cmp"
	"maps"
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
		b.described.lessons, b.described.classes = b.Lessons, b.busiestClasses(limits, classesShown)
	}
	usual.Classes = b.described.classes
	return usual
}

func (b *Baselines) busiestClasses(limits *policy.Detect, most int) (shown []decision.Class) {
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
				MedianMS: float64(c.MedianMS), SlowMS: float64(c.slowMS(limits)),
			})
		}
	}
	return shown
}
