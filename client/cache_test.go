package client_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
)

var errStore = errors.New("no answer for " + hotKey)

func TestWithNoRemedyEveryReadReachesTheStore(t *testing.T) {
	all := []remedy{localCache(time.Minute), coalesce, serveStale(time.Minute)}
	for name, e := range map[string]entry{
		"not hot":        mutable("product:2", all...),
		"no apply":       {Key: hotKey, Class: "mutable", Advice: all},
		"transactional":  {Key: hotKey, Class: "transactional", Apply: all},
		"no class":       {Key: hotKey, Apply: all},
		"no TTL to vary": mutable(hotKey, jitter, earlyRefresh),
		"it is present":  mutable(hotKey, cacheAbsent(time.Minute)),
	} {
		t.Run(name, func(t *testing.T) {
			onVirtualTime(t, func(f *fixture) {
				f.keyheat.SetHotlist(e)
				cache, db := newScripted[int64](f.client), &store{delay: time.Millisecond}
				first := startGet(f.Context(), cache, db.load)
				want(f, "a read during the first", f.get(cache, db.load), 2)
				want(f, "the first", <-first, result{value: 1})
				want(f, "a read after", f.get(cache, db.load), 3)
				want(f, "load", f.keyheat.Records().Of(hotKey).Load(), 3)
			})
		})
	}
}

func TestALoadIsCountedOnce(t *testing.T) {
	for name, apply := range map[string][]remedy{"alone": nil, "in a flight": {coalesce}} {
		t.Run(name, func(t *testing.T) {
			onVirtualTime(t, func(f *fixture) {
				cache := f.hotCache(apply...)
				another := f.keyheat.NewClient()
				hookOf := func(c *client.Client, partition string) loader {
					return func(ctx context.Context) (int64, error) {
						c.Report(ctx, client.Request{Key: hotKey, Partition: partition})
						return 0, nil
					}
				}
				f.get(cache, hookOf(f.client, "own"))
				want(f, "with its own client's hook", f.keyheat.Records().Load(), 1)

				f.get(cache, hookOf(another, "other"))
				byCache := func(r record) bool { return r.Partition == "" }
				want(f, "by the cache, with another's", f.keyheat.Records().Where(byCache).Load(), 1)

				for _, err := range []error{errStore, client.ErrNotFound, context.Canceled} {
					_, _ = cache.Get(f.Context(), hotKey, (&store{delay: 5 * time.Millisecond, err: err}).load)
				}
				timed := f.keyheat.Records().Where(func(r record) bool { return r.LatencyMS == 5 })
				want(f, "timed", timed.Load(), 3)
				want(f, "failed", timed.Where(func(r record) bool { return r.Failed }).Load(), 1)
			})
		})
	}
}

func TestAValueIsServedUntilItsTTLFromTheStartOfItsLoad(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		cache, db := f.hotCache(localCache(2*time.Second)), &store{delay: 500 * time.Millisecond}
		f.get(cache, db.load)
		pass(1500*time.Millisecond - 1)
		want(f, "just before", f.get(cache, db.load), 1)
		pass(1)
		want(f, "at the TTL", f.get(cache, db.load), 2)
		records := f.keyheat.Records().Of(hotKey)
		want(f, "absorbed", records.Absorbed(core.LocalCache), 1)
		want(f, "load", records.Load(), 2)
	})
}

func TestEveryHitIsCountedAcrossGoroutinesPostsAndCopies(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		cache, db := f.hotCache(localCache(time.Minute)), new(store)
		var readers sync.WaitGroup
		for range 8 {
			readers.Go(func() {
				for range 5000 {
					_, _ = cache.Get(f.Context(), hotKey, db.load)
				}
			})
		}
		for range 5 {
			f.keyheat.Records()
			cache.Invalidate(hotKey)
		}
		readers.Wait()
		records := f.keyheat.Records().Of(hotKey)
		want(f, "load", records.Load(), uint64(db.loads.Load()))
		want(f, "demand", records.Load()+records.Absorbed(core.LocalCache), 40_000)
	})
}

// agesAtReload reads for a while, and returns how old each value was when a read first got a newer one.
func agesAtReload(f *fixture, cache scripted[int64], values int, step time.Duration) (shortest, longest time.Duration) {
	db := new(store)
	last, loadedAt := f.get(cache, db.load), time.Now()
	shortest = time.Hour
	for last <= int64(values) {
		time.Sleep(step)
		if value := f.get(cache, db.load); value != last {
			age := time.Since(loadedAt)
			shortest, longest = min(shortest, age), max(longest, age)
			last, loadedAt = value, time.Now()
		}
	}
	return shortest, longest
}

func TestJitterOnlyShortensATTL(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		const ms = time.Millisecond
		shortest, longest := agesAtReload(f, f.hotCache(localCache(100*ms), jitter), 200, ms)
		wantBetween(f, "shortest", shortest, 80*ms, 85*ms)
		wantBetween(f, "longest", longest, 95*ms, 100*ms)
	})
}

func TestAnErrorIsNotKept(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		cache, db := f.hotCache(localCache(time.Minute), cacheAbsent(time.Minute)), &store{err: errStore}
		_, err := cache.Get(f.Context(), hotKey, db.load)
		want(f, "error", err, errStore)
		db.err = nil
		want(f, "the next read", f.get(cache, db.load), 2)
	})
}

func TestAnAbsentKeyIsRememberedOnlyByCacheAbsent(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		cache, db := f.hotCache(localCache(time.Minute)), &store{err: fmt.Errorf("no row: %w", client.ErrNotFound)}
		loadsAfterARead := func() int64 {
			_, err := cache.Get(f.Context(), hotKey, db.load)
			want(f, "error", err, db.err)
			return db.loads.Load()
		}
		loadsAfterARead()
		want(f, "under local_cache", loadsAfterARead(), 2)

		f.keyheat.SetHotlist(mutable(hotKey, localCache(time.Minute), serveStale(time.Minute), cacheAbsent(time.Second)))
		loadsAfterARead()
		pass(time.Second - 1)
		want(f, "under cache_absent", loadsAfterARead(), 3)
		pass(1)
		want(f, "at its TTL", loadsAfterARead(), 4)
		f.report(1, client.Request{Key: hotKey, Write: true})
		want(f, "after a write", loadsAfterARead(), 5)
		want(f, "absorbed", f.keyheat.Records().Absorbed(core.CacheAbsent), 1)
	})
}

func TestAWriteDropsTheKeyFromEveryCache(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		first, second, db := f.hotCache(localCache(time.Minute)), newScripted[int64](f.client), new(store)
		f.get(first, db.load)
		f.get(second, db.load)
		f.report(1, client.Request{Key: hotKey})
		f.report(1, client.Request{Key: "product:2", Write: true})
		want(f, "after other requests", f.get(first, db.load), 1)

		f.report(1, client.Request{Key: hotKey, Write: true, Failed: true})
		want(f, "the first", f.get(first, db.load), 3)
		want(f, "the second", f.get(second, db.load), 4)

		first.Invalidate(hotKey)
		want(f, "the one invalidated", f.get(first, db.load), 5)
		want(f, "the other", f.get(second, db.load), 4)
	})
}

func TestALoadThatAWriteOvertakesIsNeitherJoinedNorKept(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		cache, db := f.hotCache(localCache(time.Minute)), new(store)
		before := startGet(f.Context(), cache, func(context.Context) (int64, error) {
			time.Sleep(time.Second)
			return -1, nil
		})
		f.report(1, client.Request{Key: hotKey, Write: true})
		want(f, "a read after the write", f.get(cache, db.load), 1)
		want(f, "the read before it", <-before, result{value: -1})
		want(f, "once the older load has ended", f.get(cache, db.load), 1)
	})
}

// This one needs real time, for goroutines to be preempted anywhere.
func TestNoReadAfterAWriteGetsAnOlderValue(t *testing.T) {
	f := newFixture(t)
	cache := newScripted[int64](f.client)
	var stored, acknowledged atomic.Int64
	load := func(ctx context.Context) (int64, error) {
		value := stored.Load()
		runtime.Gosched()
		return value, ctx.Err()
	}
	ctx, stop := context.WithCancel(t.Context())
	var others sync.WaitGroup
	repeat := func(step func()) {
		others.Go(func() {
			for ctx.Err() == nil {
				step()
				runtime.Gosched()
			}
		})
	}
	read := func() {
		atLeast := acknowledged.Load()
		if got := f.get(cache, load); got < atLeast {
			t.Errorf("got %d after the write of %d", got, atLeast)
		}
	}
	for range 3 {
		repeat(read)
	}
	repeat(func() {
		for _, apply := range [][]remedy{{localCache(time.Hour)}, {coalesce}, {localCache(time.Millisecond), serveStale(time.Hour)}} {
			f.keyheat.SetHotlist(mutable(hotKey, apply...))
			runtime.Gosched()
		}
		f.keyheat.SetHotlist()
	})
	for range 3000 {
		value := stored.Add(1)
		f.report(1, client.Request{Key: hotKey, Write: true})
		acknowledged.Store(value)
		read()
	}
	stop()
	others.Wait()
}

func TestANarrowerRemedyDropsItsCopiesAndLoads(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		cache, db := f.hotCache(localCache(time.Minute)), &store{delay: time.Millisecond}
		f.get(cache, db.load)
		f.keyheat.SetHotlist(mutable(hotKey, localCache(time.Hour), limitKey(1000)))
		want(f, "with a longer TTL", f.get(cache, db.load), 1)
		f.keyheat.SetHotlist(mutable(hotKey, localCache(time.Second)))
		want(f, "with a shorter one", f.get(cache, db.load), 2)

		cache.Invalidate(hotKey)
		underWay := startGet(f.Context(), cache, db.load)
		f.keyheat.SetHotlist()
		<-underWay
		want(f, "after a load that outlasted its remedy", f.get(cache, db.load), 4)
	})
}

type blob [1 << 10]byte

// keepBlob has cache load a blob, and returns a function that tells whether it has been freed.
func keepBlob(f *fixture, cache scripted[*blob]) (freed func() bool) {
	value, _ := cache.Get(f.Context(), hotKey, func(context.Context) (*blob, error) { return new(blob), nil })
	pointer := weak.Make(value)
	return func() bool {
		for range 20 { // a cleanup runs on another goroutine, some time after a collection
			runtime.GC()
			if pointer.Value() == nil {
				return true
			}
		}
		return false
	}
}

func TestCopiesAreFreed(t *testing.T) {
	for name, end := range map[string]func(*fixture){
		"when the remedy switches off": func(f *fixture) { f.keyheat.SetHotlist() },
		"when they expire":             func(*fixture) { pass(time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			onVirtualTime(t, func(f *fixture) {
				f.keyheat.SetHotlist(mutable(hotKey, localCache(time.Minute)))
				cache := newScripted[*blob](f.client)
				freed := keepBlob(f, cache)
				want(f, "freed at first", freed(), false)
				end(f)
				pass(3 * time.Second)
				want(f, "freed", freed(), true)
				runtime.KeepAlive(cache)
			})
		})
	}
	t.Run("with their cache", func(t *testing.T) {
		f := newFixture(t)
		freed := keepBlob(f, newScripted[*blob](f.client, client.AlwaysCache(time.Hour)))
		for deadline := time.Now().Add(time.Minute); !freed(); {
			if time.Now().After(deadline) {
				t.Fatal("the client keeps a cache that nobody uses")
			}
		}
	})
}

func TestAlwaysCacheKeepsAnyKeyAndHearsOfItsWrites(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		cache, db := newScripted[int64](f.client, client.AlwaysCache(10*time.Second)), new(store)
		f.get(cache, db.load)
		pass(7 * time.Second)
		want(f, "within the TTL", f.get(cache, db.load), 1)
		pass(3 * time.Second)
		want(f, "at the TTL", f.get(cache, db.load), 2)
		f.report(1, client.Request{Key: hotKey, Write: true})
		want(f, "after a write", f.get(cache, db.load), 3)
		want(f, "absorbed", f.keyheat.Records().Of(hotKey).Absorbed(core.LocalCache), 1)

		vast := strings.Repeat("k", 16<<10+1)
		_, _ = cache.Get(f.Context(), vast, db.load)
		_, _ = cache.Get(f.Context(), vast, db.load)
		want(f, "loads, with two of a key too long to keep", db.loads.Load(), 5)
	})
}

func TestMaxEntriesBoundsTheCopies(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		cache := newScripted[int64](f.client, client.AlwaysCache(time.Hour), client.MaxEntries(50))
		readAll := func(load loader) (answered int) {
			for i := range 500 {
				if _, err := cache.Get(f.Context(), strconv.Itoa(i), load); err == nil {
					answered++
				}
			}
			return answered
		}
		readAll(new(store).load)
		pass(time.Second)
		wantBetween(f, "copies", readAll((&store{err: errStore}).load), 1, 50)
	})
}
