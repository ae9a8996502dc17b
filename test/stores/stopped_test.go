//go:build integration

package stores

import (
	"context"
	"syscall"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit"
)

func suspend(p *testkit.Process, length time.Duration) {
	p.Signal(syscall.SIGSTOP)
	defer p.Signal(syscall.SIGCONT)
	time.Sleep(length)
}

// watchPopularKey gives the judge a key that it could wrongly blame.
func watchPopularKey(t *testing.T) (*redisServer, *watcher) {
	s := startRedis(t, redis8)
	s.do("set menu " + private)
	repeat(t, 1, 3*time.Millisecond, func(ctx context.Context) { s.Get(ctx, "menu") })
	w := watch(t, s.url())
	s.awaitCalls("slowlog|get", 30) // for the baselines
	return s, w
}

func TestAFrozenServerPagesAsItsOwnFault(t *testing.T) {
	t.Parallel()
	s, w := watchPopularKey(t)
	w.requireNoPage()
	suspend(s.process, 15*time.Second)
	if page := w.firstPage(); !page.Evidence.Probed || page.Evidence.Fault != alert.FaultNode {
		t.Errorf("got %s", page.Summary)
	}
	s.awaitCalls("slowlog|get", 5)
	for _, update := range w.updates() {
		if update.Key != "" {
			t.Errorf("a key is named: %s", update.Summary)
		}
	}
}

func TestStarvingKeyheatPagesNothing(t *testing.T) {
	t.Parallel()
	s, w := watchPopularKey(t)
	for range 40 {
		suspend(w.Process, 300*time.Millisecond)
		time.Sleep(200 * time.Millisecond)
	}
	suspend(w.Process, 8*time.Second)
	s.awaitCalls("slowlog|get", 8)
	w.requireNoPage()
}
