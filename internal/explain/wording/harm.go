package wording

import (
	"cmp"
	"fmt"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

// describedPartition is the one that the evidence gives figures for, if there is one.
func (w wording) describedPartition() string { return cmp.Or(w.Partition, w.WorstPartition) }

// inPlace names the scope in which harm and blame are measured, as onSource does.
func (w wording) inPlace() string {
	partition := w.describedPartition()
	switch {
	case w.Scope == alert.ScopeOrigin:
		return " at the origin"
	case w.Scope == alert.ScopePartition && partition != "":
		return " on " + phrase.Name(partition)
	}
	return onSource(w.Source)
}

// hurt says who suffers, and how much.
func (w wording) hurt() statement {
	switch {
	case w.Objective != nil:
		return w.missed()
	case OnlyHeadroom(w.Incident):
		return w.headroom()
	case alertinfo.ProbesSuffer(w.Incident):
		return w.probesHurt()
	case w.Harm != nil:
		return statement{"harm " + string(w.Harm.Signal), phrase.Capital(w.harm(w.inPlace())) + w.usually() + "."}
	}
	switch w.Hurts {
	case alert.HurtsOthers:
		return fixed("Others" + w.inPlace() + " are hurt.")
	case alert.HurtsItself:
		trouble := map[alert.Signal]string{alert.SignalLatency: "are slow", alert.SignalErrors: "fail", alert.SignalThrottles: "are throttled"}
		return fixed("Only these requests " + cmp.Or(trouble[alertinfo.Symptom(w.Incident)], "suffer") + ". Others" + w.inPlace() + " are not hurt.")
	case alert.HurtsNobody:
		return fixed("No harm is seen" + w.inPlace() + ".")
	}
	return fixed("The log has no other requests" + w.inPlace() + " by which to tell who is hurt.")
}

// harm words the present value of the sign of harm, as a clause. Where is empty, or names the place.
func (w wording) harm(where string) string {
	now := w.Harm.Now
	victims, theirs := "requests", "requests"
	if w.Hurts == alert.HurtsOthers && len(w.Culprits()) > 0 {
		victims, theirs = "others", "other requests"
	}
	switch w.Harm.Signal {
	case alert.SignalLatency:
		if w.MetricsOnly {
			return "the p99 latency" + where + " is " + phrase.Millis(now)
		}
		return victims + where + " wait " + phrase.Millis(now)
	case alert.SignalErrors:
		return phrase.Percent(now) + " of " + theirs + where + " fail"
	case alert.SignalThrottles:
		return phrase.Percent(now) + " of " + theirs + where + " are throttled"
	case alert.SignalCPU:
		return "CPU" + where + " is at " + phrase.Percent(now)
	case alert.SignalLocks:
		return w.lockQueue(where)
	case alert.SignalCapacity:
		if w.OwnCapacity {
			return "the key is at " + phrase.Of(now) + " its own capacity"
		}
		return "load" + where + " is " + phrase.Of(now) + " capacity"
	case alert.SignalMisses:
		return "the origin takes " + phrase.Unit("misses").Rate(now)
	}
	return phrase.Name(string(w.Harm.Signal)) + where + " is at " + phrase.Number(now)
}

func (w wording) usually() string {
	usual := w.Harm.Usual
	counted := w.Harm.Signal == alert.SignalErrors || w.Harm.Signal == alert.SignalThrottles || w.Harm.Signal == alert.SignalMisses
	switch {
	case w.NoBaseline:
		return ""
	case usual == 0 && counted:
		return ", usually none"
	case usual == 0:
		return ""
	case w.Harm.Signal == alert.SignalLatency:
		return ", usually " + phrase.MillisBeside(usual, w.Harm.Now)
	case w.Harm.Signal == alert.SignalMisses:
		return ", usually " + phrase.Number(usual)
	}
	return ", usually " + phrase.Ratio(usual)
}

// reach says how far the harm has spread.
func (w wording) reach() statement {
	var clauses []statement
	if w.StrainedPartitions > 1 {
		clauses = append(clauses, statement{"partitions", fmt.Sprintf("%d of %d partitions", w.StrainedPartitions, max(w.Partitions, w.StrainedPartitions))})
	}
	// An objective's victims are its own requests, which may be the culprit's, and its sentence has counted them.
	if w.Harm != nil && w.Harm.Share > 0 && w.Harm.Share < 1 && w.Hurts == alert.HurtsOthers && w.Objective == nil {
		traffic := " of the source's traffic"
		if len(w.Culprits()) > 0 {
			traffic = " of the source's other traffic"
		}
		clauses = append(clauses, statement{"traffic", phrase.Percent(w.Harm.Share) + traffic})
	}
	return joined("The harm reaches ", " and ", clauses)
}

// otherSigns gives the readings that the sentence on harm did not.
func (w wording) otherSigns() statement {
	partition := w.describedPartition()
	if partition == "" || w.OwnCapacity {
		return joined("Across the source, ", "; ", w.signs())
	}
	return joined("On "+phrase.Name(partition)+", ", "; ", w.signs())
}

func (w wording) signs() []statement {
	var signs []statement
	add := func(signal alert.Signal, text string) {
		if !alertinfo.HarmedBy(w.Incident, signal) {
			signs = append(signs, statement{string(signal), text})
		}
	}
	if w.ThrottledShare > 0 {
		add(alert.SignalThrottles, phrase.Percent(w.ThrottledShare)+" of requests are throttled")
	} else if w.ThrottleRate > 0 {
		add(alert.SignalThrottles, phrase.Requests(w.ThrottleRate)+" are throttled")
	}
	if w.CPU > 0 {
		add(alert.SignalCPU, "CPU is at "+phrase.Percent(w.CPU))
	}
	quickProbes := OnlyHeadroom(w.Incident) || w.Lost != nil
	if w.LatencyP99MS > 0 && !quickProbes && (!alertinfo.HarmedBy(w.Incident, alert.SignalErrors) || w.LatencyP99MS > w.BaselineLatencyP99MS) { // failures are often quick
		text := "p99 latency is " + phrase.Millis(w.LatencyP99MS)
		if w.BaselineLatencyP99MS > 0 {
			text += " (usually " + phrase.Millis(w.BaselineLatencyP99MS) + ")"
		}
		add(alert.SignalLatency, text)
	}
	return signs
}
