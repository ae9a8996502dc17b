package sketch

import "github.com/zeebo/xxh3"

// A Key is a key with its hash, so that one hash serves several sketches.
type Key struct {
	bytes []byte
	hash  uint64
}

// KeyOf hashes a key, and keeps the slice.
func KeyOf(key []byte) Key { return Key{key, xxh3.Hash(key)} }

// Hash returns the hash by which the sketches know the key.
func (k Key) Hash() uint64 { return k.hash }

// AppendTo appends the key's bytes to a buffer, and returns a key that points there.
func (k Key) AppendTo(buffer *[]byte) Key {
	start := len(*buffer)
	*buffer = append(*buffer, k.bytes...)
	return Key{(*buffer)[start:], k.hash}
}

// prefetch brings into the cache what adding these keys will touch. One key's lookup is a chain of cache
// misses, each of which waits for the last. Those of many keys, taken a step at a time, overlap.
//
//go:noinline
func (c *counters) prefetch(keys []Key) (sum uint64) {
	if len(c.entries) == 0 {
		return 0
	}
	const most = 64 // so that the first are still in the cache
	var found [most]uint32
	for ; len(keys) > 0; keys = keys[min(len(keys), most):] {
		count := 0
		for _, key := range keys[:min(len(keys), most)] {
			group := key.hash & uint64(len(c.tags)-1)
			matches := matching(c.tags[group], key.hash)
			found[count%most] = uint32(c.firstMatch(group, matches|1<<63))
			count += bit(matches != 0)
			if len(c.cells) > 0 {
				sum += uint64(c.cells[int(key.hash>>24&c.cellMask)*c.measures])
			}
		}
		for _, slot := range found[:count] {
			sum += c.rows[2*c.measures*int(slot)]
			if at := int(c.entries[slot].offset); at < len(c.arena) {
				sum += uint64(c.arena[at])
			}
		}
	}
	return sum
}
