package postgres

import (
	"slices"
	"testing"
	"time"

	"github.com/keyheat/keyheat/internal/base/sqlshape"
)

// An advisoryMoment is one sample of an advisory lock. Times are seconds since the collector connected.
type advisoryMoment struct {
	at           float64
	holder       int32
	transaction  string // the holder's, as pg_locks gives it
	waitingSince []float64
	wantCounted  int
}

func TestOnlyAnAdvisoryWaitThatIsNotByDesignCounts(t *testing.T) {
	const ofSession, ofTransaction, hidden = "SELECT pg_advisory_lock(1)", "SELECT pg_advisory_xact_lock(1)", ""
	early, late := []float64{-9, -8}, []float64{10, 10}
	for name, c := range map[string]struct {
		waitersRun string
		moments    []advisoryMoment
	}{
		"an election from before":      {ofTransaction, []advisoryMoment{{1, 1, "3/7", early, 0}, {9, 2, "4/7", early, 0}}},
		"a migration in a transaction": {ofSession, []advisoryMoment{{11, 1, "3/7", late, 0}, {20, 1, "3/7", late, 0}}},
		"whose waiters then pass":      {ofSession, []advisoryMoment{{11, 1, "3/7", late, 0}, {12, 2, "4/0", late, 0}, {12.5, 3, "5/0", late, 0}}},
		"a hidden one, between two":    {hidden, []advisoryMoment{{11, 1, "3/0", late, 0}, {20, 1, "3/8", late, 0}}},
		"a hidden one, in its second":  {hidden, []advisoryMoment{{11, 1, "3/7", late, 2}, {11.2, 1, "3/8", late, 0}}},
		"a convoy":                     {ofSession, []advisoryMoment{{11, 1, "3/0", late, 0}, {11.3, 2, "4/0", []float64{11.1, 11.2}, 2}}},
		"one that ends in an election": {ofSession, []advisoryMoment{{9, 1, "3/0", early, 0}, {11, 2, "4/0", late, 2}, {13, 2, "4/0", late, 0}}},
		"requests that pile up":        {ofTransaction, []advisoryMoment{{11, 1, "3/7", late, 2}, {60, 1, "3/7", late, 2}}},
		"behind a session's lock":      {ofTransaction, []advisoryMoment{{11, 1, "3/0", late, 2}}},
		"hidden ones that pile up":     {hidden, []advisoryMoment{{11, 1, "3/7", late, 2}, {60, 1, "3/7", late, 2}}},
	} {
		at := func(seconds float64) time.Time { return time.UnixMilli(1e9 + int64(1000*seconds)) }
		var s standbys
		s.leaveOut(nil, nil, at(0))
		for _, m := range c.moments {
			locks := []lock{{PID: m.holder, VirtualTransaction: m.transaction, Type: "advisory", Granted: true}}
			for i, since := range m.waitingSince {
				locks = append(locks, lock{PID: int32(100 + i), Type: "advisory", WaitStart: at(since)})
			}
			waiters := waitersOf(locks, at(m.at))
			for _, w := range waiters {
				w.statement = sqlshape.Of(c.waitersRun)
			}
			if got := len(slices.Concat(s.leaveOut(queuesOf(waiters), locks, at(m.at))...)); got != m.wantCounted {
				t.Errorf("%s: at %v s, %d count, want %d", name, m.at, got, m.wantCounted)
			}
		}
	}
}
