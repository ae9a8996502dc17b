package client

import (
	"time"

	"github.com/keyheat/keyheat/client/internal/core"
)

const defaultMaxEntries = 10_000

// A CacheOption changes how [NewCache] makes a cache.
type CacheOption func(*cacheSettings)

type cacheSettings struct {
	maxEntries int
	always     core.Remedies
}

// MaxEntries bounds the values that a cache keeps, and the loads that it shares at
// once, past which a read loads alone. The default is 10,000, which also stands
// for any n under 1. Size it by your values: their bytes are not measured.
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
