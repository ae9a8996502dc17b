package client

import (
	"context"
	"math"
	"time"

	"github.com/keyheat/keyheat/client/internal/core"
)

const (
	defaultMaxEntries = 10_000
	defaultMaxBytes   = 64 << 20
)

// A CacheOption changes how [NewCache] makes a cache.
type CacheOption func(*cacheSettings)

type cacheSettings struct {
	maxEntries    int
	maxBytes      int64
	always        core.Remedies
	contextValues func(caller context.Context) context.Context
	immutable     bool
	// NewCache checks these against V. If an option had V in its type, each would have to spell it out.
	clone, sizeOf any
}

func settingsOf(options []CacheOption) cacheSettings {
	settings := cacheSettings{maxEntries: defaultMaxEntries, maxBytes: defaultMaxBytes}
	for _, option := range options {
		option(&settings)
	}
	return settings
}

// Clone gives each caller a value of its own, which it may change. clone must copy
// all that a caller could change, at any depth, and only read its argument.
//
// It runs for each read that a remedy answers. It also runs for a cache's first 100
// other values, so that a clone that panics or loses a field does so in a test.
func Clone[V any](clone func(V) V) CacheOption {
	return func(s *cacheSettings) { s.clone = clone }
}

// Immutable states that nobody changes a value, or anything that it refers to, once
// the loader has returned it. Callers may then be given the same one.
func Immutable() CacheOption {
	return func(s *cacheSettings) { s.immutable = true }
}

// ContextValues lets the loader see the values of the context that choose returns,
// which takes from the caller's only what cannot change the answer:
//
//	client.ContextValues(func(caller context.Context) context.Context {
//		return trace.ContextWithSpan(context.Background(), trace.SpanFromContext(caller))
//	})
//
// A load that is shared has the values of the caller that began it. So a tenant or
// a user belongs in the key.
func ContextValues(choose func(caller context.Context) context.Context) CacheOption {
	return func(s *cacheSettings) { s.contextValues = choose }
}

// MaxBytes bounds the memory of the keys and values that a cache keeps. A value
// that is larger is returned, and not kept. The default is 64 MiB, which also
// stands for any n under 1, and the most is 2 GiB.
//
// The cache estimates a value's size as it keeps it, by following its references.
// It does not look inside a channel, a function or a struct that holds a lock: give
// [SizeOf] if a value's bulk is there.
func MaxBytes(n int64) CacheOption {
	return func(s *cacheSettings) {
		if n > 0 {
			s.maxBytes = min(n, math.MaxInt32)
		}
	}
}

// SizeOf says how many bytes a value takes, in place of the estimate for [MaxBytes].
func SizeOf[V any](bytes func(V) int) CacheOption {
	return func(s *cacheSettings) { s.sizeOf = bytes }
}

// MaxEntries bounds the values that a cache keeps, and the loads that it shares at
// once, past which a read loads alone. The default is 10,000, which also stands
// for any n under 1.
func MaxEntries(n int) CacheOption {
	return func(s *cacheSettings) {
		if n > 0 {
			s.maxEntries = n
		}
	}
}

// AlwaysCoalesce has concurrent reads of any key share one load, hot or not, since
// a stampede can be over before it is detected. It does not ask the key's class,
// so such a cache is not for transactional data.
func AlwaysCoalesce() CacheOption {
	return func(s *cacheSettings) { s.always.Coalesce = true }
}

// AlwaysCache keeps the value of any key for up to ttl, hot or not, with
// coalescing, jitter and early refresh. While local_cache applies to a key, the
// longer of the two TTLs holds. A ttl of zero or less does nothing. It does not ask
// the key's class, so such a cache is not for transactional data.
func AlwaysCache(ttl time.Duration) CacheOption {
	// Longer than any process lives, and short enough to add to a time.
	const forever = 100 * 365 * 24 * time.Hour
	return func(s *cacheSettings) {
		if ttl > 0 {
			s.always = core.Remedies{LocalTTL: min(ttl, forever), Coalesce: true, Jitter: true, EarlyRefresh: true}
		}
	}
}
