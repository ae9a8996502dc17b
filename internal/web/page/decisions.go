package page

import (
	"cmp"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/oncall"
	"github.com/keyheat/keyheat/internal/state/subject"
)

const (
	shownSilences, maxSilences = 3, 100
	maxPolicies                = 10
	// A silence that someone has ended keeps its row for a while, or the next would move under their finger.
	endedShownFor = time.Minute
)

type silenceRow struct {
	ID, Text      string
	Covers        []anchor
	CanEnd, Ended bool
}

type silenceList struct {
	fold[silenceRow]
	Omitted int
}

// longEnded reports a silence that no longer has a row.
func (l Live) longEnded(s alert.Silence) bool {
	return !oncall.Active(&s, l.Now) && (s.ExpiredBy == "" || l.Now.Sub(s.ExpiresAt) > endedShownFor)
}

// silenceRows puts the oldest first, so that a new one moves no other.
func (l Live) silenceRows(silences []alert.Silence, root string) silenceList {
	slices.SortFunc(silences, func(x, y alert.Silence) int { return cmp.Or(x.CreatedAt.Compare(y.CreatedAt), cmp.Compare(x.ID, y.ID)) })
	var rows []silenceRow
	for _, s := range silences[max(len(silences)-maxSilences, 0):] {
		covers := linker{root, s.Source}.prose(wording.Covers(&s), subject.OfPattern(s.Key))
		rows = append(rows, silenceRow{s.ID, wording.Silenced(&s), covers, l.TakesWrites, !oncall.Active(&s, l.Now)})
	}
	return silenceList{foldAt(shownSilences, rows), len(silences) - len(rows)}
}

type policyRow struct{ When, Hash, Summary string }

func (l Live) policyRows() (rows []policyRow) {
	policies := l.Decisions.Policies()
	for _, accepted := range policies[:min(len(policies), maxPolicies)] {
		rows = append(rows, policyRow{l.clock().Format(accepted.At), name(accepted.Hash), accepted.Summary()})
	}
	return rows
}
