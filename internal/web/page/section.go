package page

import (
	"fmt"
	"slices"

	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/status"
)

// A section charts one source.
type section struct {
	Source     string
	NotLive    status.State // empty while its figures are the present ones
	Stats      []wording.Fact
	Notes      []string
	BlindSpots []string
	Timeline   *timeline
	KeyLists   []keyList
	KeysNote   string
	Groups     []groupTable
	GroupsNote string
	Partitions partitionTable
	Resolved   []card
}

func liveSection(source status.Source, v status.View, collected bool, clock clock) section {
	s := sectionOf(v, collected, timelineOf(v, true, clock))
	s.Source = source.Source
	if source.State != status.Live {
		s.NotLive = source.State
	}
	offerCopies(s.KeyLists)
	s.KeysNote = "per second, in the window that ended at " + clock.format(v.Latest.At)
	s.Partitions.Note, s.GroupsNote = s.KeysNote, s.KeysNote
	if !v.Latest.At.IsZero() {
		s.Stats = statsOf(&v.Latest)
	}
	return s
}

func reportSection(v status.View, clock clock) section {
	s := sectionOf(v, len(v.Latest.BlindSpots) > 0, timelineOf(v, false, clock))
	s.KeysNote = "per second, each list in the window where its first key peaked"
	for i := range s.KeyLists {
		s.KeyLists[i].Note = "at " + clock.format(s.KeyLists[i].at)
	}
	s.Partitions.Note = "per second, when the hottest peaked at " + clock.format(v.PartitionsAt.At)
	s.GroupsNote = "per second, in the window that ended at " + clock.format(v.GroupsAt.At)
	if peak := &v.KeysAt[measure.Requests]; !peak.At.IsZero() {
		s.Stats = append([]wording.Fact{{Name: "when the top key peaked", Value: clock.format(peak.At)}}, statsOf(peak)...)
	}
	return s
}

func sectionOf(v status.View, collected bool, t *timeline) section {
	s := section{Source: v.Latest.Source, Timeline: t, KeyLists: keyListsOf(v), Partitions: partitionTableOf(&v.PartitionsAt, collected)}
	for _, spot := range v.Latest.BlindSpots {
		s.BlindSpots = append(s.BlindSpots, line(spot))
	}
	s.Groups = groupTablesOf(&v.GroupsAt, v.Incidents)
	if v.Latest.At.IsZero() {
		return s
	}
	if v.Latest.Capacity == (measure.Rates{}) {
		s.Notes = append(s.Notes, "No capacity is declared, so load alone does not page: it takes a sign of harm.")
	}
	if slices.ContainsFunc(v.KeysAt[:], func(s status.Snapshot) bool { return s.Imprecise }) {
		s.Notes = append(s.Notes, "Traffic is spread so widely that a key missing from these lists could be nearly hot.")
	}
	return s
}

// statsOf leaves out whatever the logs could not show.
func statsOf(s *status.Snapshot) []wording.Fact {
	stats := []wording.Fact{{Name: "requests/s", Value: number(s.Total[measure.Requests])}}
	add := func(label string, value float64) {
		if value != 0 {
			stats = append(stats, wording.Fact{Name: label, Value: number(value)})
		}
	}
	add("writes/s", s.Total[measure.Writes])
	if lookups := s.HitRate + s.Total[measure.Misses]; lookups > 0 {
		stats = append(stats, wording.Fact{Name: "hit ratio", Value: percent(s.HitRate / lookups)})
	}
	add("throttles/s", s.Total[measure.Throttles])
	add("errors/s", s.Total[measure.Errors])
	add("distinct keys", float64(s.DistinctKeys))
	add("tenants", float64(s.DistinctTenants))
	add("partitions", float64(s.PartitionCount))
	return stats
}

// A fold is a list whose tail is shown on request.
type fold[T any] struct{ Head, Tail []T }

func foldAt[T any](n int, items []T) fold[T] {
	if len(items) <= n+1 {
		return fold[T]{Head: items}
	}
	return fold[T]{items[:n], items[n:]}
}

func (f fold[T]) More() string { return fmt.Sprintf("%d more", len(f.Tail)) }
