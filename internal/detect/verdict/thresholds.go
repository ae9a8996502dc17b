package verdict

import "time"

// These thresholds are not in the policy. The runbook gives the rules that they belong to.

// Harm.
const (
	harmedShare    = 0.05 // of the requests, over usualFactor times the usual share
	usualFactor    = 2
	standardErrors = 3
	// Requests that are all slower count as harmed at this multiple of latency_factor.
	typicalFactor = 4.0 / 3
	// A rise in the mean needs this share of slow requests, so that it is not one straggler's.
	meanShare = 0.01
	// A CPU must be this much further over hot_at if the log can show whether requests wait.
	timedCPUFactor = 9.0 / 8
	// Behind a look-aside cache, misses are left unfilled when this part of the usual share is filled.
	filledFactor = 0.6
	// A log shows a look-aside cache's fills if this share of missed keys is usually written in the same window.
	visibleFills = 0.5
	// A cache is a proxy, and shows its origin's harm, if a miss usually takes this many times a hit.
	proxyFactor = 2
	// Fewer bystanders than this cannot show that nobody else is hurt.
	leastBystanders = 5
)

// How long harm must last. Surprise is the log of the odds against so many bad windows in a calm scope.
const (
	lookback    = 30 * time.Second // over which bursts add up
	examinedFor = 10 * time.Second // of bad windows
	longestLull = 8 * time.Second  // between two bursts of one episode

	rarestBadWindow, commonestBadWindow = 0.01, 0.05

	volumeSurprise    = 13 // three bad seconds in a row
	blamelessSurprise = 26 // six
	// Three bursts are proof if they hurt this share of the requests, and two if twice that.
	burstShare = 0.15
)

// Blame.
const (
	grownFactor = 1.25 // over the baseline, at which a scope's load is no longer ordinary
	risenFactor = 1.5  // the same for one subject, after everyone else's growth
	leapFactor  = 10

	materialShare = 0.25 // of the load, for a subject that has risen
	leapShare     = 0.1  // for one that has leapt
	// A key needs only this part of blame_share, so that two can share the blame.
	sharedBlame = 2.0 / 3
	// A group that is this much of the usual traffic is the traffic, and never a suspect.
	everyoneShare = 0.75

	costSurprise = 16  // at its place among the costliest requests, since thousands of subjects are tried
	costErrors   = 2.5 // standard errors
	leastCostly  = 3   // sampled requests
	materialWork = 100 // milliseconds a second, or half of the scope's usual time if that is less
	costlyFactor = 3   // a request's cost over the usual, at which time is the measure
	maxSlowdown  = 10  // that a sick node is assumed to bring to every request

	bulkyBytes = 100e6 // a second, from which a node's overhead is in moving them

	keyPreference = 0.5  // a key is named if it has this much of the best score
	sameCause     = 0.75 // and a second group if it has this much
)
