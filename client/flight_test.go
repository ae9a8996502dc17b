package client_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
)

func TestConcurrentReadsShareOneLoadAndNothingIsKept(t *testing.T) {
	for name, newCache := range map[string]func(*fixture) scripted[int64]{
		"while hot": func(f *fixture) scripted[int64] { return f.hotCache(coalesce) },
		"always": func(f *fixture) scripted[int64] {
			return newScripted[int64](f.client, client.AlwaysCoalesce())
		},
	} {
		t.Run(name, func(t *testing.T) {
			onVirtualTime(t, func(f *fixture) {
				cache, db := newCache(f), &store{delay: time.Second}
				var reads []<-chan result
				for range 20 {
					reads = append(reads, startGet(f.Context(), cache, db.load))
				}
				for _, read := range reads {
					want(f, "a sharer", <-read, result{value: 1})
				}
				want(f, "a later read", f.get(cache, db.load), 2)
				records := f.keyheat.Records().Of(hotKey)
				want(f, "absorbed", records.Absorbed(core.Coalesce), 19)
				want(f, "load", records.Load(), 2)
			})
		})
	}
}

func TestTheStoresErrorIsShared(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		cache, db := f.hotCache(coalesce), &store{delay: time.Second, err: errStore}
		leader, follower := startGet(f.Context(), cache, db.load), startGet(f.Context(), cache, db.load)
		want(f, "the leader", (<-leader).err, errStore)
		want(f, "the follower", (<-follower).err, errStore)
		want(f, "loads", db.loads.Load(), 1)
	})
}

func TestACancelledCallerLeavesAtOnceAndFailsNoOther(t *testing.T) {
	for _, leaver := range []int{0, 1} {
		onVirtualTime(t, func(f *fixture) {
			cache, db := f.hotCache(coalesce), &store{delay: time.Second}
			contexts := []context.Context{f.Context(), f.Context()}
			ctx, cancel := context.WithCancel(f.Context())
			contexts[leaver] = ctx
			reads := []<-chan result{startGet(contexts[0], cache, db.load), startGet(contexts[1], cache, db.load)}

			began := time.Now()
			cancel()
			want(f, "the one who left", <-reads[leaver], result{err: context.Canceled})
			want(f, "its wait in virtual time", time.Since(began), 0)
			want(f, "the other", <-reads[1-leaver], result{value: 1})
		})
	}
}

func TestALoadHasItsLeadersValuesAndEndsWhenAllHaveLeft(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		type traceKey struct{}
		cache := f.hotCache(localCache(time.Minute))
		ctx, cancel := context.WithCancel(context.WithValue(f.Context(), traceKey{}, "trace"))
		loading := make(chan context.Context, 1)
		startGet(ctx, cache, func(ctx context.Context) (int64, error) {
			loading <- ctx
			<-ctx.Done()
			return -1, nil
		})
		loadCtx := <-loading
		want(f, "value", loadCtx.Value(traceKey{}), "trace")
		cancel()
		synctest.Wait()
		want(f, "the load's context", loadCtx.Err(), context.Canceled)

		db := new(store)
		want(f, "a read that had already ended", <-startGet(ctx, cache, db.load), result{err: context.Canceled})
		want(f, "the next read", f.get(cache, db.load), 1)
	})
}

func TestAPanicReachesOnlyItsOwnCaller(t *testing.T) {
	for name, test := range map[string]struct {
		crash func()
		want  result
	}{
		"panic":  {func() { panic(hotKey) }, result{panicked: hotKey}},
		"Goexit": {runtime.Goexit, result{}},
	} {
		t.Run(name, func(t *testing.T) {
			onVirtualTime(t, func(f *fixture) {
				cache, db := f.hotCache(localCache(time.Minute)), &store{delay: time.Second}
				leader := startGet(f.Context(), cache, func(context.Context) (int64, error) {
					time.Sleep(time.Second)
					test.crash()
					return -1, nil
				})
				first, second := startGet(f.Context(), cache, db.load), startGet(f.Context(), cache, db.load)
				want(f, "the leader", <-leader, test.want)
				want(f, "a follower", <-first, result{value: 1})
				want(f, "another", <-second, result{value: 1})

				heard := fmt.Sprint(f.heard())
				want(f, "OnError has the stack", strings.Contains(heard, "flight_test.go"), true)
				want(f, "and the key", strings.Contains(heard, hotKey), false)
			})
		})
	}
}

func TestAStuckLoadDoesNotHoldUpLaterCallers(t *testing.T) {
	t.Run("past its leader's deadline", func(t *testing.T) {
		onVirtualTime(t, func(f *fixture) {
			cache, stuck := f.hotCache(coalesce), &store{delay: time.Hour}
			ctx, cancel := context.WithTimeout(f.Context(), time.Second)
			defer cancel()
			startGet(ctx, cache, stuck.load)
			follower := startGet(f.Context(), cache, new(store).load)
			pass(time.Second)
			began := time.Now()
			want(f, "a later read", f.get(cache, new(store).load), 1)
			want(f, "its wait in virtual time", time.Since(began), 0)
			want(f, "the follower, at last", <-follower, result{value: 1})
		})
	})
	t.Run("past 30 s", func(t *testing.T) {
		onVirtualTime(t, func(f *fixture) {
			cache, began := f.hotCache(coalesce), time.Now()
			leader := startGet(f.Context(), cache, (&store{delay: time.Hour}).load)
			want(f, "the follower's own load", f.get(cache, func(context.Context) (int64, error) { return -1, nil }), -1)
			want(f, "its wait in virtual time", time.Since(began), 30*time.Second)
			want(f, "the leader, as if its key were cold", <-leader, result{value: 1})
		})
	})
	t.Run("past the deadline that its leader gave it", func(t *testing.T) {
		onVirtualTime(t, func(f *fixture) {
			cache := f.hotCache(coalesce)
			ctx, cancel := context.WithTimeout(f.Context(), 10*time.Second)
			defer cancel()
			startGet(ctx, cache, (&store{delay: time.Hour}).load)
			pass(5 * time.Second)
			want(f, "the follower, which loads again", f.get(cache, new(store).load), 1)
			want(f, "absorbed", f.keyheat.Records().Absorbed(core.Coalesce), 0)
		})
	})
}

func TestASlowLoadIsNotJoinedPastTheTTL(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		cache, db := f.hotCache(localCache(time.Second)), &store{delay: 5 * time.Second}
		startGet(f.Context(), cache, db.load)
		pass(time.Second - 1)
		within := startGet(f.Context(), cache, db.load)
		pass(1)
		want(f, "a read at the TTL", f.get(cache, db.load), 2)
		want(f, "one just before", <-within, result{value: 1})
	})
}

func TestALoaderMayReadItsOwnKey(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		cache, db := f.hotCache(coalesce), new(store)
		value := f.get(cache, func(ctx context.Context) (int64, error) { return cache.Get(ctx, hotKey, db.load) })
		want(f, "value", value, 1)
		want(f, "load", f.keyheat.Records().Load(), 1)
	})
}

func TestPastMaxEntriesALoadIsNotShared(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		cache := newScripted[int64](f.client, client.AlwaysCoalesce(), client.MaxEntries(1))
		go func() { _, _ = cache.Get(f.Context(), "product:2", (&store{delay: time.Second}).load) }()
		synctest.Wait()
		db := &store{delay: time.Second}
		first := startGet(f.Context(), cache, db.load)
		want(f, "the second", f.get(cache, db.load), 2)
		want(f, "the first", <-first, result{value: 1})
	})
}

func TestAbandonedLoadsThatIgnoreTheirContextAreBounded(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		cache := newScripted[int64](f.client, client.AlwaysCoalesce(), client.MaxEntries(3))
		deaf := func(ctx context.Context) (int64, error) {
			time.Sleep(time.Minute)
			return 0, ctx.Err()
		}
		for _, wait := range []time.Duration{time.Second, time.Second, time.Second, time.Minute, time.Second} {
			ctx, cancel := context.WithTimeout(f.Context(), time.Second)
			began := time.Now()
			_, _ = cache.Get(ctx, hotKey, deaf)
			cancel()
			want(f, "the wait in virtual time, which is the loader's own once it runs alone", time.Since(began), wait)
		}
		pass(time.Minute)
	})
}
