package incident

import (
	"fmt"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/detect/verdict"
	"github.com/keyheat/keyheat/internal/explain/evidence"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// This file alone answers "is it the same cause?".

// sameCause reports that a finding blames what an incident does, under any of its names.
func (t *tracker) sameCause(f *verdict.Finding, in *incident) bool {
	switch {
	case f.Subject == in.Subject:
		return true
	case in.held: // its own key still needs its remedy
		return false
	case f.Key != nil && in.isKey():
		oneHasGone := t.sibling(f, in) && (t.gone(in.Subject, in.Latest.Evidence.Blame) || t.gone(f.Subject, f.Blame))
		return oneHasGone || slices.Contains(in.Culprits, f.Subject)
	}
	return overlap(f.Culprits, in.Culprits) || overlap(f.Within, in.Culprits) || (overlap(f.Culprits, in.Within) && !in.backed)
}

// sibling reports another key of the same family, under the same rule, which is hot about when the incident's is.
func (t *tracker) sibling(f *verdict.Finding, in *incident) bool {
	kin := f.Key != nil && f.Family.ID != 0 && f.Family.Ref() == in.Family && ruleName(evidence.RuleOf(t.r, f.Key)) == in.rule()
	return kin && f.Subject != in.Subject && time.Duration(f.Began-in.LastHot) <= max(longestLull, t.Limits.Window)
}

// renames reports that the hot key has gone, and that a sibling has taken over.
func (t *tracker) renames(f *verdict.Finding, in *incident) bool {
	return t.sibling(f, in) && t.gone(in.Subject, in.Latest.Evidence.Blame) && !t.gone(f.Subject, f.Blame)
}

// gone reports that a key now has few of the requests that it was blamed for.
func (t *tracker) gone(key reading.Ref, b *alert.Blame) bool {
	listed := t.r.Key(key)
	return listed == nil || (b != nil && goneBy*t.r.Rate(&listed.Low, measure.Requests) < b.Rate)
}

// takesIn reports that a finding with another cause, or with none, belongs to an incident all the same.
func (t *tracker) takesIn(f *verdict.Finding, in *incident) bool {
	there := overlap(f.Places, in.Places)
	spreads := in.Latest.Evidence.Hurts == alert.HurtsOthers || in.Latest.Evidence.Saturated
	near := there || spreads && time.Duration(f.Began-in.opened()).Abs() <= together
	switch {
	case !in.pages(): // a busy node's notice becomes the page for what keeps it busy
		return there && f.Pages() && in.clarity() < verdict.GroupNamed
	case !f.Pages():
		return there && (f.Clarity() < verdict.GroupNamed || f.Hurts == alert.HurtsItself)
	case f.Objective != nil && !there: // which is missed only some time after the harm begins
		return f.Began <= in.LastHot && in.Latest.Evidence.Objective == nil && !in.held && time.Duration(f.Began-in.opened()) <= together
	case !t.standsApart(f.Kind, f.Clarity()):
		return near && (there || !in.held)
	case !t.standsApart(in.Latest.Kind, in.clarity()):
		return near
	}
	// Two causes at once are two incidents. One that follows another in the same place challenges it, unless it has another owner.
	otherRule := (f.Key != nil || in.isKey()) && ruleName(evidence.RuleOf(t.r, f.Key)) != in.rule()
	return there && !in.backed && !in.held && !otherRule
}

// standsApart reports a verdict with a cause of its own: a culprit, or more load on many partitions.
func (t *tracker) standsApart(kind alert.Kind, clarity verdict.Clarity) bool {
	return clarity >= verdict.GroupNamed || (kind == alert.Overload && clarity == verdict.LoadAtFault && t.r.Known > 1)
}

// returned finds the resolved incident whose cause is back, or returns -1. Harm in the same place
// is taken for the same cause unless each names a culprit. A page never becomes a notice.
func (t *tracker) returned(f *verdict.Finding) int {
	recent := func(in *incident) bool {
		return (f.Pages() || !in.pages()) && time.Duration(t.r.End-in.LastHot) <= t.Limits.ReopenWithin
	}
	if i := slices.IndexFunc(t.Ledger.Closed, func(in *incident) bool {
		return recent(in) && len(f.Culprits) > 0 && slices.Contains(in.Culprits, f.Culprits[0])
	}); i >= 0 {
		return i
	}
	return slices.IndexFunc(t.Ledger.Closed, func(in *incident) bool {
		there := f.Subject == in.Subject || (f.Pages() == in.pages() && slices.Contains(in.Places, f.Place))
		return recent(in) && there && (len(f.Culprits) == 0 || len(in.Culprits) == 0)
	})
}

// says reports that a finding is the verdict that an incident already has.
func says(f *verdict.Finding, in *incident) bool {
	return f.Subject == in.Subject && f.Kind == in.Latest.Kind && f.Severity == in.Latest.Severity && f.Clarity() == in.clarity() &&
		(len(f.Culprits) == 0 || len(in.Latest.Culprits()) == 0 || slices.Contains(f.Culprits, in.chief())) &&
		(len(f.Culprits) == 0) == (len(in.Latest.Culprits()) == 0)
}

// verdictName tells one challenger from another.
func verdictName(f *verdict.Finding) string {
	return fmt.Sprint(f.Kind, " ", f.Subject, " ", f.Culprits[:min(len(f.Culprits), 1)])
}

// leadNeeded is how long another verdict must lead before it replaces an incident's.
func (t *tracker) leadNeeded(f *verdict.Finding, in *incident) time.Duration {
	named := len(in.Latest.Culprits()) > 0
	sharper := f.Clarity() > in.clarity() || (!named && len(f.Culprits) > 0 && f.Clarity() == in.clarity())
	spread := f.Clarity() == in.clarity() && f.Kind == alert.Overload && in.Latest.Kind == alert.HotPartition
	sameName := !named || overlap(f.Culprits, in.Culprits) || overlap(f.Within, in.Culprits)
	switch {
	case f.Pages() && !in.pages(), t.renames(f, in), sharper && f.Exact:
		return 0
	case sharper && !named && time.Duration(t.r.Start-in.opened()) > together: // what rises long after the harm began may only be passing by
	case (sharper || spread) && sameName:
		return min(t.Limits.FireAfter, challenge)
	case f.Clarity() < in.clarity() && len(f.Culprits) == 0: // trouble that has outlasted its cause
		return max(t.Limits.ResolveAfter, challenge)
	}
	return challenge
}
