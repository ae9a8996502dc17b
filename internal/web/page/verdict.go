package page

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/status"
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
	Tone       tone
	Chosen     bool
}

func tabOf(s status.Source) tab {
	t := tab{Name: s.Source}
	if firing := s.Firing(); len(firing) > 0 && s.State != status.Stale {
		t.Tone, t.Note = toneOf(firing[0]), tally(firing)
	}
	if s.State != status.Live && t.Tone < tonePage {
		t.Tone, t.Note = toneUnknown, string(s.State)
	}
	return t
}

func liveVerdict(firing []alert.Incident, sources []status.Source) string {
	var parts []string
	if len(firing) > 0 {
		parts = append(parts, tally(firing))
	}
	for _, state := range []status.State{status.Stale, status.Behind, status.Silent, status.Waiting} {
		others := slices.DeleteFunc(slices.Clone(sources), func(s status.Source) bool { return s.State != state })
		if len(others) > 0 {
			parts = append(parts, count(len(others), "source")+" "+string(state))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "Nothing is firing")
}

func warningOf(s status.Source, clock clock) string {
	var waitingFor string
	if len(s.WaitingFor) > 0 {
		waitingFor = " It is waiting for " + line(strings.Join(s.WaitingFor, ", ")) + "."
	}
	switch s.State {
	case status.Stale:
		return fmt.Sprintf("Nobody is known to be watching %s. Its last status came %s ago, at %s, so what is shown may no longer be true.",
			s.Source, duration(clock.today.Sub(s.Published)), clock.format(s.Published))
	case status.Behind:
		return fmt.Sprintf("Detection on %s is %s behind, so newer trouble is not shown yet.%s", s.Source, duration(clock.today.Sub(s.At)), waitingFor)
	case status.Silent:
		return fmt.Sprintf("No traffic of %s has reached the detector since %s, %s ago.", s.Source, clock.format(s.At), duration(clock.today.Sub(s.At)))
	case status.Waiting:
		return fmt.Sprintf("No traffic of %s has been judged yet.%s", s.Source, waitingFor)
	}
	return ""
}

func tally(incidents []alert.Incident) string {
	nouns := map[alert.Severity]string{alert.Page: "incident", alert.Notice: "notice"} // "1 page" reads as a length
	var parts []string
	for _, severity := range []alert.Severity{alert.Page, alert.Notice} {
		if n := len(slices.DeleteFunc(slices.Clone(incidents), func(in alert.Incident) bool { return in.Severity != severity })); n > 0 {
			parts = append(parts, count(n, nouns[severity]))
		}
	}
	return strings.Join(parts, ", ")
}
