//go:build integration

package goredis

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/keyheat/keyheat/client/internal/core"
	"github.com/keyheat/keyheat/internal/testkit"
)

func split(shards int) remedy { return remedy{Action: core.SplitKey, Shards: shards} }

func total(t *testing.T, counter *Counter, key string) int64 {
	t.Helper()
	n, err := counter.Total(t.Context(), key)
	testkit.Must(t, err)
	return n
}

func TestACounterIsExactThroughChangesAndKilledConnections(t *testing.T) {
	onEachKind(t, func(t *testing.T, d *deployment) {
		const key, writers, addsAStage = "views:{1}", 6, 40
		ctx := t.Context()
		counters := []*Counter{NewCounter(d.service()), NewCounter(d.service())}
		reader := NewCounter(d.keyheat.NewClient(), d.admin)
		d.dropEvery.Store(5)
		quickBatches := remedy{Action: core.BatchWrites, TTL: 10 * time.Millisecond}
		stages := [][]remedy{{}, {split(4)}, {split(16)}, {split(2)}, {quickBatches}, {quickBatches, split(32)}, {}}

		// The hotlist changes while the writers write.
		var begun, ended atomic.Int64
		for _, remedies := range stages {
			var writing sync.WaitGroup
			for w := range writers {
				writing.Go(func() {
					for i := range addsAStage {
						if w == 0 && i == addsAStage/4 {
							d.keyheat.SetHotlist(hot(key, "counter", remedies...))
						}
						begun.Add(3)
						want(t, "error", counters[w%2].Add(ctx, key, 3), nil)
						ended.Add(3)
					}
				})
			}
			least := ended.Load()
			for _, counter := range counters {
				testkit.Must(t, counter.Flush(ctx))
			}
			if n := total(t, reader, key); n < least || n > begun.Load() {
				t.Errorf("the total is %d, outside %d to %d", n, least, begun.Load())
			}
			writing.Wait()
		}
		for _, counter := range counters {
			testkit.Must(t, counter.Flush(ctx))
		}

		adds := uint64(len(stages) * writers * addsAStage)
		want(t, "total", total(t, reader, key), int64(3*adds))
		want(t, "some replies were lost", d.dropped.Load() > 50, true)
		writes := d.keyheat.Records().Of(key).Where(func(r record) bool { return r.Write })
		want(t, "adds reported", writes.Load()+writes.Absorbed(core.SplitKey)+writes.Absorbed(core.BatchWrites), adds)
		want(t, "some were split", writes.Absorbed(core.SplitKey) > 0, true)
		want(t, "some were batched", writes.Absorbed(core.BatchWrites) > 0, true)
		d.namesOnly(key)
		for _, s := range d.servers {
			for _, name := range s.Keys(ctx, "keyheat:*").Val() {
				want(t, name+" expires", s.TTL(ctx, name).Val() > 0, !strings.HasPrefix(name, "keyheat:shard"))
			}
		}
	})
}

func TestShardsLandInDifferentSlotsAndOnEveryNode(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "cluster"), t.Context()
	counter := NewCounter(d.service())
	for i, key := range []string{"plain", "{tag}ged", "odd}{", "{}"} {
		d.keyheat.SetHotlist(hot(key, "counter", split(4)))
		for _, s := range d.servers {
			testkit.Must(t, s.FlushAll(ctx).Err())
		}
		for range 200 {
			testkit.Must(t, counter.Add(ctx, key, 1))
		}
		used := map[int64]bool{}
		for _, name := range append(d.keys("keyheat:shard:*"), key) {
			used[d.servers[0].ClusterKeySlot(ctx, name).Val()] = true
		}
		want(t, key+": slots", len(used), 4)
		for _, s := range d.servers {
			want(t, key+": a node has a shard", len(s.Keys(ctx, "keyheat:add:*").Val()) > 0, true)
		}
		want(t, "increments at Redis", d.calls("incrby"), uint64(200*(i+1)))
		d.keyheat.SetHotlist()
		want(t, key+": total after the incident", total(t, counter, key), 200)
	}
}

func TestAnAddWaitsForItsSlotToMove(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "cluster"), t.Context()
	const key = "b" // which is in the first node's slots
	from, to, slot := d.servers[0], d.servers[1], slotOf(key)
	counter := NewCounter(d.service())
	testkit.Must(t, counter.Add(ctx, key, 1))
	testkit.Must(t, to.Do(ctx, "cluster", "setslot", slot, "importing", from.ClusterMyID(ctx).Val()).Err())
	testkit.Must(t, from.Do(ctx, "cluster", "setslot", slot, "migrating", to.ClusterMyID(ctx).Val()).Err())
	move := func(name string) {
		testkit.Must(t, from.Migrate(ctx, "127.0.0.1", to.port, name, 0, testkit.Patience).Err())
	}
	move(key)

	added := make(chan error, 1)
	go func() { added <- counter.Add(ctx, key, 1) }()
	await(t, "go-redis has run out of retries", func() bool {
		_, stats, _ := strings.Cut(from.Info(ctx, "errorstats").Val(), "TRYAGAIN:count=")
		var refusals int
		_, _ = fmt.Sscanf(stats, "%d", &refusals) // it is absent until the first
		return refusals > retries+1
	}, true)
	move(addLogKey(slot, counter.writer))
	for _, s := range []*server{to, from, d.servers[2]} {
		testkit.Must(t, s.Do(ctx, "cluster", "setslot", slot, "node", to.ClusterMyID(ctx).Val()).Err())
	}
	testkit.Must(t, receive(t, added))
	want(t, "total", total(t, counter, key), 2)
}

func TestTheCountOfShardsOnlyGrowsAndComesFirst(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "node"), t.Context()
	for _, step := range []struct{ shards, want int }{{4, 4}, {16, 16}, {2, 16}} {
		d.keyheat.SetHotlist(hot("a", "counter", split(step.shards)))
		testkit.Must(t, NewCounter(d.service()).Add(ctx, "a", 1))
		want(t, "count", d.admin.Get(ctx, shardCountKey("a")).Val(), fmt.Sprint(step.want))
	}

	// A count that cannot be raised keeps the adds on the plain key.
	testkit.Must(t, d.admin.FlushAll(ctx).Err())
	testkit.Must(t, d.admin.Set(ctx, shardCountKey("a"), "spoilt", 0).Err())
	counter := NewCounter(d.service())
	for range 50 {
		testkit.Must(t, counter.Add(ctx, "a", 1))
	}
	want(t, "plain key", d.admin.Get(ctx, "a").Val(), "50")
	_, err := counter.Total(ctx, "a")
	want(t, "Total refuses", errors.Is(err, errShardCount), true)
}

func TestACounterThatExpiresIsNotSplit(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "node"), t.Context()
	hear, problems := hearing()
	counter := NewCounter(d.service(hear))
	d.keyheat.SetHotlist(hot("a", "counter", split(8)))
	testkit.Must(t, d.admin.Set(ctx, "a", 0, time.Hour).Err())
	for range 50 {
		testkit.Must(t, counter.Add(ctx, "a", 1))
	}
	want(t, "plain key", d.admin.Get(ctx, "a").Val(), "50")
	want(t, "it still expires", d.admin.TTL(ctx, "a").Val() > 0, true)
	want(t, "OnError is told", errors.Is(receive(t, problems), errExpires), true)
}

func TestABatchSurvivesLostRepliesAndAnOutageUntilClose(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "node"), t.Context()
	c, rdb := d.service()
	counter := NewCounter(c, rdb)
	testkit.Must(t, counter.Add(ctx, "a", 1)) // which loads the script
	d.keyheat.SetHotlist(hot("a", "counter", slowBatches, oneEver))
	useUpLimit(t, c, "a")

	d.dropEvery.Store(1)
	testkit.Must(t, counter.Add(ctx, "a", 10))
	want(t, "a flush with no reply fails", counter.Flush(ctx) != nil, true)
	want(t, "it was applied once", d.admin.Get(ctx, "a").Val(), "11")
	d.isDown.Store(true)
	for range 100 {
		testkit.Must(t, counter.Add(ctx, "a", 100))
	}
	want(t, "a flush in an outage fails", counter.Flush(ctx) != nil, true)
	d.dropEvery.Store(0)
	d.isDown.Store(false)
	testkit.Must(t, c.Close())
	want(t, "sum", d.admin.Get(ctx, "a").Val(), "10011")
	want(t, "increments at Redis", d.calls("incrby"), 3)
}

func TestPermanentErrorsChangeNothingAndAreNotRetried(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "node"), t.Context()
	testkit.Must(t, d.admin.LPush(ctx, "secret list", "secret").Err())
	testkit.Must(t, d.admin.MSet(ctx, "secret text", "secret", "secret sum", int64(math.MaxInt64)).Err())
	for key, text := range map[string]error{"secret list": errNotInteger, "secret text": errNotInteger, "secret sum": errOverflow} {
		hear, problems := hearing()
		counter := NewCounter(d.service(hear))
		want(t, "a single add", fmt.Sprint(counter.Add(ctx, key, 1)), "keyheat: add to a counter: "+text.Error())

		d.keyheat.SetHotlist(hot(key, "counter", remedy{Action: core.BatchWrites, TTL: 10 * time.Millisecond}))
		testkit.Must(t, counter.Add(ctx, key, 1))
		problem := receive(t, problems)
		want(t, "a batch is dropped", errors.Is(problem, errBatchDropped), true)
		want(t, "its error tells a secret", strings.Contains(problem.Error(), "secret"), false)

		testkit.Must(t, d.admin.Del(ctx, key).Err())
		testkit.Must(t, counter.Add(ctx, key, 5))
		testkit.Must(t, counter.Flush(ctx))
		want(t, "total after a fresh start", total(t, counter, key), 5)
	}
}
