//go:build integration

package goredis

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
	"github.com/keyheat/keyheat/internal/testkit"
)

type hashField struct{ key, field string }

func (f hashField) StoreKey() string { return f.key }

func stringCache(c *client.Client, rdb redis.UniversalClient) *client.Cache[string, string] {
	return client.NewCache(c, func(ctx context.Context, key string) (string, error) { return rdb.Get(ctx, key).Result() })
}

// answerOf returns the value, or else the error's text.
func answerOf(value string, err error) string {
	if err != nil {
		return err.Error()
	}
	return value
}

func TestTheFieldsOfAHotHashAreKeptApartAndDroppedTogether(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "node"), t.Context()
	c, rdb := d.service()
	d.keyheat.SetHotlist(hot("product:1", "mutable", localCache))
	fields := client.NewCache(c, func(ctx context.Context, f hashField) (string, error) { return rdb.HGet(ctx, f.key, f.field).Result() })
	for _, product := range []map[string]string{{"name": "kettle", "price": "20"}, {"name": "teapot", "price": "25"}} {
		testkit.Must(t, rdb.HSet(ctx, "product:1", product).Err())
		for range 50 {
			for field, value := range product {
				want(t, field, answerOf(fields.Get(ctx, hashField{"product:1", field})), value)
			}
		}
	}
	want(t, "reads at Redis", d.calls("hget"), 4)
	records := d.keyheat.Records().Of("product:1")
	want(t, "load, with the writes", records.Load(), 6)
	want(t, "absorbed", records.Absorbed(core.LocalCache), 196)
}

func TestEachCallerMayChangeAClonedHash(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "node"), t.Context()
	c, rdb := d.service()
	d.keyheat.SetHotlist(hot("product:1", "mutable", localCache))
	testkit.Must(t, rdb.HSet(ctx, "product:1", "name", "kettle").Err())
	load := func(ctx context.Context, key string) (map[string]string, error) {
		return rdb.HGetAll(ctx, key).Result()
	}
	products := client.NewCache(c, load, client.Clone(maps.Clone[map[string]string]))
	var handlers sync.WaitGroup
	for user := range 8 {
		handlers.Go(func() {
			for range 200 {
				product, err := products.Get(ctx, "product:1")
				want(t, "the product", fmt.Sprint(product, err), "map[name:kettle] <nil>")
				product["viewer"] = fmt.Sprint(user)
			}
		})
	}
	handlers.Wait()
	want(t, "reads at Redis", d.calls("hgetall"), 1)
}

func TestRedisNilIsAnAbsence(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "node"), t.Context()
	c, rdb := d.service()
	cache := stringCache(c, rdb)
	read := func() error {
		_, err := cache.Get(ctx, "a")
		return err
	}
	want(t, "cold", read(), error(redis.Nil))
	d.keyheat.SetHotlist(hot("a", "mutable", remedy{Action: core.CacheAbsent, TTL: time.Hour}))
	for range 10 {
		want(t, "hot", read(), error(redis.Nil))
	}
	want(t, "reads at Redis", d.calls("get"), 2)
	want(t, "absorbed", d.keyheat.Records().Absorbed(core.CacheAbsent), 9)

	testkit.Must(t, rdb.LPush(ctx, "a", "item").Err())
	for range 2 {
		want(t, "another reply is an error", redis.HasErrorPrefix(read(), "WRONGTYPE"), true)
	}
	want(t, "which is not kept", d.calls("get"), 4)
}

func TestAFlushDropsTheCopies(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "node"), t.Context()
	c, rdb := d.service()
	d.keyheat.SetHotlist(hot("a", "mutable", localCache))
	cache := stringCache(c, rdb)
	queue := func(p redis.Pipeliner) error { return errors.Join(p.Get(ctx, "b").Err(), p.FlushDB(ctx).Err()) }
	for name, flush := range map[string]func(){
		"FLUSHDB":          func() { rdb.FlushDB(ctx) },
		"FLUSHALL ASYNC":   func() { rdb.FlushAllAsync(ctx) },
		"SWAPDB":           func() { rdb.Do(ctx, "SWAPDB", 0, 1) },
		"in a pipeline":    func() { _, _ = rdb.Pipelined(ctx, queue) },
		"in a transaction": func() { _, _ = rdb.TxPipelined(ctx, queue) },
		"in one sent by hand": func() {
			conn := rdb.(*redis.Client).Conn()
			defer conn.Close()
			conn.Do(ctx, "multi")
			conn.FlushDB(ctx)
			want(t, "before EXEC", answerOf(cache.Get(ctx, "a")), "old")
			conn.Do(ctx, "exec")
		},
	} {
		testkit.Must(t, rdb.Set(ctx, "a", "old", 0).Err())
		want(t, "before "+name, answerOf(cache.Get(ctx, "a")), "old")
		testkit.Must(t, d.admin.Set(ctx, "a", "unheard of", 0).Err())
		want(t, "the copy", answerOf(cache.Get(ctx, "a")), "old")
		testkit.Must(t, d.admin.Set(ctx, "a", "old", 0).Err())
		flush()
		want(t, "after "+name, answerOf(cache.Get(ctx, "a")), redis.Nil.Error())
	}
}

func TestAFlushOfEachNodeDiscardsALoadUnderWay(t *testing.T) {
	onEachKind(t, func(t *testing.T, d *deployment) {
		ctx := t.Context()
		c, rdb := d.service()
		d.keyheat.SetHotlist(hot("a", "mutable", localCache))
		testkit.Must(t, rdb.Set(ctx, "a", "old", 0).Err())
		flushNode := func(ctx context.Context, node *redis.Client) error { return node.FlushAll(ctx).Err() }
		flush := sync.OnceValue(func() error {
			switch rdb := rdb.(type) {
			case *redis.ClusterClient:
				return rdb.ForEachMaster(ctx, flushNode)
			case *redis.Ring:
				return rdb.ForEachShard(ctx, flushNode)
			}
			return rdb.FlushAll(ctx).Err()
		})
		cache := client.NewCache(c, func(ctx context.Context, key string) (string, error) {
			value, err := rdb.Get(ctx, key).Result()
			return value, errors.Join(err, flush())
		})
		want(t, "the load that was raced", answerOf(cache.Get(ctx, "a")), "old")
		want(t, "a later read", answerOf(cache.Get(ctx, "a")), redis.Nil.Error())
	})
}

func TestALoaderAndAFetchAnswerEveryCallerAlike(t *testing.T) {
	t.Parallel()
	type userKey struct{}
	d := deploy(t, "node")
	c, rdb := d.service()
	anonymous, member := t.Context(), context.WithValue(t.Context(), userKey{}, "ann")
	guarded := func(ctx context.Context, _ string) ([]byte, error) {
		if ctx.Value(userKey{}) == nil {
			return nil, errors.New("forbidden")
		}
		return []byte("secret"), nil
	}
	local, shared := client.NewCache(c, guarded, client.Immutable()), NewShared(c, rdb, time.Hour, guarded)
	for _, apply := range [][]remedy{nil, {localCache, {Action: core.Lease}}} {
		d.keyheat.SetHotlist(hot("a", "mutable", apply...))
		for _, ctx := range []context.Context{member, anonymous} {
			for _, read := range []func(context.Context, string) ([]byte, error){local.Get, shared.Get} {
				value, err := read(ctx, "a")
				want(t, "the answer", answerOf(string(value), err), "forbidden")
			}
		}
	}
}

func TestASharedAbsenceIsTheSameErrorHotOrCold(t *testing.T) {
	t.Parallel()
	d := deploy(t, "node")
	c, rdb := d.service()
	for key, absence := range map[string]error{"wrapped": fmt.Errorf("no row: %w", client.ErrNotFound), "nil": redis.Nil} {
		fetches := 0
		s := NewShared(c, rdb, time.Hour, func(context.Context, string) ([]byte, error) {
			fetches++
			return []byte("part of a value"), absence
		})
		for range 3 {
			value, err := s.Get(t.Context(), key)
			want(t, key, err, client.ErrNotFound)
			want(t, "bytes", len(value), 0)
			d.keyheat.SetHotlist(hot(key, "mutable", remedy{Action: core.CacheAbsent, TTL: time.Hour}))
		}
		want(t, "fetches, of which one was cold", fetches, 2)
	}
}
