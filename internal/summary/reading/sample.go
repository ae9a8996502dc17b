package reading

import (
	"slices"

	"github.com/keyheat/keyheat/internal/base/family"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary"
)

// MaxPlaces is how many of a window's partitions have their requests counted exactly in its sample.
const MaxPlaces = 2048

// A Sample is the rows of one window. It is kept a while, since harm is told over many windows and baselines learn late.
type Sample struct {
	Start, End int64
	Rows       []Row
	// Totals are each place's exact counts, which the rows only estimate.
	Totals map[Place]Total
	// Missed estimates the keys that missed, and Filled those of them that were also written.
	Missed, Filled float64

	// Classed is the state of the baselines by which the rows were last given their Class.
	Classed [2]int64
	// Troubled counts each place's rows that were then hurt or delayed.
	Troubled map[Place]int

	in                map[Place][]*Row
	named, identified int64 // one more than the Families' Varying when that was done
}

// A Total counts a place's logged requests: all of them, and those whose fate is its own doing.
type Total struct{ Requests, Judged float64 }

// A Row is one sampled record.
type Row struct {
	summary.Row
	Class
	Subjects [fieldCount]ID // set in the samples of a Span
	Place    Place          // its partition, or empty

	shape, family string
	declared      bool // its shape is its route, or a pattern of the policy's
	mute          bool // it cannot show how a request fared
}

// Class is what the baselines make of a request, from those of its kind.
type Class struct {
	MedianMS, SlowMS float32 // 0 while unknown
	WorkMS           float32 // what it usually costs the store
	// HeldOpen marks a kind that takes so long that it must be waiting, as a long poll does.
	HeldOpen  bool
	Objective int16 // among the source's, or -1
	// Slow is past SlowMS. Delayed is far past the median, which counts only if most requests are.
	Slow, Delayed bool
}

// Hurt reports a request that failed, was throttled or was slow.
func (one *Row) Hurt() bool { return one.Slow || one.Is(summary.Refused) }

// JudgedIn is false of a request whose fate is another place's doing: a miss is the origin's, and not the cache's.
func (one *Row) JudgedIn(place Place) bool {
	return one.ShowsFate() && one.Is(summary.ToOrigin) == (place == Origin)
}

// ShowsFate is false of a sum with no requests. Of a collector's rows, it is true only of the probes.
func (one *Row) ShowsFate() bool { return !one.mute }

// Under returns the place of the objective that the row falls under, or nothing.
func (one *Row) Under(source *policy.Source) Place {
	if one.Objective < 0 {
		return ""
	}
	return ObjectivePlace(&source.Objectives[one.Objective])
}

// Families returns the row's route or its key with * for ids, and the same with * for whatever else varies.
func (one *Row) Families() (shape, learnt string) { return one.shape, one.family }

// TakeSample keeps about so many of a window's rows.
func TakeSample(start, end int64, merged *summary.Window, source *policy.Source, rows int) *Sample {
	taken := merged.Sample(rows)
	s := &Sample{Start: start, End: end, Rows: make([]Row, len(taken)), Totals: map[Place]Total{}, in: map[Place][]*Row{}}
	missed, filled := merged.Fills()
	s.Missed, s.Filled = float64(missed), float64(filled)
	places := s.count(merged, source)

	namer, shapes := family.Namer{Patterns: source.Families}, map[string]string{}
	var key, shape []byte
	for i := range taken {
		one := &s.Rows[i]
		one.Row = taken[i]
		one.mute = (one.Is(summary.Uncounted) || source.Collected()) && !one.IsProbe()
		if one.shape = one.Route; one.shape == "" {
			key = append(key[:0], one.Key...)
			shape = namer.Append(shape[:0], key)
			if one.shape = shapes[string(shape)]; one.shape == "" {
				one.shape = string(shape)
				shapes[one.shape] = one.shape
			}
		}
		one.declared = one.Route != "" || slices.Contains(source.Families, one.shape)
		if one.Is(summary.ToOrigin) {
			s.in[Origin] = append(s.in[Origin], one)
			if source.Collected() && one.Is(summary.Rest) { // it counts misses, whose requests other rows have
				continue
			}
		}
		if one.Partition != "" && !one.Is(summary.Apart) {
			if one.Place = places[one.Partition]; one.Place == "" {
				one.Place = spelt(one.Partition)
			}
			s.in[one.Place] = append(s.in[one.Place], one)
		}
		s.in[WholeSource] = append(s.in[WholeSource], one)
	}
	return s
}

func spelt(partition string) Place {
	name, _ := phrase.SpellKey(partition)
	return PlaceOf(name)
}

// count fills in the totals, and returns the places of the partitions that have one.
func (s *Sample) count(merged *summary.Window, source *policy.Source) map[string]Place {
	totalOf := func(p *summary.Partition) Total {
		t := Total{float64(p.Load[measure.Requests]), float64(p.Load[measure.Requests])}
		if source.Collected() {
			t.Judged = float64(p.Latency.Count())
		} else if p.Origin != nil {
			t.Judged -= float64(p.Origin.Requests)
		}
		return t
	}
	all := merged.Total()
	s.Totals[WholeSource] = totalOf(&all)
	s.Totals[Origin] = Total{float64(all.Origin.Requests), float64(all.Origin.Requests)}
	places, logged := map[string]Place{}, merged.Partitions()
	for i := range logged[:min(len(logged), MaxPlaces)] {
		if p := &logged[i]; !IsSlot(source, p.Name) {
			places[p.Name] = spelt(p.Name)
			s.Totals[places[p.Name]] = totalOf(p)
		}
	}
	return places
}

// In returns the rows of one place.
func (s *Sample) In(place Place) []*Row { return s.in[place] }

// Name gives the rows their learnt families, as those now stand.
func (s *Sample) Name(families *Families) {
	if s.named == families.Varying+1 {
		return
	}
	s.named = families.Varying + 1
	for i := range s.Rows {
		one := &s.Rows[i]
		if one.family = one.shape; !one.declared {
			one.family = families.walk(one.shape, nil)
		}
	}
}

// Identify gives the rows their subjects.
func (s *Sample) Identify(families *Families) *Sample {
	if s.Name(families); s.identified != s.named {
		s.identified = s.named
		for i := range s.Rows {
			s.Rows[i].identify()
		}
	}
	return s
}
