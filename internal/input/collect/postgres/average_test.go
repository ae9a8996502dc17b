package postgres

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/input/collect"
)

func pollOf(transactions uint64, samples ...*sample) collect.Poll {
	p := collect.Poll{From: time.Unix(0, 0), Until: time.Unix(1, 0), Requests: transactions}
	average(&p, samples)
	return p
}

func queueOf(lockType string, length int, waitedMS float64) queue {
	return slices.Repeat(queue{{awaited: lock{Type: lockType}, waitedMS: waitedMS}}, length)
}

func TestSessionsAreHeldUpByALongWaitForData(t *testing.T) {
	for name, c := range map[string]struct {
		transactions    uint64
		queues          []queue
		waiters, heldUp float64
	}{
		"nobody waits":          {500, nil, 0, 0},
		"a quick queue":         {500, []queue{queueOf("tuple", 8, 3)}, 8, 0},
		"a long wait":           {500, []queue{queueOf("tuple", 8, 100)}, 8, 8},
		"few commits":           {50, []queue{queueOf("tuple", 8, 3)}, 8, 8},
		"too few to tell":       {5, []queue{queueOf("tuple", 8, 3)}, 8, 0},
		"beside advisory waits": {500, []queue{queueOf("advisory", 9, 900), queueOf("relation", 6, 900)}, 15, 6},
	} {
		gauges := pollOf(c.transactions, &sample{queues: c.queues}).Gauges
		if heldUp, given := gauges[series.HeldUp]; !given || heldUp != c.heldUp || gauges[series.LockWaiters] != c.waiters {
			t.Errorf("%s: got %v", name, gauges)
		}
	}
}

func TestOnlyWorkIsChargedToAStatement(t *testing.T) {
	runs := func(pid int32, waitClass, query string) backend {
		return backend{PID: pid, Application: "shop", Role: "web", WaitClass: waitClass, Query: []byte(query)}
	}
	tasks := tasksOf([]backend{
		runs(1, "", "SELECT 1"), runs(2, "", "SELECT 2"), runs(3, "IO", "SELECT 3"), runs(4, "Timeout", "SELECT pg_sleep(9)"),
		runs(5, "Client", "COPY t FROM STDIN"), runs(6, "IPC", "COMMIT"), runs(7, "", "LOCK t"), {PID: 8, Hidden: true, Role: "other"},
	}, map[int32]*waiter{7: {}})
	p := pollOf(0, &sample{tasks: tasks}, &sample{})
	var got []string
	for _, use := range p.Uses {
		got = append(got, fmt.Sprintf("%s, %s, %s, %s: %v", use.Command, use.Client, use.Caller, use.Op, use.TimeMS))
	}
	if want := []string{"SELECT $1, shop, role web, CPU: 1000", "SELECT $1, shop, role web, IO: 500"}; !slices.Equal(got, want) || p.TimeMS != 2000 {
		t.Errorf("got %q of %v ms", got, p.TimeMS)
	}
}

func TestOwnTransactionsAreTakenOffEvenIfReportedLate(t *testing.T) {
	s := session{memory: &memory{}}
	var got []uint64
	for _, total := range []int64{5, 40, 160} {
		s.own.Add(20)
		got = append(got, s.othersTransactions(total))
	}
	if want := []uint64{0, 0, 100}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
