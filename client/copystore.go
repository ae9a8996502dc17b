package client

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
)

// A copyID is the hash of a whole key. Two keys may have the same, so a reader compares the copy's key with its own.
type copyID = uint64

// A storedCopy is a localCopy of any type of key and value.
type storedCopy interface{ header() *copyHeader }

// A copyHeader is what the store needs to know of a copy.
type copyHeader struct {
	id        copyID
	storeKey  string
	bytes     int64
	expiresAt instant
	aging     *alarm // until it rings, a read has nothing to decide; nil if it never has
}

func (h *copyHeader) header() *copyHeader { return h }

// otterCache is otter's cache. If its type named those of the keys and values, or were otter's own,
// each package that uses a Cache would compile all of otter's generic code again, for some seconds.
type otterCache interface {
	GetIfPresent(id copyID) (storedCopy, bool)
	Set(id copyID, held storedCopy) (storedCopy, bool)
	Invalidate(id copyID) (storedCopy, bool)
	CleanUp()
}

// A copyStore holds a cache's copies within its bounds. Its owner makes one change at a time.
type copyStore struct {
	otter    otterCache
	maxBytes int64

	mu     sync.Mutex // never held during a call of otter
	groups grouped[copyID, storedCopy]
	// holdsAny spares cold reads a look-up while no key of the cache is hot.
	holdsAny atomic.Bool
}

//go:noinline
func newCopyStore(maxEntries int, maxBytes int64, clock *clock) *copyStore {
	// otter has one bound. It keeps both of ours if no copy weighs less than an equal share of the bytes.
	entries := max(min(int64(maxEntries), maxBytes/copyOverhead), 1)
	share := maxBytes / entries
	s := &copyStore{maxBytes: share * entries, groups: grouped[copyID, storedCopy]{}}
	s.otter = otter.Must(&otter.Options[copyID, storedCopy]{
		MaximumWeight: uint64(s.maxBytes),
		Weigher:       func(_ copyID, held storedCopy) uint32 { return uint32(max(held.header().bytes, share)) },
		ExpiryCalculator: otter.ExpiryWritingFunc(func(entry otter.Entry[copyID, storedCopy]) time.Duration {
			return max(entry.Value.header().expiresAt-instant(entry.SnapshotAtNano), time.Nanosecond)
		}),
		// Not OnAtomicDeletion, during which a reader can still find the copy that a write no longer could.
		OnDeletion: func(deleted otter.DeletionEvent[copyID, storedCopy]) { s.forget(deleted.Value) },
		Clock:      clock,
	})
	return s
}

func (s *copyStore) unlock() {
	s.holdsAny.Store(len(s.groups) > 0)
	s.mu.Unlock()
}

func (s *copyStore) put(held storedCopy) {
	h := held.header()
	s.mu.Lock()
	s.groups.put(h.storeKey, h.id, held)
	s.unlock()
	s.otter.Set(h.id, held)
}

func (s *copyStore) forget(held storedCopy) {
	h := held.header()
	h.aging.stop()
	s.mu.Lock()
	defer s.unlock()
	s.groups.remove(h.storeKey, h.id, held)
}

func (s *copyStore) drop(id copyID) { s.otter.Invalidate(id) }

func (s *copyStore) dropGroup(storeKey string) {
	s.mu.Lock()
	group := s.groups[storeKey]
	delete(s.groups, storeKey)
	s.unlock()
	for id := range group {
		s.drop(id)
	}
}

func (s *copyStore) dropAll() {
	s.mu.Lock()
	groups := s.groups
	s.groups = grouped[copyID, storedCopy]{}
	s.unlock()
	for _, group := range groups {
		for id := range group {
			s.drop(id)
		}
	}
}

func (s *copyStore) tidy() { s.otter.CleanUp() }
