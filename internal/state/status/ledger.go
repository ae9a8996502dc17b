package status

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/measure"
)

const (
	maxLedgerIncidents = 500
	maxLedgerChanges   = 500
)

// A ledger keeps, for a report, what later snapshots have forgotten.
type ledger struct {
	incidents     map[string]alert.Incident
	incidentsSeen int
	changes       map[changeID]correlate.Change

	keysAt       [measure.Count]Snapshot
	workAt       Snapshot
	partitionsAt Snapshot
	hottest      Heat
	groupsAt     Snapshot
}

type changeID struct {
	id, title string
	unixNano  int64
}

func (l *ledger) add(s, previous *Snapshot) {
	if l.incidents == nil {
		l.incidents, l.changes = map[string]alert.Incident{}, map[changeID]correlate.Change{}
	}
	for _, in := range s.Incidents {
		if kept, found := l.incidents[in.ID]; found {
			l.incidents[in.ID] = atWorst(kept, in)
			continue
		}
		if !slices.ContainsFunc(previous.Incidents, func(old alert.Incident) bool { return old.ID == in.ID }) {
			l.incidentsSeen++
		}
		if len(l.incidents) < maxLedgerIncidents || in.Severity == alert.Page && in.State == alert.Firing && l.dropNotice() {
			l.incidents[in.ID] = in
		}
	}
	for _, c := range s.Changes {
		id := changeID{c.ID, c.Title, c.At.UnixNano()}
		if _, found := l.changes[id]; found || len(l.changes) < maxLedgerChanges {
			l.changes[id] = c
		}
	}
	for m, keys := range s.Keys {
		if peak := l.keysAt[m].Keys[m]; len(keys) > 0 && (len(peak) == 0 || keys[0].Low > peak[0].Low) {
			l.keysAt[m] = *s
		}
	}
	if peak := l.workAt.WorkKeys; len(s.WorkKeys) > 0 && (len(peak) == 0 || s.WorkKeys[0].Low > peak[0].Low) {
		l.workAt = *s
	}
	for _, p := range s.Partitions {
		if heat := s.HeatOf(p); heat.Compare(l.hottest) > 0 {
			l.hottest, l.partitionsAt = heat, *s
		}
	}
	if len(s.Groups) > 0 && busier(s, &l.groupsAt) {
		l.groupsAt = *s
	}
}

// busier puts a window with a page above any other, and then time above requests.
func busier(x, y *Snapshot) bool {
	if paging(x) != paging(y) {
		return paging(x)
	}
	return cmp.Or(cmp.Compare(x.Total[measure.Time], y.Total[measure.Time]), cmp.Compare(x.Total[measure.Requests], y.Total[measure.Requests])) > 0
}

func paging(s *Snapshot) bool {
	return slices.ContainsFunc(s.Incidents, func(in alert.Incident) bool { return in.State == alert.Firing && in.Severity == alert.Page })
}

// atWorst keeps the figures of the sharpest verdict's highest load, with the
// outcome and the suspects that came later.
func atWorst(kept, update alert.Incident) alert.Incident {
	foundCulprit := update.Evidence.Blame != nil && kept.Evidence.Blame == nil
	sharpened := update.Kind != kept.Kind || update.Severity != kept.Severity || foundCulprit
	if update.State == alert.Firing && (sharpened || worse(update, kept)) {
		return update
	}
	kept.State, kept.EndedAt, kept.ReopenedAt = update.State, update.EndedAt, update.ReopenedAt
	kept.Impact, kept.Worst = update.Impact, update.Worst
	if update.Measure == kept.Measure {
		kept.Evidence.PeakRate = max(kept.Evidence.PeakRate, update.Evidence.PeakRate)
	}
	kept.Evidence.PeriodSeconds = cmp.Or(update.Evidence.PeriodSeconds, kept.Evidence.PeriodSeconds)
	if len(update.Changes) > len(kept.Changes) {
		kept.Changes = update.Changes
	}
	return kept
}

func worse(x, y alert.Incident) bool {
	if x.Measure == y.Measure {
		return x.Rate.Low >= y.Rate.Low
	}
	if x.Evidence.Capacity == 0 || y.Evidence.Capacity == 0 {
		return x.Evidence.Capacity > 0
	}
	return x.Rate.Low/x.Evidence.Capacity >= y.Rate.Low/y.Evidence.Capacity
}

// dropNotice makes room for a page by forgetting the latest notice, if there is one.
func (l *ledger) dropNotice() bool {
	var latest alert.Incident
	for _, in := range l.incidents {
		if in.Severity == alert.Notice && (latest.ID == "" || byStart(in, latest) > 0) {
			latest = in
		}
	}
	delete(l.incidents, latest.ID)
	return latest.ID != ""
}

func byStart(x, y alert.Incident) int {
	return cmp.Or(x.StartedAt.Compare(y.StartedAt), strings.Compare(x.ID, y.ID))
}

func (l *ledger) fill(v *View) {
	v.Incidents = slices.SortedFunc(maps.Values(l.incidents), byStart)
	v.OmittedIncidents = max(l.incidentsSeen-len(l.incidents), 0)
	v.Changes = slices.SortedFunc(maps.Values(l.changes), CompareChanges)
	v.KeysAt, v.WorkAt, v.PartitionsAt, v.GroupsAt = l.keysAt, l.workAt, l.partitionsAt, l.groupsAt
}
