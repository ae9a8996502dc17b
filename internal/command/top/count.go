package top

import (
	"fmt"
	"math"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/sketch"
)

// A count is the summary of one window, or of a whole log.
type count struct {
	by       measure.Measure
	capacity int
	keys     *sketch.TopK
	distinct sketch.Distinct
	// hashes counts distinct keys exactly where keys cannot, because it does not
	// list those that weigh nothing. It is nil until one such comes, and once it is full.
	hashes        map[uint64]struct{}
	sawWeightless bool
	hosts         hosts

	records, rejected int64
	total             uint64
	unnamed           uint64 // of total, in the records that have no name to count it under
}

// newCount reuses spare, if it is not nil, which must have the same capacity.
func newCount(capacity int, by measure.Measure, spare *sketch.TopK) *count {
	if spare == nil {
		spare = sketch.NewTopK(capacity)
	}
	spare.Reset()
	return &count{by: by, capacity: capacity, keys: spare}
}

// add leaves the name in a queue, which must be drained before the count is read.
func (c *count) add(name []byte, r *ingest.Record, queue *nameQueue) error {
	weight := place.RequestsOf(r)
	if c.by != measure.Requests {
		var load measure.Load
		place.Weigh(&load, r)
		weight = load[c.by]
	}
	c.total += weight
	if c.total > math.MaxInt64 {
		return fmt.Errorf("the %s add up to more than 2^63", c.by)
	}
	c.records++
	if len(name) == 0 {
		c.unnamed += weight
		return nil
	}
	queue.add(c, name, weight, r.HostID)
	return nil
}

func (c *count) addName(name sketch.Key, weight uint64, host uint32) {
	if weight == 0 && !c.sawWeightless {
		c.startHashing()
	}
	if host != 0 {
		c.hosts.add(name.Hash(), host, c.keys, c.capacity)
	}
	c.keys.AddKey(name, weight)
	c.distinct.AddKey(name)
	if c.hashes != nil {
		c.hashes[name.Hash()] = struct{}{}
		if len(c.hashes) > c.capacity {
			c.hashes = nil
		}
	}
}

// startHashing takes over the exact count from keys, if that still has every key.
func (c *count) startHashing() {
	c.sawWeightless = true
	if c.keys.Absent() > 0 {
		return
	}
	c.hashes = map[uint64]struct{}{}
	for _, item := range c.keys.Top(c.keys.Len()) {
		c.hashes[hashOf(item)] = struct{}{}
	}
}

func hashOf(item sketch.Item) uint64 { return sketch.KeyOf([]byte(item.Key)).Hash() }

func (c *count) distinctKeys() (n uint64, exact bool) {
	switch {
	case c.hashes != nil:
		return uint64(len(c.hashes)), true
	case !c.sawWeightless && c.keys.Absent() == 0:
		return uint64(c.keys.Len()), true
	}
	return min(max(c.distinct.Estimate(), uint64(c.keys.Len())), uint64(c.records)), false
}

// size estimates the memory held, in bytes.
func (c *count) size() int { return c.keys.Size() + 24*(len(c.hashes)+len(c.hosts.byKey)) + 6<<10 }

// shrink keeps the heaviest keys in a smaller sketch. The bounds still hold.
func (c *count) shrink(capacity int) {
	c.keys.Trim(capacity)
	smaller := sketch.NewTopK(capacity)
	smaller.Merge(c.keys)
	c.hosts.keepWithin(capacity)
	if c.keys, c.capacity = smaller, capacity; len(c.hashes) > capacity {
		c.hashes = nil
	}
}
