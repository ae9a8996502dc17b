package postgres

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"
)

const stock, stockIndex, orders = 1, 2, 3

var (
	tables = map[uint32]*table{stock: {RootSchema: "public", RootName: "stock", Name: "stock", HoldsRows: true}, stockIndex: {}, orders: {RootSchema: "public", RootName: "orders", Name: "orders", HoldsRows: true}}
	// The tuple 9 is an old version.
	rows = map[rowVersion]string{{stock, "(0,1)"}: "stock:id=1", {stock, "(0,2)"}: "stock:id=2"}
)

// A wait is a session's: on a tuple of stock, for a transaction, or both. Each has written both tables.
type wait struct {
	tuple  int16
	holder string
}

func sampleOf(l *recentNames, at time.Duration, waits ...wait) (got []string) {
	var locks []lock
	for i, w := range waits {
		pid := int32(i + 1)
		for _, oid := range []uint32{stock, stockIndex, orders} {
			locks = append(locks, lock{PID: pid, Type: "relation", Granted: true, Relation: oid})
		}
		if w.tuple != 0 {
			locks = append(locks, lock{PID: pid, Type: "tuple", Granted: w.holder != "", Relation: stock, Tuple: w.tuple})
		}
		if w.holder != "" {
			locks = append(locks, lock{PID: pid, Type: "transactionid", Transaction: w.holder})
		}
	}
	otherDatabases, indexBuilds := lock{PID: 90, Type: "transactionid", Transaction: "x"}, lock{PID: 91, Type: "virtualxid"}
	queues := queuesOf(waitersOf(append(locks, otherDatabases, indexBuilds), time.Time{}))
	nameQueues(queues, tables, rows)
	l.follow(queues, time.Unix(1000, 0).Add(at))
	for _, q := range queues {
		var names []string
		for _, w := range q {
			names = append(names, cmp.Or(w.name.key, w.name.prefix))
		}
		got = append(got, fmt.Sprint(len(q), slices.Compact(names)))
	}
	return got
}

func TestWaitersFormQueues(t *testing.T) {
	for name, c := range map[string]struct {
		waits []wait
		want  []string
	}{
		"one row, in pieces":           {[]wait{{1, "x"}, {1, ""}, {9, "x"}, {9, ""}, {0, "x"}}, []string{"5 [stock:id=1]"}},
		"two rows, two holders":        {[]wait{{2, "y"}, {1, "x"}, {1, ""}}, []string{"2 [stock:id=1]", "1 [stock:id=2]"}},
		"two rows behind one holder":   {[]wait{{1, "x"}, {2, "x"}, {0, "x"}}, []string{"3 [stock:id=1 stock:id=2 ]"}},
		"only an old version":          {[]wait{{9, "x"}, {0, "x"}}, []string{"2 [stock:]"}},
		"no row, and several tables":   {[]wait{{0, "x"}, {0, "x"}}, []string{"2 []"}},
		"behind one that has just got": {[]wait{{1, ""}, {1, ""}}, []string{"2 [stock:id=1]"}},
	} {
		if got := sampleOf(&recentNames{}, 0, c.waits...); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAFastQueueKeepsItsNameForAWhile(t *testing.T) {
	bare := func(count int) []wait { return slices.Repeat([]wait{{0, "y"}}, count) }
	for name, c := range map[string]struct {
		first, next []wait
		after       time.Duration
		want        string
	}{
		"a moment later":            {append(bare(3), wait{1, "y"}), bare(5), time.Second, "5 [stock:id=1]"},
		"with only an old version":  {append(bare(3), wait{1, "y"}), append(bare(3), wait{9, "y"}), time.Second, "4 [stock:id=1]"},
		"not for ever":              {append(bare(3), wait{1, "y"}), bare(5), nameKeptFor, "5 []"},
		"not once another shows":    {append(bare(3), wait{1, "y"}), append(bare(3), wait{2, "y"}), time.Second, "4 [stock:id=2]"},
		"not for a far longer one":  {append(bare(3), wait{1, "y"}), bare(9), time.Second, "9 []"},
		"not one of several":        {[]wait{{1, "x"}, {1, ""}, {1, ""}, {2, "y"}, {2, ""}, {2, ""}}, bare(5), time.Second, "5 [stock:]"},
		"not from a chance meeting": {append(bare(1), wait{1, "y"}), bare(4), time.Second, "4 []"},
	} {
		var l recentNames
		sampleOf(&l, 0, c.first...)
		if got := sampleOf(&l, c.after, c.next...); got[0] != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
