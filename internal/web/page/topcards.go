package page

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/state/grouping"
	"github.com/keyheat/keyheat/internal/state/status"
)

const maxLiveCards = 50

// firingGroups puts pages first, and the older first. Those that share a page follow its lead.
func (l Live) firingGroups() (groups []grouping.Group) {
	var watched []*alert.Incident
	for _, s := range l.Sources {
		for _, in := range s.Firing() {
			if s.State == status.Stale {
				groups = append(groups, grouping.Group{&in})
			} else {
				watched = append(watched, &in)
			}
		}
	}
	groups = append(groups, grouping.Pages(l.Policy, watched)...)
	urgency := func(g grouping.Group) tone {
		if l.sourceOf(g[0]).State == status.Stale {
			return toneUnknown
		}
		return toneOf(*g[0])
	}
	began := func(g grouping.Group) time.Time {
		return slices.MinFunc(g, func(x, y *alert.Incident) int { return x.StartedAt.Compare(y.StartedAt) }).StartedAt
	}
	slices.SortStableFunc(groups, func(x, y grouping.Group) int { return cmp.Or(int(urgency(y)-urgency(x)), began(x).Compare(began(y))) })
	return groups
}

// firingSource returns that of the first card, or nothing.
func firingSource(groups []grouping.Group) string {
	if len(groups) == 0 {
		return ""
	}
	return groups[0][0].Source
}

// topCards returns what fires, and then the cards to keep that have resolved, since someone is reading them.
func (l Live) topCards(groups []grouping.Group, keep []string, root string) (cards []card, more string) {
	omitted := 0
	for _, group := range groups {
		for i, in := range group {
			if len(cards) >= maxLiveCards && !slices.Contains(keep, name(in.ID)) {
				omitted++
				continue
			}
			c := l.card(*in, l.sourceOf(in), root)
			if c.Follows = i > 0; c.Follows {
				c.Caveats = append(c.Caveats, "in the page above")
			}
			cards = append(cards, c)
		}
	}
	for _, id := range keep {
		if in, found := l.resolved(id); found && !slices.ContainsFunc(cards, func(c card) bool { return c.ID == id }) {
			cards = append(cards, l.card(in, l.sourceOf(&in), root))
		}
	}
	if omitted > 0 {
		more = fmt.Sprintf("%s not shown; /api/v1/incidents lists all.", phrase.Count(omitted, "more incident"))
	}
	return cards, more
}

// resolved looks in the history too, since a status lists only the latest few.
func (l Live) resolved(id string) (alert.Incident, bool) {
	for _, s := range l.Sources {
		if i := slices.IndexFunc(s.Incidents, func(in alert.Incident) bool { return in.ID == id }); i >= 0 {
			return s.Incidents[i], s.Incidents[i].State == alert.Resolved
		}
	}
	in, found := l.Incidents.Latest(id, l.Now)
	return l.Decisions.Annotate(in, l.Now), found && in.State == alert.Resolved
}
