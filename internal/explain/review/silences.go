package review

import (
	"fmt"
	"slices"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/oncall"
)

// A Silence is one that ended in the period, or that holds and has covered nothing.
type Silence struct {
	Silence   alert.Silence `json:"silence"`
	Problem   string        `json:"problem"`
	Incidents int           `json:"incidents"` // that it covered
	Sentences
}

func (p period) silences() Section[Silence] {
	silences := p.Decisions.Silences(func(s *alert.Silence) bool { return s.Source == p.source.Name && !s.ExpiresAt.Before(p.since) })
	covered, unread := p.covered(silences)
	var found []Silence
	ended := 0
	for _, s := range silences {
		f := Silence{Silence: s, Problem: Expired, Incidents: covered[s.ID]}
		switch active := oncall.Active(&s, p.now); {
		case active && f.Incidents > 0:
			continue
		case active:
			f.Problem = Unmatched
			f.say("The silence of %s still holds, and has covered no incident.", wording.Covers(&s))
		case f.Incidents == 0:
			f.say("The silence of %s has ended, and covered no incident.", wording.Covers(&s))
		default:
			f.say("The silence of %s has ended, and covered %s.", wording.Covers(&s), phrase.Count(f.Incidents, "incident"))
		}
		if f.Problem == Expired {
			ended++
		}
		f.say("%s", wording.Silenced(&s))
		found = append(found, f)
	}
	section := Section[Silence]{Title: "Silences", Summary: "None has ended, and none holds without a match."}
	section.keep(found, maxFindings)
	if len(found) > 0 {
		section.Summary = fmt.Sprintf("Ended: %d. In force with no match: %d.", ended, len(found)-ended)
	}
	if unread > 0 {
		section.CannotKnow = []string{"It leaves out the oldest " + phrase.Count(unread, "incident") + ", which a silence may have covered."}
	}
	return section
}

// covered counts each silence's incidents, even from before the period.
func (p period) covered(silences []alert.Silence) (counts map[string]int, unread int) {
	if len(silences) == 0 {
		return nil, 0
	}
	incidents, unread := p.incidents, p.unread
	if oldest := slices.MinFunc(silences, func(x, y alert.Silence) int { return x.CreatedAt.Compare(y.CreatedAt) }); oldest.CreatedAt.Before(p.since) {
		incidents, unread = p.incidentsSince(oldest.CreatedAt)
	}
	counts = map[string]int{}
	for _, in := range incidents {
		until := in.At // a silence may have been made while it cooled
		if in.State == alert.Firing {
			until = p.now
		}
		for _, s := range p.Decisions.During(&in, in.StartedAt, until) {
			counts[s.ID]++
		}
	}
	return counts, unread
}
