package wording

import (
	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
)

// objectiveRequests names the requests that the missed objective covers.
func (w wording) objectiveRequests() string {
	if w.Objective.Match == "" {
		return "requests"
	}
	return "requests for " + phrase.Name(w.Objective.Match)
}

// missesByErrors tells which half of an objective is missed.
func (w wording) missesByErrors() bool {
	if w.Harm != nil {
		return w.Harm.Signal == alert.SignalErrors
	}
	return w.Objective.Errors > 0 && w.Objective.FailedShare > w.Objective.Errors
}

// miss words how the objective's requests have fared, as a clause.
func (w wording) miss() string {
	o := w.Objective
	if w.missesByErrors() {
		failed, allowed := asShare.apart(o.FailedShare, o.Errors)
		return failed + " of " + w.objectiveRequests() + " fail, where " + allowed + " may"
	}
	return asShare.of(o.SlowShare) + " of " + w.objectiveRequests() + " take over " + phrase.Millis(o.LatencyMS)
}

func (w wording) missed() statement {
	gist := "objective latency"
	if w.missesByErrors() {
		gist = "objective errors"
	}
	return statement{gist, "An objective is missed: over 2 min, " + w.miss() + "."}
}

// objectiveFault says, with no culprit, whether these requests have grown in number.
func (w wording) objectiveFault() statement {
	load, usual := phrase.Requests(w.ScopeRate), phrase.RequestsBeside(w.UsualScopeRate, w.ScopeRate)
	switch {
	case w.ScopeRate == 0 || w.UsualScopeRate == 0:
		return fixed(nobody + ".")
	case w.ScopeRate >= rise*w.UsualScopeRate:
		return statement{"objective load", nobody + ", and these requests have risen from " + usual + " to " + load + "."}
	}
	return statement{"objective steady", nobody + ", and these requests have not grown (" + load + ", usually " + usual + "), so suspect what serves them."}
}

func missedObjective(o *alert.Objective) Span {
	if o.Match == "" {
		return Span{Words: "Missed objective"}
	}
	return Span{"Missed objective for ", o.Match}
}

func (f *facts) objective(o *alert.Objective) {
	if o == nil {
		return
	}
	f.text("Objective", phrase.Name(o.Match))
	f.figure("Objective's latency", o.LatencyMS, phrase.Millis)
	f.figure("Slower than that", o.SlowShare, asShare.of)
	f.figure("Objective's failures", o.Errors, asShare.of)
	f.figure("Failed", o.FailedShare, asShare.of)
}
