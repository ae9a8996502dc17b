package grouping

import (
	"cmp"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

// A Group is the incidents of one page. The first leads it.
type Group []*alert.Incident

// Lead is the incident whose verdict is the group's.
func (g Group) Lead() *alert.Incident { return g[0] }

// Of orders some incidents as a group: pages before notices, and of those the ones that still need someone.
// Among equals the deepest that names a culprit leads, and then the one that was given first.
func Of(p *policy.Policy, members []*alert.Incident) Group {
	g := slices.Clone(members)
	slices.SortStableFunc(g, func(a, b *alert.Incident) int {
		return cmp.Or(
			first(a.Severity == alert.Page, b.Severity == alert.Page),
			first(a.State == alert.Firing, b.State == alert.Firing),
			first(a.Silenced == nil, b.Silenced == nil),
			first(!a.Mitigated, !b.Mitigated),
			first(alertinfo.NamesCause(a), alertinfo.NamesCause(b)),
			depth(p, b, members)-depth(p, a, members),
			first(a.Evidence.Store != "", b.Evidence.Store != ""), // a collector watches a store, and a log mostly what calls one
			company(b, members)-company(a, members),
			first(a.Key != "", b.Key != ""),
		)
	})
	return g
}

func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// depth counts the members whose sources depend on an incident's.
func depth(p *policy.Policy, in *alert.Incident, members []*alert.Incident) (above int) {
	for _, other := range members {
		if p.DependsOn(other.Source, in.Source) {
			above++
		}
	}
	return above
}

// company counts the members on other sources that began with an incident.
func company(in *alert.Incident, members []*alert.Incident) (count int) {
	for _, other := range members {
		if other.Source != in.Source && apart(in, other) <= together {
			count++
		}
	}
	return count
}

// Outermost is the page that is nearest to the users, of those that are as urgent as the lead.
func (g Group) Outermost(p *policy.Policy) *alert.Incident {
	lead := g.Lead()
	peers := slices.DeleteFunc(slices.Clone(g), func(in *alert.Incident) bool {
		return in.Severity != lead.Severity || in.State != lead.State || (in.Silenced == nil) != (lead.Silenced == nil) || in.Mitigated != lead.Mitigated
	})
	return slices.MinFunc(peers, func(a, b *alert.Incident) int {
		return cmp.Or(
			depth(p, a, g)-depth(p, b, g),
			first(a.Harm != nil, b.Harm != nil),
			first(a.Evidence.Store == "", b.Evidence.Store == ""),
		)
	})
}

// Distance is the least time between an incident's onset and that of a related member. An incident joins the nearest group.
// ok is false if no member is related to it, or there is no room.
func (g Group) Distance(p *policy.Policy, in *alert.Incident) (least time.Duration, ok bool) {
	for _, member := range g {
		if RelationOf(p, in, member) != "" && (!ok || apart(in, member) < least) {
			least, ok = apart(in, member), true
		}
	}
	return least, ok && len(g) < MaxMembers
}

// Pages divides firing incidents into those that share a page wherever they are sent.
// A notice stands alone, as does an incident that is silenced.
func Pages(p *policy.Policy, firing []*alert.Incident) (groups []Group) {
	byStart := slices.SortedFunc(slices.Values(firing), func(a, b *alert.Incident) int {
		return cmp.Or(alertinfo.LastOpened(a).Compare(alertinfo.LastOpened(b)), cmp.Compare(a.ID, b.ID))
	})
	pages := func(in *alert.Incident) bool { return in.Severity == alert.Page && in.Silenced == nil }
	for _, in := range byStart {
		i, nearest := -1, time.Duration(0)
		for j, g := range groups[:min(len(groups), maxCompared)] {
			if distance, ok := g.Distance(p, in); ok && pages(in) && pages(g[0]) && (i < 0 || distance < nearest) && p.Notify.SendsAlike(in, g[0]) {
				i, nearest = j, distance
			}
		}
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], in)
	}
	for i, g := range groups {
		groups[i] = Of(p, g)
	}
	return groups
}
