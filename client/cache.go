package client

import (
	"context"
	"errors"
	"hash/maphash"
	"runtime"
	"sync"
	"time"

	"github.com/keyheat/keyheat/client/internal/core"
)

// ErrNotFound is what a loader returns, or wraps, for a key that the store does not
// have. That is no failure, and cache_absent may remember it. go-redis's Nil counts
// as the same. Either way, [Cache.Get] returns the error as the loader gave it.
var ErrNotFound = errors.New("keyheat: not found")

// A Cache applies the remedies for reads to the keys that the hotlist names. For
// any other key it calls its loader and keeps nothing. It is safe for concurrent use.
//
// A value's age counts from when its load began. The remedies are:
//
//   - coalesce: reads that arrive during a load share its result, error included.
//   - local_cache: a value is served until it is ttl_ms old. Loads are shared.
//   - stale_while_revalidate: it is served for that remedy's ttl_ms longer, while
//     one refresh runs in the background. Loads are shared.
//   - ttl_jitter: each TTL is cut by up to a fifth, at random, and never lengthened.
//   - early_refresh: in the second half of its TTL, a read may refresh the value in
//     the background, the likelier the slower its load was (XFetch).
//   - cache_absent: [ErrNotFound] is served until it is ttl_ms old. No other error is kept.
//   - limit_key: a read that needs a load of its own may get a *[LimitError].
//
// A write that the cache's client hears of, from a hook or [Client.Report], drops
// every value under that store key: no Get that begins after the write has returned
// gets an older one. That holds for a loader's own write of the key too, whose
// result is then not kept. A write by another process is seen once the copy has
// expired. When a remedy switches off, or its TTL is shortened, its copies are dropped.
type Cache[K comparable, V any] struct {
	// The client holds only this, so that it can tell when the Cache is garbage.
	state *cacheState[K, V]
}

type cacheState[K comparable, V any] struct {
	client     *core.Client
	load       func(context.Context, K) (V, error)
	contexts   *core.Loader
	storeKeyOf func(K) string
	values     *valueRules[V]
	settings   cacheSettings
	clock      clock
	seed       maphash.Seed
	copies     *copyStore

	// mu also orders every change to copies against the flights.
	mu         sync.Mutex
	flights    grouped[K, *flight[K, V]] // those that may still be kept
	flying     int                       // those and the discarded ones: at most settings.maxEntries
	refreshing int                       // at most maxRefreshes
}

// NewCache returns a cache that reads through load, and follows c's hotlist. It
// needs no closing.
//
// The key holds all that the answer depends on. K is string, for the key that the
// store knows, or a [StoreKeyer], which can add a tenant, a field or a sort key.
//
// load's context has none of the caller's values, hot or cold, unless
// [ContextValues] passes some on. load must use that context, so that its request
// is counted once. The context ends when no caller waits for the load any more. If
// the caller has a deadline then so has the load, and no earlier. A refresh in the
// background has 30 s.
//
// If V holds a map, a slice, a pointer, an interface, a channel or a function, give
// [Clone] or [Immutable]. NewCache panics without one, and if K or an option does
// not fit, so that the mistake shows in the first test and not once a key is hot.
func NewCache[K comparable, V any](c *Client, load func(ctx context.Context, key K) (V, error), options ...CacheOption) *Cache[K, V] {
	if load == nil {
		panic("keyheat: NewCache needs a loader")
	}
	settings := settingsOf(options)
	state := &cacheState[K, V]{
		client:     c.core(),
		load:       load,
		contexts:   c.core().NewLoader(settings.contextValues),
		storeKeyOf: storeKeyFunc[K](),
		values:     valueRulesOf[V](&settings),
		settings:   settings,
		clock:      clock{start: time.Now()},
		seed:       maphash.MakeSeed(),
		flights:    grouped[K, *flight[K, V]]{},
	}
	state.copies = newCopyStore(settings.maxEntries, settings.maxBytes, &state.clock)
	state.client.AddCache(state, settings.always != core.Remedies{})

	cache := &Cache[K, V]{state}
	runtime.AddCleanup(cache, state.client.RemoveCache, core.Cache(state))
	return cache
}

// Get returns key's value, from the loader unless a remedy answers. Hot or cold:
//
//   - If ctx ends before there is an answer, the error is ctx.Err().
//   - With any error, the value is V's zero.
//   - A panic in the loader reaches the caller that began the load. Those that
//     shared it load again, and if nobody waits it goes only to OnError.
//
// A caller that has waited 30 s for another's load makes its own.
func (c *Cache[K, V]) Get(ctx context.Context, key K) (V, error) {
	s := c.state
	if err := ctx.Err(); err != nil {
		var none V
		return none, err
	}
	held, ok := s.held(key)
	if !ok {
		return s.miss(ctx, key)
	}
	if held.aging.hasRung() {
		return s.serveAging(ctx, held)
	}
	held.freshReads.Count()
	return s.values.shared(held.value, held.err)
}

// Invalidate drops from this cache every value that has key's store key, and keeps
// their loads under way from being kept or joined. Call it after a write that the
// client does not hear of.
func (c *Cache[K, V]) Invalidate(key K) { c.state.Invalidate(c.state.storeKeyOf(key)) }

func (s *cacheState[K, V]) Invalidate(storeKey string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.flights, storeKey)
	s.copies.dropGroup(storeKey)
}

func (s *cacheState[K, V]) InvalidateAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.flights)
	s.copies.dropAll()
}

func (s *cacheState[K, V]) Tidy() { s.copies.tidy() }

// remedies returns the hotlist's for a key, with those that the cache always applies.
func (s *cacheState[K, V]) remedies(storeKey string) core.Remedies {
	if len(storeKey) > core.MaxKeyBytes {
		return core.Remedies{}
	}
	r := s.client.Remedies(storeKey)
	r.Include(&s.settings.always)
	return r
}

func (s *cacheState[K, V]) miss(ctx context.Context, key K) (V, error) {
	storeKey := s.storeKeyOf(key)
	// A loader that reads its own key must not wait for itself.
	if needsFlight(s.remedies(storeKey)) && !s.contexts.IsLoading(ctx, storeKey) && equalsItself(key) {
		return s.loadInFlight(ctx, key, storeKey)
	}
	return s.loadAlone(ctx, key, storeKey)
}

// loadAlone loads on the caller's goroutine, and keeps nothing.
func (s *cacheState[K, V]) loadAlone(ctx context.Context, key K, storeKey string) (V, error) {
	var none V
	if err := s.client.Allow(ctx, storeKey, false); err != nil {
		return none, err
	}
	value, err := s.loadAndCount(ctx, s.contexts.Begin(ctx, storeKey), key, storeKey)
	// The caller of a flight would have left by now.
	if ended := ctx.Err(); ended != nil {
		return none, ended
	}
	if err != nil {
		return none, err
	}
	return s.values.unshared(value), nil
}

// loadAndCount calls the loader, and reports it under ctx unless a hook has.
func (s *cacheState[K, V]) loadAndCount(ctx context.Context, loading *core.Load, key K, storeKey string) (V, error) {
	began := s.clock.now()
	failed := true // if the loader panics
	defer func() {
		if !loading.Counted() {
			(*Client)(s.client).Report(ctx, Request{Key: storeKey, Failed: failed, Latency: s.clock.now() - began})
		}
	}()
	value, err := s.load(loading, key)
	failed = !isAnswer(err) && !errors.Is(err, context.Canceled)
	return value, err
}

// isAnswer reports whether a loader that returned err gave a value, or found that there is none.
func isAnswer(err error) bool { return err == nil || errors.Is(err, ErrNotFound) || isRedisNil(err) }

// isRedisNil knows go-redis's Nil by its method and its text, so that a service with no Redis need not link go-redis.
func isRedisNil(err error) bool {
	reply, ok := errors.AsType[interface {
		error
		RedisError()
	}](err)
	return ok && reply.Error() == "redis: nil"
}
