package blame

import "time"

const (
	// A culprit's work is this many times what was expected of it, and this many times its usual peak.
	leastRise, overPeak = 2, 1.2
	// Its extra work is this part of the scope's usual work.
	leastWork = 0.4
	// A key needs only this part of blame_share, so that two can share the blame.
	sharedBlame = 2.0 / 3
	// A second name for the same cause has this part of the best one's extra work, in all and for each request.
	sameCause = 0.75
	// A request is costly at this multiple of the typical one's work.
	costlyFactor = 3
	// A scope's load is no longer ordinary at this multiple of the usual.
	grownFactor = 1.25

	// From this many bytes a second, and for each request, a node's overhead is in moving them.
	bulkyBytes, bulkyRequest = 100e6, 2e3

	// These limit the work of an examination. It goes back no further once it has enoughRows, and
	// tries no subject with less than slightShare of the scope's load.
	enoughRows, slightShare = 4096, 0.05
	suspectsRecorded        = 5
	msPerSecond             = float64(time.Second / time.Millisecond)
)
