package harm

import "time"

const (
	// LargeWindow is the time over which harm is large, if it averages largeShare.
	LargeWindow, largeShare = 15 * time.Second, 0.18
	// LongWindow is the time over which it is long.
	LongWindow = 2 * time.Minute
	// LongShare is what it must average then, and still have.
	LongShare = 0.05
	// No second counts for more than this, so that a restart cannot fill a window.
	secondCap = 0.3
	// A user's request makes at least this many calls to a cache, and is hurt if any of them is.
	callsPerRequest = 2

	// Harm is given as it has been for this long, if that is much worse than over the large window.
	presentWindow = 5 * time.Second

	// A subject suffers alone if it is hurt this many times as often as the rest.
	aloneContrast = 4
	// EveryoneShare of the usual traffic makes a group the traffic itself. It neither suffers alone, nor is a suspect.
	EveryoneShare = 0.75
	// StandardErrors is how far a figure must be from what chance would give.
	StandardErrors = 3
	// ManyTriesErrors is the same for one that is tried on thousands of subjects, or in every window with one enough to page.
	ManyTriesErrors = 5

	// A family that has failed wholly for this long is a notice.
	whollyFor = time.Minute
	// Behind a look-aside cache, misses go unfilled when this part of the usual share is filled.
	filledFactor = 0.6

	// MaxSigns limits the places, and the keys, that are followed at once. The worst are.
	MaxSigns = 256
)
