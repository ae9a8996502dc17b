package queueing

import (
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/testkit/queuemodel"
)

type cacheKind int

const (
	noCache   cacheKind = iota
	proxy               // a miss is answered, and logged, when the origin has answered
	lookAside           // a miss is logged at once; the client asks the origin, and then writes the value
)

const (
	ttl           = 150.0
	refillSeconds = 20.0 // the origin's work for the whole cache
	hitLatency    = 200e-6
)

func (w *world) warmCache() {
	w.expiries = map[string]float64{}
	for _, key := range w.innocentKeys {
		w.expiries[key] = ttl * w.rng.Float64()
	}
}

func (w *world) origin() *queuemodel.Node { return w.nodes[0] }

// lookUp serves a request from the cache or the origin. Misses are not coalesced.
func (w *world) lookUp(r *request, done func()) {
	answer := func() {
		w.After(w.noisy(hitLatency), func() {
			w.finish(r)
			done()
		})
	}
	switch {
	case r.Bypassed:
		w.fetch(r, answer)
	case w.Now < w.expiries[string(r.Key)]:
		r.Cache = ingest.CacheHit
		answer()
	case w.cache == proxy:
		r.Cache = ingest.CacheMiss
		w.fetch(r, answer)
	default:
		r.Cache = ingest.CacheMiss
		w.fetchAside(*r)
		r.Bytes = 0
		answer()
	}
}

func (w *world) fetch(r *request, done func()) {
	w.origin().Serve(&r.Request, func() {
		w.After(w.noisy(w.latency-w.meanWork()), func() {
			if r.hasValue() && !r.Bypassed {
				w.expiries[string(r.Key)] = w.Now + ttl
			}
			done()
		})
	})
}

// fetchAside is the client's own trip to the origin. The premise counts it, but the log has only the fill.
func (w *world) fetchAside(trip request) {
	trip.Cache = ingest.CacheNone
	w.fetch(&trip, func() {
		w.count(&trip)
		if trip.hasValue() {
			fill := trip
			fill.Write, fill.Sent, fill.Queued = true, w.Now, 0
			w.After(w.noisy(hitLatency), func() { w.finish(&fill) })
		}
	})
}

func (r *request) hasValue() bool { return !r.absent && !r.Failed && !r.Throttled }

// watchOrigin tallies the innocent requests that the origin serves.
func (w *world) watchOrigin() *tally {
	return w.watch("others at the origin", func(r *request) bool {
		if w.cache == lookAside {
			return !r.guilty && r.Cache == ingest.CacheNone && !r.Write
		}
		return !r.guilty && r.Cache != ingest.CacheHit
	})
}

func (w *world) watchMisses(key []byte) *tally {
	return w.watch("the key's misses", func(r *request) bool { return r.Cache == ingest.CacheMiss && string(r.Key) == string(key) })
}
