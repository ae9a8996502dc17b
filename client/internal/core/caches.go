package core

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A Cache holds copies of keys' values, which the client keeps true.
type Cache interface {
	// Invalidate drops the key's copies, and discards the loads of it that are under way.
	Invalidate(key string)
	// InvalidateAll does the same for every key.
	InvalidateAll()
	// Tidy frees the copies that have expired. It is called about once a second.
	Tidy()
}

// cacheSet is the caches that a client's service has made and still uses.
type cacheSet struct {
	mu      sync.Mutex // held to replace members
	members atomic.Pointer[[]member]
	// While the hotlist is being switched, a key that is no longer hot may still have copies.
	switching atomic.Bool
}

type member struct {
	cache  Cache
	anyKey bool
}

// AddCache has the client tell cache of writes, and of remedies that switch off.
// Unless anyKey is set, the cache holds only hot keys, and hears only of those.
func (c *Client) AddCache(cache Cache, anyKey bool) {
	c.caches.change(func(members []member) []member { return append(members, member{cache, anyKey}) })
}

// RemoveCache undoes AddCache.
func (c *Client) RemoveCache(cache Cache) {
	c.caches.change(func(members []member) []member {
		return slices.DeleteFunc(members, func(m member) bool { return m.cache == cache })
	})
}

// Invalidate has every cache of this client drop key, and discard a load of it
// that is under way. Hooks call it before a write, as Report does after.
func (c *Client) Invalidate(key string) { c.caches.invalidate(key, c.hot(key) != nil) }

// InvalidateAll is Invalidate for every key, for a write that empties or swaps a whole database.
func (c *Client) InvalidateAll() {
	for _, m := range c.caches.all() {
		m.cache.InvalidateAll()
	}
}

// invalidate needs hot to have been read before it is called, and so before switching is.
func (s *cacheSet) invalidate(key string, hot bool) {
	mayBeCopied := hot || s.switching.Load()
	for _, m := range s.all() {
		if mayBeCopied || m.anyKey {
			m.cache.Invalidate(key)
		}
	}
}

func (s *cacheSet) tidy() {
	for _, m := range s.all() {
		m.cache.Tidy()
	}
}

func (s *cacheSet) all() []member {
	if members := s.members.Load(); members != nil {
		return *members
	}
	return nil
}

func (s *cacheSet) change(edit func([]member) []member) {
	s.mu.Lock()
	defer s.mu.Unlock()
	members := edit(slices.Clone(s.all()))
	s.members.Store(&members)
}
