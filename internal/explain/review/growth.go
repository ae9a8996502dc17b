package review

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/subject"
)

const (
	// A subject grows if its load is this many times what it was.
	leastGrowth = 1.5
	// It must also be this far ahead of the source, or else a busy day would list every key.
	leastLead = 1.25
	// Fewer pairs of steps could agree by chance.
	leastPairs = 4
	// Under this many requests or milliseconds a second, chance alone can double a peak.
	leastRate = 5
)

var growthMeasures = []measure.Measure{measure.Requests, measure.Writes, measure.Bytes, measure.Time}

// Growth is a key or a group whose load has risen. Its rates are the medians of the steps' peaks.
type Growth struct {
	subject.Subject
	Measure string  `json:"measure"`
	Before  float64 `json:"before"`
	// BeforeAtMost says that it was not then among the heaviest, so that Before is only a bound.
	BeforeAtMost bool    `json:"before_at_most,omitempty"`
	Now          float64 `json:"now"`
	Share        float64 `json:"share"`              // of the source's load, now
	Capacity     float64 `json:"capacity,omitempty"` // of a key's partition, or its own
	Sentences
}

// A pair is a step near the period's end, and one that is a fixed time earlier.
type pair struct{ before, now history.Step }

// pairsOf sets the last day beside the first, at the same times of day. Then neither the daily
// cycle nor a scheduled job looks like growth. With under 2 days, it sets the last third beside the first.
func pairsOf(steps []history.Step) []pair {
	if len(steps) == 0 {
		return nil
	}
	end := steps[len(steps)-1].To
	length, step := end.Sub(steps[0].From), steps[0].To.Sub(steps[0].From)
	span, stride := day, day
	if length < 2*day {
		span, stride = length/3, step
	}
	stepAt := func(to time.Time) (int, bool) {
		return slices.BinarySearchFunc(steps, to, func(s history.Step, to time.Time) int { return s.To.Compare(to) })
	}
	first, _ := stepAt(end.Add(-span + 1))
	late := steps[first:]
	for apart := (length - span).Truncate(stride); apart >= span && apart > 0; apart -= stride { // nearer, if the record has a gap
		var pairs []pair
		for _, now := range late {
			if i, found := stepAt(now.To.Add(-apart)); found {
				pairs = append(pairs, pair{steps[i], now})
			}
		}
		if len(pairs) >= max(leastPairs, len(late)/2) {
			return pairs
		}
	}
	return nil
}

// A trend holds a load in the pairs that say something of it. Before is at its highest, and now at its lowest.
type trend struct {
	subject     subject.Subject
	before, now []float64
	unlisted    int // before
}

func (t *trend) add(before, now float64) {
	t.before, t.now = append(t.before, before), append(t.now, now)
}

// factor is what most pairs agree on, so that no surge moves it.
func (t *trend) factor() float64 {
	const fromNothing = 1e6
	ratio := func(before, now float64) float64 {
		if now == before {
			return 1
		}
		return min(now/before, fromNothing)
	}
	var ratios []float64
	for i := range t.now {
		ratios = append(ratios, ratio(t.before[i], t.now[i]))
	}
	return min(median(ratios), ratio(median(t.before), median(t.now)))
}

func median(values []float64) float64 { return quantile(values, 0.5) }

func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1))]
}

// trends are those of one measure. A subject is known by its id until it has been seen enough, since a name can be long.
type trends struct {
	total trend
	byID  map[string]*trend
	least int // pairs
}

func (all *trends) add(before, now *history.RollUp, subjects []subject.Subject, m measure.Measure) {
	all.total.add(before.Peak.Total[m], now.Peak.Total[m])
	for _, s := range subjects {
		was, is := before.RateOf(s, m), now.RateOf(s, m)
		if !was.Known || !is.Known || !was.Listed && !is.Listed {
			continue
		}
		t := cmp.Or(all.byID[s.ID()], &trend{})
		all.byID[s.ID()] = t
		if t.add(was.High, is.Low); len(t.now) == all.least {
			t.subject = s
		}
		if !was.Listed {
			t.unlisted++
		}
	}
}

// tide is how much everything has grown. It goes by the typical key as well, since one subject may have raised the total.
func (all *trends) tide() float64 {
	var keys []float64
	for _, t := range all.byID {
		if t.subject.Of == subject.OfKey && t.unlisted < len(t.now)/2 {
			keys = append(keys, t.factor())
		}
	}
	if len(keys) == 0 {
		return all.total.factor()
	}
	return min(all.total.factor(), median(keys))
}

func trendsOf(pairs []pair) (all [measure.Count]trends) {
	for _, m := range growthMeasures {
		all[m] = trends{byID: map[string]*trend{}, least: max(leastPairs, len(pairs)/3)}
	}
	for _, pair := range pairs {
		before, now := pair.before.RollUp(), pair.now.RollUp()
		subjects := subject.Listed(&now.Peak)
		for _, s := range subject.Listed(&before.Peak) {
			if !slices.Contains(subjects, s) {
				subjects = append(subjects, s)
			}
		}
		subjects = slices.DeleteFunc(subjects, func(s subject.Subject) bool { return s.Of == subject.OfPartition })
		for _, m := range growthMeasures {
			all[m].add(before, now, subjects, m)
		}
	}
	return all
}

func (p period) growing() Section[Growth] {
	section := Section[Growth]{Title: "Growing", Found: []Growth{}}
	pairs := pairsOf(p.steps)
	if len(pairs) == 0 {
		section.Summary = "Too little is on record to tell."
		return section
	}
	all := trendsOf(pairs)
	var found []Growth
	for _, m := range growthMeasures {
		found = p.addGrowth(found, &all[m], m)
	}
	slices.SortFunc(found, func(x, y Growth) int {
		return cmp.Or(cmp.Compare(y.gain(), x.gain()), cmp.Compare(x.Of, y.Of), cmp.Compare(x.Name, y.Name))
	})
	section.keep(found, maxFindings)

	first, last, total := pairs[0], pairs[len(pairs)-1], all[measure.Requests].total
	verdict := "No key or group has outgrown the source."
	if len(found) > 0 {
		verdict = fmt.Sprintf("%d of its keys and groups outgrew the source.", len(found))
	}
	section.Summary = fmt.Sprintf("%s Its own load went from %s to %s. This compares the %s from %s with as long from %s.", verdict,
		phrase.RequestsBeside(median(total.before), median(total.now)), phrase.Requests(median(total.now)),
		phrase.Duration(last.now.To.Sub(first.now.From)), phrase.Minute(first.now.From), phrase.Minute(first.before.From))
	cycle := "A week's history cannot tell growth from a weekly cycle."
	if first.now.To.Sub(first.before.To)%day != 0 {
		cycle = "Under 2 days cannot tell growth from the time of day."
	}
	section.CannotKnow = []string{"Only the heaviest keys and groups are on record, so a smaller one can grow unseen.", cycle}
	return section
}

// gain is the part of the source's load that the growth has added.
func (g Growth) gain() float64 { return g.Share * (1 - g.Before/g.Now) }

// addGrowth gives each subject once, in the first measure in which it has grown.
func (p period) addGrowth(found []Growth, all *trends, m measure.Measure) []Growth {
	needed := max(leastGrowth, leastLead*all.tide())
	for _, t := range all.byID {
		if len(t.now) < all.least || median(t.now) < leastRate || t.factor() < needed || slices.ContainsFunc(found, func(g Growth) bool { return g.Subject == t.subject }) {
			continue
		}
		g := Growth{Subject: t.subject, Measure: m.String(), Before: median(t.before), Now: median(t.now)}
		g.BeforeAtMost, g.Share = t.unlisted > len(t.now)/2 && g.Before > 0, min(measure.Share(g.Now, median(all.total.now)), 1)
		if g.Of == subject.OfKey {
			g.Capacity = p.source.CapacityFor(policy.StoredKey{Name: g.Name}, p.now).Rates()[m]
		}
		g.word()
		found = append(found, g)
	}
	return found
}

func (g *Growth) word() {
	unit, who := phrase.Unit(g.Measure), phrase.Capital(called(g.Subject))
	switch {
	case g.Before == 0:
		g.say("%s is new, with %s.", who, unit.Rate(g.Now))
	case g.BeforeAtMost:
		g.say("%s has %s, from at most %s.", who, unit.Rate(g.Now), unit.Rate(g.Before))
	default:
		g.say("%s has grown %s times, from %s to %s.", who, phrase.Number(g.Now/g.Before), unit.Rate(g.Before), unit.Rate(g.Now))
	}
	share := "That is " + phrase.Percent(g.Share) + " of the source's " + g.Measure
	if g.Capacity > 0 {
		share += ", and " + phrase.Of(g.Now/g.Capacity) + " capacity"
	}
	g.say("%s.", share)
}
