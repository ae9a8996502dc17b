package review

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/postmortem"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/state/subject"
)

const (
	maxListedIncidents = 10
	// Incidents are daily if most of them, on this many days, begin this near one time of day.
	leastDays, sameTimeWithin = 3, 20 * time.Minute
)

// A Recurrence is the incidents that have one cause.
type Recurrence struct {
	// Names are those in the latest one's headline.
	Names    []subject.Subject `json:"names"`
	Count    int               `json:"count"`
	Pages    int               `json:"pages"`
	CameBack int               `json:"came_back,omitempty"` // those that fired again after resolving
	Seconds  float64           `json:"seconds"`
	DailyAt  string            `json:"daily_at,omitempty"` // a time of day in UTC
	Latest   []alert.Previous  `json:"latest"`             // newest first
	Sentences
}

// A cause is a culprit, whatever the verdict on it. With none, it is a verdict in a place.
type cause struct {
	culprit          subject.Subject
	kind             alert.Kind
	place, objective string
}

func causeOf(in *alert.Incident) cause {
	culprits := subject.Culprits(in)
	switch {
	case in.Key != "" && in.Family != "": // the key keeps changing its name
		return cause{culprit: subject.Group(status.OfFamily, in.Family)}
	case len(culprits) > 0:
		return cause{culprit: culprits[0]}
	case in.Evidence.Objective != nil:
		return cause{kind: in.Kind, objective: cmp.Or(in.Evidence.Objective.Match, "*")}
	}
	return cause{kind: in.Kind, place: in.Partition}
}

func (p period) recurring() Section[Recurrence] {
	byCause := map[cause][]*alert.Incident{}
	for _, latest := range p.incidents {
		in := new(postmortem.Record{Latest: latest, Story: p.History.Stories.Of(latest.ID, nil)}.Current())
		byCause[causeOf(in)] = append(byCause[causeOf(in)], in)
	}
	var found []Recurrence
	repeats := 0
	for _, incidents := range byCause {
		if len(incidents) > 1 || !incidents[0].ReopenedAt.IsZero() {
			found, repeats = append(found, p.recurrenceOf(incidents)), repeats+len(incidents)
		}
	}
	slices.SortFunc(found, func(x, y Recurrence) int {
		return cmp.Or(y.Pages-x.Pages, y.Count-x.Count, cmp.Compare(x.Latest[0].ID, y.Latest[0].ID))
	})
	section := Section[Recurrence]{Title: "Recurring"}
	section.keep(found, maxFindings)
	switch all := phrase.Count(len(p.incidents), "incident"); {
	case len(p.incidents) == 0:
		section.Summary = "No incident is on record."
	case len(found) == 0:
		section.Summary = "No cause came twice, in " + all + "."
	default:
		section.Summary = fmt.Sprintf("%s came more than once, and made %d of %s.", phrase.Count(len(found), "cause"), repeats, all)
	}
	if p.unread > 0 {
		section.CannotKnow = []string{"It leaves out the oldest " + phrase.Count(p.unread, "incident") + "."}
	}
	return section
}

func (p period) recurrenceOf(incidents []*alert.Incident) Recurrence {
	r := Recurrence{Names: append([]subject.Subject{}, subject.NamedBy(incidents[0])...), Count: len(incidents)}
	var length time.Duration
	for _, in := range incidents {
		length += alertinfo.LastedUntil(in, p.now).Sub(in.StartedAt)
		if in.Severity == alert.Page {
			r.Pages++
		}
		if !in.ReopenedAt.IsZero() {
			r.CameBack++
		}
		if len(r.Latest) < maxListedIncidents {
			r.Latest = append(r.Latest, alert.Previous{ID: in.ID, StartedAt: in.StartedAt})
		}
	}
	r.Seconds = length.Seconds()
	headline := wording.Headline(incidents[0])
	if latest := incidents[0]; latest.Key != "" && latest.Family != "" {
		headline += ", and other keys of " + phrase.Name(latest.Family)
	}
	r.say("%s: %s, of which %d paged, for %s in all.", headline, phrase.Count(r.Count, "incident"), r.Pages, phrase.Duration(length))
	if at, days := dailyAt(incidents); days >= leastDays && 2*days > r.Count {
		r.DailyAt = at.UTC().Format("15:04")
		r.say("It began near %s UTC on %d days, as a scheduled job would.", r.DailyAt, days)
	}
	if r.CameBack > 0 {
		r.say("%s came back after resolving.", phrase.Count(r.CameBack, "incident"))
	}
	return r
}

// dailyAt finds the time of day near which incidents began on the most days.
func dailyAt(incidents []*alert.Incident) (at time.Time, days int) {
	for _, candidate := range incidents[:min(len(incidents), maxListedIncidents)] {
		near := map[time.Duration]bool{}
		for _, in := range incidents {
			apart := candidate.StartedAt.Sub(in.StartedAt)
			if whole := apart.Round(day); (apart - whole).Abs() <= sameTimeWithin {
				near[whole] = true
			}
		}
		if len(near) > days {
			at, days = candidate.StartedAt, len(near)
		}
	}
	return at, days
}
