package remedy

import (
	"slices"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/action"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

// A kind of request that has more than this part of a key's requests is part of its load.
const sparedShare = 0.25

// aimLimit says which requests the clients' limit is on.
// One that is refusing requests keeps its aim, since what it leaves of the load may be mostly of the other kind.
func (a *advice) aimLimit(kept []alert.Remedy) {
	if !slices.Contains(a.Apply, action.LimitKey) {
		return
	}
	isLimit := func(r alert.Remedy) bool { return r.Action == action.LimitKey }
	limit := &a.Remedies[slices.IndexFunc(a.Remedies, isLimit)]
	if i := slices.IndexFunc(kept, isLimit); i >= 0 && alertinfo.Applied(a.Incident, action.LimitKey) {
		limit.Of, limit.Op = kept[i].Of, kept[i].Op
		return
	}
	limit.Of, limit.Op = a.kindOfLoad(), a.Op
}

// kindOfLoad is empty if it is not known, or is both.
func (a *advice) kindOfLoad() string {
	share := a.Evidence.WriteShare
	isMixed := share != nil && min(*share, 1-*share) > sparedShare
	isNamed := a.Measure == "reads" || a.Measure == "writes" || a.commandName() != ""
	if isMixed && !isNamed {
		return ""
	}
	return map[access]string{reads: "reads", writes: "writes"}[a.access()]
}
