package postmortem

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/links"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/history"
)

// A Kind says what sort of thing happened, in a word.
type Kind string

// The kinds of event. From Notice to Resolved, they are the incident's turning points.
const (
	Began        Kind = "began"
	Notice       Kind = "notice"
	Page         Kind = "page"
	Update       Kind = "update"
	Mitigated    Kind = "mitigated"
	Resolved     Kind = "resolved"
	Worst        Kind = "worst"
	Change       Kind = "change"
	Acknowledged Kind = "acknowledged"
	Silenced     Kind = "silenced"
	Remedy       Kind = "remedy"
)

// An Event is one line of a timeline. Its texts are printable, and may be a stranger's.
type Event struct {
	At   time.Time
	Kind Kind
	Text string
	Name string // of the change, the person or the remedy
	Link string // a change's web page
	// Incidental marks a change that only came at about the time that the incident began.
	Incidental bool
}

// Timeline lists what happened, oldest first.
func (r Record) Timeline() []Event {
	var events []Event
	for _, c := range r.Story.Changes {
		events = append(events, changeEvent(c))
	}
	events = append(events, Event{At: r.Latest.StartedAt, Kind: Began, Text: "The trouble began."})
	var last history.Turn
	for _, turn := range r.Story.Turns {
		events = append(append(events, turnEvent(last, turn)), remedyEvents(last, turn)...)
		last = turn
	}
	if worst := r.Latest.Worst; worst != nil && !slices.ContainsFunc(r.Story.Turns, func(t history.Turn) bool { return t.At.Equal(worst.At) }) {
		events = append(events, Event{At: worst.At, Kind: Worst, Text: phrase.Line(worst.Summary)})
	}
	for _, ack := range r.Acks {
		events = append(events, Event{At: ack.At, Kind: Acknowledged, Name: phrase.Name(ack.By), Text: byWhom(ack.By, "", ack.Reason)})
	}
	for _, s := range r.Silences {
		events = append(events, silenceEvent(s))
	}
	slices.SortStableFunc(events, func(x, y Event) int { return x.At.Compare(y.At) })
	return events
}

// Gaps says what the timeline lacks. It is empty if nothing.
func (r Record) Gaps() string {
	switch turns := r.Story.Turns; {
	case r.Story.OmittedTurns > 0:
		return "The middle of this timeline lacks " + phrase.Count(r.Story.OmittedTurns, "turning point") + "."
	case len(turns) > 0 && turns[0].Seq > 1:
		return "This incident's first updates are no longer on record."
	}
	return ""
}

func changeEvent(c correlate.Suspect) Event {
	title := c.Title
	if first, _, _ := strings.Cut(title, " "); !strings.EqualFold(first, c.Kind) {
		title = strings.TrimSpace(phrase.Name(c.Kind) + " " + title)
	}
	e := Event{At: c.At, Kind: Change, Name: phrase.Name(title), Text: title, Link: links.Web(c.URL)}
	switch {
	case c.Link == correlate.Evidence:
		e.Text += ", linked by evidence. " + c.Why
	case c.Coincides:
		e.Text += ", linked by timing. " + c.Why
	case c.Link == correlate.Timing:
		e.Text, e.Incidental = e.Text+", which only came at about that time.", true
	}
	e.Text = phrase.Line(strings.TrimSpace(e.Text))
	return e
}

func turnEvent(last, turn history.Turn) Event {
	e := Event{At: turn.At, Kind: Notice, Text: phrase.Line(turn.Summary)}
	switch {
	case turn.State == alert.Resolved:
		e.Kind = Resolved
	case turn.Mitigated:
		e.Kind = Mitigated
	case turn.Severity == last.Severity && turn.ReopenedAt.Equal(last.ReopenedAt):
		e.Kind = Update
	case turn.Severity == alert.Page:
		e.Kind = Page
	}
	if !turn.ReopenedAt.Equal(last.ReopenedAt) {
		e.Text = wording.Again(&alert.Incident{State: turn.State, ReopenedAt: turn.ReopenedAt}, e.Text)
	}
	return e
}

func remedyEvents(last, turn history.Turn) (events []Event) {
	add := func(what string, actions, but []string) {
		for _, action := range actions {
			if name := phrase.Name(action); !slices.Contains(but, action) {
				events = append(events, Event{At: turn.At, Kind: Remedy, Name: name, Text: what + ": " + name + "."})
			}
		}
	}
	add("Offered to clients", turn.Apply, last.Apply)
	add("Applied by clients", turn.Applied, last.Applied)
	add("Withdrawn from clients", last.Apply, turn.Apply)
	return events
}

func silenceEvent(s alert.Silence) Event {
	what := fmt.Sprintf(", for %s, until %s", wording.Covers(&s), phrase.Date(s.ExpiresAt))
	if s.ExpiredBy != "" {
		what += ", when " + phrase.Name(s.ExpiredBy) + " ended it"
	}
	return Event{At: s.CreatedAt, Kind: Silenced, Name: phrase.Name(s.By), Text: byWhom(s.By, what, s.Reason)}
}

func byWhom(by, what, reason string) string {
	if reason != "" {
		reason = ": " + phrase.Line(reason)
	}
	return "By " + phrase.Name(by) + what + cmp.Or(reason, ".")
}
