// Package grouping says which incidents are one trouble, and which of them leads.
package grouping

import (
	"cmp"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

const (
	// Incidents that begin within this long of each other are taken for one trouble.
	together = time.Minute
	// MaxMembers keeps a group small enough for its message to name them all.
	MaxMembers = 8
	// Of more incidents than this at once, the rest are compared with no other.
	maxCompared = 500
)

// RelationOf says what another incident is to this one. It is empty if they are unrelated.
// Missing data is related to nothing, since it is keyheat's trouble and not the store's.
func RelationOf(p *policy.Policy, in, other *alert.Incident) alert.Relation {
	switch {
	case in.ID == other.ID, in.Kind == alert.NoData, other.Kind == alert.NoData, endedBefore(in, other), endedBefore(other, in):
		return ""
	case p.DependsOn(in.Source, other.Source):
		return alert.Cause
	case p.DependsOn(other.Source, in.Source):
		return alert.Effect
	case apart(in, other) <= together:
		return alert.Concurrent
	}
	return ""
}

func apart(a, b *alert.Incident) time.Duration {
	return alertinfo.LastOpened(a).Sub(alertinfo.LastOpened(b)).Abs()
}

func endedBefore(in, other *alert.Incident) bool {
	return in.State == alert.Resolved && alertinfo.Ended(in).Before(other.StartedAt)
}

// RelatedTo lists those of some incidents that are related to one, causes first. Two notices are not related.
func RelatedTo(p *policy.Policy, in *alert.Incident, others []*alert.Incident) (related []alert.Related) {
	for _, other := range others {
		if relation := RelationOf(p, in, other); relation != "" && (in.Severity == alert.Page || other.Severity == alert.Page) {
			related = append(related, alert.Related{ID: other.ID, Source: other.Source, Relation: relation, Summary: other.Summary})
		}
	}
	order := []alert.Relation{alert.Cause, alert.Effect, alert.Concurrent}
	slices.SortFunc(related, func(a, b alert.Related) int {
		return cmp.Or(slices.Index(order, a.Relation)-slices.Index(order, b.Relation), cmp.Compare(a.ID, b.ID))
	})
	return related[:min(len(related), MaxMembers)]
}

// RelateAll fills in Related for some incidents, from some that may be the same. Pages are compared first.
func RelateAll(p *policy.Policy, incidents, others []*alert.Incident) {
	mostUrgent := func(all []*alert.Incident) []*alert.Incident {
		sorted := slices.Clone(all)
		slices.SortStableFunc(sorted, func(a, b *alert.Incident) int {
			return cmp.Or(first(a.State == alert.Firing, b.State == alert.Firing), first(a.Severity == alert.Page, b.Severity == alert.Page))
		})
		return sorted[:min(len(sorted), maxCompared)]
	}
	others = mostUrgent(others)
	for _, in := range mostUrgent(incidents) {
		in.Related = RelatedTo(p, in, others)
	}
}

// A Relater fills in Related, for updates that come in order of time. It keeps each firing incident, and for a while each that has ended.
type Relater struct{ latest map[string]*alert.Incident }

// Relate returns an update with what is related to it so far.
func (r *Relater) Relate(p *policy.Policy, in alert.Incident) alert.Incident {
	if r.latest == nil {
		r.latest = map[string]*alert.Incident{}
	}
	r.latest[in.ID] = new(in)
	var known []*alert.Incident
	for id, other := range r.latest {
		if other.State == alert.Resolved && in.At.Sub(other.At) > keptEnded {
			delete(r.latest, id)
		} else {
			known = append(known, other)
		}
	}
	in.Related = RelatedTo(p, &in, known)
	return in
}

// An effect resolves soon after its cause, and should still point to it.
const keptEnded = 5 * time.Minute
