// Package decision is the record of why the judge paged, or did not. Every test notes what it saw and what it needed.
package decision

// A Rule is the stable name of one test. docs/verdicts.md has a line for each.
type Rule string

// The rules on harm. Unless it says otherwise, each compares shares of a scope's requests, from 0 to 1.
const (
	LargeHarm     Rule = "large_harm"     // the mean share hurt over 15 s, with each second capped
	LongHarm      Rule = "long_harm"      // the same over 2 minutes
	StillGoing    Rule = "still_going"    // the share over 15 s that long harm, or a missed objective, needs as well
	EnoughRecords Rule = "enough_records" // a count of logged records that were hurt
	OthersHurt    Rule = "others_hurt"    // the share over 15 s that is left without the culprit, or those that suffer alone
	Lasting       Rule = "lasting"        // seconds for which a sign that one window shows has held

	ObjectiveErrors  Rule = "objective_errors"  // the share of an objective's requests that failed, over 2 minutes
	ObjectiveLatency Rule = "objective_latency" // the share of them that passed its latency
)

// The rules on a suspect.
const (
	WorkRise     Rule = "work_rise"      // its work, as a multiple of what was expected of it
	UsualPeak    Rule = "usual_peak"     // its work, as a multiple of its usual peak
	ScopeWork    Rule = "scope_work"     // its extra work, as a share of the scope's usual work
	ShareOfExtra Rule = "share_of_extra" // its share of all the extra work
	BeyondChance Rule = "beyond_chance"  // its extra work, in standard errors
	NotEveryone  Rule = "not_everyone"   // the share of the usual requests that are not its own
	OwnHerd      Rule = "own_herd"       // a cached key's cost, as a multiple of the origin's usual
	MostExact    Rule = "most_exact"     // its extra work, or that for each request, as a share of the best suspect's

	ShareOfStrain Rule = "share_of_strain" // under a collector, its share of the busy CPU or of the waiting for locks
)

// A Check is the outcome of one rule.
type Check struct {
	Rule     Rule    `json:"rule"`
	Observed float64 `json:"observed"`
	Needed   float64 `json:"needed"`
	Passed   bool    `json:"passed"`
}

// Checks are in the order that they were made.
type Checks []Check

// mostObserved stands in for a ratio to nothing, which JSON cannot hold.
const mostObserved = 1e6

// Test notes a check, and reports whether what was observed reaches what is needed.
func (c *Checks) Test(rule Rule, observed, needed float64) bool {
	passed := observed >= needed
	if !(observed > -mostObserved) {
		observed = 0
	}
	*c = append(*c, Check{rule, min(observed, mostObserved), needed, passed})
	return passed
}

// Failed returns the first check that did not pass.
func (c Checks) Failed() (Check, bool) {
	for _, check := range c {
		if !check.Passed {
			return check, true
		}
	}
	return Check{}, false
}
