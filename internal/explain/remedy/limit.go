package remedy

import (
	"math"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/base/reason"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

const (
	// However full the scope, a limit leaves its subject this part of the capacity or the load.
	leastRoom = 0.1
	// A limit that lets through more than this part of the load is not worth setting.
	mostKept = 0.9
	// A culprit that has saturated its scope keeps no more than this part, so that the queue drains.
	mostKeptOfCulprit = 0.5
	// A costly subject's limit brings it down to this part of the work.
	fairTimeShare = 0.25
)

// A verdict says how the rate that would fit compares with the subject's usual one, below which no limit is set.
type verdict int

const (
	aboveUsual    verdict = iota // or either is unknown
	raisedToUsual                // less would fit, but the usual rate was borne before
	tooCostly                    // each request has become so costly that the subject must be blocked
	asUsual                      // the subject sends no more than it usually does
)

// A limit is a cap on a load. It has no size if nothing shows how much the scope can serve.
type limit struct {
	requests float64 // a second; 0 if only the load in another measure is known
	size     string  // "12 requests/s"
	enough   bool    // the load that is left is within any declared capacity
	verdict  verdict
}

// cannotHelp reports that no rate would both spare the usual requests and relieve the scope.
func (l limit) cannotHelp() bool { return l.verdict == tooCostly || l.verdict == asUsual }

func (l limit) to() string {
	if l.size == "" {
		return ""
	}
	return " to " + l.size
}

// limitOf keeps a part of a request rate, rounded down to a figure that someone would type.
func limitOf(requests, kept float64) limit {
	rate := roundedDown(requests * min(kept, mostKept))
	if rate == 0 {
		return limit{enough: true}
	}
	return limit{requests: rate, size: phrase.Requests(rate), enough: true}
}

// sparing keeps a limit from refusing what its subject usually sends.
func (l limit) sparing(usual, present float64) limit {
	switch {
	case usual <= l.requests:
	case usual > mostKept*present:
		return limit{enough: l.enough, verdict: asUsual}
	case l.requests > 0:
		l.requests, l.verdict = roundedUp(usual), raisedToUsual
		l.size = phrase.Requests(l.requests)
	}
	return l
}

// culpritLimit sizes a limit on the key or group to blame.
func (a *advice) culpritLimit() limit {
	l := a.culpritRoom().sparing(a.usualRequests(), a.culpritRequests())
	if l.verdict != aboveUsual && a.becameCostly() {
		return limit{enough: l.enough, verdict: tooCostly}
	}
	return l
}

// culpritRoom is what would fit, whatever is usual.
func (a *advice) culpritRoom() limit {
	kept, enough := a.keptByCapacity()
	if kept == 0 {
		kept, enough = a.keptByPressure(), true
	}
	l := a.limitIn(a.culpritRequests(), a.culpritLoad(), kept)
	l.enough = enough
	return l
}

// limitIn is limitOf for a load in the incident's measure, whose requests may be unknown.
func (a *advice) limitIn(requests, load, kept float64) limit {
	l := limitOf(requests, kept)
	switch {
	case l.requests > 0 || load == 0 || kept == 0:
	case a.Measure == "time" || a.Measure == "errors" || a.Measure == "throttles": // which no limiter takes
		l.size = phrase.Percent(min(kept, mostKept)) + " of its present rate"
	default:
		l.size = wording.LoadOf(a.Incident, roundedDown(load*min(kept, mostKept)))
	}
	return l
}

// guessedRate is for a proxy's settings, which need a number even where nothing gives one.
func (a *advice) guessedRate() float64 {
	return max(roundedDown(leastRoom*a.culpritRequests()), roundedUp(a.usualRequests()))
}

// usualRequests is the culprit's, and is 0 for one that is new or where it is unknown.
func (a *advice) usualRequests() float64 {
	if b := a.Evidence.Blame; b != nil {
		return b.UsualRate
	}
	return 0
}

// culpritLoad is in the incident's measure.
func (a *advice) culpritLoad() float64 {
	e := &a.Evidence
	if e.Blame != nil || a.Key != "" {
		return a.Rate.Low
	}
	// With no Blame, the rate is the whole scope's.
	if a.Tenant != "" && e.Tenant != nil {
		return a.Rate.Low * e.Tenant.Share
	}
	if a.Prefix != "" && e.Prefix != nil {
		return a.Rate.Low * e.Prefix.Share
	}
	return a.Rate.Low
}

// culpritRequests is 0 where it is unknown.
func (a *advice) culpritRequests() float64 {
	if b := a.Evidence.Blame; b != nil && b.Rate > 0 {
		return b.Rate
	}
	if a.countsRequests() {
		return a.culpritLoad()
	}
	return 0
}

// scopeRequests is 0 where it is unknown.
func (a *advice) scopeRequests() float64 {
	if a.Evidence.ScopeRate == 0 && a.countsRequests() {
		return a.Rate.Low
	}
	return a.Evidence.ScopeRate
}

func (a *advice) countsRequests() bool {
	switch a.Measure {
	case "requests", "reads", "writes", "misses":
		return a.Unit == ""
	}
	return false
}

// use is the share of a declared capacity that is in use, or 0 with none.
func (a *advice) use() float64 {
	e := &a.Evidence
	switch {
	case alertinfo.HarmedBy(a.Incident, alert.SignalCapacity):
		return a.Harm.Now
	case e.Capacity == 0 || a.atOrigin(): // the capacity is the cache's
		return 0
	case e.OwnCapacity || e.Reason == reason.TableCapacity:
		return a.Rate.Low / e.Capacity
	case a.Key != "":
		return max(e.PartitionRate, a.Rate.Low) / e.Capacity
	}
	return e.PartitionRate / e.Capacity
}

// keptByCapacity is the part of the culprit's load that fits beside the others'. It is 0 if no capacity is pressed.
func (a *advice) keptByCapacity() (kept float64, enough bool) {
	use, e := a.use(), &a.Evidence
	if use <= a.Headroom {
		return 0, false
	}
	var share float64
	switch {
	case a.Kind == alert.Overload && e.Blame != nil:
		share = e.Blame.RequestShare
	case a.Kind == alert.Overload:
		share = measure.Share(a.culpritLoad(), a.Rate.Low)
	case e.OwnCapacity:
		share = 1
	default:
		share = measure.Share(a.culpritLoad(), max(e.PartitionRate, a.culpritLoad()))
	}
	if share == 0 {
		return 0, false
	}
	own, others := use*share, use*(1-share)
	room := max(a.Headroom-others, min(leastRoom, mostKeptOfCulprit*own))
	return room / own, others+room < 1
}

// keptByPressure is the part of the culprit's load that fits beside the others', or 0 if no limit has been measured.
// A costly culprit gets less, since they wait for each of its requests.
func (a *advice) keptByPressure() float64 {
	own := a.culpritPressure()
	room := max(a.Headroom-(a.pressure()-own), leastRoom)
	if a.costly() {
		room = min(room, fairTimeShare)
	}
	return min(measure.Share(room, own), mostKeptOfCulprit)
}

// scopeLimit sizes a limit on all of the scope's requests.
func (a *advice) scopeLimit() limit {
	requests := a.scopeRequests()
	return a.limitIn(requests, a.Rate.Low, measure.Share(1, a.scopeParts())).sparing(a.Evidence.UsualScopeRate, requests)
}

// roundedUp keeps two significant digits.
func roundedUp(x float64) float64 {
	down := roundedDown(x)
	if down >= x {
		return down
	}
	lastDigit := math.Pow(10, math.Floor(math.Log10(x))-1)
	return roundedDown(down + 1.5*lastDigit)
}

// roundedDown keeps two significant digits.
func roundedDown(x float64) float64 {
	if x <= 0 {
		return 0
	}
	const slack = 1e-9 // or 500 would come out of a division as 490
	power := 1 - math.Floor(math.Log10(x))
	if power > 0 {
		return math.Floor(x*math.Pow(10, power)+slack) / math.Pow(10, power)
	}
	return math.Floor(x/math.Pow(10, -power)+slack) * math.Pow(10, -power)
}
