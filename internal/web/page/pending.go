package page

import (
	"fmt"
	"net/url"
	"time"

	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/state/subject"
)

const shownPending, maxPending = 4, 50

// A pendingRow is a spell of harm that has not paged.
type pendingRow struct {
	ID      string
	Source  anchor
	Text    []anchor
	Reasons [][]anchor
}

type pendingList struct {
	rows    []pendingRow
	Past    bool
	Omitted int
}

func (p pendingList) Rows() fold[pendingRow] { return foldAt(shownPending, p.rows) }

// pendingNow leaves out the sources that nobody watches, whose spells may be long over.
func (l Live) pendingNow(root string) (list pendingList) {
	for _, source := range l.Sources {
		if source.State != status.Stale {
			list.add(source.Source, source.Spells, true, time.Time{}, root, l.clock())
		}
	}
	return list
}

// add takes a source's spells at a time or, if that is zero, now.
func (p *pendingList) add(source string, spells []decision.Spell, lasting bool, at time.Time, root string, clock phrase.Clock) {
	to, explanation := linker{root, source}, root+"api/v1/explain?source="+url.QueryEscape(source)
	if p.Past = !at.IsZero(); p.Past {
		explanation += "&at=" + at.UTC().Format(time.RFC3339)
	}
	for _, s := range spells {
		switch {
		case s.Outcome == decision.Paged:
		case len(p.rows) == maxPending:
			p.Omitted++
		default:
			var lines [][]anchor
			for _, text := range wording.Spell(&s, source, lasting, clock) {
				lines = append(lines, to.prose(text, subject.InSpell(&s)...))
			}
			id := rowID("pending", source, s.Scope, s.Name, s.Signal, fmt.Sprint(s.Began.Unix()))
			p.rows = append(p.rows, pendingRow{id, anchor{source, explanation}, lines[0], lines[1:]})
		}
	}
}
