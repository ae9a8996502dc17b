package baseline

import (
	"cmp"
	"slices"
	"time"

	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// A norm holds one place's fading sums. The first two are exact, and the rest are over its sampled rows.
type norm struct {
	Seconds  float32 `json:"seconds"`
	Requests float32 `json:"requests"`

	Records   float32 `json:"records"`
	Sampled   float32 `json:"sampled"`
	WorkMS    float32 `json:"work_ms"`
	Judged    float32 `json:"judged"`
	Failed    float32 `json:"failed,omitempty"`
	Throttled float32 `json:"throttled,omitempty"`
	Slow      float32 `json:"slow,omitempty"`
	Delayed   float32 `json:"delayed,omitempty"`
	Timed     float32 `json:"timed,omitempty"`
	MS        float32 `json:"ms,omitempty"`
	Misses    float32 `json:"misses,omitempty"`

	Seen time.Duration `json:"seen"` // in the baselines' Age
}

func (n *norm) sums() []*float32 {
	return []*float32{&n.Seconds, &n.Requests, &n.Records, &n.Sampled, &n.WorkMS, &n.Judged, &n.Failed, &n.Throttled, &n.Slow, &n.Delayed, &n.Timed, &n.MS, &n.Misses}
}

func (n *norm) add(one *reading.Row, place reading.Place) {
	if n == nil {
		return
	}
	weight := float32(one.Weight)
	n.Records++
	n.Sampled += float32(one.Requests())
	n.WorkMS += float32(Load(one, place, measure.Time))
	n.Misses += float32(one.Load(measure.Misses))
	if !one.JudgedIn(place) {
		return
	}
	n.Judged += weight
	switch {
	case one.Is(summary.Throttled):
		n.Throttled += weight
	case one.Failed():
		n.Failed += weight
	case one.Slow:
		n.Slow += weight
	case one.Delayed:
		n.Delayed += weight
	}
	if one.Is(summary.Timed) && !one.Hurt() && !one.HeldOpen {
		n.Timed, n.MS = n.Timed+weight, n.MS+weight*one.LatencyMS
	}
}

func (b *Baselines) learnPlaces(source *policy.Source, l *lesson, leftOut []reading.Place, fade float64) {
	for place, n := range b.Places {
		if b.Age-n.Seen > warmUp {
			delete(b.Places, place)
		}
		for _, sum := range n.sums() {
			*sum *= float32(fade)
		}
	}
	for _, s := range l.Samples {
		for place, total := range s.Totals {
			if total == (reading.Total{}) || slices.Contains(leftOut, place) {
				continue
			}
			if b.Places[place] == nil {
				b.Places[place] = new(norm)
			}
			b.Places[place].Requests += float32(total.Requests)
			b.Places[place].Seen = b.Age
		}
	}
	for i := range source.Objectives {
		place := reading.ObjectivePlace(&source.Objectives[i])
		b.Places[place] = cmp.Or(b.Places[place], new(norm))
		b.Places[place].Seen = b.Age
	}
	for _, n := range b.Places {
		n.Seconds += float32(l.length.Seconds())
	}
	l.each(func(one *reading.Row) {
		b.Places[reading.WholeSource].add(one, reading.WholeSource)
		b.Places[one.Place].add(one, one.Place)
		served := reading.WholeSource
		if one.Is(summary.ToOrigin) {
			served = reading.Origin
			b.Places[served].add(one, served)
		}
		if objective := b.Places[one.Under(source)]; objective != nil {
			objective.Requests += float32(one.Requests())
			objective.add(one, served)
		}
	})
	keepHeaviest(b.Places, func(n *norm) float64 { return float64(n.Requests) })
}

// A Norm is what is usual in one place.
type Norm struct {
	Known        bool
	Rate, WorkMS float64 // a second
	MeanMS       float64 // of the requests that are not hurt
	// These are shares of the requests, and no request is in two of them.
	Failed, Throttled, Slow, Delayed float64
	// Missed is the share that missed the cache.
	Missed float64
}

// Hurt is the share of requests that are hurt.
func (n *Norm) Hurt() float64 { return min(n.Failed+n.Throttled, mostUsualFailures) + n.Slow }

// In returns a place's norm. A partition that is new or seldom sampled is held to the source's standards.
func (b *Baselines) In(r *reading.Reading, place reading.Place) Norm {
	own, source := b.Places[place], b.Places[reading.WholeSource]
	if !b.Known(r.Limits) || source == nil {
		return Norm{}
	}
	share := func(part, all float32) float64 { return measure.Share(float64(part), float64(all)) }
	usual := Norm{Known: true}
	switch {
	case own != nil:
		usual.Rate = share(own.Requests, own.Seconds) / r.Source.SampleRate
	case place.IsPartition():
		usual.Rate = share(source.Requests, source.Seconds) / r.Source.SampleRate / float64(max(r.Known, 1))
	default:
		return usual
	}
	n := own
	if place.IsPartition() && (own == nil || own.Records < float32(r.Limits.MinRecords)) {
		n = source
	}
	usual.WorkMS, usual.MeanMS, usual.Missed = usual.Rate*share(n.WorkMS, n.Sampled), share(n.MS, n.Timed), share(n.Misses, n.Sampled)
	usual.Failed, usual.Throttled = min(share(n.Failed, n.Judged), mostUsualFailures), min(share(n.Throttled, n.Judged), mostUsualFailures)
	usual.Slow, usual.Delayed = share(n.Slow, n.Judged), share(n.Delayed, n.Judged)
	return usual
}

// Fills returns the keys that usually miss in a second, and the share of them that is written in the same window.
func (b *Baselines) Fills() (missed, filledShare float64) {
	return measure.Share(b.Missed, b.Seconds), measure.Share(b.Filled, b.Missed)
}
