package core

import (
	"context"
	"fmt"
	"math"
	"sync"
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

// Allow returns a *LimitError if key is over its limit, and counts the refusal as
// absorbed. A load that a cache has let through under ctx is not charged again.
func (c *Client) Allow(ctx context.Context, key string, write bool) error {
	limit := c.limitOf(key)
	if limit == nil {
		return nil
	}
	load := c.loadOf(ctx)
	if load.isOf(key) {
		return nil
	}
	retryAfter, allowed := limit.take()
	if allowed {
		return nil
	}
	load.markCounted()
	c.Absorb(key, LimitKey, write, 1)
	return &LimitError{Key: key, RetryAfter: retryAfter}
}

// AllowRefresh is Allow for a load that no request waits for: a refusal is no demand.
func (c *Client) AllowRefresh(key string) bool {
	limit := c.limitOf(key)
	if limit == nil {
		return true
	}
	_, allowed := limit.take()
	return allowed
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
		return &limit{bucket: rate.NewLimiter(share, burstOf(share)), sizedFor: e.terms()}
	}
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
	// The bucket reads the clock before it locks, and gains tokens when times reach it out of order.
	mu       sync.Mutex
	bucket   *rate.Limiter
	sizedFor limitTerms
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

func (l *limit) take() (retryAfter time.Duration, allowed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if l.bucket.AllowN(now, 1) {
		return 0, true
	}
	seconds := (1 - l.bucket.TokensAt(now)) / float64(l.bucket.Limit())
	milliseconds := math.Ceil(min(seconds, maxRetryAfter.Seconds()) * 1000)
	return time.Duration(milliseconds) * time.Millisecond, false
}
