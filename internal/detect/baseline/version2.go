package baseline

import (
	"math"
	"time"

	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// Version2 is the baselines of checkpoints up to that version, which knew no classes.
type Version2 struct {
	Prompt
	Partitions map[string]struct {
		partitionBaseline
		Requests average `json:"requests"`
		Health   *health `json:"health"`
	} `json:"partitions"`

	Requests       average `json:"requests"`
	Source         *health `json:"source"`
	OriginRequests average `json:"origin_requests"`
	Origin         *health `json:"origin"`
	Missed         average `json:"missed"`
	Filled         average `json:"filled"`
	Mix            struct{ Store, Origin map[reading.ID]usage }
}

type health struct {
	Latencies struct {
		Count, MS, Log float64
		LogSquares     float64 `json:"log_squares"`
	}
	Outcomes  struct{ Requests, Slow, Errors float64 }
	Throttles float64
}

type usage struct{ R, W, B, K, C float32 }

// Migrate carries over the prompt baselines. The rest is learnt afresh, in baseline_after, unless a page is open:
// nothing is learnt during one, so until it ends every request is held to the line that all of them had.
func (old *Version2) Migrate(source *policy.Source, limits *policy.Detect, paging bool) Baselines {
	b := New()
	old.Prompt.Partitions = b.Prompt.Partitions
	b.Prompt = old.Prompt
	for name, p := range old.Partitions {
		b.Prompt.Partitions[name] = &p.partitionBaseline
	}
	b.Age = min(time.Duration(old.Requests.Windows)*limits.Window, warmUp)
	if !paging || b.Age < limits.BaselineAfter {
		b.Age = 0
		return b
	}
	b.Lessons, b.Seconds, b.SeenCalm = 1, b.Age.Seconds(), true
	windows := b.Seconds / limits.Window.Seconds()
	b.Missed, b.Filled = float64(old.Missed.Mean)*windows, float64(old.Filled.Mean)*windows
	logged := func(rate average) float32 { return rate.Mean * float32(b.Seconds*source.SampleRate) }

	old.carryClass(&b, allAtStore, old.Source, old.Mix.Store)
	old.carryClass(&b, allAtOrigin, old.Origin, old.Mix.Origin)
	b.carryPlace(reading.WholeSource, logged(old.Requests), old.Source)
	b.carryPlace(reading.Origin, logged(old.OriginRequests), old.Origin)
	for name, p := range old.Partitions {
		if len(b.Places) < maxEntries && !reading.IsSlot(source, name) {
			b.carryPlace(reading.PlaceOf(name), logged(p.Requests), p.Health)
		}
	}
	b.Store.carry(old.Mix.Store, b.Places[reading.WholeSource])
	b.Origin.carry(old.Mix.Origin, b.Places[reading.Origin])
	return b
}

func (old *Version2) carryClass(b *Baselines, id reading.ID, h *health, mix map[reading.ID]usage) {
	const z99, p99OverMedian = 2.33, 2 // of a log-normal distribution; the second is a guess
	c := &class{Origin: id == allAtOrigin, Born: b.Age}
	switch {
	case h != nil && h.Latencies.Count > 0:
		l := &h.Latencies
		meanLog := l.Log / l.Count
		spread := math.Sqrt(max(l.LogSquares/l.Count-meanLog*meanLog, 0))
		c.Records, c.MedianMS, c.P99MS = float32(l.Count), float32(math.Exp(meanLog)), float32(math.Exp(meanLog+z99*spread))
	case h == nil && id == allAtStore: // version 1 kept only each partition's p99
		for _, p := range old.Partitions {
			c.Records, c.P99MS = max(c.Records, float32(p.P99.Windows)), max(c.P99MS, p.P99.Mean)
		}
		c.MedianMS = c.P99MS / p99OverMedian
	}
	c.CostMS = float32(measure.Share(float64(mix[reading.Everyone].C), float64(mix[reading.Everyone].K)))
	if finite := c.P99MS + c.CostMS + c.Records; c.Records > 0 && finite < math.MaxFloat32 {
		b.Classes[id] = c
	}
}

func (b *Baselines) carryPlace(place reading.Place, requests float32, h *health) {
	n := &norm{Seconds: float32(b.Seconds), Requests: requests, Records: requests, Sampled: requests, Judged: requests, Timed: 1, Seen: b.Age}
	n.WorkMS, n.MS = requests*float32(b.TypicalWorkMS(place)), float32(b.TypicalWorkMS(place))
	if h != nil {
		part := func(count float64) float32 {
			return requests * float32(min(measure.Share(count, h.Outcomes.Requests), 1))
		}
		n.Slow, n.Failed, n.Throttled = part(h.Outcomes.Slow), part(h.Outcomes.Errors), part(h.Throttles)
		// Slow classes were always far over the median of all requests, so that is no sign.
		n.Delayed, n.MS = requests, float32(measure.Share(h.Latencies.MS, h.Latencies.Count))
	}
	b.Places[place] = n
}

// carry turns usages, which were shares of everyone's, into sums.
func (all habits) carry(mix map[reading.ID]usage, n *norm) {
	each := float32(measure.Share(float64(n.Requests), float64(mix[reading.Everyone].R)))
	work := float32(measure.Share(float64(n.WorkMS), float64(n.Requests)))
	for id, u := range mix {
		all[id] = new(habit)
		all[id].add(&habit{Requests: u.R, Writes: u.W, Bytes: u.B, WorkMS: u.R * work}, each)
	}
}
