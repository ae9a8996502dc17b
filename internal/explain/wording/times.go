package wording

import (
	"fmt"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

// Lasted says how long an incident that is over went on, and how many requests it hurt.
func Lasted(in *alert.Incident) string { return Alone(in).Lasted() }

func lasted(in *alert.Incident) string {
	ended := alertinfo.Ended(in)
	text := fmt.Sprintf("Lasted %v%s, until %s.", max(ended.Sub(in.StartedAt), 0).Round(time.Second), onAndOff(in), phrase.Moment(ended))
	return strings.TrimSpace(text + " " + Unconfirmed(in))
}

// Period gives an incident's start, its end or else its last update, and its length.
func Period(in *alert.Incident, clock phrase.Clock) string {
	ended := alertinfo.Ended(in)
	return fmt.Sprintf("%s to %s, %s", clock.Format(in.StartedAt), clock.Format(ended), phrase.Duration(ended.Sub(in.StartedAt)))
}

// Since dates an incident that is firing.
func Since(in *alert.Incident, clock phrase.Clock) string {
	return fmt.Sprintf("since %s, %s ago", clock.Format(in.StartedAt), clock.Since(in.StartedAt))
}

// LastSeen dates an incident that nobody has reported on since a time.
func LastSeen(in *alert.Incident, at time.Time, clock phrase.Clock) string {
	return fmt.Sprintf("since %s, last seen firing at %s", clock.Format(in.StartedAt), clock.Format(at))
}

// Unresolved dates an incident that outlasts its log.
func Unresolved(in *alert.Incident, logEnd time.Time, clock phrase.Clock) string {
	return fmt.Sprintf("from %s, not resolved when the log ends %s later", clock.Format(in.StartedAt), phrase.Duration(logEnd.Sub(in.StartedAt)))
}

// Caveats lists, in a few words each, what to bear in mind about an update.
func Caveats(in *alert.Incident, clock phrase.Clock) []string {
	caveats := CameBack(in, clock)
	if in.Partial {
		caveats = append(caveats, "partial data")
	}
	if in.Evidence.Unconfirmed != "" {
		caveats = append(caveats, "not seen to end")
	}
	if in.Backfill {
		caveats = append(caveats, "from a backlog")
	}
	if in.Rule != nil && in.Rule.Expired {
		caveats = append(caveats, "its rule has expired")
	} else if in.Rule != nil && in.Rule.MuteUntil.After(in.At) {
		caveats = append(caveats, "muted until "+clock.Format(in.Rule.MuteUntil))
	}
	return caveats
}
