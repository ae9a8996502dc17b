package baseline

import (
	"math"
	"slices"

	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// abandons count a class's requests, and those whose clients gave up. A log with no latencies has them too.
type abandons struct {
	Requests  float32 `json:"requests"`
	Abandoned float32 `json:"abandoned,omitempty"`
}

func (a abandons) plus(one *reading.Row) abandons {
	if a.Requests += float32(one.Requests()); isAbandoned(one) {
		a.Abandoned += float32(one.Requests())
	}
	return a
}

func (a abandons) share() float64 { return measure.Share(float64(a.Abandoned), float64(a.Requests)) }

// exceed reports that clients give up far more often than they usually do, and beyond chance.
func (a abandons) exceed(usual float64) bool {
	chance := abandonErrors * math.Sqrt(usual*(1-usual)/float64(a.Requests))
	return a.share() > min(abandonFactor*usual, (1+usual)/2)+chance
}

func isAbandoned(one *reading.Row) bool { return one.Is(summary.Abandoned) }

// learnAbandons keeps no table until a client has given up.
func (b *Baselines) learnAbandons(l *lesson, fade float64) {
	if b.Abandons == nil {
		l.each(func(one *reading.Row) {
			if b.Abandons == nil && isAbandoned(one) {
				b.Abandons = map[reading.ID]abandons{}
			}
		})
		if b.Abandons == nil {
			return
		}
	}
	for id, a := range b.Abandons {
		b.Abandons[id] = abandons{a.Requests * float32(fade), a.Abandoned * float32(fade)}
	}
	l.each(func(one *reading.Row) {
		ids := classesOf(one)
		for _, id := range slices.Compact(ids[:]) {
			if a, seen := b.Abandons[id]; seen || len(b.Abandons) < maxEntries || id <= allAtOrigin {
				b.Abandons[id] = a.plus(one)
			}
		}
	})
	keepHeaviest(b.Abandons, func(a abandons) float64 { return float64(a.Requests) })
}

// excuseUsualAbandons leaves a request that its client gave up on a failure only if it was kept waiting, and its class has unusually many.
// Long polls and searches as one types end that way all day. With no baseline, none is unusual.
func (b *Baselines) excuseUsualAbandons(limits *policy.Detect, s *reading.Sample) {
	rows := s.In(reading.WholeSource)
	if !slices.ContainsFunc(rows, isAbandoned) {
		return
	}
	now := map[reading.ID]abandons{}
	for _, one := range rows {
		id := b.abandonsOf(limits, one)
		now[id] = now[id].plus(one)
	}
	for _, one := range rows {
		if !isAbandoned(one) {
			continue
		}
		one.Flags &^= summary.Refused
		if id := b.abandonsOf(limits, one); b.Known(limits) && b.keptWaiting(limits, one) && now[id].exceed(b.Abandons[id].share()) {
			one.Flags |= summary.Refused
		}
	}
}

// keptWaiting is false of a client that left within its class's ordinary latency, as when another of its hedged calls won.
func (b *Baselines) keptWaiting(limits *policy.Detect, one *reading.Row) bool {
	for _, id := range classesOf(one) {
		if c := b.Classes[id]; one.Is(summary.Timed) && c.known(limits) {
			return one.LatencyMS > min(c.P99MS, float32(limits.LatencyFactor)*c.MedianMS)
		}
	}
	return true
}

// abandonsOf returns the most exact of a row's classes of which enough is known.
func (b *Baselines) abandonsOf(limits *policy.Detect, one *reading.Row) reading.ID {
	ids := classesOf(one)
	for _, id := range ids[:2] {
		if b.Abandons[id].Requests >= float32(limits.MinRecords) {
			return id
		}
	}
	return ids[2]
}
