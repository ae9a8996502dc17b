package page

import (
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/status"
)

// A tone is a CSS class. Its order is that of urgency.
type tone int

const (
	toneCalm tone = iota
	toneResolved
	toneNotice
	toneUnknown
	tonePage
)

func (t tone) String() string { return [...]string{"calm", "resolved", "notice", "unknown", "page"}[t] }

type tab struct {
	Name, Note string
	Link       string // if not to its present
	Tone       tone
	Chosen     bool
}

func tabOf(s status.Source) tab {
	t := tab{Name: s.Source}
	if firing := s.Firing(); len(firing) > 0 && s.State != status.Stale {
		t.Tone, t.Note = toneOf(firing[0]), wording.Tally(firing)
	}
	if s.State != status.Live && t.Tone < tonePage {
		t.Tone, t.Note = toneUnknown, string(s.State)
	}
	if nodes := len(wording.Outages(s)); nodes > 0 && t.Tone < tonePage {
		t.Tone, t.Note = toneUnknown, phrase.Count(nodes, "node")+" unreachable"
	}
	if s.Learning() && t.Tone == toneCalm {
		t.Tone, t.Note = toneUnknown, "no baseline yet"
	}
	return t
}
