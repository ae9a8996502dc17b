package remedy

import (
	"strings"

	"github.com/keyheat/keyheat/alert"
)

func (a *advice) waitsForLock() bool { return a.Harm != nil && a.Harm.Signal == alert.SignalLocks }

// lock advises on sessions that the database shows to be queued.
func (a *advice) lock() {
	const heldLongMS = 2000 // a queue that moves seldom has a wait as long
	held := a.Evidence.LongestWaitMS >= heldLongMS || strings.HasPrefix(a.Key, "table:")
	if held {
		a.now("end_holder", "Find the session that holds the lock, with pg_blocking_pids(), and end it if it is stuck. Its transaction is rolled back.")
	}
	a.add(alert.Remedy{Action: "limit_key", Now: !held, Text: "Let only one or two callers at a time ask for this lock. " +
		"It serves no more than that, and the others then wait without holding a connection."})
	a.then("shorten_transactions", "Hold the lock for less time: take it last, call nothing slow meanwhile, and set a lock timeout. A caller that times out must retry.")
	isRow := a.Key != "" && !strings.HasPrefix(a.Key, "advisory:") && !strings.HasPrefix(a.Key, "table:")
	if isRow && !held {
		a.relieveKey()
	}
	a.wont("add_shards", "Adding CPU, connections or replicas. One lock has one holder.")
}
