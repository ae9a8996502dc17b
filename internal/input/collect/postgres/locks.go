package postgres

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/keyheat/keyheat/internal/base/sqlshape"
)

// listLocks gives, for each session that waits, what it waits for, the row that it is queued on, and the tables that
// it writes; and the holders of the advisory locks that are waited for. It needs no grant.
// Locks on transactions belong to no database, so those of other databases come too.
const listLocks = `
	WITH locks AS MATERIALIZED (
		SELECT * FROM pg_locks
		WHERE (NOT granted OR locktype IN ('tuple', 'advisory') OR mode IN ('RowExclusiveLock', 'RowShareLock'))
		AND (database IS NULL OR database = (SELECT oid FROM pg_database WHERE datname = current_database())))
	SELECT coalesce(pid, 0), virtualtransaction, locktype, mode, granted,
		coalesce(relation, 0), coalesce(page::int8, 0), coalesce(tuple, 0::int2), coalesce(transactionid::text, ''),
		coalesce(classid, 0), coalesce(objid, 0), coalesce(objsubid, 0::int2), coalesce(waitstart, now())
	FROM locks WHERE pid IN (SELECT pid FROM locks WHERE NOT granted)
	OR (classid, objid) IN (SELECT classid, objid FROM locks WHERE NOT granted AND locktype = 'advisory') LIMIT 50000`

type lock struct {
	PID                int32
	VirtualTransaction string
	Type, Mode         string
	Granted            bool
	Relation           uint32
	Page               int64
	Tuple              int16
	Transaction        string
	Class, Object      uint32
	ObjectKeyParts     int16
	WaitStart          time.Time
}

// A rowVersion is one version of a row. An update makes another.
type rowVersion struct {
	table uint32
	ctid  string
}

// A waiter is a session that waits for a lock.
type waiter struct {
	awaited   lock
	since     time.Time
	waitedMS  float64
	row       rowVersion // that it is queued on, if it shows one
	rowMode   string
	written   []uint32 // tables and their indexes
	statement sqlshape.Shape
	claimsJob bool // it asks for whichever row comes first
	name      name
}

func waitersOf(locks []lock, now time.Time) (waiters []*waiter) {
	byPID := map[int32]*waiter{}
	for _, l := range locks {
		w := byPID[l.PID]
		if w == nil {
			w = &waiter{}
			byPID[l.PID], waiters = w, append(waiters, w)
		}
		if !l.Granted {
			w.awaited, w.since, w.waitedMS = l, l.WaitStart, max(now.Sub(l.WaitStart).Seconds()*1000, 0)
		}
		switch {
		case l.Type == "tuple": // the first in line has been granted it, and waits for the row's holder
			w.row, w.rowMode = rowVersion{l.Relation, fmt.Sprintf("(%d,%d)", uint32(l.Page), l.Tuple)}, l.Mode
		case l.Type == "relation" && l.Granted:
			w.written = append(w.written, l.Relation)
		}
	}
	return slices.DeleteFunc(waiters, func(w *waiter) bool { return w.awaited.Type == "" })
}

func (w *waiter) waitsForRow() bool {
	return w.awaited.Type == "tuple" || w.awaited.Type == "transactionid"
}

// contends is false for a wait that is no contention for data, such as that of an index build for older
// transactions, and for a session of another database.
func (w *waiter) contends() bool {
	switch w.awaited.Type {
	case "tuple", "advisory", "relation":
		return true
	case "transactionid":
		return len(w.written) > 0
	}
	return false
}

// queuesOf puts the longest first. One row's queue is in pieces: on each of its versions, and on its holder's transaction.
func queuesOf(waiters []*waiter) []queue {
	waiters = slices.DeleteFunc(slices.Clone(waiters), func(w *waiter) bool { return !w.contends() })
	holders := map[rowVersion]string{}
	for _, w := range waiters {
		if w.awaited.Type == "transactionid" && w.row.table != 0 {
			holders[w.row] = w.awaited.Transaction
		}
	}
	byLock := map[string]queue{}
	for _, w := range waiters {
		l := w.awaited
		id := cmp.Or(l.Transaction, holders[w.row], fmt.Sprint(l.Type, l.Relation, w.row, l.Class, l.Object, l.ObjectKeyParts))
		byLock[id] = append(byLock[id], w)
	}
	return longestFirst(slices.Collect(maps.Values(byLock)))
}

func longestFirst(queues []queue) []queue {
	return slices.SortedFunc(slices.Values(queues), func(a, b queue) int {
		return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a[0].awaited.PID, b[0].awaited.PID))
	})
}

// advisoryKey is as the application gave it: one bigint, or two integers.
func advisoryKey(l lock) string {
	if l.ObjectKeyParts == 1 {
		return fmt.Sprint("advisory:", int64(uint64(l.Class)<<32|uint64(l.Object)))
	}
	return fmt.Sprintf("advisory:%d,%d", int32(l.Class), int32(l.Object))
}
