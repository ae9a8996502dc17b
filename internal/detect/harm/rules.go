package harm

import "time"

const (
	// Harm pages if it is large or long. No second counts for more than secondCap, so a restart cannot fill a window.
	largeWindow, largeShare = 15 * time.Second, 0.18
	longWindow, longShare   = 2 * time.Minute, 0.05
	secondCap               = 0.3
	// LookBack is how far back the samples are needed.
	LookBack = largeWindow

	// A subject suffers alone if it is hurt this many times as often as the rest.
	aloneContrast = 4
	// EveryoneShare of the usual traffic makes a group the traffic itself. It neither suffers alone, nor is a suspect.
	EveryoneShare = 0.75
	// Fewer logged bystanders than this cannot show that nobody else is hurt.
	leastBystanders = 5
	// StandardErrors is how far a figure must be from what chance would give.
	StandardErrors = 3
	// LeastRecords are needed to say anything of a few requests.
	LeastRecords = 3

	// A family fails wholly if this share of its requests does, for this long.
	whollyShare, whollyFor = 0.9, time.Minute

	// A CPU must be this much further over hot_at if the log can show whether requests wait.
	timedCPUFactor = 9.0 / 8
	// Behind a look-aside cache, misses go unfilled when this part of the usual share is filled.
	filledFactor = 0.6

	// MaxSigns limits the places, and the keys, that are followed at once. The worst are.
	MaxSigns = 256
)
