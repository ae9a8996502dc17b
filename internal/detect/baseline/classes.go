package baseline

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// A class is the requests that should take about as long: one operation on one family, from the cache or not.
type class struct {
	Op     string `json:"op,omitempty"`
	Family string `json:"family,omitempty"` // its start, for people to read
	Origin bool   `json:"origin,omitempty"`

	Born     time.Duration `json:"born"` // in the baselines' Age
	Records  float32       `json:"records"`
	Requests float32       `json:"requests"`
	Latency  histogram     `json:"latency,omitzero"`
	Cost     histogram     `json:"cost,omitzero"`

	MedianMS float32 `json:"median_ms"`
	P99MS    float32 `json:"p99_ms"` // which rises only slowly, once it has warmed up
	CostMS   float32 `json:"cost_ms,omitempty"`
}

// Every request is also in one of these classes, which stand in for its own until that is known.
const allAtStore, allAtOrigin reading.ID = 1, 2

// classesOf returns a row's classes: by its shape, by its learnt family, and that of all requests.
func classesOf(one *reading.Row) (ids [3]reading.ID) {
	ids[2] = allAtStore
	if one.Is(summary.ToOrigin) {
		ids[2] = allAtOrigin
	}
	kind := xxh3.HashStringSeed(one.Op, uint64(ids[2])<<16|uint64(one.Flags&summary.Write))
	shape, family := one.Families()
	ids[0] = reading.ID(xxh3.HashStringSeed(shape, kind))
	if ids[1] = ids[0]; family != shape {
		ids[1] = reading.ID(xxh3.HashStringSeed(family, kind))
	}
	return ids
}

func (b *Baselines) learnClasses(r *reading.Reading, l *lesson, fade float64, fixed map[reading.ID]bool) {
	for _, c := range b.Classes {
		c.Records, c.Requests = c.Records*float32(fade), c.Requests*float32(fade)
		c.Latency.fade(fade)
		c.Cost.fade(fade)
	}
	taught := map[reading.ID]*class{}
	l.each(func(one *reading.Row) {
		if one.Is(summary.Refused) || !one.ShowsFate() || !one.Is(summary.Timed|summary.Costed) {
			return
		}
		shape, family := one.Families()
		ids := classesOf(one)
		for i, name := range [...]string{shape, family, ""} {
			if (i == 0 && ids[0] == ids[1]) || fixed[ids[i]] {
				continue
			}
			if c := b.classFor(ids[i], one, name); c != nil {
				c.add(one)
				taught[ids[i]] = c
			}
		}
	})
	for _, c := range taught {
		p99 := c.Latency.quantile(0.99)
		if b.Age-c.Born > warmUp && c.known(r.Limits) && c.P99MS > 0 {
			p99 = min(p99, c.P99MS*float32(math.Exp2(l.length.Hours())))
		}
		if c.Records < 2*float32(r.Limits.MinRecords) { // a rare class is still warming up
			c.Born = b.Age
		}
		c.MedianMS, c.P99MS, c.CostMS = c.Latency.quantile(0.5), p99, c.Cost.quantile(0.5)
	}
	keepHeaviest(b.Classes, func(c *class) float64 { return float64(c.Records) })
}

// learnNewClasses is for a young baseline under slight harm. The requests that it has yet to meet
// may be all that seems slow, and would then raise a page and keep it open for a day.
func (b *Baselines) learnNewClasses(r *reading.Reading, l lesson, blamed map[reading.Ref]bool) {
	known := map[reading.ID]bool{}
	for id, c := range b.Classes {
		known[id] = c.known(r.Limits)
	}
	inBlamedGroup := reading.InGroups(slices.Collect(maps.Keys(blamed))...)
	l.leavesOut = func(one *reading.Row) bool {
		ids := classesOf(one)
		return known[ids[0]] || known[ids[1]] || inBlamedGroup(one) || blamed[reading.KeyRef(one.Key)]
	}
	b.Lessons++
	b.learnClasses(r, &l, 1, known)
}

// classFor returns nil for a new class that there is no room for.
func (b *Baselines) classFor(id reading.ID, one *reading.Row, family string) *class {
	const shownBytes = 100
	if b.Classes[id] == nil && (len(b.Classes) < maxEntries || id <= allAtOrigin) {
		c := &class{Origin: one.Is(summary.ToOrigin), Born: b.Age}
		if id > allAtOrigin { // spelt as copies, since a row's names share its sample's memory
			c.Op, _ = phrase.SpellKey(strings.Clone(one.Op))
			c.Family, _ = phrase.SpellKey(strings.Clone(family[:min(len(family), shownBytes)]))
		}
		if one.IsProbe() {
			c.Family = "probes"
		}
		b.Classes[id] = c
	}
	return b.Classes[id]
}

func (c *class) add(one *reading.Row) {
	c.Records++
	c.Requests += float32(one.Weight)
	if one.Is(summary.Timed) {
		c.Latency.add(one.LatencyMS, one.Weight)
	}
	if one.Is(summary.Costed) {
		c.Cost.add(one.CostMS, one.Weight)
	}
}

func (c *class) known(limits *policy.Detect) bool {
	return c != nil && c.Records >= float32(limits.MinRecords)
}

// marginMS is twice the floor, since a log that rounds to the floor would cross it by rounding alone.
func marginMS(limits *policy.Detect) float32 {
	return float32(2*limits.LatencyFloor) / float32(time.Millisecond)
}

func (c *class) slowMS(limits *policy.Detect) float32 {
	if c == nil || c.P99MS == 0 {
		return 0
	}
	return max(float32(limits.LatencyFactor)*c.P99MS, c.P99MS+marginMS(limits))
}

// workMS is what a request costs the store: as logged, or else its latency when it does not queue.
func (c *class) workMS() float32 {
	if c == nil {
		return 1
	}
	return cmp.Or(c.CostMS, c.MedianMS, 1)
}

// TypicalMS returns the median latency of a cache's hits or of its origin's answers, or 0 if it is unknown.
func (b *Baselines) TypicalMS(place reading.Place, limits *policy.Detect) float64 {
	if c := b.Classes[allIn(place)]; c.known(limits) {
		return float64(c.MedianMS)
	}
	return 0
}

// TypicalWorkMS returns what an ordinary request costs in a place.
func (b *Baselines) TypicalWorkMS(place reading.Place) float64 {
	return float64(b.Classes[allIn(place)].workMS())
}

func allIn(place reading.Place) reading.ID {
	if place == reading.Origin {
		return allAtOrigin
	}
	return allAtStore
}

// Classify judges each of a sample's rows against its class, unless nothing has been learnt since it last did.
func (b *Baselines) Classify(r *reading.Reading, s *reading.Sample) {
	state := [2]int64{b.Lessons + 1, b.Families.Varying}
	if s.Classed == state {
		return
	}
	s.Name(&b.Families)
	s.Classed, s.Troubled = state, map[reading.Place]int{}
	b.excuseUsualAbandons(r.Limits, s)
	var troubled [2]int
	for i := range s.Rows {
		one := &s.Rows[i]
		one.Class = b.classOf(r, one)
		switch {
		case !one.Hurt() && !one.Delayed:
		case one.Is(summary.ToOrigin):
			troubled[1]++
		default:
			troubled[0]++
			if one.Place != "" && !reading.IsSlot(r.Source, one.Partition) {
				s.Troubled[one.Place]++
			}
		}
	}
	s.Troubled[reading.WholeSource], s.Troubled[reading.Origin] = troubled[0], troubled[1]
}

func (b *Baselines) classOf(r *reading.Reading, one *reading.Row) (judged reading.Class) {
	limits, ids := r.Limits, classesOf(one)
	own, all := b.Classes[ids[0]], b.Classes[ids[2]]
	if !own.known(limits) {
		own = cmp.Or(b.Classes[ids[1]], all)
	}
	judged.WorkMS = own.workMS()
	if own != nil && all != nil {
		judged.HeldOpen = own.CostMS == 0 && own.MedianMS > max(heldOpenFactor*all.MedianMS, heldOpenMS)
	}
	switch {
	case one.Is(summary.Uncounted), r.Source.Collected(): // by the store's own account
		judged.WorkMS = one.CostMS
	case judged.HeldOpen:
		judged.WorkMS = all.workMS()
	}
	if all.known(limits) && b.Known(limits) {
		judged.MedianMS, judged.SlowMS = own.MedianMS, own.slowMS(limits)
		if !own.known(limits) { // too few of its kind have been seen to hold it to a stricter line than the rest
			judged.MedianMS, judged.SlowMS = max(own.MedianMS, all.MedianMS), max(judged.SlowMS, all.slowMS(limits))
		}
	}
	if most := mostUsualProbe * marginMS(limits); one.IsProbe() {
		judged.SlowMS = min(cmp.Or(judged.SlowMS, most), most)
	}
	delayedMS := max(delayedFactor*float32(limits.LatencyFactor)*judged.MedianMS, judged.MedianMS+marginMS(limits))
	if judged.Objective = int16(r.Source.ObjectiveOf(one.Key, one.Route)); judged.Objective >= 0 {
		if ms := float32(r.Source.Objectives[judged.Objective].LatencyMS()); ms > 0 {
			judged.SlowMS, delayedMS = ms, max(ms, delayedMS)
		}
	}
	if one.Is(summary.Timed) && judged.SlowMS > 0 {
		judged.Slow = one.LatencyMS > judged.SlowMS
		judged.Delayed = judged.Slow || (one.LatencyMS > delayedMS && !judged.HeldOpen && judged.MedianMS > 0)
	}
	return judged
}
