package wording

import (
	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
)

// Again marks a headline or a summary, if its incident is firing because it has come back.
func Again(in *alert.Incident, line string) string {
	if in.ReopenedAt.IsZero() || in.State == alert.Resolved {
		return line
	}
	return "Back again: " + line
}

// CameBack dates an incident's latest reopening in a few words, if it has had one.
func CameBack(in *alert.Incident, clock phrase.Clock) []string {
	if in.ReopenedAt.IsZero() {
		return nil
	}
	return []string{"came back at " + clock.Format(in.ReopenedAt)}
}

func beginning(in *alert.Incident) string {
	if in.ReopenedAt.IsZero() {
		return "Began " + phrase.Moment(in.StartedAt)
	}
	return "Came back at " + phrase.Moment(in.ReopenedAt) + ". First began " + phrase.Moment(in.StartedAt)
}

// onAndOff follows a length that includes the calm before a reopening.
func onAndOff(in *alert.Incident) string {
	if in.ReopenedAt.IsZero() {
		return ""
	}
	return " on and off"
}
