package baseline

import "time"

const (
	// Baselines learn in lessons of this length, over which a subject's peak is also taken.
	lessonLength = 10 * time.Second
	// A lesson waits for this many more, so that the onset of trouble is not learnt.
	lessonsLate = 2
	// After this long a class's slow line may at most double in an hour, so that a creep is caught.
	// A partition that has been gone for as long is forgotten.
	warmUp = 10 * time.Minute
	// A peak is remembered for about this long, so that a nightly job is usual.
	peakMemory = 24 * time.Hour
	// No larger share of failures is ever usual, so a log that starts in trouble pages.
	mostUsualFailures = 0.1
	// Nor is a probe's wait of this many times the least that can be slow.
	mostUsualProbe = 5

	// Clients that give up are failures when a class has this many times its usual share of them, and this many standard errors more.
	abandonFactor, abandonErrors = 2, 3

	// A request is delayed at this multiple of latency_factor, over its class's median.
	delayedFactor = 4.0 / 3
	// A class that takes this many times the typical request, and this long, is taken to wait and not to work.
	heldOpenFactor, heldOpenMS = 40, 250

	// LeastRecords are needed to say anything of a few requests: that a subject is usual, that a key is cached, or that it is costly.
	LeastRecords = 3
	// WhollyShare of its requests must miss for a key to miss wholly, or fail for a family to fail wholly.
	WhollyShare = 0.9
	// A key with this share of a cache's hits or misses is a matter of its own, whatever the others do.
	ownMatterShare = 0.25

	// maxEntries limits each table. Past it, the lighter half is forgotten.
	maxEntries = 2048
)
