package sketch

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/zeebo/xxh3"
)

// TopK finds the heaviest keys of a weighted stream.
type TopK struct{ c counters }

// An Item is a key whose true weight is at least Low and at most High.
type Item struct {
	Key       string
	Low, High uint64
}

// NewTopK returns a sketch that lists up to capacity keys, from 1 to 4,194,304,
// and takes memory only as keys come. It is exact until a key finds it full.
// After that, no key's bounds are further apart than 2/capacity of the total
// weight. Trimming, or keys that average over 256 bytes, can widen them more.
func NewTopK(capacity int) *TopK { return &TopK{newCounters(capacity, 1)} }

// Add adds weight to a key. It does not keep the slice, and does not allocate
// once the sketch has grown to its size.
func (t *TopK) Add(key []byte, weight uint64) { t.AddKey(KeyOf(key), weight) }

// Prefetch makes it quicker to add these keys next. A few hundred are best. It changes nothing.
func (t *TopK) Prefetch(keys []Key) { t.c.prefetch(keys) }

// AddKey is Add for a key that has been hashed.
func (t *TopK) AddKey(hashed Key, weight uint64) {
	// The two usual cases are spelt out here, since a call costs a fifth of an
	// update: a listed key at the first tag that matches, and a light key that
	// matches none.
	c, hash, key := &t.c, hashed.hash, hashed.bytes
	if len(c.cells) > 0 {
		group := hash & uint64(len(c.tags)-1)
		tags := c.tags[group]
		if matches := matching(tags, hash); matches != 0 {
			slot := c.firstMatch(group, matches)
			if e := &c.entries[slot]; int(e.length) == len(key) && isShort(key) && sameShort(key, &c.arena[e.offset]) {
				c.rows[2*slot] += weight
				return
			}
		} else if cell := &c.cells[hash>>24&c.cellMask]; !isFull(tags) && fits(*cell, weight, c.absent[0]) {
			*cell += uint32(weight)
			return
		}
	}
	t.add(hash, key, weight)
}

func (t *TopK) add(hash uint64, key []byte, weight uint64) {
	c := &t.c
	slot := c.find(hash, key)
	if slot < 0 {
		if len(c.cells) > 0 {
			if cell := &c.cells[hash>>24&c.cellMask]; fits(*cell, weight, c.absent[0]) {
				*cell += uint32(weight)
				return
			}
		}
		if weight == 0 {
			return
		}
		slot = c.admit(hash, key)
	}
	c.rows[2*slot] += weight
}

// Bounds returns the least and the most that a key can weigh, listed or not.
func (t *TopK) Bounds(key []byte) (low, high uint64) {
	hash := xxh3.Hash(key)
	if slot := t.c.find(hash, key); slot >= 0 {
		return t.bounds(slot)
	}
	return 0, t.c.unlisted(hash, 0)
}

func (t *TopK) bounds(slot int) (low, high uint64) {
	return t.c.rows[2*slot], t.c.rows[2*slot] + t.c.rows[2*slot+1]
}

// Absent returns the most that any unlisted key can weigh. While it is 0, the
// sketch is exact.
func (t *TopK) Absent() uint64 { return t.c.absent[0] }

// Len returns the number of keys listed.
func (t *TopK) Len() int { return len(t.c.entries) }

// Top returns up to n keys, by falling lower bound and then by key.
func (t *TopK) Top(n int) []Item {
	if n = min(n, t.Len()); n <= 0 {
		return nil
	}
	lows := make([]uint64, t.Len())
	for slot := range lows {
		lows[slot] = t.c.rows[2*slot]
	}
	least := nthLargest(lows, n-1)
	var slots []int
	for slot := range lows {
		if t.c.rows[2*slot] >= least {
			slots = append(slots, slot)
		}
	}
	slices.SortFunc(slots, func(a, b int) int {
		return cmp.Or(cmp.Compare(t.c.rows[2*b], t.c.rows[2*a]), bytes.Compare(t.c.key(a), t.c.key(b)))
	})
	items := make([]Item, n)
	for i := range items {
		items[i].Key = string(t.c.key(slots[i]))
		items[i].Low, items[i].High = t.bounds(slots[i])
	}
	return items
}

// Merge adds another sketch, of any capacity, which it leaves unchanged.
func (t *TopK) Merge(other *TopK) { t.c.merge(&other.c, func(int, int) {}) }

// Trim keeps at most the n keys with the highest upper bounds, and raises
// Absent to cover the rest. It makes an encoding small.
func (t *TopK) Trim(n int) { t.c.trim(n) }

// Reset empties the sketch and keeps its memory.
func (t *TopK) Reset() { t.c.reset() }

// Size returns the bytes of memory that the sketch holds.
func (t *TopK) Size() int { return t.c.size() }

// AppendBinary implements [encoding.BinaryAppender]. It never fails.
func (t *TopK) AppendBinary(b []byte) ([]byte, error) { return t.c.append(b), nil }

// MarshalBinary implements [encoding.BinaryMarshaler]. It never fails.
func (t *TopK) MarshalBinary() ([]byte, error) { return t.AppendBinary(nil) }

// UnmarshalBinary replaces the sketch, capacity included. It works on a zero
// TopK. After an error the sketch is empty.
func (t *TopK) UnmarshalBinary(data []byte) error {
	if t.c.measures == 0 {
		t.c = newCounters(1, 1)
	}
	return t.c.decode(data)
}
