package goredis

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
)

const (
	defaultWait = 5 * time.Second
	leastWait   = 100 * time.Millisecond
)

// Shared is a look-aside cache in Redis, which a fleet shares. A value is stored plainly under its key, so anything
// else can read it. It is safe for concurrent use, and its Get can be the loader of a [client.Cache]. Filling
// Redis is a write, so that cache keeps the value from the next read on.
//
// With no remedy, Get is a GET and, after a miss, a fetch and a SET NX. As in any look-aside cache, a fetch that races
// an Invalidate may then store the older value for a TTL. While the hotlist allows them for the key, it applies:
//
//   - lease: of all the callers in the fleet that miss a key, one fetches, and the others wait for its value. It stores
//     the value only if it still holds the lease, so not after an Invalidate, and never over a value that was set
//     meanwhile. The lease is renewed during the fetch, for up to a minute. If the holder fails or dies, a waiter takes
//     over. A caller that has waited for [MaxWait] fetches for itself, and stores nothing.
//   - ttl_jitter: each TTL is cut by up to a fifth, at random, and never lengthened.
//   - early_refresh: in the second half of its TTL, a read may fetch the value again, the likelier the slower this
//     process's fetches have been (XFetch). It takes the lease, so it is the only one, and only its caller waits. If
//     the fetch fails, that caller gets the present value.
//   - cache_absent: [client.ErrNotFound] from a fetch is remembered beside the key for the remedy's ttl_ms, or until
//     Invalidate. The key itself stays absent, and a value that is set there is seen at once.
//   - limit_key: Get may fail with a [*client.LimitError]. Invalidate never does.
type Shared struct {
	client    *core.Client
	redis     redis.UniversalClient
	origin    func(context.Context, string) ([]byte, error)
	contexts  *core.Loader
	ttl       time.Duration
	wait      time.Duration
	always    core.Remedies
	flights   flights
	fetchTime fetchTime
}

// A SharedOption changes how [NewShared] makes a cache.
type SharedOption func(*Shared)

// AlwaysLease applies the lease to every key, hot or not, since a stampede can be over before it is detected.
// It does not ask the key's class, so such a cache is not for transactional data.
func AlwaysLease() SharedOption {
	return func(s *Shared) { s.always.Lease = true }
}

// AlwaysJitter applies ttl_jitter to every key, hot or not.
// It does not ask the key's class, so such a cache is not for transactional data.
func AlwaysJitter() SharedOption {
	return func(s *Shared) { s.always.Jitter = true }
}

// AlwaysRefreshEarly applies early_refresh to every key, hot or not, which adds a PTTL to the round trip of each read.
// It does not ask the key's class, so such a cache is not for transactional data.
func AlwaysRefreshEarly() SharedOption {
	return func(s *Shared) { s.always.EarlyRefresh = true }
}

// MaxWait bounds the wait for another caller's fetch, so set it above the slowest fetch. The default is 5 seconds, and
// the least 100 ms. The lease of a holder that has died expires within half of it.
func MaxWait(d time.Duration) SharedOption {
	return func(s *Shared) { s.wait = max(d, leastWait) }
}

// ContextValues lets the fetch see the values of the context that choose returns, as [client.ContextValues] does for a loader.
func ContextValues(choose func(caller context.Context) context.Context) SharedOption {
	return func(s *Shared) { s.contexts = s.client.NewLoader(choose) }
}

// NewShared returns a cache whose values come from fetch, and expire after ttl. It panics if ttl is under a
// millisecond, or fetch is nil. Pass rdb to [Instrument] too, or keyheat sees neither the nodes nor the remedies' own load.
//
// The key holds all that the answer depends on, since the fleet shares what is stored under it. So fetch's context ends
// with its caller's, but has none of its values unless [ContextValues] passes some on. For a key that the origin does
// not have, fetch returns or wraps [client.ErrNotFound] or [redis.Nil].
func NewShared(
	c *client.Client, rdb redis.UniversalClient, ttl time.Duration,
	fetch func(ctx context.Context, key string) ([]byte, error), options ...SharedOption,
) *Shared {
	if ttl < time.Millisecond {
		panic("keyheat: the ttl of goredis.NewShared is under a millisecond")
	}
	if fetch == nil {
		panic("keyheat: goredis.NewShared needs a fetch")
	}
	s := &Shared{client: (*core.Client)(c), redis: rdb, origin: fetch, ttl: ttl, wait: defaultWait, flights: flights{byKey: map[string]*flight{}}}
	s.contexts = s.client.NewLoader(nil)
	for _, option := range options {
		option(s)
	}
	return s
}

// Get returns the key's value from Redis, or else from the fetch. The caller owns the bytes. The error for an absent key
// is [client.ErrNotFound] itself, whatever the fetch wrapped it in. If Redis fails, Get fetches, and tells Config.OnError.
//
// The fetch runs on the caller's goroutine. Under the lease its error is shared with the callers in this process
// that waited for it. If it panics, or its ctx ends, the lease is released and one of the others fetches.
func (s *Shared) Get(ctx context.Context, key string) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := s.client.Allow(ctx, key, false); err != nil {
		return nil, err
	}
	r := &read{Shared: s, key: key, remedies: s.client.Remedies(key), began: time.Now()}
	r.remedies.Include(&s.always)
	value, left, err := r.lookUp(ctx)
	if errors.Is(err, redis.Nil) {
		return r.fill(ctx)
	}
	r.countAsLoad(ctx)
	switch {
	case err == nil && r.isTimeToRefresh(left):
		return r.refresh(ctx, value, left)
	case err == nil:
		return value, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	s.client.Problem(whileDoing("read a shared cache", err))
	return r.fetch(ctx)
}

// Invalidate deletes the key from Redis and from c's caches, and keeps a fetch that holds its lease from storing.
// Call it after a write to the origin. A plain DEL does not stop such a fetch.
func (s *Shared) Invalidate(ctx context.Context, key string) error {
	s.client.Invalidate(key)
	err := reportWrite(ctx, s.client, key, 0, func(ctx context.Context) error {
		return runThroughMigration(ctx, s.redis, invalidateScript, scriptKeysOf(key)).Err()
	})
	return whileDoing("invalidate a shared cache", err)
}
