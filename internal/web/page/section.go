package page

import (
	"fmt"
	"slices"

	"github.com/keyheat/keyheat/internal/measure"
	"github.com/keyheat/keyheat/internal/status"
)

// A section charts one source.
type section struct {
	Source     string
	NotLive    status.State // empty while its figures are the present ones
	Stats      []fact
	Notes      []string
	Timeline   *timeline
	KeyLists   []keyList
	KeysNote   string
	Groups     []groupTable
	GroupsNote string
	Partitions partitionTable
	Resolved   []card
}

func liveSection(source status.Source, v status.View, clock clock) section {
	s := sectionOf(v, timelineOf(v, true, clock))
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
	s := sectionOf(v, timelineOf(v, false, clock))
	s.KeysNote = "per second, each list in the window where its first key peaked"
	for i := range s.KeyLists {
		s.KeyLists[i].Note = "at " + clock.format(s.KeyLists[i].at)
	}
	s.Partitions.Note = "per second, when the hottest peaked at " + clock.format(v.PartitionsAt.At)
	s.GroupsNote = "per second, in the window that ended at " + clock.format(v.GroupsAt.At)
	if peak := &v.KeysAt[measure.Requests]; !peak.At.IsZero() {
		s.Stats = append([]fact{{"when the top key peaked", clock.format(peak.At)}}, statsOf(peak)...)
	}
	return s
}

func sectionOf(v status.View, t *timeline) section {
	s := section{Source: v.Latest.Source, Timeline: t, KeyLists: keyListsOf(v), Partitions: partitionTableOf(&v.PartitionsAt)}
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

func statsOf(s *status.Snapshot) []fact {
	var f facts
	f.text("requests/s", number(s.Total[measure.Requests]))
	f.figure("writes/s", s.Total[measure.Writes], number)
	if lookups := s.HitRate + s.Total[measure.Misses]; lookups > 0 {
		f.text("hit ratio", percent(s.HitRate/lookups))
	}
	f.figure("throttles/s", s.Total[measure.Throttles], number)
	f.figure("errors/s", s.Total[measure.Errors], number)
	f.figure("distinct keys", float64(s.DistinctKeys), number)
	f.figure("tenants", float64(s.DistinctTenants), number)
	f.figure("partitions", float64(s.PartitionCount), number)
	return f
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
