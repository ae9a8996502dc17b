// Package baseline learns what is usual for a source: how long each class of request
// takes, how each place fares, and how much work each subject brings, on average and at its peak.
package baseline

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// Baselines hold sums that fade over baseline_span.
type Baselines struct {
	Lessons int64         `json:"lessons"`
	Age     time.Duration `json:"age"`     // of the traffic that has been learnt from
	Seconds float64       `json:"seconds"` // the same, faded
	Until   int64         `json:"until"`   // the windows before it have been learnt, or passed over
	// SeenCalm is set once a lesson has had no page open. Paused is set while one keeps it from learning.
	SeenCalm bool `json:"seen_calm,omitempty"`
	Paused   bool `json:"paused,omitempty"`

	Families reading.Families        `json:"families"`
	Classes  map[reading.ID]*class   `json:"classes"`
	Places   map[reading.Place]*norm `json:"places"`
	Store    habits                  `json:"store"`
	Origin   habits                  `json:"origin"`
	// Abandons are by class, and nil until a client has given up.
	Abandons map[reading.ID]abandons `json:"abandons,omitempty"`
	// Missed counts the keys that missed in each window, and Filled those of them that were also written.
	Missed float64 `json:"missed,omitempty"`
	Filled float64 `json:"filled,omitempty"`

	Prompt Prompt `json:"prompt"`

	// described spares each status the sorting of the classes.
	described struct {
		lessons int64
		classes []decision.Class
	}
}

// New returns baselines that have learnt nothing.
func New() Baselines {
	return Baselines{
		Classes: map[reading.ID]*class{}, Places: map[reading.Place]*norm{}, Store: habits{}, Origin: habits{},
		Prompt: Prompt{Keys: map[uint64]*keyBaseline{}, Partitions: map[string]*partitionBaseline{}},
	}
}

// Usable reports that stored baselines have no null for a value, and that they fade rather than grow.
func (b *Baselines) Usable() bool {
	p := &b.Prompt
	return hasNoNil(b.Classes) && hasNoNil(b.Places) && hasNoNil(b.Store) && hasNoNil(b.Origin) &&
		hasNoNil(p.Keys) && hasNoNil(p.Partitions) && 0 <= p.Decay && p.Decay <= 1
}

func hasNoNil[K comparable, V any](m map[K]*V) bool {
	return m != nil && !slices.Contains(slices.Collect(maps.Values(m)), nil)
}

// firstLesson is shorter where the policy wants a baseline sooner.
func firstLesson(limits *policy.Detect) time.Duration {
	return max(min(lessonLength, limits.BaselineAfter/(1+lessonsLate)), limits.Window)
}

// Delay is how long a window's sample may wait to be learnt from.
func Delay(limits *policy.Detect) time.Duration {
	return (1 + lessonsLate) * max(lessonLength, limits.Window)
}

// Known reports that the log has run for baseline_after.
func (b *Baselines) Known(limits *policy.Detect) bool {
	return b.Lessons > 0 && b.Age+lessonsLate*firstLesson(limits) >= limits.BaselineAfter
}

// Trouble is what a window must not teach.
type Trouble struct {
	Places   []reading.Place      // of the open pages
	Subjects map[reading.Ref]bool // that are blamed
	// Ailing are the places with a sign of harm that may yet page.
	Ailing map[reading.Place]bool
	// Pending is set while harm may be on its way to a page for being long, and Slight while none is large.
	Pending, Slight bool
	// Ended is when the trouble of the last page that has resolved was over.
	Ended int64
}

// PassOver gives up the windows that wait to be learnt from, up to a time.
func (b *Baselines) PassOver(until int64) { b.Until = max(b.Until, until) }

// Learn takes in a whole window, and the lesson that is then old enough.
// During a page it learns at most some new classes, unless there has always been one: then it learns the other places.
func (b *Baselines) Learn(r *reading.Reading, trouble Trouble) {
	b.Families.Learn(r.Samples[len(r.Samples)-1])
	b.Prompt.learn(r, trouble)
	b.PassOver(trouble.Ended)
	if b.Paused && len(trouble.Places) == 0 {
		b.PassOver(r.Start)
	}
	paging := len(trouble.Places) > 0
	b.Paused = paging && (b.SeenCalm || slices.ContainsFunc(trouble.Places, func(p reading.Place) bool { return !p.IsPartition() }))
	young := b.Age < warmUp && b.Known(r.Limits)
	held := b.Paused || (young && trouble.Pending) // or a young baseline would take the harm for usual before it could page
	if held {
		b.Store.forgetRises()
		b.Origin.forgetRises()
		if b.Paused && (!young || !trouble.Slight) {
			b.PassOver(r.End)
			return
		}
	}
	for {
		length := max(firstLesson(r.Limits), min(b.Age/lessonsLate, lessonLength))
		waiting := r.Since(b.Until)
		if waiting[0].End <= b.Until {
			return
		}
		// A long gap is missing data, and not a time without traffic.
		start := waiting[0].Start
		if time.Duration(start-b.Until) < lessonsLate*length {
			start = min(start, b.Until)
		}
		end := max(start+int64(length), waiting[0].End)
		if time.Duration(r.End-end) < lessonsLate*length {
			return
		}
		span := r.Span(start, end)
		end = max(end, span.End())
		l := lesson{Span: span, length: time.Duration(end - start)}
		if held {
			b.learnNewClasses(r, l, trouble.Subjects)
		} else {
			l.leavesOut = func(one *reading.Row) bool { return slices.Contains(trouble.Places, one.Place) }
			b.study(r, l, trouble.Places)
		}
		b.Until, b.SeenCalm = end, b.SeenCalm || !paging
	}
}

// A lesson is some windows to learn from.
type lesson struct {
	reading.Span
	length    time.Duration
	leavesOut func(*reading.Row) bool
}

func (l *lesson) each(visit func(*reading.Row)) {
	for one := range l.Rows(reading.WholeSource) {
		if !l.leavesOut(one) {
			visit(one)
		}
	}
}

func (b *Baselines) study(r *reading.Reading, l lesson, leftOut []reading.Place) {
	fade := math.Exp(-measure.Share(float64(l.length), float64(r.Limits.BaselineSpan)))
	b.Lessons++
	b.Age += l.length
	b.Seconds = b.Seconds*fade + l.length.Seconds()
	b.Missed, b.Filled = b.Missed*fade, b.Filled*fade
	b.learnClasses(r, &l, fade, nil)
	b.learnAbandons(&l, fade)
	for _, s := range l.Samples {
		b.Classify(r, s)
		b.Missed, b.Filled = b.Missed+s.Missed, b.Filled+s.Filled
	}
	b.learnPlaces(r.Source, &l, leftOut, fade)
	b.Store.learn(&l, reading.WholeSource, fade)
	b.Origin.learn(&l, reading.Origin, fade)
}

// keepHeaviest halves a table that is full. Ties go by id, so that every replica keeps the same.
func keepHeaviest[ID cmp.Ordered, V any](all map[ID]V, weightOf func(V) float64) {
	if len(all) < maxEntries {
		return
	}
	type weighed struct {
		id     ID
		weight float64
	}
	byWeight := make([]weighed, 0, len(all))
	for id, value := range all {
		byWeight = append(byWeight, weighed{id, weightOf(value)})
	}
	slices.SortFunc(byWeight, func(x, y weighed) int { return cmp.Or(cmp.Compare(y.weight, x.weight), cmp.Compare(x.id, y.id)) })
	for _, light := range byWeight[maxEntries/2:] {
		delete(all, light.id)
	}
}
