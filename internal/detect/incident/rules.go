package incident

import "time"

const (
	// A named culprit is replaced only by one that has led for this long.
	challenge = 30 * time.Second
	// Trouble that begins within this long of an incident is taken to have the same cause, wherever it is.
	together = time.Minute
	// A cause that returns within this long reopens its incident. It must then stay calm for twice the gap, up to longestCalm.
	reopenWithin, longestCalm = 15 * time.Minute, 4 * time.Minute
	// A gap between windows counts as calm up to this long. A longer one is missing data.
	// A challenger's lead, and a key that changes its name, survive a pause as long.
	longestLull = 10 * time.Second
	// After this long, even what pages is what is usual.
	longestTrouble = 24 * time.Hour

	maxOpenIncidents = 250
	maxOpenNotices   = 50 // so that notices never keep a page out
	maxCulprits      = 16 // names, of one incident
)
