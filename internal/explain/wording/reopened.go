package wording

import (
	"time"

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
	return "First began " + phrase.Moment(in.StartedAt) + ". Came back at " + phrase.Moment(in.ReopenedAt)
}

// SinceChange is how long after a change the incident began, or last came back.
func SinceChange(in *alert.Incident, changed time.Time) time.Duration {
	if in.ReopenedAt.IsZero() {
		return in.StartedAt.Sub(changed)
	}
	return in.ReopenedAt.Sub(changed)
}

// onAndOff follows a length that includes the calm before a reopening.
func onAndOff(in *alert.Incident) string {
	if in.ReopenedAt.IsZero() {
		return ""
	}
	return " on and off"
}
