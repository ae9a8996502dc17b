package grouping

import (
	"cmp"
	"slices"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

// A Pointer leads from one incident to another that is firing.
type Pointer struct {
	*alert.Incident
	// Relation is Cause or Effect by the two sources, whenever they began. It is empty for what only shares a source or a culprit.
	Relation    alert.Relation
	SameCulprit bool
}

// FiringBeside returns those of the firing incidents that an incident's reader should know of, the most urgent first.
// A notice counts only if it has the same culprit.
func FiringBeside(p *policy.Policy, in *alert.Incident, firing []alert.Incident) (pointers []Pointer) {
	for i := range firing {
		other := &firing[i]
		to := Pointer{Incident: other, Relation: RelationOf(p, in, other), SameCulprit: sameCulprit(in, other)}
		switch {
		case p.DependsOn(in.Source, other.Source):
			to.Relation = alert.Cause
		case p.DependsOn(other.Source, in.Source):
			to.Relation = alert.Effect
		}
		near := to.Relation != "" || other.Source == in.Source
		if other.ID != in.ID && (to.SameCulprit || near && other.Severity == alert.Page) {
			pointers = append(pointers, to)
		}
	}
	slices.SortFunc(pointers, func(a, b Pointer) int {
		return cmp.Or(
			first(a.Severity == alert.Page, b.Severity == alert.Page),
			first(a.SameCulprit, b.SameCulprit),
			first(a.Relation == alert.Cause, b.Relation == alert.Cause),
			alertinfo.LastOpened(b.Incident).Compare(alertinfo.LastOpened(a.Incident)),
			cmp.Compare(a.ID, b.ID),
		)
	})
	return pointers[:min(len(pointers), MaxMembers)]
}

func sameCulprit(a, b *alert.Incident) bool {
	x, y := a.Culprits(), b.Culprits()
	return a.Source == b.Source && len(x) > 0 && len(y) > 0 && x[0] == y[0]
}
