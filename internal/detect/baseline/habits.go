package baseline

import (
	"cmp"
	"math"

	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// Load is what a row brings to a place, in a measure. Its time is its class's usual work, without any waiting.
// A throttled request is no work, and a miss is the origin's.
func Load(one *reading.Row, place reading.Place, m measure.Measure) float64 {
	switch {
	case m != measure.Time:
		return one.Load(m)
	case one.Is(summary.Throttled), one.Is(summary.ToOrigin) && place != reading.Origin:
		return 0
	}
	return one.Weight * float64(one.WorkMS)
}

// habits are the baselines of the subjects. One that has none is taken to be new.
type habits map[reading.ID]*habit

// A habit holds one subject's fading sums.
type habit struct {
	Requests float32 `json:"r"`
	Writes   float32 `json:"w,omitempty"`
	Bytes    float32 `json:"b,omitempty"`
	Failed   float32 `json:"f,omitempty"`
	WorkMS   float32 `json:"t"`
	// Rise is the most work a second in any lesson of a burst. It is a Peak once the burst has ended by itself.
	Rise float32 `json:"u,omitempty"`
	Peak float32 `json:"p,omitempty"`

	records int // in the lesson at hand
}

func (h *habit) add(other *habit, times float32) {
	sum := func(to *float32, more float32) { *to = min(*to+times*more, math.MaxFloat32) }
	sum(&h.Requests, other.Requests)
	sum(&h.Writes, other.Writes)
	sum(&h.Bytes, other.Bytes)
	sum(&h.Failed, other.Failed)
	sum(&h.WorkMS, other.WorkMS)
}

func tally(l *lesson, place reading.Place) map[reading.ID]habit {
	seen := map[reading.ID]habit{}
	l.each(func(one *reading.Row) {
		if place == reading.Origin && !one.Is(summary.ToOrigin) {
			return
		}
		load := func(m measure.Measure) float32 { return float32(Load(one, place, m)) }
		own := habit{Requests: load(measure.Requests), Writes: load(measure.Writes), Bytes: load(measure.Bytes), Failed: load(measure.Errors), WorkMS: load(measure.Time)}
		count := func(id reading.ID) {
			h := seen[id]
			h.add(&own, 1)
			h.records++
			seen[id] = h
		}
		count(reading.Everyone)
		for _, id := range &one.Subjects {
			if id != 0 {
				count(id)
			}
		}
	})
	return seen
}

func (all habits) learn(l *lesson, place reading.Place, fade float64) {
	seen := tally(l, place)
	for id, now := range seen {
		if all[id] == nil && (now.records >= LeastRecords || id == reading.Everyone) {
			all[id] = new(habit)
		}
	}
	peakFade := float32(math.Exp(-float64(l.length) / float64(peakMemory)))
	for id, h := range all {
		now := seen[id]
		h.add(h, float32(fade)-1)
		h.add(&now, 1)
		h.Peak *= peakFade
		work := now.WorkMS / float32(l.length.Seconds())
		if work < h.Rise/2 {
			h.Peak, h.Rise = max(h.Peak, h.Rise), 0
		}
		h.Rise = max(h.Rise, work)
	}
	if everyone := all[reading.Everyone]; everyone != nil {
		keepHeaviest(all, func(h *habit) float64 {
			peak := measure.Share(float64(h.Peak), float64(max(everyone.Peak, everyone.Rise)))
			return max(measure.Share(float64(h.Requests), float64(everyone.Requests)), measure.Share(float64(h.WorkMS), float64(everyone.WorkMS)), peak/10)
		})
	}
}

// forgetRises keeps a burst that has ended in a page from becoming a usual peak.
func (all habits) forgetRises() {
	for _, h := range all {
		h.Rise = 0
	}
}

// A Habit is a subject's usual load a second, in the whole source or at its origin. Its time is work.
type Habit struct {
	Rates     measure.Rates
	RateError float64 // the standard error of its requests, given how few records a young baseline has seen
	PeakMS    float64 // the most work a second that it has brought and taken away again, with no page
}

// Of returns a subject's habit, which is zero if it is new.
func (b *Baselines) Of(r *reading.Reading, place reading.Place, id reading.ID) (usual Habit) {
	all, scope := b.Store, reading.WholeSource
	if place == reading.Origin {
		all, scope = b.Origin, place
	}
	h, everyone, n := cmp.Or(all[id], &habit{}), all[reading.Everyone], b.Places[scope]
	if everyone == nil || n == nil {
		return usual
	}
	rate := func(sum float32) float64 { return measure.Share(float64(sum), b.Seconds) / r.Source.SampleRate }
	usual.Rates = measure.Rates{
		measure.Requests: rate(h.Requests), measure.Reads: rate(h.Requests - h.Writes), measure.Writes: rate(h.Writes),
		measure.Bytes: rate(h.Bytes), measure.Errors: rate(h.Failed), measure.Time: rate(h.WorkMS),
	}
	each := measure.Share(float64(everyone.Requests), float64(n.Records))
	usual.RateError = rate(float32(math.Sqrt(each * (float64(h.Requests) + each))))
	usual.PeakMS = float64(h.Peak) / r.Source.SampleRate
	return usual
}
