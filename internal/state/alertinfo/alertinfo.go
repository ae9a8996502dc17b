// Package alertinfo answers the questions about an incident that take several of its fields.
package alertinfo

import (
	"cmp"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/reason"
)

// Diagnosed reports whether the evidence says who is hurt and who is to blame.
// That of NoData does not, nor that of an incident stored before it could.
func Diagnosed(in *alert.Incident) bool { return in.Evidence.Hurts != "" }

// NamesCause reports that an incident blames a key or a group, or has a verdict that is itself a cause.
func NamesCause(in *alert.Incident) bool {
	return len(in.Culprits()) > 0 || in.Kind == alert.MassExpiry
}

// PagesWithCause is NamesCause, and false of a notice.
func PagesWithCause(in *alert.Incident) bool { return in.Severity == alert.Page && NamesCause(in) }

// NodeAtFault reports whether an ordinary load is being served badly.
func NodeAtFault(in *alert.Incident) bool {
	if Diagnosed(in) {
		return in.Evidence.Fault == alert.FaultNode
	}
	return in.Kind == alert.HotPartition && in.Severity == alert.Notice // how an incident with no diagnosis says so
}

// LoadUnseen reports a stall that only a collector's probes show, since the polls that would give the load are held up too.
// The node is then at fault only for want of anything else.
func LoadUnseen(in *alert.Incident) bool {
	e := &in.Evidence
	pollsFailed := e.ScopeRate == 0 && e.UsualScopeRate > 0
	return NodeAtFault(in) && ProbesSuffer(in) && (in.Partial || pollsFailed)
}

// ProbesSuffer reports that the harm is what a collector's own probes meet.
func ProbesSuffer(in *alert.Incident) bool {
	return in.Evidence.Probed && (HarmedBy(in, alert.SignalLatency) || HarmedBy(in, alert.SignalErrors))
}

// HarmedBy reports that the incident's harm has this signal.
func HarmedBy(in *alert.Incident, signal alert.Signal) bool {
	return in.Harm != nil && in.Harm.Signal == signal
}

// Symptom says how the requests go wrong, be they the culprit's or the others':
// by their latency, errors or throttles. It is empty if the incident does not show that.
func Symptom(in *alert.Incident) alert.Signal {
	if in.Harm != nil && slices.Contains([]alert.Signal{alert.SignalLatency, alert.SignalErrors, alert.SignalThrottles}, in.Harm.Signal) {
		return in.Harm.Signal
	}
	is := func(measure string, reasons ...string) bool {
		return in.Measure == measure || slices.Contains(reasons, in.Evidence.Reason)
	}
	switch {
	case is("errors", reason.Errors):
		return alert.SignalErrors
	case is("throttles", reason.Throttling, reason.KeyThrottleShare):
		return alert.SignalThrottles
	case is("time", reason.Latency, reason.KeyCost):
		return alert.SignalLatency
	}
	return ""
}

// RateIsWork reports that the incident's rate is work, which is what its requests cost the store.
// Any other load in the measure time has their waiting in it too.
func RateIsWork(in *alert.Incident) bool {
	b := in.Evidence.Blame
	if in.Measure != "time" || b == nil || HarmedBy(in, alert.SignalLocks) {
		return false
	}
	return b.By == alert.ByCost || b.Metered
}

// BlamedChange returns the change that evidence ties to the incident, or the deploy that its culprit came with. Otherwise it is nil.
func BlamedChange(in *alert.Incident) *correlate.Suspect {
	if len(in.Changes) > 0 && (in.Changes[0].Link == correlate.Evidence || in.Changes[0].Coincides) {
		return &in.Changes[0]
	}
	return nil
}

// ChangeToUndo is the first change that the incident blames and that can be undone, as a purge cannot. Otherwise it is nil.
func ChangeToUndo(in *alert.Incident) *correlate.Suspect {
	for i, c := range in.Changes {
		// Once evidence has explained it, a deploy's timing is chance.
		if (c.Link == correlate.Evidence && c.Kind != "invalidation") || (c.Coincides && i == 0) {
			return &in.Changes[i]
		}
	}
	return nil
}

// KeyOrFamily returns the incident's key or, if it has none, the family or the prefix
// that it blames. A silence's pattern and a search are tried on it.
func KeyOrFamily(in *alert.Incident) string { return cmp.Or(in.Key, in.Family, in.Prefix) }

// LastOpened returns when the incident last came back or, if it never has, when it began.
func LastOpened(in *alert.Incident) time.Time { return cmp.Or(in.ReopenedAt, in.StartedAt) }

// Ended returns when the incident's trouble was last seen or, while it fires, the time of this update.
func Ended(in *alert.Incident) time.Time { return cmp.Or(in.EndedAt, in.At) }

// LastedUntil is Ended, but takes an incident that fires to have gone on until now.
func LastedUntil(in *alert.Incident, now time.Time) time.Time {
	if in.State == alert.Resolved {
		return Ended(in)
	}
	return now
}

// RuleInForce returns the key's rule, or a zero one if it has none or that has expired.
func RuleInForce(in *alert.Incident) alert.Rule {
	if in.Rule == nil || in.Rule.Expired {
		return alert.Rule{}
	}
	return *in.Rule
}

// Applied reports that the hotlist offers an action, and that clients have reported applying it.
func Applied(in *alert.Incident, action string) bool {
	return in.Mitigation != nil && slices.Contains(in.Apply, action) &&
		slices.ContainsFunc(in.Mitigation.Absorbed, func(part alert.Absorption) bool { return part.Action == action })
}

// NotEnough reports that the harm has outlasted the start of the clients' remedy.
func NotEnough(in *alert.Incident) bool { return in.Mitigation != nil && in.Mitigation.NotEnough }
