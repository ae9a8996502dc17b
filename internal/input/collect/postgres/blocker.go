package postgres

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/sqlshape"
)

// A call of pg_blocking_pids() holds up the lock manager, as a read of pg_locks does. These bound the calls in a poll.
const maxQueuesExplained, longestChain = 2, 4

// findBlocker gives the oldest transaction that a session waits behind. Its pid and application need no grant.
const findBlocker = `
	SELECT pid, coalesce(xact_start::text, backend_xid::text, backend_xmin::text, ''), application_name, coalesce(state, ''),
		coalesce(extract(epoch FROM now() - xact_start)::float8, 0), ` + statementText + `
	FROM pg_stat_activity WHERE pid IN (SELECT unnest(pg_blocking_pids($1::int)))
	ORDER BY xact_start, age(backend_xmin) DESC NULLS LAST, pid LIMIT 1`

type blocker struct {
	PID                int32
	Transaction        string // tells one of the session's from the next
	Application, State string
	AgeSeconds         float64
	Query              []byte

	stays bool
}

// A hold is one transaction's turn as a blocker.
type hold struct {
	pid         int32
	transaction string
}

// A blockedQueue has the chain of sessions that it waits behind.
type blockedQueue struct {
	queue
	chain []blocker
	whole bool // the last of the chain does not wait
}

// findBlockers does so for the longest queues.
func (s *session) findBlockers(ctx context.Context, taken *sample) error {
	firstSeen := map[hold]time.Time{}
	for _, q := range taken.queues[:min(len(taken.queues), maxQueuesExplained)] {
		if len(q) < leastQueue {
			break
		}
		chain, err := s.chainFrom(ctx, q.head(), taken.waiting)
		if err != nil {
			return err
		}
		for i, b := range chain {
			h := hold{b.PID, b.Transaction}
			firstSeen[h] = cmp.Or(s.blockers[h], taken.Now)
			chain[i].stays = max(b.AgeSeconds, taken.Now.Sub(firstSeen[h]).Seconds()) >= longHold.Seconds()
		}
		whole := len(chain) > 0 && taken.waiting[chain[len(chain)-1].PID] == nil
		taken.explained = append(taken.explained, blockedQueue{q, chain, whole})
	}
	s.blockers = firstSeen
	return nil
}

// lock is called once the waiters have their names.
func (q blockedQueue) lock() *alert.Lock {
	l := &alert.Lock{Cause: q.cause(q.chain)}
	if len(q.chain) > 0 {
		l.Blocker = q.chain[0].shown()
	}
	if len(q.chain) > 1 && q.whole {
		l.Root = q.chain[len(q.chain)-1].shown()
	}
	return l
}

// names are those that an incident about the queue may have: its commonest, its table's, and none.
func (q blockedQueue) names() []name {
	counts := map[name]int{}
	for _, w := range q.queue {
		counts[w.name]++
	}
	counts[name{}] = 0
	commonest := slices.MaxFunc(q.queue, func(a, b *waiter) int { return counts[a.name] - counts[b.name] }).name
	return []name{commonest, {prefix: commonest.prefix, table: commonest.table}, {}}
}

// chainFrom follows a waiter's blockers until one does not wait. It is empty behind a prepared transaction, which has no session.
func (s *session) chainFrom(ctx context.Context, w *waiter, waiting map[int32]*waiter) (chain []blocker, err error) {
	for w != nil && len(chain) < longestChain {
		rows, _ := s.conn.Query(ctx, findBlocker, w.awaited.PID) // the rows carry the error
		b, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[blocker])
		if errors.Is(err, pgx.ErrNoRows) {
			break
		}
		if err != nil {
			return nil, err
		}
		chain, w = append(chain, b), waiting[b.PID]
	}
	return chain, nil
}

// shown has no pid until the session has stayed, since one that only takes its turn is none to end.
func (b *blocker) shown() *alert.Session {
	shown := &alert.Session{Application: b.Application, State: b.State, AgeSeconds: max(b.AgeSeconds, 0), Statement: sqlshape.Of(string(b.Query)).String()}
	if b.stays {
		shown.PID = int(b.PID)
	}
	return shown
}

// head is the waiter that shows what keeps the others waiting: the first of those that want what most want.
// In a row's queue that is one that waits for the holder's transaction, and it is nil while the row changes hands.
func (q queue) head() *waiter {
	wanting := map[string]int{}
	candidates := slices.DeleteFunc(slices.Clone(q), func(w *waiter) bool { return w.awaited.Type == "tuple" })
	for _, w := range candidates {
		wanting[w.awaited.Mode]++
	}
	if len(candidates) == 0 {
		return nil
	}
	return slices.MinFunc(candidates, func(a, b *waiter) int {
		return cmp.Or(wanting[b.awaited.Mode]-wanting[a.awaited.Mode], a.since.Compare(b.since))
	})
}
