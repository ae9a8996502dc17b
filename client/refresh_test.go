package client_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
)

// staleCache holds the value -1 for hotKey, which has just gone stale and may be served for a minute.
func (f *fixture) staleCache() scripted[int64] {
	cache := f.hotCache(localCache(time.Second), serveStale(time.Minute))
	f.get(cache, func(context.Context) (int64, error) { return -1, nil })
	pass(time.Second)
	return cache
}

func TestAStaleValueIsServedWhileOneRefreshRuns(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		cache, db := f.staleCache(), &store{delay: 500 * time.Millisecond}
		ctx, cancel := context.WithCancel(f.Context())
		want(f, "the read that starts it", <-startGet(ctx, cache, db.load), result{value: -1})
		cancel()
		for range 5 {
			want(f, "meanwhile", f.get(cache, db.load), -1)
			pass(100 * time.Millisecond)
		}
		want(f, "after", f.get(cache, db.load), 1)
		want(f, "refreshes", db.loads.Load(), 1)
		records := f.keyheat.Records()
		want(f, "stale reads", records.Absorbed(core.StaleWhileRevalidate), 6)
		want(f, "fresh reads", records.Absorbed(core.LocalCache), 1)
		want(f, "load", records.Load(), 2)
	})
}

func TestFailedRefreshesArePacedAndDoNotProlongAValue(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		cache, db := f.staleCache(), &store{err: errStore}
		for range 100 {
			want(f, "value", f.get(cache, db.load), -1)
			pass(10 * time.Millisecond)
		}
		want(f, "refreshes in a second", db.loads.Load(), 10)
		heard := f.heard()
		want(f, "OnError has the cause", errors.Is(errors.Join(heard...), errStore), true)
		want(f, "and its text the key", strings.Contains(fmt.Sprint(heard), hotKey), false)

		pass(59 * time.Second)
		_, err := cache.Get(f.Context(), hotKey, db.load)
		want(f, "past the stale time", err, errStore)
	})
}

func TestARefreshThatPanicsOrHangsHarmsNobody(t *testing.T) {
	for name, load := range map[string]loader{
		"panics": func(context.Context) (int64, error) { panic("in a refresh") },
		"hangs":  (&store{delay: time.Hour}).load,
	} {
		t.Run(name, func(t *testing.T) {
			onVirtualTime(t, func(f *fixture) {
				cache, db := f.staleCache(), new(store)
				want(f, "the read that starts it", f.get(cache, load), -1)
				pass(30 * time.Second)
				want(f, "errors", len(f.heard()), 1)
				f.get(cache, db.load)
				synctest.Wait()
				want(f, "after the next refresh", f.get(cache, db.load), 1)
			})
		})
	}
}

func TestARefreshThatFindsNothingDropsTheValue(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		cache, db := f.staleCache(), &store{err: client.ErrNotFound}
		f.get(cache, db.load)
		synctest.Wait()
		_, err := cache.Get(f.Context(), hotKey, db.load)
		want(f, "error", err, client.ErrNotFound)
	})
}

func TestARefreshThatAWriteOvertakesIsNotKept(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		cache, db := f.staleCache(), &store{delay: 100 * time.Millisecond}
		f.get(cache, db.load)
		synctest.Wait()
		f.report(1, client.Request{Key: hotKey, Write: true})
		pass(200 * time.Millisecond)
		want(f, "value", f.get(cache, db.load), 2)
	})
}

func TestServingStaleWithNoTTLRefreshesTenTimesASecond(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		cache, db := f.hotCache(serveStale(time.Minute)), new(store)
		for range 1000 {
			f.get(cache, db.load)
			pass(time.Millisecond)
		}
		want(f, "loads", db.loads.Load(), 10)
	})
}

func TestEarlyRefreshKeepsABusyKeyFromExpiring(t *testing.T) {
	waits := func(apply ...remedy) (waited int, loads int64) {
		onVirtualTime(t, func(f *fixture) {
			cache, db := f.hotCache(apply...), &store{delay: 100 * time.Millisecond}
			for began := time.Now(); time.Since(began) < 20*time.Second; {
				asked := time.Now()
				f.get(cache, db.load)
				if time.Since(asked) > 0 {
					waited++
				}
				time.Sleep(time.Millisecond)
			}
			pass(db.delay)
			loads = db.loads.Load()
		})
		return waited, loads
	}
	waited, _ := waits(localCache(2 * time.Second))
	want(t, "reads that waited without it", waited, 10)
	waited, loads := waits(localCache(2*time.Second), earlyRefresh)
	want(t, "reads that waited with it", waited, 1)
	wantBetween(t, "loads with it", loads, 11, 21)
}

func TestRefreshesAtOnceAreBounded(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		var entries []entry
		for i := range 100 {
			entries = append(entries, mutable(strconv.Itoa(i), serveStale(time.Minute)))
		}
		f.keyheat.SetHotlist(entries...)
		cache, slow := newScripted[int64](f.client), &store{delay: time.Second}
		for _, db := range []*store{new(store), slow} {
			for _, e := range entries {
				_, _ = cache.Get(f.Context(), e.Key, db.load)
			}
			pass(time.Second)
		}
		want(f, "refreshes", slow.loads.Load(), 64)
	})
}
