package core

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	// The fleet's demand is about 4 s old, so it is compared with this process's
	// own from that long ago. Its present demand would overstate its share after a jump.
	ownDemandFrom = 7 * time.Second
	ownDemandTo   = 4 * time.Second

	newcomerShare = 0.02 // for a process that had no demand then
	burstSeconds  = 0.25
	maxRetryAfter = time.Minute
)

// LimitError is documented as client.LimitError.
type LimitError struct {
	Key        string
	RetryAfter time.Duration
}

// Error leaves out the key, which may be a secret.
func (e *LimitError) Error() string {
	return fmt.Sprintf("keyheat: the key is hot and over its limit; retry after %v", e.RetryAfter)
}

// A Use is a request, as far as a limit tells one from another.
type Use struct {
	Key   string
	Op    string // empty if it is not known
	Write bool
}

// A scope is the requests that a limit is on. The zero scope has them all.
type scope struct {
	sparesReads, sparesWrites bool
	op                        string
}

// has judges a request that names no operation by its kind alone.
func (s *scope) has(use Use) bool {
	switch {
	case s.op != "" && use.Op != "":
		return strings.EqualFold(s.op, use.Op)
	case use.Write:
		return !s.sparesWrites
	}
	return !s.sparesReads
}

// Allow is AllowUse for a request whose operation is not known.
func (c *Client) Allow(ctx context.Context, key string, write bool) error {
	return c.AllowUse(ctx, Use{Key: key, Write: write})
}

// AllowAny is Allow for a request that may be of either kind.
func (c *Client) AllowAny(ctx context.Context, key string) error {
	return c.Allow(ctx, key, c.limitOn(Use{Key: key}) == nil)
}

// AllowUse returns a *LimitError if use is over its key's limit, and counts the refusal as absorbed.
func (c *Client) AllowUse(ctx context.Context, use Use) error {
	if limit := c.limitWithin(ctx, use); limit != nil {
		return c.refuseFor(ctx, use, limit.take())
	}
	return nil
}

// AllowID is AllowUse for a key that many things share, each with its id. Only those that are hot are refused.
func (c *Client) AllowID(ctx context.Context, use Use, id string) error {
	limit := c.limitWithin(ctx, use)
	if limit == nil {
		return nil
	}
	if wait := limit.take(); limit.isHot(id) {
		return c.refuseFor(ctx, use, wait)
	}
	return nil
}

// AllowAll is AllowUse for requests that pass or are refused together. They pass if each of their limits has room for
// one, and later requests pay for the rest. Otherwise more requests than a limit's burst could never pass.
func (c *Client) AllowAll(ctx context.Context, uses []Use) (refusal error) {
	for _, use := range uses {
		if limit := c.limitWithin(ctx, use); limit != nil {
			refusal = cmp.Or(refusal, c.refuseFor(ctx, use, limit.wait()))
		}
	}
	if refusal != nil {
		return refusal
	}
	for _, use := range uses {
		if limit := c.limitWithin(ctx, use); limit != nil {
			limit.borrow()
		}
	}
	return nil
}

// refuseFor returns nil if there is no wait.
func (c *Client) refuseFor(ctx context.Context, use Use, wait time.Duration) error {
	if wait == 0 {
		return nil
	}
	c.PassOver(ctx)
	c.Absorb(use.Key, LimitKey, use.Write)
	return &LimitError{Key: use.Key, RetryAfter: wait}
}

// AllowRefresh is Allow for a load that no request waits for: a refusal is no demand.
func (c *Client) AllowRefresh(key string) bool {
	limit := c.limitOn(Use{Key: key})
	return limit == nil || limit.take() == 0
}

// HasHotKeys is false while no key has a remedy, as is usual.
func (c *Client) HasHotKeys() bool { return len(c.follower.hotKeys.Load().byKey) > 0 }

// IsLimited reports whether a limit is on requests such as use.
func (c *Client) IsLimited(use Use) bool { return c.limitOn(use) != nil }

// limitWithin does not charge again for a load that a cache has been charged for.
func (c *Client) limitWithin(ctx context.Context, use Use) *limit {
	limit := c.limitOn(use)
	if limit == nil || (c.loadOf(ctx).isOf(use.Key) && limit.scope.Load().has(Use{Key: use.Key})) {
		return nil
	}
	return limit
}

func (c *Client) limitOn(use Use) *limit {
	if limit := c.limitOf(use.Key); limit != nil && limit.scope.Load().has(use) {
		return limit
	}
	return nil
}

func (c *Client) limitOf(key string) *limit {
	if hot := c.hot(key); hot != nil {
		return hot.limit
	}
	return nil
}

// limitFor keeps the limit that key already has, so that a poll does not refill it.
func (c *Client) limitFor(key string, e *liveEntry) *limit {
	ownDemand := c.history.rate(key, e.listedAt.Add(-ownDemandFrom), e.listedAt.Add(-ownDemandTo))
	share := rate.Limit(e.rate * shareOf(ownDemand, e.demand))
	l := c.limitOf(key)
	if l == nil {
		l = &limit{bucket: rate.NewLimiter(share, burstOf(share)), sizedFor: e.terms()}
	}
	l.scope.Store(new(e.scope))
	l.resize(share, e.terms())
	return l
}

func shareOf(ownDemand, fleetDemand float64) float64 {
	switch {
	case fleetDemand == 0:
		return 1
	case ownDemand == 0:
		return newcomerShare
	}
	return min(ownDemand/fleetDemand, 1)
}

func burstOf(share rate.Limit) int { return max(int(share*burstSeconds), 1) }

// limitTerms are what one answer of keyheat's said of a limit.
type limitTerms struct {
	listedAt     time.Time
	rate, demand float64
}

func (e *liveEntry) terms() limitTerms { return limitTerms{e.listedAt, e.rate, e.demand} }

// A limit is this process's share of the fleet's rate for one key.
type limit struct {
	scope atomic.Pointer[scope]

	// The bucket reads the clock before it locks, and gains tokens when times reach it out of order.
	mu       sync.Mutex
	bucket   *rate.Limiter
	sizedFor limitTerms
	ids      idCounts
}

// resize takes one share for each answer. While polls fail, the fleet's demand is
// unknown, so the share stays as it is.
func (l *limit) resize(share rate.Limit, terms limitTerms) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if terms != l.sizedFor {
		l.sizedFor = terms
		l.bucket.SetLimit(share)
		l.bucket.SetBurst(burstOf(share))
	}
}

// take lets one request through and returns 0, or else returns how long it would have to wait.
func (l *limit) take() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if l.bucket.AllowN(now, 1) {
		return 0
	}
	return l.waitAt(now)
}

// wait is take that takes nothing.
func (l *limit) wait() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.waitAt(time.Now())
}

// borrow takes one even if there is none, up to a debt that maxRetryAfter pays off.
func (l *limit) borrow() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := time.Now(); l.waitAt(now) < maxRetryAfter {
		l.bucket.ReserveN(now, 1)
	}
}

func (l *limit) waitAt(now time.Time) time.Duration {
	seconds := max(1-l.bucket.TokensAt(now), 0) / float64(l.bucket.Limit())
	milliseconds := math.Ceil(min(seconds, maxRetryAfter.Seconds()) * 1000)
	return time.Duration(milliseconds) * time.Millisecond
}

func (l *limit) isHot(id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ids.count(id)
}
