package sketch

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
)

const (
	maxCapacity = 1 << 22
	maxMeasures = 16
	fullCell    = math.MaxUint32
	// Keys may average this long before their bytes, and not their number, force an eviction.
	keyBytesPerCounter = 512
	minKeyBytes        = 1 << 20
)

// counters is Space-Saving in one or more measures, with a filter in front and
// eviction in batches. Invariants, in each measure:
//
//   - a listed key's weight is from low to low+slack;
//   - any other key's weight is at most the filter cell that it hashes to;
//   - no cell is above absent, for which a full cell stands. Until the first
//     eviction there is no filter, and every cell is taken to equal absent.
type counters struct {
	keyIndex
	capacity, measures int

	rows     []uint64 // for each slot: low in every measure, then slack in every measure
	absent   []uint64
	cells    []uint32 // narrow, since a light key costs one cache miss here and little else
	cellMask uint64

	retained func(slots []uint32) // tells Multi to renumber its details
	values   []uint64             // scratch
	kept     []uint32             // scratch
}

func newCounters(capacity, measures int) counters {
	if capacity < 1 || capacity > maxCapacity || measures < 1 || measures > maxMeasures {
		panic(fmt.Sprintf("sketch: want 1 to %d keys and 1 to %d measures, got %d and %d", maxCapacity, maxMeasures, capacity, measures))
	}
	return counters{capacity: capacity, measures: measures, absent: make([]uint64, measures)}
}

func (c *counters) row(slot int) (low, slack []uint64) {
	row := c.rows[2*c.measures*slot:][:2*c.measures]
	return row[:c.measures], row[c.measures:]
}

// cell needs a filter.
func (c *counters) cell(hash uint64) []uint32 {
	return c.cells[int(hash>>24&c.cellMask)*c.measures:][:c.measures]
}

// cellsPerCounter is lower where cells are wide, or the filter would outgrow a core's cache.
func (c *counters) cellsPerCounter() int { return max(4/c.measures, 2) }

func narrow(weight uint64) uint32 { return uint32(min(weight, fullCell)) }

// unlisted bounds the weight of an unlisted key with this hash.
func (c *counters) unlisted(hash uint64, m int) uint64 {
	if len(c.cells) > 0 {
		if bound := c.cell(hash)[m]; bound != fullCell {
			return uint64(bound)
		}
	}
	return c.absent[m]
}

// fits reports that a cell can take a weight, and stay within absent without becoming full.
func fits(cell uint32, weight, absent uint64) bool {
	return uint64(cell)+weight <= min(absent, fullCell-1)
}

// admit lists a key with no weight of its own yet, and returns its slot.
func (c *counters) admit(hash uint64, key []byte) int {
	if len(c.entries) >= c.capacity || len(c.arena)+len(key) > c.keyBudget() {
		c.evict()
	}
	end := len(c.rows)
	c.rows = slices.Grow(c.rows, 2*c.measures)[:end+2*c.measures]
	for m := range c.measures {
		c.rows[end+m], c.rows[end+c.measures+m] = 0, c.unlisted(hash, m)
	}
	return c.insert(hash, key)
}

func (c *counters) keyBudget() int { return max(c.capacity*keyBytesPerCounter, minKeyBytes) }

// evict frees at least half of the slots and half of the key budget.
func (c *counters) evict() {
	if len(c.entries) == 0 { // the new key alone is over the budget
		return
	}
	if len(c.cells) == 0 {
		count := 1 << bits.Len(uint(c.capacity*c.cellsPerCounter()-1))
		c.cellMask = uint64(count - 1)
		c.cells = slices.Grow(c.cells, count*c.measures)
		for _, bound := range c.absent {
			c.cells = append(c.cells, narrow(bound))
		}
		for len(c.cells) < count*c.measures {
			c.cells = append(c.cells, c.cells...)
		}
	}
	for keep := c.capacity / (2 * c.measures); ; keep /= 2 {
		if c.trim(keep); len(c.arena) <= c.keyBudget()/2 {
			return
		}
	}
}

// trim keeps the n keys with the highest upper bound in each measure.
func (c *counters) trim(n int) {
	listed, stride := len(c.entries), 2*c.measures
	if listed <= n {
		return
	}
	// One pass lays the upper bounds out by measure, with a last column to select in.
	c.values = slices.Grow(c.values[:0], listed*(c.measures+1))[:listed*(c.measures+1)]
	for slot := range listed {
		low, slack := c.row(slot)
		for m := range low {
			c.values[m*listed+slot] = low[m] + slack[m]
		}
	}
	c.kept = slices.Grow(c.kept[:0], listed)[:listed]
	clear(c.kept)
	for m := range c.measures {
		c.markHeaviest(m, max(n, 0))
	}
	count := 0
	for slot, marked := range c.kept {
		if marked != 0 {
			if slot != count {
				copy(c.rows[count*stride:], c.rows[slot*stride:][:stride])
			}
			c.kept[count] = uint32(slot)
			count++
			continue
		}
		c.overlook(slot)
	}
	c.retainSlots(c.kept[:count])
}

// overlook raises the bounds on unlisted keys to cover one that is about to leave.
func (c *counters) overlook(slot int) {
	low, slack := c.row(slot)
	slack, absent := slack[:len(low)], c.absent[:len(low)]
	for m := range low {
		absent[m] = max(absent[m], low[m]+slack[m])
	}
	if len(c.cells) == 0 {
		return
	}
	cell := c.cell(c.entries[slot].hash)[:len(low)]
	for m := range low {
		cell[m] = max(cell[m], narrow(low[m]+slack[m]))
	}
}

// markHeaviest flags in c.kept up to n slots that lead in measure m. Ties go to
// the keys that have been listed longest.
func (c *counters) markHeaviest(m, n int) {
	listed := len(c.kept)
	highs, candidates, count := c.values[m*listed:][:listed], c.values[c.measures*listed:], 0
	for _, high := range highs {
		candidates[count] = high
		count += bit(high > 0)
	}
	threshold, ties := uint64(0), 0
	if count > n {
		threshold, ties = nthLargest(candidates[:count], n), n
	}
	for slot, high := range highs {
		above := bit(high > threshold)
		c.kept[slot] |= uint32(above)
		ties -= above
	}
	for slot := 0; ties > 0 && slot < listed; slot++ {
		if highs[slot] == threshold && c.rows[2*c.measures*slot+m] > 0 {
			c.kept[slot] = 1
			ties--
		}
	}
}

func (c *counters) retainSlots(slots []uint32) {
	c.retain(slots)
	c.rows = c.rows[:len(slots)*2*c.measures]
	if c.retained != nil {
		c.retained(slots)
	}
}

// merge adds other to c, and calls each for every key that other lists.
func (c *counters) merge(other *counters, each func(to, from int)) {
	if other == c || other.measures != c.measures {
		panic("sketch: can only merge another sketch with as many measures")
	}
	// First assume that every key had the most that other can have overlooked.
	for m, overlooked := range other.absent {
		if overlooked == 0 {
			continue
		}
		c.absent[m] += overlooked
		for i := m; i < len(c.cells); i += c.measures {
			c.cells[i] = narrow(uint64(c.cells[i]) + overlooked)
		}
		for i := c.measures + m; i < len(c.rows); i += 2 * c.measures {
			c.rows[i] += overlooked
		}
	}
	// Then put what other knows in place of that assumption.
	for from, e := range other.entries {
		to := c.find(e.hash, other.key(from))
		if to < 0 {
			to = c.admit(e.hash, other.key(from))
		}
		low, slack := c.row(to)
		otherLow, otherSlack := other.row(from)
		for m := range low {
			low[m] += otherLow[m]
			slack[m] += otherSlack[m] - other.absent[m]
		}
		each(to, from)
	}
}

func (c *counters) reset() {
	c.retainSlots(nil)
	c.cells = c.cells[:0]
	clear(c.absent)
}

func (c *counters) size() int {
	return c.keyIndex.size() + 8*(cap(c.rows)+cap(c.values)) + 4*(cap(c.cells)+cap(c.kept))
}
