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

// A name is a key, or else the prefix of one that could not be found. It is zero if nothing is known.
type name struct {
	key, prefix string
	table       uint32 // of a row
}

func (n name) compare(other name) int {
	return cmp.Or(cmp.Compare(n.key, other.key), cmp.Compare(n.prefix, other.prefix))
}

// A queue is the sessions that wait behind one holder.
type queue []*waiter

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
		case w.name.prefix != "" && !slices.Contains(tables, w.name):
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
		if w.name.key == "" && fits && slices.Contains(w.written, n.table) {
			w.name = n
		}
	}
}

// A leader is the name that the longest queue last showed. A row that changes hands
// fast has several queues at once, behind holders that have only just committed.
type leader struct {
	name    name
	waiters int // in all queues, at the time
	at      time.Time
}

// follow lends the leader's name to the queues that show no row, unless far more sessions wait than it had.
func (l *leader) follow(queues []queue, now time.Time) {
	waiters := len(slices.Concat(queues...))
	if now.Sub(l.at) >= nameKeptFor || waiters > 2*l.waiters {
		*l = leader{}
	}
	shown := queues[0].soleName()
	saysLess := shown == name{} || (shown.key == "" && l.name.key != "" && shown.table == l.name.table)
	if !saysLess && len(queues[0]) >= leastQueue {
		*l = leader{shown, waiters, now}
	}
	for _, q := range queues {
		if !q.hasKey() {
			q.lend(l.name)
		}
	}
}
