package status

import (
	"cmp"
	"slices"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
)

// The kinds of group that a snapshot ranks.
const (
	OfFamily = "family"
	OfTenant = "tenant"
	OfClient = "client"
	OfCaller = "caller"
	OfOp     = "op"
)

// GroupKinds lists them in the order shown. A reader passes over any other kind.
var GroupKinds = []string{OfFamily, OfTenant, OfClient, OfCaller, OfOp}

// A Group is the load of one family, tenant, client, caller or operation. Beyond about a
// thousand records a window, it is estimated from a sample.
type Group struct {
	Of         string        `json:"of"`
	Name       string        `json:"name"` // as phrase.SpellKey gives it; a client's is followed by a space and its version
	NameBase64 string        `json:"name_base64,omitempty"`
	Rates      measure.Rates `json:"rates"`
}

// TopGroups returns up to MaxGroups groups of one kind that have any load in a measure, heaviest first.
func (s *Snapshot) TopGroups(of string, by measure.Measure) []Group {
	groups := slices.DeleteFunc(slices.Clone(s.Groups), func(g Group) bool { return g.Of != of || g.Rates[by] <= 0 })
	slices.SortStableFunc(groups, func(x, y Group) int { return cmp.Compare(y.Rates[by], x.Rates[by]) })
	return groups[:min(len(groups), MaxGroups)]
}

// GroupsByShare returns all groups, each ranked in the measure where its share of the source is highest.
func (s *Snapshot) GroupsByShare() []Group {
	return slices.SortedStableFunc(slices.Values(s.Groups), func(x, y Group) int {
		return cmp.Compare(s.highestShare(y), s.highestShare(x))
	})
}

func (s *Snapshot) highestShare(g Group) (share float64) {
	for m, rate := range g.Rates {
		share = max(share, measure.Share(rate, s.Total[m]))
	}
	return share
}

// A Name is a group as an incident names it, in the form that a Group has.
type Name struct{ Of, Name string }

// GroupsNamedBy returns the groups that an incident names. One may be a prefix, which no snapshot ranks.
func GroupsNamedBy(in alert.Incident) []Name {
	client := in.Client + in.Version
	if in.Client != "" && in.Version != "" {
		client = in.Client + " " + in.Version
	}
	names := []Name{{OfFamily, in.Family}, {"prefix", in.Prefix}, {OfTenant, in.Tenant}, {OfClient, client}, {OfCaller, in.Caller}, {OfOp, in.Op}}
	return slices.DeleteFunc(names, func(n Name) bool { return n.Name == "" })
}
