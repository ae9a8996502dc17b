package sketch

import "unsafe"

// Multi is a [TopK] in several measures at once, for the price of one lookup.
// It lists a key that is heavy in any measure, bounds it in all of them, and
// keeps a detail of the caller's beside it for as long as it is listed.
type Multi[D any] struct {
	c       counters
	details []D
}

// NewMulti returns a sketch that lists up to capacity keys in 1 to 16 measures.
// Its bounds are as close as those of a TopK of capacity/measures keys, or closer.
func NewMulti[D any](capacity, measures int) *Multi[D] {
	s := &Multi[D]{c: newCounters(capacity, measures)}
	s.c.retained = func(slots []uint32) {
		for to, from := range slots {
			s.details[to] = s.details[from]
		}
		clear(s.details[len(slots):])
		s.details = s.details[:len(slots)]
	}
	return s
}

// Add adds one weight for each measure to a key. It returns the key's detail,
// valid until the sketch next changes, or nil if the key is too light to list.
// known reports that the key was listed already; if not, the detail is zero.
func (s *Multi[D]) Add(key []byte, weights []uint64) (detail *D, known bool) {
	return s.AddKey(KeyOf(key), weights)
}

// Prefetch makes it quicker to add these keys next. A few hundred are best. It changes nothing.
func (s *Multi[D]) Prefetch(keys []Key) { s.c.prefetch(keys) }

// AddKey is Add for a key that has been hashed.
func (s *Multi[D]) AddKey(hashed Key, weights []uint64) (detail *D, known bool) {
	c, hash, key := &s.c, hashed.hash, hashed.bytes
	weights = weights[:c.measures]
	slot := c.find(hash, key)
	if known = slot >= 0; !known {
		if len(c.cells) > 0 && c.filter(hash, weights) {
			return nil, false
		}
		slot = c.admit(hash, key)
	}
	low := c.rows[2*len(weights)*slot:][:len(weights)]
	for m, weight := range weights {
		low[m] += weight
	}
	return s.detail(slot), known
}

// filter adds the weights to the key's cell, if they fit there.
func (c *counters) filter(hash uint64, weights []uint64) bool {
	cell, absent := c.cell(hash)[:len(weights)], c.absent[:len(weights)]
	var room uint64 // its sign bit is set by any measure that does not fit
	for m, weight := range weights {
		room |= min(absent[m], fullCell-1) - uint64(cell[m]) - weight
	}
	if int64(room) < 0 {
		return false
	}
	for m, weight := range weights {
		cell[m] += uint32(weight)
	}
	return true
}

func (s *Multi[D]) detail(slot int) *D {
	if slot == len(s.details) {
		var zero D
		s.details = append(s.details, zero)
	}
	return &s.details[slot]
}

// Len returns the number of keys listed. The methods that take an index i want
// one below it; a key's index holds until the sketch next changes.
func (s *Multi[D]) Len() int { return len(s.details) }

// Key returns a listed key. The bytes belong to the sketch.
func (s *Multi[D]) Key(i int) []byte { return s.c.key(i) }

// Detail returns a listed key's detail.
func (s *Multi[D]) Detail(i int) *D { return &s.details[i] }

// Bounds returns the least and the most that a listed key weighs in a measure.
func (s *Multi[D]) Bounds(i, measure int) (low, high uint64) {
	at := 2*s.c.measures*i + measure
	return s.c.rows[at], s.c.rows[at] + s.c.rows[at+s.c.measures]
}

// Absent returns the most that any unlisted key can weigh in a measure.
func (s *Multi[D]) Absent(measure int) uint64 { return s.c.absent[measure] }

// Merge adds another sketch with as many measures, which it leaves unchanged.
// It calls join for each key that other lists; into is zero if s did not.
func (s *Multi[D]) Merge(other *Multi[D], join func(into, from *D)) {
	s.c.merge(&other.c, func(to, from int) { join(s.detail(to), &other.details[from]) })
}

// Trim keeps at most the n keys with the highest upper bounds in each measure.
func (s *Multi[D]) Trim(n int) { s.c.trim(n) }

// Reset empties the sketch and keeps its memory.
func (s *Multi[D]) Reset() { s.c.reset() }

// Size returns the bytes of memory that the sketch holds, less what details point to.
func (s *Multi[D]) Size() int {
	var zero D
	return s.c.size() + cap(s.details)*int(unsafe.Sizeof(zero))
}

// AppendBinary implements [encoding.BinaryAppender]. It never fails. Details
// are left out: decoding keeps every key's index, so store them in that order.
func (s *Multi[D]) AppendBinary(b []byte) ([]byte, error) { return s.c.append(b), nil }

// UnmarshalBinary replaces a sketch's keys with those of one that has as many measures,
// with zero details. It keeps its own capacity, so the bytes cannot say how large it may
// grow: any keys beyond that stay until the next is added. After an error the sketch is empty.
func (s *Multi[D]) UnmarshalBinary(data []byte) error {
	capacity := s.c.capacity
	err := s.c.decode(data)
	s.c.capacity = capacity
	s.details = append(s.details, make([]D, len(s.c.entries))...)
	return err
}
