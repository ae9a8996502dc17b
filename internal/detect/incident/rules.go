package incident

import "time"

const (
	// A named culprit is replaced only by one that has led for this long.
	challenge = 30 * time.Second
	// Trouble that begins within this long of an incident is taken to have the same cause, wherever it is.
	together = time.Minute
	// An incident that has reopened must stay calm for twice the gap, up to this long.
	longestCalm = 4 * time.Minute
	// A culprit has gone once it was blamed for this many times the requests that it has now.
	goneBy = 4
	// A gap between windows counts as calm up to this long. A longer one is missing data.
	// A challenger's lead, and a key that changes its name, survive a pause as long.
	longestLull = 10 * time.Second
	// After this long, even what pages is what is usual.
	longestTrouble = 24 * time.Hour

	maxOpenIncidents = 250
	maxOpenNotices   = 50 // so that notices never keep a page out
	maxCulprits      = 16 // names, of one incident
)
