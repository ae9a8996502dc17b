package core

import (
	"context"
	"time"
)

// MaxKeyBytes is the longest key that is named, limited or cached.
const MaxKeyBytes = 16 << 10

// maxOpBytes is the longest operation that keyheat names.
const maxOpBytes = 48

// Larger figures are clamped, so that no sum overflows.
const (
	maxLabelBytes   = 255
	maxRequestBytes = 1 << 32
	maxLatency      = 10 * time.Minute
	maxUnits        = 1e6
	maxAbsorbed     = 1 << 32 // in one call
)

// A Cost is what one request took. Zero stands for what is not known.
type Cost struct {
	Bytes   int
	Latency time.Duration
	Units   float64
}

// Report counts one request as load on the store. It tells a cache whose loader
// has ctx that its load is counted. A write also invalidates the key.
func (c *Client) Report(ctx context.Context, key, partition, op string, outcome Outcome, cost Cost) {
	c.loadOf(ctx).markCounted()
	hot := c.hot(key) != nil
	if outcome.has(IsWrite) {
		c.caches.invalidate(key, hot)
	}
	if c.closed.Load() {
		return
	}
	var amounts sums
	cost.measure(&amounts)
	outcome |= Flag(amounts[nanos] > 0, hasLatency) | Flag(amounts[microUnits] > 0, hasUnits)
	c.tally.add(key, group{partition: partition, op: op, outcome: outcome}, &amounts, hot)
}

// PassOver tells a cache whose loader has ctx not to count its load, since the request did not reach the store.
func (c *Client) PassOver(ctx context.Context) { c.loadOf(ctx).markCounted() }

// Absorb counts a request that action answered or refused: demand, but not load.
func (c *Client) Absorb(key string, action Action, write bool) {
	if !c.closed.Load() {
		c.absorb(key, action, write, 1)
	}
}

func (c *Client) absorb(key string, action Action, write bool, n uint64) {
	if n == 0 {
		return
	}
	g := group{outcome: Flag(write, IsWrite), remedy: action}
	c.tally.add(key, g, &sums{requests: min(n, maxAbsorbed)}, c.hot(key) != nil)
}

func (c *Cost) measure(s *sums) {
	s[requests] = 1
	s[nanos] = uint64(min(max(c.Latency, 0), maxLatency))
	s[byteCount] = min(uint64(max(c.Bytes, 0)), maxRequestBytes)
	if c.Units > 0 {
		s[microUnits] = uint64(min(c.Units, maxUnits)*1e6 + 0.5)
	}
}
