package wording

import (
	"cmp"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/base/reason"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

// A figure that is this many times its usual value is called a rise.
const rise = 1.2

// A usual rate that is this small a part of the present one is mostly the start of the rise.
const negligible = 0.005

const nobody = "No key or group is to blame"

// blame makes the case against the chief culprit.
func (w wording) blame() statement {
	b := w.Blame
	subject := "This traffic"
	if w.Key != "" {
		subject = phrase.Name(w.Key)
	} else if groups := Blamed(w.Incident); groups != "" {
		subject = phrase.Capital(groups)
	}
	gist := "blame " + b.Field + " by " + string(b.By)
	if b.Metered {
		return statement{gist, w.meteredBlame(subject)}
	}
	sentences := []string{subject + " is " + w.shares() + "."}
	if failing := w.failing(); failing != "" {
		sentences = append(sentences, failing)
	}
	if change := w.change(); change != "" {
		sentences = append(sentences, change)
	}
	return statement{gist, strings.Join(sentences, " ")}
}

// withOperation puts the operation to blame before a key, as in "SORT on recs".
func (w wording) withOperation(subject string) string {
	if w.Key == "" || w.Op == "" {
		return subject
	}
	return phrase.Name(w.Op) + " on " + subject
}

// shares gives the culprit's part of the scope's requests, and of whatever else it is blamed for.
func (w wording) shares() string {
	text := phrase.Percent(w.Blame.RequestShare) + " of the requests"
	switch {
	case w.shareOfLoad() != "":
		return text + " and " + w.shareOfLoad()
	case w.Reason == reason.KeyThrottleShare:
		return text + ", and draws most of the throttles"
	}
	return text
}

// shareOfLoad is empty unless the culprit has more of some load than it has of the requests.
func (w wording) shareOfLoad() string {
	outweighs := func(share float64) bool { return share >= rise*w.Blame.RequestShare && share > 0 }
	switch {
	case w.Scope == alert.ScopePartition && w.Measure != "time" && w.Measure != "requests" && outweighs(w.PartitionShare):
		return phrase.Percent(w.PartitionShare) + " of the " + w.Measure
	case outweighs(w.Blame.TimeShare):
		return w.shareOfWork()
	}
	return ""
}

// shareOfWork is as in "97% of Redis's time", where the store gives its own account.
func (w wording) shareOfWork() string {
	whole := "the work"
	if w.Blame.Metered {
		whole = cmp.Or(map[string]string{"redis": "Redis's", "postgres": "PostgreSQL's"}[w.Store], "the server's") + " time"
	}
	return phrase.Percent(w.Blame.TimeShare) + " of " + whole
}

func (w wording) usualCost() string {
	if b := w.Blame; b.UsualCostMS > 0 && b.CostMS >= rise*b.UsualCostMS {
		return " (usually " + phrase.MillisBeside(b.UsualCostMS, b.CostMS) + ")"
	}
	return ""
}

// failing says how much fails of a culprit whose own errors are the trouble.
func (w wording) failing() string {
	b := w.Blame
	if b.By != alert.ByOwnHarm || w.Measure != "errors" || b.Rate == 0 {
		return ""
	}
	return "It has begun to fail: " + phrase.Percent(min(w.Rate.Low/b.Rate, 1)) + " of its " + phrase.Requests(b.Rate) + " get an error."
}

// change says what is different about the culprit: its rate, or what each request costs.
func (w wording) change() string {
	b := w.Blame
	if b.By == alert.ByShare && !w.NoBaseline && b.Rate < rise*b.UsualRate {
		return "Its load has not changed, but there is no room for it."
	}
	var sentences []string
	switch {
	case b.Rate == 0 || w.NoBaseline:
	case b.UsualRate < negligible*b.Rate:
		sentences = append(sentences, "It has risen from next to nothing to "+phrase.Requests(b.Rate)+".")
	case b.Rate >= rise*b.UsualRate:
		sentences = append(sentences, "It has risen from "+phrase.RequestsBeside(b.UsualRate, b.Rate)+" to "+phrase.Requests(b.Rate)+".")
	}
	if each := w.eachRequest(); each != "" {
		sentences = append(sentences, each)
	}
	return strings.Join(sentences, " ")
}

func (w wording) eachRequest() string {
	const grown, sizeable = 2, 10_000 // an error page is larger than a short answer, and no news
	b := w.Blame
	var clauses []string
	if b.CostMS > 0 && (b.By == alert.ByCost || w.Measure == "time") {
		text := "takes " + phrase.Millis(b.CostMS)
		if b.By != alert.ByOwnHarm { // whose time may all be waiting
			text += ofWork
		}
		clauses = append(clauses, text+w.usualCost())
	}
	switch {
	case b.UsualBytes > 0 && b.Bytes >= grown*b.UsualBytes && (b.Bytes >= sizeable || w.Measure == "bytes"):
		clauses = append(clauses, "moves "+phrase.Bytes(b.Bytes)+" (usually "+phrase.Bytes(b.UsualBytes)+")")
	case b.Bytes > 0 && w.Measure == "bytes":
		clauses = append(clauses, "moves "+phrase.Bytes(b.Bytes))
	}
	if len(clauses) == 0 {
		return ""
	}
	return "Each request " + strings.Join(clauses, " and ") + "."
}

// aliases gives the culprit's other names.
func (w wording) aliases() statement {
	if w.Key != "" && w.Family != "" {
		return fixed("The hot key keeps changing its name, within " + phrase.Name(w.Family) + ".")
	}
	_, aliases := SplitCulprits(w.Incident)
	aliases = slices.DeleteFunc(aliases, func(c alert.Culprit) bool { return slices.Contains(w.origins(), c) })
	if len(aliases) == 0 {
		return statement{}
	}
	return fixed("The same traffic shows as " + w.list(aliases) + ".")
}

func (w wording) list(culprits []alert.Culprit) string {
	var names []string
	for _, c := range culprits {
		names = append(names, Culprit(asCalled(w.Incident, c)))
	}
	return phrase.List(names)
}

// keyOperation says which of a key's requests are to blame, if not all are.
func (w wording) keyOperation() statement {
	if w.Key == "" || w.Op == "" || w.Blame.Metered {
		return statement{}
	}
	return fixed("The operation to blame is " + phrase.Name(w.Op) + ".")
}

// fault says, with no culprit, whether the load or the node is at fault.
func (w wording) fault() statement {
	if w.MetricsOnly {
		return fixed(w.metricsOnly())
	}
	if alertinfo.ProbesSuffer(w.Incident) && w.Fault == alert.FaultNode {
		return w.stall()
	}
	if why := w.unnamed(); why != "" {
		return statement{"unnamed", why}
	}
	load, usual := phrase.Requests(w.ScopeRate), phrase.RequestsBeside(w.UsualScopeRate, w.ScopeRate)
	var text string
	switch {
	case w.Fault == "", w.ScopeRate == 0 && w.Fault == alert.FaultLoad:
		text = nobody
	case w.Fault == alert.FaultNode && w.UsualScopeRate == 0:
		text = nobody + ", and no rise in load is seen, so suspect " + w.server()
	case w.Fault == alert.FaultNode:
		text = nobody + ", and the load has not grown (" + load + ", usually " + usual + "), so suspect " + w.server()
	case w.UsualScopeRate > 0 && w.ScopeRate >= rise*w.UsualScopeRate:
		text = nobody + ": the whole load has risen from " + usual + " to " + load + w.served()
	case w.Hurts == alert.HurtsNobody || OnlyHeadroom(w.Incident):
		text = nobody + ": the whole load is " + load
	default:
		text = nobody + ": the whole load is too much, at " + load + w.served()
	}
	return statement{"fault " + string(w.Fault), text + "."}
}

// served says how much of the load succeeds, when much of it does not.
func (w wording) served() string {
	const nearlyAll = 0.95
	if w.ServedRate == 0 || w.ServedRate >= nearlyAll*w.ScopeRate {
		return ""
	}
	return ", of which " + phrase.Percent(w.ServedRate/w.ScopeRate) + " are served"
}

// server names what serves the scope's requests.
func (w wording) server() string {
	switch {
	case w.Scope == alert.ScopeOrigin:
		return "the origin itself"
	case w.Kind == alert.HotPartition:
		return "the node"
	}
	return sourceName(w.Source) + " itself, or what it depends on"
}

func (w wording) metricsOnly() string {
	const lead = "Only the metrics show this. "
	switch {
	case w.LateShare > 0:
		return lead + phrase.Percent(w.LateShare) + " of the log's records come too late to count, so this partition's keys are unknown."
	case w.Partial:
		return lead + "Some of the log is missing, so this partition's keys are unknown."
	}
	return lead + "No log record of that time names this partition, so its keys are unknown."
}
