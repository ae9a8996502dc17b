package remedy

import (
	"cmp"
	"math"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
)

const (
	msPerSecond = 1000
	// However busy the others keep it, a partition is taken to have this part of its room for the culprit.
	leastPart = 0.5
)

// partsNeeded returns over how many partitions a load in the incident's measure must be spread, or 0 if no capacity is known.
func (a *advice) partsNeeded(load float64) int {
	return parts(load, a.Headroom*a.Evidence.Capacity)
}

// pressure is the scope's load as a part of the most that it is measured to serve: by its CPU, or by what it serves while
// saturated. It is 0 where neither shows a limit. A usual rate shows none, since it says only that so much was borne.
func (a *advice) pressure() float64 {
	e := &a.Evidence
	var cpu, saturation float64
	if e.CPU > a.Headroom && !a.atOrigin() { // the CPU is the cache's
		cpu = min(e.CPU, 1)
	}
	switch {
	case a.waitsForLock():
		return 0
	case !e.Saturated:
	case e.Probed && (e.CPU > 0 || a.costly()): // one slow command stalls a node that is mostly idle
	case a.costly(): // its limit is in work, of which it does all that it can
		saturation = 1
	case e.ServedRate >= e.UsualScopeRate: // one that serves less than usual has broken down, and shows no limit
		saturation = measure.Share(e.ScopeRate, e.ServedRate)
	}
	return max(cpu, saturation)
}

// culpritPressure is the culprit's part of the pressure.
func (a *advice) culpritPressure() float64 {
	b := a.Evidence.Blame
	if b == nil {
		return 0
	}
	return a.pressure() * cmp.Or(b.TimeShare, b.RequestShare)
}

// culpritParts returns over how many partitions the culprit's load must be spread, or 0 if nothing tells.
func (a *advice) culpritParts() int {
	e, load, own := &a.Evidence, a.culpritLoad(), a.culpritPressure()
	switch {
	case a.use() > a.Headroom && e.Capacity > 0:
		return a.partsNeeded(load)
	case own > 0:
		return parts(own, max(a.Headroom-(a.pressure()-own), leastPart*a.Headroom))
	case e.Hurts == alert.HurtsNobody:
		return 0
	case e.ThrottledShare > 0:
		// What the partition still serves stands in for its undeclared capacity.
		served := max(e.PartitionRate, load) * max(1-e.ThrottledShare, 0.01)
		return parts(load, a.Headroom*served)
	}
	return a.partsNeeded(load)
}

// scopeParts returns how many scopes like this one its whole load needs, or 0 if nothing tells.
func (a *advice) scopeParts() float64 {
	if use := a.use(); use > a.Headroom {
		return use / a.Headroom
	}
	return a.pressure() / a.Headroom
}

func parts(load, each float64) int {
	const slack = 1e-9 // or a whole quotient could be rounded up
	return int(min(math.Ceil(measure.Share(load, each)-slack), math.MaxInt32))
}

// atLeast words a size that was worked out from the load, which a saturated store understates.
func (a *advice) atLeast(size string) string {
	if a.Evidence.Saturated {
		return "at least " + size
	}
	return size
}

// about is atLeast for a size that is rough at best.
func (a *advice) about(size string) string {
	if a.Evidence.Saturated {
		return a.atLeast(size)
	}
	return "about " + size
}

// spread advises an action that spreads a load, with the number of partitions that it needs.
func (a *advice) spread(name, lead string, needed int, price string) {
	if needed <= 1 {
		a.then(name, lead+". "+price)
		return
	}
	text := lead + " (the load needs " + a.atLeast(phrase.Count(needed, "partition")) + "). " + price
	a.add(alert.Remedy{Action: name, Shards: needed, Text: text})
}

// ttl is the shortest round TTL under which a cache answers most of the key's requests, and outlasts a fetch.
func (a *advice) ttl() time.Duration {
	const requestsPerFetch, fetchesPerTTL = 10, 2
	needed := measure.Share(requestsPerFetch, a.culpritRequests())
	if b := a.Evidence.Blame; b != nil {
		needed = max(needed, fetchesPerTTL*b.CostMS/msPerSecond)
	}
	const longest = 10 * time.Minute
	for _, seconds := range []float64{1, 2, 5, 10, 30, 60, 120, 300} {
		if seconds >= needed {
			return time.Duration(seconds) * time.Second
		}
	}
	return longest
}

func (a *advice) cache(name string, ttl time.Duration, text string) {
	a.add(alert.Remedy{Action: name, TTLMS: ttl.Milliseconds(), Text: text})
}
