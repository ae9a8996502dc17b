package remedy

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/action"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

const holdLess = "Hold the lock for less time: take it last, call nothing slow meanwhile, and set lock_timeout. A caller that times out must retry."

const rolledBack = " Its transaction is rolled back."

func (a *advice) waitsForLock() bool { return alertinfo.HarmedBy(a.Incident, alert.SignalLocks) }

// lock advises on sessions that the database shows to be queued.
func (a *advice) lock() {
	l := cmp.Or(a.Evidence.Lock, &alert.Lock{})
	switch l.Cause {
	case alert.LockBySchemaChange:
		a.endBlocker(l)
		a.then("shorten_transactions", "Run changes of schema after SET lock_timeout = '1s', and retry them. They then take longer.")
	case alert.LockByJobQueue:
		a.now("limit_connections", "Scale this queue's workers down to one or two. They take turns at one row anyway, and the rest only hold connections.")
		a.now("skip_locked", "If any free row will do, claim it with FOR UPDATE SKIP LOCKED. Workers then pass each other, so jobs can finish out of order.")
	case alert.LockByForeignKey:
		if stays(l.Blocker) {
			a.endBlocker(l)
		} else {
			a.now("limit_connections", "Pause the job that keeps locking the parent row. Its own work then waits.")
		}
		a.now("weaker_lock", "Where the parent row is locked FOR UPDATE, lock it FOR NO KEY UPDATE, which lets rows that refer to it be written. "+
			"That does not do for a transaction that deletes the row or changes its key.")
		a.then("shorten_transactions", holdLess)
	default:
		a.plainLock(l)
	}
	a.wont("add_shards", "Adding CPU or connections. The sessions wait for a lock.")
}

func (a *advice) plainLock(l *alert.Lock) {
	const heldLongMS = 2000 // a queue that moves seldom has a wait as long
	unknownHolder := l.Blocker == nil && (a.Evidence.LongestWaitMS >= heldLongMS || strings.HasPrefix(a.Key, "table:"))
	if !stays(l.Blocker) && !unknownHolder {
		a.now(action.LimitKey, "Pause the job, or shrink the pool, that keeps asking for this lock. "+
			"It serves only one or two callers at a time, and the others then wait without holding a connection.")
		a.then("shorten_transactions", holdLess)
		if a.Key != "" && !strings.HasPrefix(a.Key, "advisory:") && !strings.HasPrefix(a.Key, "table:") {
			a.relieveKey()
		}
		return
	}
	a.endBlocker(l)
	if holder := cmp.Or(l.Root, l.Blocker); holder != nil && strings.HasPrefix(holder.State, "idle in transaction") {
		a.then("shorten_transactions", "Find why its application leaves a transaction open, and set idle_in_transaction_session_timeout for its role. "+
			"A session that passes it is closed.")
		return
	}
	a.then("shorten_transactions", holdLess)
}

func stays(s *alert.Session) bool { return s != nil && s.PID != 0 }

// endBlocker prefers a change of schema to what that waits for, since it has done no work yet. Otherwise the head of the chain frees all.
func (a *advice) endBlocker(l *alert.Lock) {
	switch {
	case l.Cause == alert.LockBySchemaChange && stays(l.Blocker) && l.Root != nil:
		a.run("end_holder", "Cancel the change of schema, which frees the others at once. It must be run again later.", ending("cancel", l.Blocker))
	case stays(l.Root):
		a.endSession(l.Root, "the session at the head of the chain")
	case stays(l.Blocker):
		a.endSession(l.Blocker, "the session that holds the lock")
	default:
		a.run("end_holder", "Find the session that they wait behind, and end it if it is stuck."+rolledBack,
			"SELECT pid, application_name, state, xact_start FROM pg_stat_activity "+
				"WHERE pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM pg_locks WHERE NOT granted) ORDER BY xact_start;")
	}
}

// endSession cancels only a session that is known to run a statement. One that is idle would ignore that,
// and an advisory lock can outlast the statement.
func (a *advice) endSession(s *alert.Session, described string) {
	verb := "terminate"
	if s.State == "active" && !strings.HasPrefix(a.Key, "advisory:") {
		verb = "cancel"
	}
	a.run("end_holder", "If it is stuck, "+verb+" "+described+"."+rolledBack+" The command does nothing once that session blocks nobody.", ending(verb, s))
}

// ending does nothing once the session blocks nobody, since a page may be read long after its pid has gone on to other work.
func ending(verb string, s *alert.Session) string {
	return fmt.Sprintf("SELECT pg_%s_backend(%d) FROM pg_locks WHERE NOT granted AND %[2]d = ANY (pg_blocking_pids(pid)) LIMIT 1;", verb, s.PID)
}
