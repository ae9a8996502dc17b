package remedy

import (
	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

const readErrors = "Read these requests' errors, and restart or roll back what they point to."

// trace is for requests that are slow or refused, with no load to blame.
func (a *advice) trace() {
	if alertinfo.Symptom(a.Incident) == alert.SignalThrottles {
		a.now("check_errors", "Raise the quota that refuses these requests, or slow their sender. Their errors say which quota it is.")
		return
	}
	a.now("check_traces", "Trace one slow request, and restart or roll back what it waits for.")
}

// objective advises on a missed objective. To limit requests that only suffer would fail more of them, so only a culprit that adds work is limited.
func (a *advice) objective() {
	b := a.Evidence.Blame
	switch {
	case b != nil && b.By != alert.ByOwnHarm:
		a.byKind()
	case alertinfo.NodeAtFault(a.Incident):
		a.now("check_node", "Check what serves these requests, and restart it or roll back its last deploy. Their errors or a slow one's trace may point to something that it depends on.")
	case alertinfo.Symptom(a.Incident) == alert.SignalErrors:
		a.now("check_errors", readErrors)
	default:
		a.trace()
	}
	if b == nil && a.Evidence.Fault == alert.FaultLoad {
		a.then("add_shards", "If this traffic is wanted, add capacity for it. It costs money.")
	}
	a.then("review_objective", "If users can bear this, loosen the objective in the policy. It then pages later, or not at all.")
}
