package top

import (
	"maps"

	"github.com/keyheat/keyheat/sketch"
)

// severalHosts stands for a key's host once it has had two. A host's id is odd.
const severalHosts = 2

// hosts finds the keys that were asked of several hosts. It keeps nothing while a log has shown only one.
type hosts struct {
	only  uint32
	byKey map[uint64]uint32 // by the key's hash
}

// add must come before the key is added to keys.
func (h *hosts) add(hash uint64, host uint32, keys *sketch.TopK, capacity int) {
	if h.byKey == nil {
		if h.only == 0 || h.only == host {
			h.only = host
			return
		}
		h.byKey = map[uint64]uint32{}
		for _, item := range keys.Top(keys.Len()) {
			h.byKey[hashOf(item)] = h.only
		}
	}
	switch before, seen := h.byKey[hash]; {
	case !seen:
		h.keepWithin(capacity)
		h.byKey[hash] = host
	case before != host:
		h.byKey[hash] = severalHosts
	}
}

// keepWithin forgets keys when there are too many. A heavy one is soon back.
func (h *hosts) keepWithin(capacity int) {
	if len(h.byKey) < capacity {
		return
	}
	if maps.DeleteFunc(h.byKey, func(_ uint64, host uint32) bool { return host != severalHosts }); len(h.byKey) > capacity/2 {
		clear(h.byKey)
	}
}

// firstShared returns the first of the items that has several hosts, or "".
func (h *hosts) firstShared(items []sketch.Item) string {
	for _, item := range items {
		if h.byKey[hashOf(item)] == severalHosts {
			return item.Key
		}
	}
	return ""
}
