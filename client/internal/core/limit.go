package core

import (
	"context"
	"fmt"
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

// A limit is this process's share of the fleet's rate for one key.
type limit struct {
	fleetRate   float64
	fleetDemand float64
	bucket      *rate.Limiter
}

// Allow returns a *LimitError if key is over its limit, and counts the refusal as
// absorbed. A load that a cache has let through under ctx is not charged again.
func (c *Client) Allow(ctx context.Context, key string, write bool) error {
	hot := c.hot(key)
	if hot == nil || hot.limit == nil {
		return nil
	}
	load := c.loadOf(ctx)
	if load.isOf(key) || hot.limit.bucket.Allow() {
		return nil
	}
	load.markCounted()
	c.Absorb(key, LimitKey, write, 1)
	return &LimitError{Key: key, RetryAfter: hot.limit.retryAfter()}
}

// AllowRefresh is Allow for a load that no request waits for: a refusal is no demand.
func (c *Client) AllowRefresh(key string) bool {
	hot := c.hot(key)
	return hot == nil || hot.limit == nil || hot.limit.bucket.Allow()
}

func (l *limit) retryAfter() time.Duration {
	seconds := (1 - l.bucket.Tokens()) / float64(l.bucket.Limit())
	seconds = min(max(seconds, 0), maxRetryAfter.Seconds())
	wait := time.Duration(seconds * float64(time.Second))
	return min(wait.Truncate(time.Millisecond)+time.Millisecond, maxRetryAfter)
}

// limitFor keeps the bucket that key already has, so that a poll does not refill it.
func (c *Client) limitFor(key string, fleetRate, fleetDemand float64) *limit {
	l := &limit{fleetRate: fleetRate, fleetDemand: fleetDemand}
	share := l.share(c.ownDemand(key))
	if hot := c.hot(key); hot != nil && hot.limit != nil {
		l.bucket = hot.limit.bucket
		l.bucket.SetLimit(share)
		l.bucket.SetBurst(burstOf(share))
	} else {
		l.bucket = rate.NewLimiter(share, burstOf(share))
	}
	return l
}

func (c *Client) ownDemand(key string) float64 {
	now := time.Now()
	return c.history.rate(key, now.Add(-ownDemandFrom), now.Add(-ownDemandTo))
}

func (l *limit) share(ownDemand float64) rate.Limit {
	switch {
	case l.fleetDemand == 0:
		return rate.Limit(l.fleetRate)
	case ownDemand == 0:
		return rate.Limit(l.fleetRate * newcomerShare)
	}
	return rate.Limit(l.fleetRate * min(ownDemand/l.fleetDemand, 1))
}

func burstOf(share rate.Limit) int { return max(int(share*burstSeconds), 1) }
