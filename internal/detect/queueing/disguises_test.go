package queueing

import (
	"testing"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit/queuemodel"
)

// These cases mislead the obvious rules: counting bad windows, counting misses, and taking means.

// waitOutStalls lets requests wait for as long as it takes, so that a stalled server logs nothing.
func (w *world) waitOutStalls() {
	for _, n := range w.nodes {
		n.QueueLimit, n.Timeout = 0, 60
	}
}

// Stalls for under half of the time are harm that is long rather than large, and take a minute to page.
func (w *world) lastForMinutes() {
	const longer = 60
	w.troubleEnds, w.ends, w.pagesWithin = w.troubleEnds+longer, w.ends+longer, longer
}

// stallRepeatedly stalls a node for under half of the trouble's length, in several bursts.
func (w *world) stallRepeatedly(n *queuemodel.Node) {
	w.waitOutStalls()
	length := max(2, 20*w.latency)
	for at := troubleBegins; at+length <= w.troubleEnds; at += length + max(3, length-1) {
		n.Stall(at, length)
	}
}

func (w *world) premiseSilences(t *tally) {
	w.t.Helper()
	silent := 0
	for second := troubleBegins; second < w.troubleEnds; second++ {
		if t.between(second, second+1).requests == 0 {
			silent++
		}
	}
	w.premise(silent >= 4, "there were whole seconds with nothing logged")
}

func TestStallsInBurstsFromASickNode(t *testing.T) {
	examine(t, stores, on(redis3, sql), func(w *world) {
		w.lastForMinutes()
		w.stallRepeatedly(w.nodes[0])
		others := w.watchBystanders(0)
		w.run()
		w.premiseSilences(others)
		w.wantPages(page{victims: others, kinds: w.kindsOnOnePartition(), fault: alert.FaultNode})
	})
}

// Every five seconds, one command holds the only worker for over two.
func TestStallsInBurstsFromOneCommand(t *testing.T) {
	examine(t, stores, on(redis1, redis3), func(w *world) {
		w.needs(w.workers == 1, "a single worker")
		w.lastForMinutes()
		w.waitOutStalls()
		key := w.newKey("members")
		for at := troubleBegins; at < w.troubleEnds; at += 5 {
			w.At(at+0.7, func() {
				r := new(request)
				w.drawOrdinary(r)
				r.Key, r.partition, r.guilty = key, 0, true
				w.enlarge(r, 2.2)
				w.dispatch(r, func() {})
			})
		}
		others := w.watchBystanders(0)
		w.run()
		w.premiseSilences(others)
		w.wantPages(hotKey(key, others))
	})
}

// sendShortLived adds a popular key that expires every two seconds. It misses for as long as
// its refill waits, so a slow origin makes it look like a stampede.
func (w *world) sendShortLived() (misses *tally) {
	key := w.newInnocentKey("home")
	w.send(flow{rate: 0.5 * w.capacity(), alter: innocentKey(key)})
	for at := 0.5; at < w.ends; at += 2 {
		w.At(at, func() { delete(w.expiries, string(key)) })
	}
	return w.watchMisses(key)
}

func TestBypassingKeyLoadsTheOrigin(t *testing.T) {
	examine(t, proxies, on(proxyWeb, proxySlow), func(w *world) {
		key := w.newKey("export")
		w.sendShortLived()
		w.sendInTrouble(w.rateToFill(w.heavyWork()), func(r *request) {
			r.Key, r.partition, r.guilty, r.Bypassed = key, 0, true, true
			w.enlarge(r, w.heavyWork())
		})
		others, misses := w.watchOrigin(), w.watchMisses(key)
		w.run()
		w.premise(misses.whole().requests == 0, "the culprit never missed")
		w.wantPages(hotKey(key, others))
	})
}

func TestBypassingCallerLoadsTheOrigin(t *testing.T) {
	examine(t, proxies, on(proxyWeb), func(w *world) {
		w.logs |= withCaller
		caller := []byte(crawler)
		w.sendShortLived()
		w.sendInTrouble(2*w.capacity(), func(r *request) { r.Caller, r.guilty, r.Bypassed = caller, true, true })
		others := w.watchOrigin()
		w.run()
		w.wantPages(page{victims: others, kinds: kinds(alert.Overload, alert.MissFlood), caller: crawler})
	})
}

func TestStalledOriginPilesUpAPopularKeysMisses(t *testing.T) {
	examine(t, proxies, on(proxyWeb), func(w *world) {
		w.lastForMinutes()
		w.stallRepeatedly(w.origin())
		misses, others := w.sendShortLived(), w.watchOrigin()
		w.run()
		w.premise(misses.trouble().rate() > 2*misses.calm().rate(), "the popular key's misses piled up")
		w.wantPages(page{victims: others, kinds: kinds(alert.Overload, alert.HotPartition), fault: alert.FaultNode})
	})
}

// dominate gives one key nine tenths of the first partition's requests. It returns the key and its rate.
func (w *world) dominate(alsoAlter func(*request)) (key []byte, rate float64) {
	w.needs(w.partitions == 1 || w.showsPartitions(), "a log in which its bystanders are not lost among other partitions' requests")
	w.needs(w.partitionRate() >= 100, "enough requests for a tenth of them to show anything")
	key = w.newKey("feed")
	w.ordinary.alter = func(r *request) {
		if r.partition == 0 && w.rng.IntN(10) > 0 {
			r.Key, r.guilty = key, true
			alsoAlter(r)
		}
	}
	return key, 0.9 * w.partitionRate()
}

func TestDominantKeyHurtsItsFewBystanders(t *testing.T) {
	examine(t, stores, on(web3, sql), func(w *world) {
		key, rate := w.dominate(func(*request) {})
		w.sendInTrouble(w.rateToFill(w.meanWork())+w.capacity()/2-rate, guiltyKey(key))
		others, culprit := w.watchBystanders(0), w.watchGuilty()
		w.run()
		w.premise(culprit.calm().requests > 6*others.calm().requests, "the key was always most of the traffic")
		w.wantPages(hotKey(key, others))
	})
}

func TestDominantKeyIsSlowButItsFewBystandersAreWell(t *testing.T) {
	examine(t, stores, on(sql, redis1), func(w *world) {
		w.clients = 0
		w.dominate(func(r *request) { r.elsewhere = w.troubleLevel() * w.noisy(w.heavyWork()) })
		others, subject := w.watchBystanders(0), w.watchGuilty()
		w.run()
		w.premiseHarmed(subject)
		w.premiseUnharmed(others)
		w.wantNoPage()
	})
}

// A proxy's log shows how long the other misses take.
func TestUnfilledMissesThatHurtNobody(t *testing.T) {
	examine(t, proxies, on(proxyWeb), func(w *world) {
		w.origin().Idle *= 10
		w.crawl()
		w.ends = w.troubleEnds
		others, unfilled := w.watchOrigin(), w.watchGuilty()
		w.run()
		w.premise(unfilled.trouble().rate() > 5*others.trouble().rate(), "most misses were never filled")
		w.premiseUnharmed(others)
		w.wantNoPage()
	})
}
