package remedy

import (
	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

func (a *advice) trace() {
	a.now("check_traces", "Trace one of the slow requests, then look at what they depend on and its last deploy.")
}

// objective advises on a missed objective. To limit requests that only suffer would fail more of them, so only a culprit that adds work is limited.
func (a *advice) objective() {
	b := a.Evidence.Blame
	switch {
	case b != nil && b.By != alert.ByOwnHarm:
		a.byKind()
	case alertinfo.NodeAtFault(a.Incident):
		a.now("check_node", "Suspect what serves these requests: look at their errors or a slow one's trace, then at what they depend on and its last deploy.")
	case alertinfo.Symptom(a.Incident) == alert.SignalErrors:
		a.now("check_errors", "Look at the errors that these requests get, then at what they depend on and its last deploy.")
	default:
		a.trace()
	}
	if b == nil && a.Evidence.Fault == alert.FaultLoad {
		a.then("add_shards", "If this traffic is wanted, add capacity for it. It costs money.")
	}
	a.then("review_objective", "If users can bear this, loosen the objective in the policy. It then pages later, or not at all.")
}
