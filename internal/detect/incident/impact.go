package incident

import (
	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/explain/evidence"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// toll counts an incident's requests up to a time, as an update describes it.
// A collector has only its probes, and their fate is no count of requests.
func (t *tracker) toll(in *incident, update *alert.Incident, until int64) evidence.Toll {
	if t.Source.Collected() || update.Evidence.Hurts == alert.HurtsNobody {
		return evidence.Toll{}
	}
	counted := in.Toll
	if counted.Until < in.Lull.Until && in.Lull.Until <= until {
		counted = in.Lull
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
	return counted.Plus(t.r, in.opened(), until, isCulprits)
}
