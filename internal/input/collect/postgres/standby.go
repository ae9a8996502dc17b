package postgres

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// A holder that keeps a lock this long is not taking its turn with the others.
const longHold = 2 * time.Second

var advisoryCall = regexp.MustCompile(`(?i)\bpg_advisory_(xact_)?lock`)

// standbys tells the sessions that wait for an advisory lock by design, as in a leader election or behind a migration tool.
// Its times are the server's.
type standbys struct {
	watchedFrom time.Time
	locks       map[string]advisoryLock // those that had a queue in the last sample
}

type advisoryLock struct {
	holder    lock
	heldSince time.Time // zero until it is seen to change hands
	// outlasts says that the holder has had it outside one transaction, so it is a session's lock.
	outlasts bool
	// The waits that began before this are by design, even while they later take their turns.
	standbysUntil time.Time
}

// leaveOut returns the queues without their standbys.
func (s *standbys) leaveOut(queues []queue, locks []lock, now time.Time) []queue {
	if s.watchedFrom.IsZero() {
		s.watchedFrom = now
	}
	holders, followed := advisoryHolders(locks), map[string]advisoryLock{}
	for i, q := range queues {
		if q.lockType() != "advisory" {
			continue
		}
		key := advisoryKey(q[0].awaited)
		l, known := s.locks[key]
		if !known {
			l = advisoryLock{holder: holders[key], standbysUntil: s.watchedFrom}
		}
		l.follow(holders[key], now)
		if l.ofSession(q) && now.Sub(l.heldSince) >= longHold {
			l.standbysUntil = now
		}
		followed[key] = l
		queues[i] = slices.DeleteFunc(q, func(w *waiter) bool { return !w.since.After(l.standbysUntil) })
	}
	s.locks = followed
	return longestFirst(slices.DeleteFunc(queues, func(q queue) bool { return len(q) == 0 }))
}

// advisoryHolders takes the lowest pid of those that share a lock.
func advisoryHolders(locks []lock) map[string]lock {
	holders := map[string]lock{}
	for _, l := range locks {
		if l.Type != "advisory" || !l.Granted {
			continue
		}
		if other, shared := holders[advisoryKey(l)]; !shared || l.PID < other.PID {
			holders[advisoryKey(l)] = l
		}
	}
	return holders
}

func (l *advisoryLock) follow(holder lock, now time.Time) {
	if holder.PID != l.holder.PID {
		l.holder, l.heldSince, l.outlasts = holder, now, false
	}
	inNoTransaction := strings.HasSuffix(holder.VirtualTransaction, "/0")
	l.outlasts = l.outlasts || inNoTransaction || holder.VirtualTransaction != l.holder.VirtualTransaction
}

// ofSession goes by the function that the waiters call, if that shows. pg_locks does not give a lock's level.
func (l *advisoryLock) ofSession(q queue) bool {
	var ofSession, ofTransaction int
	for _, w := range q {
		switch call := advisoryCall.FindStringSubmatch(string(w.statement)); {
		case call == nil:
		case call[1] == "":
			ofSession++
		default:
			ofTransaction++
		}
	}
	return ofSession > ofTransaction || (ofTransaction == 0 && l.outlasts)
}
