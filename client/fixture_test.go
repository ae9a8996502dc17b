package client_test

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
	"github.com/keyheat/keyheat/client/internal/keyheattest"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

const hotKey = "product:1"

type (
	entry  = keyheattest.Entry
	remedy = keyheattest.Remedy
)

var (
	coalesce     = remedy{Action: core.Coalesce}
	jitter       = remedy{Action: core.TTLJitter}
	earlyRefresh = remedy{Action: core.EarlyRefresh}
)

func localCache(ttl time.Duration) remedy  { return remedy{Action: core.LocalCache, TTL: ttl} }
func serveStale(ttl time.Duration) remedy  { return remedy{Action: core.StaleWhileRevalidate, TTL: ttl} }
func cacheAbsent(ttl time.Duration) remedy { return remedy{Action: core.CacheAbsent, TTL: ttl} }
func limitKey(rate float64) remedy         { return remedy{Action: core.LimitKey, Rate: rate} }

func mutable(key string, apply ...remedy) entry {
	return entry{Key: key, Class: "mutable", Apply: apply}
}

// A fixture is a client of a stand-in keyheat, with the errors that it has reported.
type fixture struct {
	*testing.T
	keyheat *keyheattest.Server
	client  *client.Client

	mu       sync.Mutex
	problems []error
}

// onVirtualTime runs test with a fixture, under synctest.
func onVirtualTime(t *testing.T, test func(*fixture)) {
	t.Helper()
	virtualtime.Test(t, func(t *testing.T) { test(newFixture(t)) })
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, keyheat: keyheattest.New(t)}
	f.client = f.keyheat.NewClient(func(cfg *client.Config) {
		cfg.OnError = func(err error) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.problems = append(f.problems, err)
		}
	})
	return f
}

func (f *fixture) heard() []error {
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.problems)
}

func (f *fixture) remedies(key string) core.Remedies { return (*core.Client)(f.client).Remedies(key) }

func (f *fixture) report(n int, r client.Request) {
	for range n {
		f.client.Report(f.Context(), r)
	}
}

// A scripted cache's store does what the test says for each read, which reaches the loader as a context value.
type scripted[V any] struct{ *client.Cache[string, V] }

type scriptKey struct{}

func everyValue(caller context.Context) context.Context { return caller }

func newScripted[V any](c *client.Client, options ...client.CacheOption) scripted[V] {
	load := func(ctx context.Context, _ string) (V, error) {
		return ctx.Value(scriptKey{}).(func(context.Context) (V, error))(ctx)
	}
	return scripted[V]{client.NewCache(c, load, append(options, client.ContextValues(everyValue), client.Immutable())...)}
}

func (s scripted[V]) Get(ctx context.Context, key string, script func(context.Context) (V, error)) (V, error) {
	return s.Cache.Get(context.WithValue(ctx, scriptKey{}, script), key)
}

// hotCache makes hotKey hot, and returns a cache.
func (f *fixture) hotCache(apply ...remedy) scripted[int64] {
	f.keyheat.SetHotlist(mutable(hotKey, apply...))
	return newScripted[int64](f.client)
}

// get reads hotKey, which must not fail.
func (f *fixture) get(cache scripted[int64], load loader) int64 {
	f.Helper()
	value, err := cache.Get(f.Context(), hotKey, load)
	if err != nil {
		f.Errorf("Get: %v", err)
	}
	return value
}

type loader = func(context.Context) (int64, error)

// A store's value is the number of its load, from 1.
type store struct {
	loads atomic.Int64
	delay time.Duration
	err   error
}

func (s *store) load(ctx context.Context) (int64, error) {
	value := s.loads.Add(1)
	if s.delay > 0 {
		select {
		case <-time.After(s.delay):
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
	return value, s.err
}

func (s *store) loadKey(ctx context.Context, _ string) (int64, error) { return s.load(ctx) }

type result struct {
	value    int64
	err      error
	panicked any
}

// startGet begins a read of hotKey, and returns once it waits or has ended.
func startGet(ctx context.Context, cache scripted[int64], load loader) <-chan result {
	done := make(chan result, 1)
	go func() {
		var r result
		defer func() {
			r.panicked = recover()
			done <- r
		}()
		r.value, r.err = cache.Get(ctx, hotKey, load)
	}()
	synctest.Wait()
	return done
}

// pass lets virtual time pass, and all that it sets off finish.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func want[T comparable](t testing.TB, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s: got %+v, want %+v", what, got, wanted)
	}
}

func wantBetween[T int | int64 | uint64 | float64 | time.Duration](t testing.TB, what string, got, low, high T) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s: got %v, want %v to %v", what, got, low, high)
	}
}
