package remedy

import (
	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

const (
	// A value that has grown this much should be shrunk back to its usual size.
	grownBytes = 4
	// A culprit with this many times its share of the work is costly, whatever it was blamed for.
	costlyShare = 2
)

// costly reports a culprit whose requests are the trouble each, more than in their number.
func (a *advice) costly() bool {
	b := a.Evidence.Blame
	if b == nil {
		return false
	}
	return b.By == alert.ByCost || (!b.Metered && b.TimeShare > costlyShare*b.RequestShare)
}

// becameCostly reports that each request costs much more than it did, so that the usual rate is no longer safe.
func (a *advice) becameCostly() bool {
	b := a.Evidence.Blame
	return a.valueHasGrown() || (a.costly() && b.CostMS >= costlyShare*b.UsualCostMS && (b.UsualCostMS > 0 || b.By == alert.ByCost))
}

func (a *advice) valueHasGrown() bool {
	b := a.Evidence.Blame
	return b != nil && b.UsualBytes > 0 && b.Bytes >= grownBytes*b.UsualBytes
}

// cheapen advises what would make each of the culprit's requests cost less, if their cost is the trouble.
func (a *advice) cheapen() {
	slowAlone := a.ownTrouble() == alert.SignalLatency
	switch {
	case a.inRedis() && a.betterCommand() != "":
		a.then("cheaper_command", a.betterCommand()+" It takes a change of code.")
	case a.Measure == "bytes":
		a.shrinkValue()
	case a.Store == policy.Redis && a.costly(): // which has neither locks nor indexes
		a.then("cheaper_command", "Make each command cheaper: have it do less, or keep the data in smaller keys. It takes a change of code.")
	case a.writeHot() && a.Key != "" && (a.costly() || slowAlone || a.queuesOnALock()):
		a.then("shorten_transactions", "If its writers wait for a lock, hold it for less time: write this key last, "+
			"call nothing slow meanwhile, and set a lock timeout. A writer that times out must retry. "+
			"If the write itself is slow, as a script can be, make it do less.")
	case a.Op != "" && a.writeHot() && !slowAlone:
		a.then("cheaper_command", "If a job sends these "+phrase.Name(a.Op)+" requests, have it work in small batches with pauses between them, "+
			"and index what it looks up. The job then takes longer.")
	case a.costly() || slowAlone:
		a.then("cheaper_command", "Make each request cheaper"+a.usualCost()+": fetch a page and not the whole, add an index, "+
			"or keep the result ready. It takes a change of code.")
	}
}

// queuesOnALock reports writes that must take turns, while others wait.
func (a *advice) queuesOnALock() bool {
	return a.class == policy.Transactional && alertinfo.HarmedBy(a.Incident, alert.SignalLatency)
}

func (a *advice) usualCost() string {
	b := a.Evidence.Blame
	if b == nil || b.UsualCostMS == 0 || b.CostMS < costlyShare*b.UsualCostMS {
		return ""
	}
	return " (it used to take " + phrase.Millis(b.UsualCostMS) + ")"
}

func (a *advice) shrinkValue() {
	size, e := "", &a.Evidence
	room := e.Capacity * a.Headroom
	if a.valueHasGrown() {
		size = " back to " + phrase.Bytes(e.Blame.UsualBytes)
	} else if a.Key != "" && room > 0 && a.Rate.Low > room {
		size = " by " + a.atLeast(phrase.Percent(1-room/a.Rate.Low))
	}
	a.then("shrink_value", "Shrink the value"+size+": compress it, or fetch only the fields needed. Compression costs the clients CPU.")
}

// ownTrouble is the symptom of a culprit that hurts only itself, and is empty for any other.
func (a *advice) ownTrouble() alert.Signal {
	if a.Evidence.Hurts != alert.HurtsItself {
		return ""
	}
	return alertinfo.Symptom(a.Incident)
}

// mendAlone advises a culprit that fails while others are served.
func (a *advice) mendAlone() {
	if a.ownTrouble() != alert.SignalErrors {
		return
	}
	cause := "in the request or its data."
	if a.Key == "" && a.Family != "" {
		cause = "in what they alone need, such as a handler, a table or a permission, and its last deploy."
	}
	if a.Severity == alert.Notice && a.Family != "" {
		cause += " To be paged for this, give them an objective."
	}
	a.add(alert.Remedy{Action: "check_errors", Now: a.pages(), Text: readErrors + " Others are served, so the cause is likely " + cause})
}
