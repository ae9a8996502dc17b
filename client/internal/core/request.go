package core

import (
	"context"
	"time"
)

// MaxKeyBytes is the longest key that is named, limited or cached.
const MaxKeyBytes = 16 << 10

// Larger figures are clamped, so that no sum overflows.
const (
	maxLabelBytes   = 255
	maxRequestBytes = 1 << 32
	maxLatency      = 10 * time.Minute
	maxUnits        = 1e6
	maxAbsorbed     = 1 << 32 // in one call
)

// Request is documented as client.Request.
type Request struct {
	Key       string
	Partition string
	Write     bool
	Hit       bool
	Miss      bool
	Throttled bool
	Failed    bool
	Bytes     int
	Latency   time.Duration
	Units     float64
}

// Report counts one request as load on the store. It tells a cache whose loader
// has ctx that its load is counted. A write also invalidates the key.
func (c *Client) Report(ctx context.Context, r Request) { c.ReportInPlace(ctx, &r) }

// ReportInPlace is Report without a copy of r, which it neither changes nor keeps.
func (c *Client) ReportInPlace(ctx context.Context, r *Request) {
	c.loadOf(ctx).markCounted()
	hot := c.hot(r.Key) != nil
	if r.Write {
		c.caches.invalidate(r.Key, hot)
	}
	if c.closed.Load() {
		return
	}
	var amounts sums
	r.measure(&amounts)
	c.tally.add(r.Key, group{partition: r.Partition, outcome: r.outcome(&amounts)}, &amounts, hot)
}

// Absorb counts n requests that action answered or refused: demand, but not load.
func (c *Client) Absorb(key string, action Action, write bool, n uint64) {
	if !c.closed.Load() {
		c.absorb(key, action, write, n)
	}
}

func (c *Client) absorb(key string, action Action, write bool, n uint64) {
	if n == 0 {
		return
	}
	g := group{outcome: flag(write, isWrite), remedy: action}
	c.tally.add(key, g, &sums{requests: min(n, maxAbsorbed)}, c.hot(key) != nil)
}

func (r *Request) measure(s *sums) {
	s[requests] = 1
	s[nanos] = uint64(min(max(r.Latency, 0), maxLatency))
	s[byteCount] = min(uint64(max(r.Bytes, 0)), maxRequestBytes)
	if r.Units > 0 {
		s[microUnits] = uint64(min(r.Units, maxUnits)*1e6 + 0.5)
	}
}

func (r *Request) outcome(amounts *sums) outcome {
	return flag(r.Write, isWrite) |
		flag(r.Hit && !r.Miss, isHit) |
		flag(r.Miss, isMiss) |
		flag(r.Throttled, isThrottled) |
		flag(r.Failed && !r.Throttled, isFailed) |
		flag(amounts[nanos] > 0, hasLatency) |
		flag(amounts[microUnits] > 0, hasUnits)
}
