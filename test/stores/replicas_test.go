//go:build integration

package stores

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit"
)

func startPrimary(t *testing.T, program string) *redisServer {
	return startRedis(t, program, "--repl-diskless-sync-delay", "0")
}

func (s *redisServer) startReplica(t *testing.T, settings ...string) *redisServer {
	replica := startRedis(t, s.program, append(settings, "--replicaof", "127.0.0.1", s.port)...)
	replica.await("info replication", "master_link_status:up")
	return replica
}

func TestAHotKeyOnAReplicaIsNamedThere(t *testing.T) {
	t.Parallel()
	primary := startPrimary(t, valkey)
	primary.fillList("scores")
	unreachable := testkit.FreePort(t)
	primary.startReplica(t, "--replica-announce-port", unreachable)
	w := watch(t, "--config", policyFile(t, "url: "+primary.url(), quickly))
	testkit.ExpectParts(t, w.Stderr(), "with 1 replica", "Cannot see the replica at 127.0.0.1:"+unreachable+": the connection is refused")
	replica := primary.startReplica(t)
	replica.awaitCalls("slowlog|get", 5) // which is longer than no_data_after

	var page alert.Incident
	t.Run("saturated", func(t *testing.T) {
		takeCores(t, 1)
		repeat(t, 6, time.Millisecond, func(ctx context.Context) { replica.SortRO(ctx, "scores", &redis.Sort{Count: 10}) })
		page = w.requireOnly("scores")
	})
	if page.Partition != replica.address() {
		t.Errorf("got %s, want it on %s", page.Summary, replica.address())
	}
	w.await("resolves", func(in alert.Incident) bool { return in.ID == page.ID && in.State == alert.Resolved })
	testkit.ExpectParts(t, w.Stdout(), `!"no_data"`)
	testkit.ExpectParts(t, finish(t, 0, "check", "-c", policyFile(t, "url: "+replica.url(), "")), "Cannot see this replica's primary")
}

func TestAWriteThatStallsAPrimaryAndItsReplicaIsOneIncident(t *testing.T) {
	t.Parallel()
	primary := startPrimary(t, oldRedis)
	members := make([]any, 200_000)
	for i := range members {
		members[i] = strconv.Itoa(i)
	}
	testkit.Must(t, primary.SAdd(t.Context(), "followers", members...).Err())
	replica := primary.startReplica(t)
	w := watch(t, primary.url())
	replica.awaitCalls("slowlog|get", 3)
	takeCores(t, 2)
	repeat(t, 1, 50*time.Millisecond, func(ctx context.Context) { primary.SUnionStore(ctx, "followers", "followers") })
	page := w.requireOnly("followers")
	replica.awaitCalls("slowlog|get", 5)
	for _, update := range w.updates() {
		if update.Severity == alert.Page && update.ID != page.ID {
			t.Errorf("a second incident pages: %s", update.Summary)
		}
	}
}
