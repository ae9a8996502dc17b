package page

import (
	"fmt"
	"slices"

	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/status"
)

const shownPending, maxPending = 4, 50

// A pendingRow is a spell of harm that lasts, and has not paged.
type pendingRow struct {
	ID, Source, Text string
	Reasons          []string
}

type pendingList struct {
	fold[pendingRow]
	Omitted int
}

// pendingRows leaves out the sources that nobody watches, whose spells may be long over.
func (l Live) pendingRows() pendingList {
	var rows []pendingRow
	omitted := 0
	for _, source := range l.Sources {
		spells := slices.DeleteFunc(slices.Clone(source.Spells), func(s decision.Spell) bool {
			return s.Outcome == decision.Paged || source.State == status.Stale
		})
		for _, s := range spells {
			if len(rows) == maxPending {
				omitted++
				continue
			}
			lines := wording.Spell(&s, source.Source, true, l.clock().words())
			id := rowID("pending", source.Source, s.Scope, s.Name, s.Signal, fmt.Sprint(s.Began.Unix()))
			rows = append(rows, pendingRow{id, source.Source, lines[0], lines[1:]})
		}
	}
	return pendingList{foldAt(shownPending, rows), omitted}
}
