package sketch

import "math/bits"

const (
	groupSize = 8
	lowBits   = 0x0101010101010101
	highBits  = 0x8080808080808080
)

// keyIndex numbers keys densely, in the order that they came.
//
// It is an open-addressed table probed a group of eight one-byte tags at a
// time, so that a lookup has one unpredictable branch. Invariants: a used tag
// has its high bit set; groups fill from the low byte up; at most half of all
// tags are used; the arena holds the keys in slot order. Keys leave only
// through retain, which rebuilds the table, so there are no tombstones.
type keyIndex struct {
	tags    []uint64
	slots   []uint32
	entries []entry
	arena   []byte
}

type entry struct {
	hash           uint64
	offset, length uint32
}

func tagOf(hash uint64) uint64 { return hash>>56 | 0x80 }

func isFull(tags uint64) bool { return tags>>63 != 0 }

// matching sets the high bit of each of a group's tags that is the hash's, and rarely of another used one.
func matching(tags, hash uint64) uint64 {
	differing := tags ^ tagOf(hash)*lowBits
	return (differing - lowBits) &^ differing & highBits
}

func (x *keyIndex) firstMatch(group, matches uint64) int {
	return int(x.slots[group*groupSize+uint64(bits.TrailingZeros64(matches)/8)])
}

func (x *keyIndex) key(slot int) []byte {
	e := &x.entries[slot]
	return x.arena[e.offset : e.offset+e.length : e.offset+e.length]
}

// find returns the key's slot, or -1.
func (x *keyIndex) find(hash uint64, key []byte) int {
	if len(x.tags) == 0 {
		return -1
	}
	mask := uint64(len(x.tags) - 1)
	for group := hash & mask; ; group = (group + 1) & mask {
		tags := x.tags[group]
		for matches := matching(tags, hash); matches != 0; matches &= matches - 1 {
			slot := x.firstMatch(group, matches)
			if e := &x.entries[slot]; e.hash == hash && int(e.length) == len(key) &&
				(isShort(key) && sameShort(key, &x.arena[e.offset]) || string(x.key(slot)) == string(key)) {
				return slot
			}
		}
		if !isFull(tags) {
			return -1
		}
	}
}

// insert adds a key that is not there, and returns its slot.
func (x *keyIndex) insert(hash uint64, key []byte) int {
	slot := len(x.entries)
	x.entries = append(x.entries, entry{hash, uint32(len(x.arena)), uint32(len(key))})
	x.arena = append(x.arena, key...)
	if 2*len(x.entries) <= len(x.slots) {
		x.link(hash, slot)
		return slot
	}
	groups := max(2*len(x.tags), 2)
	x.tags, x.slots = make([]uint64, groups), make([]uint32, groups*groupSize)
	for slot, e := range x.entries {
		x.link(e.hash, slot)
	}
	return slot
}

func (x *keyIndex) link(hash uint64, slot int) {
	mask := uint64(len(x.tags) - 1)
	group := hash & mask
	for isFull(x.tags[group]) {
		group = (group + 1) & mask
	}
	used := uint64(bits.Len64(x.tags[group]))
	x.tags[group] |= tagOf(hash) << (used & 63)
	x.slots[group*groupSize+used/8] = uint32(slot)
}

// retain keeps only these slots, given in rising order, and renumbers them from 0.
func (x *keyIndex) retain(slots []uint32) {
	clear(x.tags)
	var end uint32
	for to, from := range slots {
		e := x.entries[from]
		if e.offset != end {
			copy(x.arena[end:], x.key(int(from)))
		}
		x.entries[to] = entry{e.hash, end, e.length}
		end += e.length
		x.link(e.hash, to)
	}
	x.entries, x.arena = x.entries[:len(slots)], x.arena[:end]
}

func (x *keyIndex) size() int {
	return 8*cap(x.tags) + 4*cap(x.slots) + 16*cap(x.entries) + cap(x.arena)
}
