//go:build integration

package goredis

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
	"github.com/keyheat/keyheat/internal/testkit"
)

func split(shards int) remedy { return remedy{Action: core.SplitKey, Shards: shards} }

var quickBatches = remedy{Action: core.BatchWrites, TTL: 10 * time.Millisecond}

const quickLooks = 20 * time.Millisecond

// counter returns that of one more process, with a quick watch.
func (d *deployment) counter(edits ...func(*client.Config)) *Counter {
	c, rdb := d.service(edits...)
	return newCounter(c, rdb, quickLooks)
}

// stillCounter returns one that looks at a key only when lookAt tells it to, and never sweeps.
func (d *deployment) stillCounter(key string, edits ...func(*client.Config)) *Counter {
	c, rdb := d.service(edits...)
	counter := newCounter(c, rdb, time.Hour)
	counter.watches.byKey[key] = &watch{key: key}
	return counter
}

func lookAt(t *testing.T, counter *Counter, key string, times int) {
	t.Helper()
	for range times {
		testkit.Must(t, untilSettled(func() error {
			_, err := counter.look(withNote(t.Context(), counter.client, bookkeeping), counter.watches.find(key))
			return err
		}))
	}
}

func total(t *testing.T, counter *Counter, key string) int64 {
	t.Helper()
	n, err := counter.Total(t.Context(), key)
	testkit.Must(t, err)
	return n
}

func addOnes(t *testing.T, counter *Counter, key string, times int) {
	t.Helper()
	for range times {
		testkit.Must(t, counter.Add(t.Context(), key, 1))
	}
}

func (d *deployment) get(key string) string { return d.admin.Get(d.t.Context(), key).Val() }

func TestAColdAddIsOneIncrby(t *testing.T) {
	onEachKind(t, func(t *testing.T, d *deployment) {
		counter := d.stillCounter("other")
		addOnes(t, counter, "a", 50)
		want(t, "INCRBYs", d.calls("incrby"), 50)
		want(t, "scripts", d.calls("eval")+d.calls("evalsha"), 0)
		want(t, "keys", fmt.Sprint(d.keys("*")), "[a]")
		want(t, "reported", d.keyheat.Records().Of("a").Load(), 50)

		d.dropEvery.Store(1)
		want(t, "an add with no reply fails", counter.Add(t.Context(), "a", 1) != nil, true)
		want(t, "and counts once", d.get("a"), "51")

		d.dropEvery.Store(0)
		testkit.Must(t, counter.Reset(t.Context(), "a"))
		want(t, "keys after a reset", len(d.keys("*")), 0)
		want(t, "total", total(t, counter, "a"), 0)
	})
}

func TestAddAndTotalDoNotWaitForASlotToMove(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "cluster"), t.Context()
	const key = "b" // which is in the first node's slots
	from, to, slot := d.servers[0], d.servers[1], slotOf(key)
	counter := d.stillCounter(key)
	addOnes(t, counter, key, 1)
	testkit.Must(t, to.Do(ctx, "cluster", "setslot", slot, "importing", from.ClusterMyID(ctx).Val()).Err())
	testkit.Must(t, from.Do(ctx, "cluster", "setslot", slot, "migrating", to.ClusterMyID(ctx).Val()).Err())
	addOnes(t, counter, key, 1)
	want(t, "total before the key moves", total(t, counter, key), 2)

	testkit.Must(t, from.Migrate(ctx, "127.0.0.1", to.port, key, 0, testkit.Patience).Err())
	addOnes(t, counter, key, 1)
	want(t, "total after the key has moved", total(t, counter, key), 3)
}

func TestABatchSurvivesLostRepliesAndAnOutageUntilClose(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "node"), t.Context()
	counter := d.stillCounter("a")
	c := (*client.Client)(counter.client)
	addOnes(t, counter, "a", 1)
	testkit.Must(t, incrementScript.Load(ctx, d.admin).Err())
	d.keyheat.SetHotlist(hot("a", "counter", slowBatches, oneEver))
	useUpLimit(t, c, "a")
	lookAt(t, counter, "a", 2)

	d.dropEvery.Store(1)
	testkit.Must(t, counter.Add(ctx, "a", 10))
	want(t, "a flush with no reply fails", counter.Flush(ctx) != nil, true)
	want(t, "it was applied once", d.get("a"), "11")
	d.dropEvery.Store(0)
	testkit.Must(t, counter.Flush(ctx))

	d.isDown.Store(true)
	addOnes(t, counter, "a", 100)
	want(t, "a flush in an outage fails", counter.Flush(ctx) != nil, true)
	d.isDown.Store(false)
	testkit.Must(t, c.Close())
	want(t, "sum", d.get("a"), "111")
	want(t, "increments at Redis", d.calls("incrby"), 3)
}

func TestAddsFailOnceABatchIsOverdue(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "node"), t.Context()
	counter := d.stillCounter("a")
	addOnes(t, counter, "a", 1)
	d.keyheat.SetHotlist(hot("a", "counter", quickBatches))
	lookAt(t, counter, "a", 2)

	d.isDown.Store(true)
	acknowledged := int64(1)
	await(t, "an add fails", func() bool {
		err := counter.Add(ctx, "a", 1)
		if err == nil {
			acknowledged++
		}
		return err != nil
	}, true)
	want(t, "some were batched first", acknowledged > 1, true)
	for range 50 {
		want(t, "each later add fails", counter.Add(ctx, "a", 1) != nil, true)
	}
	d.isDown.Store(false)
	testkit.Must(t, counter.Flush(ctx))
	want(t, "total", total(t, counter, "a"), acknowledged)
}

func TestABatchNeverOutlivesItsKeysTTL(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "node"), t.Context()
	counter := d.stillCounter("a")
	d.keyheat.SetHotlist(hot("a", "counter", slowBatches))
	lookAt(t, counter, "a", 2)
	addOnes(t, counter, "a", 1)
	want(t, "an add makes the key at once, for EXPIRE to find", d.admin.Expire(ctx, "a", time.Hour).Val(), true)
	lookAt(t, counter, "a", 1)
	addOnes(t, counter, "a", 5)
	want(t, "far from its expiry, adds are batched", d.keyheat.Records().Absorbed(core.BatchWrites), 5)

	testkit.Must(t, d.admin.Expire(ctx, "a", slowBatches.TTL).Err())
	lookAt(t, counter, "a", 1)
	addOnes(t, counter, "a", 5)
	want(t, "near it, they are not", d.keyheat.Records().Absorbed(core.BatchWrites), 5)

	late := increment{key: "expired", amount: 1, log: "log", sequence: 1, expiresAt: time.Now().Add(-time.Second)}
	testkit.Must(t, late.send(ctx, d.admin))
	want(t, "a late batch makes the key anew", d.admin.Exists(ctx, "expired").Val(), 0)
}

func TestTheAddAfterAResetMakesTheKeyForExpireToFind(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "node"), t.Context()
	counter := d.stillCounter("a")
	d.keyheat.SetHotlist(hot("a", "counter", slowBatches))
	addOnes(t, counter, "a", 1)
	lookAt(t, counter, "a", 2)
	addOnes(t, counter, "a", 5)
	want(t, "batched", d.keyheat.Records().Absorbed(core.BatchWrites), 5)

	testkit.Must(t, counter.Reset(ctx, "a"))
	addOnes(t, counter, "a", 1)
	want(t, "EXPIRE finds the key", d.admin.Expire(ctx, "a", time.Hour).Val(), true)
	lookAt(t, counter, "a", 1)
	addOnes(t, counter, "a", 5)
	want(t, "batched after the next look", d.keyheat.Records().Absorbed(core.BatchWrites), 10)
}

func TestAWatchThatRedisForbidsEndsWithItsRemedy(t *testing.T) {
	t.Parallel()
	d := deploy(t, "node")
	testkit.Must(t, d.admin.Do(t.Context(), "acl", "setuser", "default", "-@scripting").Err())
	hear, problems := hearing()
	counter := d.counter(hear)
	d.keyheat.SetHotlist(hot("a", "counter", quickBatches))
	addOnes(t, counter, "a", 5)
	want(t, "OnError", receive(t, problems).Error(), "keyheat: look after a counter: Redis answered NOPERM")
	want(t, "the key", d.get("a"), "5")
	d.keyheat.SetHotlist()
	await(t, "the watch ends", func() bool { return counter.watches.find("a") == nil }, true)
}

func TestPermanentErrorsChangeNothingAndAreNotRetried(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "node"), t.Context()
	spoil := map[string]func(context.Context, string) error{
		"secret list": func(ctx context.Context, key string) error { return d.admin.LPush(ctx, key, "secret").Err() },
		"secret text": func(ctx context.Context, key string) error { return d.admin.Set(ctx, key, "secret", 0).Err() },
		"secret sum": func(ctx context.Context, key string) error {
			return d.admin.Set(ctx, key, strconv.Itoa(math.MaxInt64), 0).Err()
		},
	}
	for key, text := range map[string]error{"secret list": errNotInteger, "secret text": errNotInteger, "secret sum": errOverflow} {
		hear, problems := hearing()
		counter := d.stillCounter(key, hear)
		addOnes(t, counter, key, 1)
		lookAt(t, counter, key, 2)
		testkit.Must(t, d.admin.Del(ctx, key).Err())
		testkit.Must(t, spoil[key](ctx, key))
		single := "keyheat: add to a counter: " + text.Error()
		want(t, "a single add", fmt.Sprint(counter.Add(ctx, key, 1)), single)

		d.keyheat.SetHotlist(hot(key, "counter", quickBatches))
		addOnes(t, counter, key, 1)
		problem := receive(t, problems)
		want(t, "a batch is dropped", errors.Is(problem, errBatchDropped), true)
		want(t, "its error tells a secret", strings.Contains(problem.Error(), "secret"), false)
		if errors.Is(text, errNotInteger) {
			lookAt(t, counter, key, 1)
			want(t, "an add after the next look", fmt.Sprint(counter.Add(ctx, key, 1)), single)
		}

		testkit.Must(t, counter.Reset(ctx, key))
		testkit.Must(t, counter.Add(ctx, key, 5))
		testkit.Must(t, counter.Flush(ctx))
		want(t, "total after a fresh start", total(t, counter, key), 5)
	}
}
