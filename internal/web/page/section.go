package page

import (
	"fmt"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/history"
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

// presentSection has no timeline, and nor have sectionAt and momentSection.
func (l Live) presentSection(source status.Source, root string) section {
	s := sectionOf(status.ViewOf(&source.Snapshot), l.collects(source.Source), linker{root, source.Source})
	if source.State != status.Live {
		s.NotLive = source.State
	}
	s.describe(&source.Snapshot, "in the window that ended at "+l.clock().Format(source.At))
	return s
}

// sectionAt shows a source as it was, if that is still on record.
func (l Live) sectionAt(source status.Source, at time.Time, incidents []alert.Incident, root string) (section, bool) {
	moment, known := l.Loads.MomentOf(source, at, 0, l.Now)
	return l.momentSection(moment, incidents, root), known
}

// momentSection colours what an incident named in any part of the step.
func (l Live) momentSection(m history.Moment, incidents []alert.Incident, root string) section {
	v := status.ViewOf(&m.Snapshot)
	v.Incidents = nil
	for _, in := range incidents {
		if !in.StartedAt.After(m.To) && (in.State == alert.Firing || !in.EndedAt.Before(m.From)) {
			in.State, in.StartedAt = alert.Firing, m.From
			v.Incidents = append(v.Incidents, in)
		}
	}
	s, when := sectionOf(v, l.collects(m.Source), linker{root, m.Source}), "in the window that ended at "+l.clock().Format(m.To)
	if m.From.Before(m.To) {
		when = "at their highest from " + l.clock().Format(m.From) + " to " + phrase.Clock{Now: m.From}.Format(m.To)
		s.Notes = []string{"Figures are " + when + "."}
	}
	s.describe(&m.Snapshot, when)
	return s
}

func (s *section) describe(figures *status.Snapshot, when string) {
	s.KeysNote = "per second, " + when
	s.Partitions.Note, s.GroupsNote = s.KeysNote, s.KeysNote
	if !figures.At.IsZero() {
		s.Stats = statsOf(figures)
	}
}

func reportSection(v status.View, clock phrase.Clock) section {
	collected := len(v.Latest.BlindSpots) > 0
	s := sectionOf(v, collected, linker{})
	s.Timeline = timelineOf(reportPlot(v, collected), linker{}, clock)
	s.KeysNote = "per second, each list in the window where its first key peaked"
	for i := range s.KeyLists {
		s.KeyLists[i].Note = "at " + clock.Format(s.KeyLists[i].at)
	}
	s.Partitions.Note = "per second, when the hottest peaked at " + clock.Format(v.PartitionsAt.At)
	s.GroupsNote = "per second, in the window that ended at " + clock.Format(v.GroupsAt.At)
	if peak := &v.KeysAt[measure.Requests]; !peak.At.IsZero() {
		s.Stats = append([]wording.Fact{{Name: "when the top key peaked", Value: clock.Format(peak.At)}}, statsOf(peak)...)
	}
	return s
}

func sectionOf(v status.View, collected bool, to linker) section {
	s := section{Source: v.Latest.Source, KeyLists: keyListsOf(v, to), Partitions: partitionTableOf(&v.PartitionsAt, collected, to)}
	for _, spot := range v.Latest.BlindSpots {
		s.BlindSpots = append(s.BlindSpots, phrase.Line(spot))
	}
	s.Groups = groupTablesOf(&v.GroupsAt, v.Incidents, to)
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
	stats := []wording.Fact{{Name: "requests/s", Value: phrase.Number(s.Total[measure.Requests])}}
	add := func(label string, value float64) {
		if value != 0 {
			stats = append(stats, wording.Fact{Name: label, Value: phrase.Number(value)})
		}
	}
	add("writes/s", s.Total[measure.Writes])
	if lookups := s.HitRate + s.Total[measure.Misses]; lookups > 0 {
		stats = append(stats, wording.Fact{Name: "hit ratio", Value: phrase.Percent(s.HitRate / lookups)})
	}
	add("throttles/s", s.Total[measure.Throttles])
	add("errors/s", s.Total[measure.Errors])
	add("distinct keys", float64(s.DistinctKeys))
	if s.DistinctTenants > 1 {
		add("tenants", float64(s.DistinctTenants))
	}
	if s.PartitionCount > 1 {
		add("partitions", float64(s.PartitionCount))
	}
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
