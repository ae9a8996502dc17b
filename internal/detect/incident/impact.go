package incident

import (
	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/explain/evidence"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// toll counts an incident's requests up to its latest harm, as an update describes it.
// A collector has only its probes, and their fate is no count of requests.
func (t *tracker) toll(in *incident, update *alert.Incident) evidence.Toll {
	if t.Source.Collected() {
		return evidence.Toll{}
	}
	key, inChief := status.ExactKey(update), reading.InGroups(in.chief())
	isCulprits := func(one *reading.Row) bool {
		switch {
		case update.Evidence.Hurts != alert.HurtsOthers || update.Evidence.Blame == nil:
			return false
		case key != "":
			return one.Key == key
		}
		return inChief(one)
	}
	return in.Toll.Plus(t.r, in.opened(), in.LastHot, isCulprits)
}
