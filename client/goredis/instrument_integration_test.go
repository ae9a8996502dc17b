//go:build integration

package goredis

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
	"github.com/keyheat/keyheat/client/internal/keyheattest"
	"github.com/keyheat/keyheat/internal/testkit"
)

func TestReportsMatchEachNodesOwnCounts(t *testing.T) {
	onEachKind(t, func(t *testing.T, d *deployment) {
		ctx, rdb, c := t.Context(), d.connect(nil), d.keyheat.NewClient()
		testkit.Must(t, rdb.Ping(ctx).Err()) // so that the nodes exist already
		Instrument(c, rdb)
		Instrument(c, rdb)
		pipeline := rdb.Pipeline()
		for i := range 30 {
			key := fmt.Sprint("k", i)
			want(t, "error of a miss", rdb.Get(ctx, key).Err(), error(redis.Nil))
			testkit.Must(t, rdb.Set(ctx, key, "12345", 0).Err())
			pipeline.Get(ctx, key)
			testkit.Must(t, rdb.Watch(ctx, func(tx *redis.Tx) error {
				_, err := tx.TxPipelined(ctx, func(p redis.Pipeliner) error { return p.Set(ctx, key, "54321", 0).Err() })
				return err
			}, key))
		}
		_, err := pipeline.Exec(ctx)
		testkit.Must(t, err)

		records := d.keyheat.Records()
		for _, s := range d.servers {
			on := records.Where(func(r record) bool { return r.Partition == s.address() })
			want(t, "writes", on.Where(func(r record) bool { return r.Write }).Load(), s.calls(t, "set"))
			want(t, "reads", on.Where(func(r record) bool { return !r.Write }).Load(), s.calls(t, "get")+s.calls(t, "watch"))
		}
		want(t, "all", records.Load(), 150)
		want(t, "hits of 5 bytes", records.Where(func(r record) bool { return r.Hit && r.Bytes == 5 && r.LatencyMS > 0 }).Load(), 30)
		want(t, "writes of 5 bytes", records.Where(func(r record) bool { return r.Write && r.Bytes == 5 }).Load(), 60)
		want(t, "misses", records.Where(func(r record) bool { return r.Miss }).Load(), 30)
		want(t, "failures", records.Where(func(r record) bool { return r.Failed }).Load(), 0)

		testkit.Must(t, rdb.MSet(ctx, "{m}1", "123", "{m}2", "1").Err())
		testkit.Must(t, rdb.MGet(ctx, "{m}1", "{m}3").Err())
		testkit.Must(t, redis.NewScript("return 1").Run(ctx, rdb, []string{"script"}).Err())
		records = d.keyheat.Records()
		want(t, "MGET's hit", records.Of("{m}1").Where(func(r record) bool { return r.Hit && r.Bytes == 3 }).Load(), 1)
		want(t, "MGET's miss", outcomeText(records.Of("{m}3")), "1 miss")
		want(t, "a script that had to be loaded", outcomeText(records.Of("script")), "1 write")
	})
}

func TestTheLimitRefusesBeforeSending(t *testing.T) {
	onEachKind(t, func(t *testing.T, d *deployment) {
		ctx := t.Context()
		c, rdb := d.service()
		d.keyheat.SetHotlist(hot("{t}hot", "transactional", oneEver), hot("twice", "none", oneEver), hot("watched", "none", oneEver))
		testkit.Must(t, rdb.Incr(ctx, "{t}hot").Err())
		want(t, "a command is refused", isRefusal(rdb.Incr(ctx, "{t}hot").Err()), true)
		want(t, "MSET is refused", isRefusal(rdb.MSet(ctx, "x", 1, "y", 1, "{t}hot", 1).Err()), true)

		both := func(p redis.Pipeliner) error {
			return errors.Join(p.Incr(ctx, "{t}cold").Err(), p.Incr(ctx, "{t}hot").Err())
		}
		cmds, err := rdb.TxPipelined(ctx, both)
		want(t, "a transaction is refused", isRefusal(err) && isRefusal(cmds[0].Err()), true)
		err = rdb.Watch(ctx, func(tx *redis.Tx) error {
			_, err := tx.TxPipelined(ctx, both)
			return err
		}, "{t}cold")
		want(t, "a watched transaction is refused", isRefusal(err), true)
		want(t, "sent so far", d.calls("incr")+d.calls("multi")+d.calls("mset"), 1)

		cmds, err = rdb.Pipelined(ctx, both)
		want(t, "a pipeline is refused", isRefusal(err) && isRefusal(cmds[0].Err()) && isRefusal(cmds[1].Err()), true)
		want(t, "sent in all", d.calls("incr"), 1)
		want(t, "refusals, so no retries", d.keyheat.Records().Absorbed(core.LimitKey), 5)

		_, err = rdb.TxPipelined(ctx, func(p redis.Pipeliner) error {
			return errors.Join(p.Incr(ctx, "twice").Err(), p.Incr(ctx, "twice").Err())
		})
		testkit.Must(t, err)

		useUpLimit(t, c, "watched")
		err = rdb.Watch(ctx, func(*redis.Tx) error { return nil }, "watched")
		want(t, "WATCH is refused", isRefusal(err), true)
	})
}

// An auto-pipeliner sends unrelated callers' commands in one pipeline.
func TestARefusalDoesNotSpreadInAnAutoPipeline(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "node"), t.Context()
	c, rdb := d.service()
	d.keyheat.SetHotlist(hot("hot", "none", oneEver))
	useUpLimit(t, c, "hot")
	auto, err := rdb.AutoPipeline()
	testkit.Must(t, err)
	var calling sync.WaitGroup
	for range 100 {
		calling.Go(func() { want(t, "refused", isRefusal(auto.Incr(ctx, "hot").Err()), true) })
		calling.Go(func() { want(t, "error of another key", auto.Incr(ctx, "cold").Err(), nil) })
	}
	calling.Wait()
	want(t, "sent", d.calls("incr"), 100)
	want(t, "load", d.keyheat.Records().Load(), 100)
}

func TestNodesAreFoundLaterIfTheClusterWasOutOfReach(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "cluster"), t.Context()
	var isReachable atomic.Bool
	rdb := d.connect(func(ctx context.Context, network, address string) (net.Conn, error) {
		if !isReachable.Load() {
			return nil, errors.New("out of reach")
		}
		return d.dialProxy(ctx, network, address)
	})
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	want(t, "the seed's node is made, and fails", rdb.Ping(cancelled).Err() != nil, true)
	Instrument(d.keyheat.NewClient(), rdb)
	isReachable.Store(true)
	await(t, "the seed's commands are reported", func() bool {
		rdb.Get(ctx, "b") // which is in the first node's slots
		return d.keyheat.Records().Of("b").Load() > 0
	}, true)
}

func TestAShardThatJoinsARingIsInstrumented(t *testing.T) {
	t.Parallel()
	d, joined := deploy(t, "ring"), startServer(t)
	ring := d.connect(nil).(*redis.Ring)
	Instrument(d.keyheat.NewClient(), ring)
	ring.SetAddrs(map[string]string{"d": joined.address()})
	ring.Get(t.Context(), "a")
	want(t, "load", d.keyheat.Records().Where(func(r record) bool { return r.Partition == joined.address() }).Load(), 1)
}

func TestAWriteRacingALoadIsNotHidden(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "node"), t.Context()
	c, rdb := d.service()
	d.keyheat.SetHotlist(hot("a", "mutable", localCache))
	testkit.Must(t, d.admin.Set(ctx, "a", "old", 0).Err())
	race := sync.OnceValue(func() error { return rdb.Set(ctx, "a", "new", 0).Err() })
	cache := client.NewCache(c, func(loading context.Context, key string) (string, error) {
		value, err := rdb.Get(loading, key).Result()
		return value, errors.Join(err, race())
	})

	raced, err := cache.Get(ctx, "a")
	testkit.Must(t, err)
	want(t, "the load that was raced", raced, "old")
	for range 100 {
		value, err := cache.Get(ctx, "a")
		testkit.Must(t, err)
		want(t, "a later read", value, "new")
	}
	want(t, "reads at Redis", d.calls("get"), 2)
	records := d.keyheat.Records()
	want(t, "load", records.Load(), 3)
	want(t, "absorbed", records.Absorbed(core.LocalCache), 99)
}

func BenchmarkOverLoopback(b *testing.B) {
	ctx, s := b.Context(), startServer(b)
	testkit.Must(b, s.Set(ctx, "a", "value", 0).Err())
	keyheat := keyheattest.New(b)
	c := keyheat.NewClient()
	keyheat.SetHotlist(hot("batched", "counter", slowBatches))
	rdb := redis.NewClient(&redis.Options{Addr: s.address()})
	defer rdb.Close()
	defer c.Close()
	Instrument(c, rdb)
	counter := NewCounter(c, rdb)
	run := func(name string, call func() error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := call(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run("bare GET", func() error { return s.Get(ctx, "a").Err() })
	run("instrumented GET", func() error { return rdb.Get(ctx, "a").Err() })
	run("bare INCRBY", func() error { return s.IncrBy(ctx, "n", 1).Err() })
	run("Add", func() error { return counter.Add(ctx, "n", 1) })
	run("batched Add", func() error { return counter.Add(ctx, "batched", 1) })
}
