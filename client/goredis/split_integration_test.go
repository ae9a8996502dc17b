//go:build integration

package goredis

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/client/internal/core"
	"github.com/keyheat/keyheat/internal/testkit"
)

// splitAt101 starts afresh, and leaves 1 in the key and 100 in its four shards.
func (d *deployment) splitAt101(key string) *Counter {
	d.t.Helper()
	d.flushAll()
	d.keyheat.SetHotlist(hot(key, "counter", split(4)))
	counter := d.stillCounter(key)
	addOnes(d.t, counter, key, 1)
	lookAt(d.t, counter, key, 2)
	addOnes(d.t, counter, key, 100)
	want(d.t, "the key of a split counter", d.get(key), "1")
	return counter
}

func (d *deployment) flushAll() {
	for _, s := range d.servers {
		testkit.Must(d.t, s.FlushAll(d.t.Context()).Err())
	}
}

func (d *deployment) shards() []string { return d.keys("keyheat:shard:*") }

// awaitFolded waits until the key holds all, and nothing else is left that would stay.
func (d *deployment) awaitFolded(key string, value int64) {
	d.t.Helper()
	await(d.t, "keys left for ever", func() (left string) {
		for _, name := range d.keys("keyheat:*") {
			if d.admin.TTL(d.t.Context(), name).Val() == -1 {
				left += name + " "
			}
		}
		return left
	}, "")
	got, _ := strconv.ParseInt(d.get(key), 10, 64) // a key that does not exist is 0
	want(d.t, "the key", got, value)
}

func viewOf(t *testing.T, counter *Counter, key string) view {
	t.Helper()
	v, err := counter.readView(t.Context(), key, true)
	testkit.Must(t, err)
	return v
}

func TestShardsLandInDifferentSlotsAndOnEveryNode(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "cluster"), t.Context()
	for _, key := range []string{"plain", "{tag}ged", "odd}{", "{}", "\xff:\x00"} {
		counter := d.splitAt101(key)
		used := map[int64]bool{}
		for _, name := range d.shards() {
			used[d.servers[0].ClusterKeySlot(ctx, name).Val()] = true
		}
		want(t, key+": slots", len(used), 4)
		for _, s := range d.servers {
			want(t, key+": a node has a shard", len(s.Keys(ctx, "keyheat:shard:*").Val()) > 0, true)
		}
		want(t, key+": total", total(t, counter, key), 101)
		d.keyheat.SetHotlist()
		lookAt(t, counter, key, 1)
		d.awaitFolded(key, 101)
	}
}

// addUntilSplit returns how many ones it has added.
func (d *deployment) addUntilSplit(counter *Counter, key string) (added uint64) {
	d.t.Helper()
	d.keyheat.SetHotlist(hot(key, "counter", split(4)))
	await(d.t, "adds are split", func() bool {
		addOnes(d.t, counter, key, 10)
		added += 10
		return d.keyheat.Records().Absorbed(core.SplitKey) > 0
	}, true)
	return added
}

func TestASplitIsFoldedWhileItLastsAndWhenItEnds(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"cluster", "ring"} {
		const key = "views:{x}"
		d := deploy(t, kind)
		counter := d.counter()
		added := d.addUntilSplit(counter, key)
		await(t, "the key catches up", func() string { return d.get(key) }, fmt.Sprint(added))
		d.keyheat.SetHotlist(hot(key, "counter", split(16)))
		await(t, "shards", func() int { return len(d.shards()) }, 16)
		addOnes(t, counter, key, 10)
		d.keyheat.SetHotlist()
		d.awaitFolded(key, int64(added+10))
		await(t, "the watch ends", func() bool { return counter.watches.find(key) == nil }, true)
		records := d.keyheat.Records().Of(key)
		want(t, "adds reported", records.Load()+records.Absorbed(core.SplitKey), added+10)
		d.namesOnly(key)
	}
}

func TestAfterTheIncidentACounterIsAPlainKey(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "cluster"), t.Context()
	counter := d.counter()
	added := int64(d.addUntilSplit(counter, "a"))
	d.keyheat.SetHotlist()
	await(t, "the watch ends", func() bool { return counter.watches.find("a") == nil }, true)
	want(t, "GET", d.get("a"), fmt.Sprint(added))

	testkit.Must(t, d.admin.Del(ctx, "a").Err())
	want(t, "total after a DEL", total(t, counter, "a"), 0)
	addOnes(t, counter, "a", 7)
	for _, name := range d.keys("keyheat:*") {
		testkit.Must(t, d.admin.Del(ctx, name).Err())
	}
	want(t, "total once all else is evicted", total(t, counter, "a"), 7)
}

func TestAddsGoToTheKeyWhileAShardsNodeIsDown(t *testing.T) {
	t.Parallel()
	d := deploy(t, "cluster")
	const key = "b" // which is in the first node's slots
	counter := d.counter()
	d.addUntilSplit(counter, key)
	d.servers[1].ShutdownNoSave(t.Context())
	forLooks := func(looks uint64, work func()) {
		last := d.servers[0].calls(t, "time") + looks // each look reads the clock of the key's node
		await(t, "looks", func() bool {
			work()
			return d.servers[0].calls(t, "time") >= last
		}, true)
	}
	forLooks(4, func() {})
	forLooks(4, func() { addOnes(t, counter, key, 100) })
}

// A fuse is a hook that lets only so many round trips through, as if its process then died.
type fuse struct{ left atomic.Int64 }

func (f *fuse) DialHook(next redis.DialHook) redis.DialHook { return next }

func (f *fuse) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if f.left.Add(-1) < 0 {
			return io.EOF
		}
		return next(ctx, cmd)
	}
}

// ProcessPipelineHook counts each command, so that a process can also die with a part of the shards done.
func (f *fuse) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		left := f.left.Add(-int64(len(cmds)))
		if left >= 0 {
			return next(ctx, cmds)
		}
		if sent := int64(len(cmds)) + left; sent > 0 {
			_ = next(ctx, cmds[:sent]) // a dead process hears nothing
		}
		return io.EOF
	}
}

func TestAProcessMayDieAtAnyStep(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "cluster"), t.Context()
	const key = "a"
	for name, work := range map[string]func(*Counter, view) error{
		"fold":  func(c *Counter, v view) error { return c.renewSplit(ctx, v) },
		"end":   func(c *Counter, v view) error { return c.endSplit(ctx, v) },
		"reset": func(c *Counter, _ view) error { return c.Reset(ctx, key) },
		"open again": func(c *Counter, v view) error {
			if err := c.endSplit(ctx, v); err != nil {
				return err
			}
			v, err := c.readView(ctx, key, true)
			if err != nil {
				return err
			}
			return c.openSplit(ctx, v, 4)
		},
	} {
		for steps, hasDied := int64(0), true; hasDied; steps++ {
			writer := d.splitAt101(key)
			doomed, f := d.stillCounter(key), new(fuse)
			v := viewOf(t, doomed, key)
			f.left.Store(steps)
			doomed.redis.AddHook(f)
			err := work(doomed, v)
			hasDied = f.left.Load() < 0

			wanted := int64(101)
			if name == "reset" && err == nil {
				wanted = 0
			}
			addOnes(t, writer, key, 20)
			wanted += 20
			want(t, fmt.Sprint(name, ", dead after ", steps), total(t, writer, key), wanted)

			// A process that has never heard of the key finishes the work.
			d.keyheat.SetHotlist()
			c, rdb := d.service()
			heir := newCounter(c, rdb, time.Millisecond)
			if viewOf(t, writer, key).Phase != ended && d.admin.Exists(ctx, splitsKey).Val() == 0 {
				total(t, heir, key) // a head with no shards is not listed, and waits for a reader
			}
			d.awaitFolded(key, wanted)
			for _, process := range []*Counter{heir, writer, doomed} {
				testkit.Must(t, process.client.Close())
				testkit.Must(t, process.redis.Close())
			}
		}
	}
}

func TestManyProcessesFoldOnce(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "cluster"), t.Context()
	writer := d.splitAt101("a")
	v := viewOf(t, writer, "a")
	d.dropEvery.Store(7)
	var folding sync.WaitGroup
	for i := range 8 {
		other := d.stillCounter("a")
		step := []func(context.Context, view) error{other.renewSplit, other.endSplit}[i%2]
		folding.Go(func() { _ = step(ctx, v) }) // all but one lose the race
	}
	folding.Wait()
	d.dropEvery.Store(0)
	want(t, "the key", d.get("a"), "101")
	want(t, "total", total(t, writer, "a"), 101)
}

func TestCloseFoldsASplitAndLeavesItOpen(t *testing.T) {
	t.Parallel()
	d := deploy(t, "cluster")
	testkit.Must(t, d.splitAt101("a").client.Close())
	want(t, "the key", d.get("a"), "101")
	want(t, "shards", len(d.shards()), 4)
}

func TestALostPartIsAnErrorUntilAReset(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "cluster"), t.Context()
	for name, lose := range map[string]func() []string{
		"a shard":              func() []string { return d.shards()[:1] },
		"every shard":          d.shards,
		"the key":              func() []string { return []string{"a"} },
		"the head":             func() []string { return []string{headKey("a")} },
		"the head and the key": func() []string { return []string{headKey("a"), "a"} },
		"all but the key":      func() []string { return d.keys("keyheat:*") },
	} {
		counter := d.splitAt101("a")
		for _, key := range lose() {
			testkit.Must(t, d.admin.Del(ctx, key).Err())
		}
		isLost := func(when string, reader *Counter) {
			_, err := reader.Total(ctx, "a")
			want(t, name+" is lost, "+when, errors.Is(err, ErrCounterLost), true)
		}
		addOnes(t, counter, "a", 20)
		isLost("at once", counter)
		lookAt(t, counter, "a", 3)
		addOnes(t, counter, "a", 20)
		want(t, name+": shards", len(d.shards()), 0)
		isLost("for another process", d.stillCounter("a"))

		testkit.Must(t, counter.Reset(ctx, "a"))
		want(t, name+": total after a reset", total(t, counter, "a"), 0)
		addOnes(t, counter, "a", 5)
		want(t, name+": total of the new count", total(t, counter, "a"), 5)
		d.awaitFolded("a", 5)
	}
}

func TestTheSweepFindsALostHead(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "cluster"), t.Context()
	d.splitAt101("a")
	testkit.Must(t, d.admin.Del(ctx, headKey("a")).Err())
	hear, problems := hearing()
	heir := d.counter(hear)
	want(t, "OnError is told", errors.Is(receive(t, problems), ErrCounterLost), true)
	_, err := heir.Total(ctx, "a")
	want(t, "Total fails", errors.Is(err, ErrCounterLost), true)
}

func TestADelOfAFoldedKeyLosesNothing(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "cluster"), t.Context()
	counter := d.splitAt101("a")
	testkit.Must(t, counter.renewSplit(ctx, viewOf(t, counter, "a")))
	testkit.Must(t, d.admin.Del(ctx, "a").Err())
	want(t, "total", total(t, counter, "a"), 0)
	lookAt(t, counter, "a", 1)
	d.awaitFolded("a", 0)
}

func TestShardsSumExactlyTo64Bits(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "cluster"), t.Context()
	counter := d.splitAt101("a")
	testkit.Must(t, counter.Add(ctx, "a", math.MaxInt64-102))
	want(t, "total", total(t, counter, "a"), math.MaxInt64-1)
	testkit.Must(t, counter.renewSplit(ctx, viewOf(t, counter, "a")))
	want(t, "the key", d.get("a"), strconv.Itoa(math.MaxInt64-1))
	addOnes(t, counter, "a", 2)
	_, err := counter.Total(ctx, "a")
	want(t, "too large", errors.Is(err, errOverflow), true)
	testkit.Must(t, counter.Reset(ctx, "a"))
	d.awaitFolded("a", 0)
}

func TestACounterThatExpiresIsNeverSplit(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "cluster"), t.Context()
	hear, problems := hearing()
	counter := d.stillCounter("a", hear)
	d.keyheat.SetHotlist(hot("a", "counter", split(8)))
	for window := range 3 {
		lookAt(t, counter, "a", 3) // it does not exist yet, or has just expired
		addOnes(t, counter, "a", 1)
		lookAt(t, counter, "a", 1+window) // between the add and its EXPIRE
		testkit.Must(t, d.admin.ExpireNX(ctx, "a", time.Hour).Err())
		lookAt(t, counter, "a", 3)
		addOnes(t, counter, "a", 49)
		want(t, "the key", d.get("a"), "50")
		want(t, "keyheat's keys", len(d.keys("keyheat:*")), 0)
		testkit.Must(t, d.admin.ExpireAt(ctx, "a", time.Unix(1, 0)).Err())
		want(t, "total after the expiry", total(t, counter, "a"), 0)
	}
	want(t, "OnError is told", errors.Is(receive(t, problems), errExpires), true)
}

func TestAHotRateLimitersCounterGoesOnExpiring(t *testing.T) {
	t.Parallel()
	const window, gap = 200 * time.Millisecond, time.Second / 400
	d, ctx := deploy(t, "cluster"), t.Context()
	hear, problems := hearing()
	counter := d.counter(hear)
	testkit.Must(t, d.admin.Set(ctx, "a", 0, time.Hour).Err())
	d.keyheat.SetHotlist(hot("a", "counter", split(8)))
	addOnes(t, counter, "a", 1)
	want(t, "OnError is told", errors.Is(receive(t, problems), errExpires), true)
	testkit.Must(t, d.admin.PExpire(ctx, "a", window).Err())

	for windows, count := 0, int64(1); windows < 4; time.Sleep(gap) {
		addOnes(t, counter, "a", 1)
		count++
		isNew, err := d.admin.Do(ctx, "pexpire", "a", window.Milliseconds(), "nx").Bool()
		testkit.Must(t, err)
		if isNew {
			windows, count = windows+1, 1
		}
		// It may expire at any moment, and no window has room for twice its share of adds.
		if got := total(t, counter, "a"); (got != count && got != 0) || count > int64(2*window/gap) {
			t.Fatalf("the total is %d after %d adds in one window", got, count)
		}
	}
	want(t, "adds that were split", d.keyheat.Records().Absorbed(core.SplitKey), 0)
}

func TestASplitEndsWhenItsKeyGetsATTL(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "cluster"), t.Context()
	counter := d.splitAt101("a")
	testkit.Must(t, d.admin.Expire(ctx, "a", time.Hour).Err())
	lookAt(t, counter, "a", 3)
	d.awaitFolded("a", 101)
	want(t, "it still expires", d.admin.TTL(ctx, "a").Val() > 0, true)
}

func TestNoSplitWhereItWouldNotHelp(t *testing.T) {
	t.Parallel()
	node, ctx := deploy(t, "node"), t.Context()
	onOneNode := node.stillCounter("a")
	onARingOfOne := node.stillCounter("a")
	onARingOfOne.redis = redis.NewRing(&redis.RingOptions{Addrs: map[string]string{"a": node.servers[0].address()}})
	onARingOfOne.maySplit = true
	defer onARingOfOne.redis.Close()
	node.keyheat.SetHotlist(hot("a", "counter", split(8)))
	cluster := deploy(t, "cluster")
	cluster.keyheat.SetHotlist(hot("a", "counter", split(8), quickBatches))

	for counter, d := range map[*Counter]*deployment{onOneNode: node, onARingOfOne: node, cluster.stillCounter("a"): cluster} {
		d.flushAll()
		addOnes(t, counter, "a", 1)
		lookAt(t, counter, "a", 3)
		addOnes(t, counter, "a", 49)
		testkit.Must(t, counter.Flush(ctx))
		want(t, "the key", d.get("a"), "50")
		want(t, "heads and shards", len(d.keys("keyheat:shard*")), 0)
	}
}

func TestVersion1sSplitsAreReadWholeAndFolded(t *testing.T) {
	onEachKind(t, func(t *testing.T, d *deployment) {
		const key, shard = "views:1", "keyheat:shard:{1752}:1:views:1"
		ctx := t.Context()
		text, err := os.ReadFile("testdata/counter.v1.json")
		testkit.Must(t, err)
		var stored map[string]string
		testkit.Must(t, json.Unmarshal(text, &stored))
		restore := func() {
			d.flushAll()
			for name, value := range stored {
				testkit.Must(t, d.admin.Set(ctx, name, value, 0).Err())
			}
		}
		counter := d.stillCounter(key)
		waitItOut := func() {
			v := viewOf(t, counter, key)
			v.now = v.now.Add(2 * inheritedWait)
			testkit.Must(t, counter.foldInherited(ctx, v))
		}

		restore()
		want(t, "total", total(t, counter, key), 3210)
		want(t, "the key after a Total", d.get(key), "3210")
		testkit.Must(t, d.admin.IncrBy(ctx, shard, 5).Err()) // by a process that is still on version 1
		lookAt(t, counter, key, 2)
		want(t, "the key after a late add", d.get(key), "3215")
		testkit.Must(t, d.admin.IncrBy(ctx, shard, 5).Err())
		want(t, "total after another", total(t, counter, key), 3220)
		waitItOut()
		d.awaitFolded(key, 3220)

		restore()
		testkit.Must(t, d.admin.Del(ctx, key).Err())
		want(t, "total if no add reached the key", total(t, counter, key), 3200)

		restore()
		testkit.Must(t, counter.Reset(ctx, key))
		want(t, "total after a reset", total(t, counter, key), 0)
		waitItOut()
		d.awaitFolded(key, 0)
	})
}

func TestVersion2sHeadIsReadAndNoLaterOne(t *testing.T) {
	h, err := parseHead(`{"version":2,"revision":3,"phase":"open","id":"ID","folded":[5,-6],"at":7,"lost":true}`, time.Time{})
	testkit.Must(t, err)
	want(t, "head", fmt.Sprint(h), "{2 3 open ID [5 -6] 7 true}")
	for _, text := range []string{`{"version":3,"phase":"open"}`, `{"version":2,"phase":"new"}`, "0", "257", "spoilt"} {
		_, err := parseHead(text, time.Time{})
		want(t, text, err, errBadHead)
	}
}
