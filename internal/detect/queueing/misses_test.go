package queueing

import (
	"testing"

	"github.com/keyheat/keyheat/alert"
)

// A popular value that is slow to compute is invalidated every few seconds, and all its readers recompute it.
func TestStampede(t *testing.T) {
	examine(t, caches, on(proxySlow, aside), func(w *world) {
		if w.queueLimit > 0 { // most of each herd is turned away, so the harm is brief
			w.lastForMinutes()
		}
		key, work := w.newKey("home"), max(8*w.meanWork(), 1.5)
		w.expiries[string(key)] = ttl
		w.send(flow{rate: 0.4 * w.rate, alter: func(r *request) {
			r.Key, r.partition, r.guilty = key, 0, true
			w.enlarge(r, work)
		}})
		for at := troubleBegins; at < w.troubleEnds; at += 7 {
			w.At(at, func() { delete(w.expiries, string(key)) })
		}
		w.ends += w.timeout
		others, misses := w.watchOrigin(), w.watchMisses(key)
		w.run()
		w.premise(misses.calm().requests == 0, "the key used to hit")
		w.wantPages(page{victims: others, kinds: kinds(alert.Stampede), key: key})
	})
}

func TestMassExpiry(t *testing.T) {
	examine(t, caches, on(aside, proxyWeb), func(w *world) {
		w.At(troubleBegins, func() { clear(w.expiries) })
		w.troubleEnds = troubleBegins + refillSeconds/2
		w.ends += 10
		origin := w.watchOrigin()
		w.run()
		w.wantPages(page{victims: origin, kinds: kinds(alert.MassExpiry), mayLackCulprit: true})
	})
}

func TestCacheFlushThatTheOriginShrugsOff(t *testing.T) {
	examine(t, caches, on(proxyWeb, aside), func(w *world) {
		w.origin().Idle *= 20
		w.At(troubleBegins, func() { clear(w.expiries) })
		w.troubleEnds = troubleBegins + 5
		w.ends = troubleBegins + troubleLasts
		origin := w.watchOrigin()
		w.run()
		w.premise(origin.trouble().rate() > 5*origin.calm().rate(), "misses leapt")
		w.premiseUnharmed(origin)
		w.wantNoPage()
	})
}

const crawler = "203.0.113.77"

// crawl asks for things that do not exist, each once, at twice what the origin can usually serve.
func (w *world) crawl() {
	caller := []byte(crawler)
	w.sendInTrouble(2*w.capacity(), func(r *request) {
		r.Key, r.Caller, r.guilty, r.absent = w.newKey("archive"), caller, true, true
	})
}

func TestCrawlerFloodsWithMisses(t *testing.T) {
	examine(t, caches, on(proxyWeb, aside), func(w *world) {
		w.crawl()
		others := w.watchOrigin()
		w.run()
		showsCulprit := w.keys.showsKind || w.logs&withCaller != 0
		w.wantPages(page{victims: others, kinds: kinds(alert.MissFlood), family: true, caller: crawler, mayLackCulprit: !showsCulprit})
	})
}

func neverCached(key []byte) func(*request) {
	return func(r *request) { r.Key, r.partition, r.guilty, r.absent = key, 0, true, true }
}

func TestKeyThatHasAlwaysMissed(t *testing.T) {
	examine(t, caches, on(proxyWeb, aside), func(w *world) {
		key := w.newKey("banner")
		w.origin().Idle *= 2
		w.send(flow{rate: 0.6 * w.capacity(), alter: neverCached(key)})
		w.ends = w.troubleEnds
		others, misses := w.watchOrigin(), w.watchMisses(key)
		w.run()
		w.premise(misses.calm().rate() > 100, "the key missed often from the start")
		w.premiseUnharmed(others)
		w.wantNoPage()
	})
}

func TestKeyThatHasAlwaysMissedFloodsTheOrigin(t *testing.T) {
	examine(t, caches, on(proxyFast), func(w *world) {
		key := w.newKey("banner")
		w.send(flow{rate: 0.1 * w.capacity(), alter: neverCached(key)})
		w.sendInTrouble(2*w.capacity(), neverCached(key))
		others := w.watchOrigin()
		w.run()
		w.wantPages(hotKey(key, others))
	})
}
