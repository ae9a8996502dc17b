package blame

import "time"

const (
	// Blame goes back over this much of the harm, or until it has this many rows, though always for examinedAtLeast.
	examinedAtMost, examinedAtLeast, enoughRows = time.Minute, 15 * time.Second, 4096

	// A culprit's work is this many times what was expected of it, and this many times its usual peak.
	leastRise, overPeak = 2, 1.2
	// Its extra work is this part of the scope's usual work.
	leastWork = 0.4
	// A key needs only this part of blame_share, so that two can share the blame.
	sharedBlame = 2.0 / 3
	// A second name for the same cause has this part of the best one's extra work, in all and for each request.
	sameCause = 0.75
	// A cost must be this many standard errors over the others', since thousands of subjects are tried and waits have long tails.
	costErrors = 5
	// A request is costly at this multiple of the typical one's work.
	costlyFactor = 3
	// A scope's load is no longer ordinary at this multiple of the usual.
	grownFactor = 1.25

	// From this many bytes a second, a node's overhead is in moving them.
	bulkyBytes = 100e6

	suspectsRecorded = 5
	msPerSecond      = float64(time.Second / time.Millisecond)
)
