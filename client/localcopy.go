package client

import (
	"hash/maphash"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/keyheat/keyheat/client/internal/core"
)

const (
	// This many load times before expiry, XFetch would pick one read in nine million.
	earliestRefreshInLoads = 16
	// The least time between refreshes of a key, unless its copy lives under four times that.
	refreshPause = 100 * time.Millisecond
	// About what a copy takes beside its key and value: its times, meters and places in two maps.
	copyOverhead = 1 << 10
)

// A localCopy is a value, or its absence, with the times that the remedies gave it.
type localCopy[K comparable, V any] struct {
	copyHeader
	key   K
	value V
	err   error // nil, or one that says that the key is absent

	freshUntil instant
	freshReads *core.Meter
	staleReads *core.Meter // nil if it expires as soon as it is stale

	loadTook    time.Duration
	pause       time.Duration
	nextRefresh atomic.Int64 // an instant
}

// copyOf returns what may be kept of a flight's answer, or nil.
func (s *cacheState[K, V]) copyOf(f *flight[K, V]) *localCopy[K, V] {
	r, now := f.remedies, s.clock.now()
	held := &localCopy[K, V]{key: f.key, value: f.value, err: f.err, loadTook: now - f.began}
	held.copyHeader = copyHeader{id: s.idOf(f.key), storeKey: f.storeKey, bytes: f.bytes}
	var quietUntil instant
	if f.err == nil {
		ttl := r.Jittered(r.LocalTTL)
		held.freshUntil = f.began + ttl
		held.expiresAt = held.freshUntil + r.StaleFor
		quietUntil = held.freshUntil
		if r.EarlyRefresh {
			quietUntil -= min(ttl/2, earliestRefreshInLoads*held.loadTook)
		}
		held.freshReads = s.client.NewMeter(f.storeKey, core.LocalCache)
		if r.StaleFor > 0 {
			held.staleReads = s.client.NewMeter(f.storeKey, core.StaleWhileRevalidate)
		}
	} else {
		held.freshUntil = f.began + r.Jittered(r.AbsentTTL)
		held.expiresAt = held.freshUntil
		quietUntil = held.freshUntil
		held.freshReads = s.client.NewMeter(f.storeKey, core.CacheAbsent)
	}
	if held.expiresAt <= now || held.bytes > s.copies.maxBytes {
		return nil
	}
	if quietUntil < held.expiresAt {
		held.aging = newAlarm(quietUntil - now)
	}
	held.pause = min(refreshPause, (held.expiresAt-f.began)/4)
	held.nextRefresh.Store(int64(f.began + held.pause))
	return held
}

// measure returns the bytes that a copy of f's answer would take, or 0 if no remedy keeps it.
func (s *cacheState[K, V]) measure(f *flight[K, V]) int64 {
	limit := s.copies.maxBytes
	var answer int64
	switch r := f.remedies; {
	case f.err == nil && r.LocalTTL+r.StaleFor > 0:
		answer = s.values.bytes(f.value, limit)
	case f.err != nil && r.AbsentTTL > 0:
		answer = int64(len(f.err.Error()))
	default:
		return 0
	}
	return copyOverhead + int64(len(f.storeKey)) + footprint(f.key, limit) + answer
}

func (s *cacheState[K, V]) idOf(key K) copyID { return maphash.Comparable(s.seed, key) }

// held returns the copy of a key, if there is one.
func (s *cacheState[K, V]) held(key K) (*localCopy[K, V], bool) {
	if !s.copies.holdsAny.Load() {
		return nil, false
	}
	stored, _ := s.copies.otter.GetIfPresent(s.idOf(key))
	held, ok := stored.(*localCopy[K, V])
	if !ok || held.key != key {
		return nil, false
	}
	return held, true
}

// countRead counts a read at now under the remedy that allows it.
func (c *localCopy[K, V]) countRead(now instant) {
	if now >= c.freshUntil && c.staleReads != nil {
		c.staleReads.Count()
		return
	}
	c.freshReads.Count()
}

// claimRefresh reports whether a read at now of an aging copy is the one to start a refresh.
func (c *localCopy[K, V]) claimRefresh(now instant) bool {
	next := c.nextRefresh.Load()
	if now < instant(next) {
		return false
	}
	// XFetch, which always holds once the copy is stale.
	lead := time.Duration(float64(c.loadTook) * rand.ExpFloat64())
	if now+lead < c.freshUntil {
		return false
	}
	return c.nextRefresh.CompareAndSwap(next, int64(now+c.pause))
}
