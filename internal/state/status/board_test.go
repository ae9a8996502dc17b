package status_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

func second(n int) time.Time { return time.Date(2026, 5, 4, 12, 0, n, 0, time.UTC) }

func TestOlderSnapshotWinsOnlyOnceTheLatestHasExpired(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		board, now := status.NewBoard(), time.Now()
		older := statustest.Calm("shop", now.Add(-time.Second))
		board.Put(statustest.Calm("shop", now))
		if board.Put(older); !board.Latest()[0].At.Equal(now) {
			t.Error("an older snapshot replaced a current one")
		}
		time.Sleep(statustest.Lifetime + time.Second)
		if board.Put(older); !board.Latest()[0].At.Equal(older.At) {
			t.Error("an expired snapshot was kept over one from a slower clock")
		}
	})
}

func TestStates(t *testing.T) {
	now := second(600)
	judgedAt := func(at time.Time) *status.Snapshot {
		s := statustest.Calm("shop", now)
		s.At, s.OpenWindows = at, 3
		return &s
	}
	for name, c := range map[string]struct {
		snapshot *status.Snapshot
		lateness time.Duration
		want     status.State
	}{
		"no snapshot":          {nil, 0, status.Waiting},
		"no window":            {judgedAt(time.Time{}), 0, status.Waiting},
		"recent":               {judgedAt(second(596)), 0, status.Live},
		"old window":           {judgedAt(second(530)), 0, status.Behind},
		"logs come in batches": {judgedAt(second(530)), time.Minute, status.Live},
		"no traffic":           {&status.Snapshot{Source: "shop", At: second(530), Expires: now}, 0, status.Silent},
		"expired":              {new(statustest.Calm("shop", second(580))), 0, status.Stale},
	} {
		board, p := status.NewBoard(), policy.Default("shop")
		p.Sources[0].Lateness = c.lateness
		if c.snapshot != nil {
			board.Put(*c.snapshot)
		}
		if got := board.Sources(p, now); len(got) != 1 || got[0].State != c.want {
			t.Errorf("%s: got %v, want one source that is %s", name, got, c.want)
		}
	}
}

func TestSourceWithALongWindowOfItsOwnIsNotBehind(t *testing.T) {
	board, p, s := status.NewBoard(), policy.Default("shop"), statustest.Calm("shop", second(600))
	p.Sources[0].Window, s.At = time.Minute, second(530)
	board.Put(s)
	if got := board.Sources(p, second(600))[0].State; got != status.Live {
		t.Errorf("it is %s", got)
	}
}

func TestSourceOutsideThePolicyIsServedUntilItExpires(t *testing.T) {
	board := status.NewBoard()
	board.Put(statustest.Calm("added", second(0)))
	if got := board.Sources(policy.Default("shop"), second(1)); len(got) != 2 || got[1].Source != "added" {
		t.Errorf("while it is watched, got %v", got)
	}
	if got := board.Sources(policy.Default("shop"), second(60)); len(got) != 1 {
		t.Errorf("once it has expired, got %v", got)
	}
}

func TestEndlessSourcesPushOutTheLongestUnheard(t *testing.T) {
	board := status.NewBoard()
	for i := range 300 {
		board.Put(statustest.Calm(fmt.Sprintf("s%03d", i), second(i)))
	}
	if latest := board.Latest(); len(latest) != 200 || latest[0].Source != "s100" {
		t.Errorf("kept %d sources, from %s", len(latest), latest[0].Source)
	}
}

func TestFiringPutsPagesFirst(t *testing.T) {
	s := status.Snapshot{Incidents: []alert.Incident{
		{ID: "notice", State: alert.Firing, Severity: alert.Notice},
		{ID: "over", State: alert.Resolved, Severity: alert.Page},
		{ID: "page", State: alert.Firing, Severity: alert.Page},
	}}
	if got := s.Firing(); len(got) != 2 || got[0].ID != "page" || got[1].ID != "notice" {
		t.Errorf("got %v", got)
	}
}

func TestViewIsUnaffectedByLaterPuts(t *testing.T) {
	board := status.NewBoard()
	board.Put(statustest.Calm("shop", second(0)))
	view := board.View("shop")
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() { board.Put(statustest.Hot("shop", second(0), second(0), "k", 900)) })
	}
	strained := view.History.Columns[0].Partitions["p3"].Strained
	writers.Wait()
	if strained || view.History.Columns[0].Partitions["p3"].Strained {
		t.Error("the view changed")
	}
}
