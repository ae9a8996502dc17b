package postgres

import (
	"cmp"
	"slices"
	"time"
)

const (
	// A queue that moves fast shows its row in only some samples. Between them, it keeps its name for this long.
	nameKeptFor = 10 * time.Second
	// Fewer sessions than this meet on a row by chance.
	leastQueue = 3
)

// A name is what a session waits for. A row that could not be found has no key. It is zero if nothing is known.
type name struct {
	key string
	// These are of a row.
	prefix string
	table  uint32
}

func (n name) compare(other name) int {
	return cmp.Or(cmp.Compare(n.key, other.key), cmp.Compare(n.prefix, other.prefix))
}

// A queue is the sessions that wait behind one holder.
type queue []*waiter

func (q queue) lockType() string { return q[0].awaited.Type }

func (q queue) hasKey() bool {
	return slices.ContainsFunc(q, func(w *waiter) bool { return w.name.key != "" })
}

// soleName is the one row that the queue shows, or else its one table, or zero.
func (q queue) soleName() name {
	var rows, tables []name
	for _, w := range q {
		switch {
		case w.name.key != "" && !slices.Contains(rows, w.name):
			rows = append(rows, w.name)
		case w.name.key == "" && w.name.prefix != "" && !slices.Contains(tables, w.name):
			tables = append(tables, w.name)
		}
	}
	switch {
	case len(rows) == 1:
		return rows[0]
	case len(rows) == 0 && len(tables) == 1:
		return tables[0]
	}
	return name{}
}

// lend gives a name to the waiters that show no row, or only an old version of one, and that write its table.
func (q queue) lend(n name) {
	for _, w := range q {
		fits := w.name == name{} || w.name.table == n.table
		if w.name.key == "" && !w.claimsJob && fits && slices.Contains(w.written, n.table) {
			w.name = n
		}
	}
}

// recentNames are what the queues have lately shown. A row that changes hands fast
// has several queues at once, behind holders that have only just committed.
type recentNames struct {
	shown   []sighting // oldest first
	waiters int        // in all queues, when one last showed a name
}

type sighting struct {
	name name
	at   time.Time
}

// follow lends a name to the queues that show no row, unless far more sessions wait than did under it.
func (r *recentNames) follow(queues []queue, now time.Time) {
	waiters := len(slices.Concat(queues...))
	r.shown = slices.DeleteFunc(r.shown, func(s sighting) bool { return now.Sub(s.at) >= nameKeptFor || waiters > 2*r.waiters })
	for _, q := range queues {
		if shown := q.soleName(); shown.table != 0 && len(q) >= leastQueue {
			r.shown, r.waiters = append(r.shown, sighting{shown, now}), waiters
		}
	}
	r.lend(queues)
}

func (r *recentNames) lend(queues []queue) {
	lent := r.name()
	for _, q := range queues {
		if !q.hasKey() {
			q.lend(lent)
		}
	}
}

// name is the row that nearly all sightings of a row were of, or else the table that was last seen.
func (r *recentNames) name() name {
	const nearlyAll = 0.8
	if len(r.shown) == 0 {
		return name{}
	}
	counts, rows := map[name]float64{}, 0.0
	for _, s := range r.shown {
		if s.name.key != "" {
			counts[s.name]++
			rows++
		}
	}
	for row, count := range counts {
		if count >= nearlyAll*rows {
			return row
		}
	}
	last := r.shown[len(r.shown)-1].name
	return name{prefix: last.prefix, table: last.table}
}
