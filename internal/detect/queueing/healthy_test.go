package queueing

import (
	"math"
	"testing"

	"github.com/keyheat/keyheat/internal/testkit"
)

// wantQuiet runs a case in which the others must stay well and nothing may page. It needs no time to resolve.
func (w *world) wantQuiet(others *tally, premise func() bool, claim string) {
	w.t.Helper()
	w.ends = w.troubleEnds + 10
	w.run()
	w.premise(premise(), claim)
	w.premiseUnharmed(others)
	w.wantNoPage()
}

// wantQuietAlone has a key, with a fifth of its partition's requests, suffer during the trouble.
func (w *world) wantQuietAlone(suffer func(*request)) {
	w.t.Helper()
	key := w.newKey("quote")
	w.send(flow{rate: 0.25 * w.partitionRate(), alter: func(r *request) {
		r.Key, r.partition, r.guilty = key, 0, true
		if w.inTrouble() {
			suffer(r)
		}
	}})
	subject := w.watchGuilty()
	w.wantQuiet(w.watchBystanders(0), func() bool { return subject.trouble().harmedAgainst(subject.calm()) }, "the key suffered")
}

func TestKeyIsSlowAlone(t *testing.T) {
	examine(t, stores, on(api3, redis3, hidden3), func(w *world) {
		w.wantQuietAlone(func(r *request) { r.elsewhere = w.noisy(1.5 * w.heavyWork()) })
	})
}

func TestKeyFailsAlone(t *testing.T) {
	examine(t, stores, on(web3, sql), func(w *world) {
		w.wantQuietAlone(func(r *request) { r.Failed = true })
	})
}

func TestViralKeyWithRoomToSpare(t *testing.T) {
	examine(t, stores, on(redis3, web3), func(w *world) {
		w.sendInTrouble(min(0.3*w.capacity(), 3*w.rate), guiltyKey(w.newKey("item")))
		others, viral := w.watchBystanders(0), w.watchGuilty()
		w.wantQuiet(others, func() bool { return viral.trouble().rate() > 0.9*others.trouble().rate() }, "the key rivalled all the rest")
	})
}

func TestTrafficDoublesWithRoomToSpare(t *testing.T) {
	examine(t, stores, on(api3, table16), func(w *world) {
		w.sendInTrouble(w.rate, nil)
		all := w.watchInnocent()
		w.wantQuiet(all, func() bool { return all.trouble().rate() > 1.8*all.calm().rate() }, "the traffic doubled")
	})
}

// The batch is a new tenant, caller and family at once. Its writes are large, and slow to be acknowledged.
func TestNightlyBatchThatHurtsNobody(t *testing.T) {
	examine(t, stores, on(sql, web3), func(w *world) {
		w.needs(w.keys.showsKind || w.logs&(withTenant|withCaller) != 0, "a log that tells the batch from the others")
		name := []byte("nightly")
		w.sendInTrouble(min(0.1*w.capacity()*float64(w.partitions), w.rate), func(r *request) {
			r.Key, r.Tenant, r.Caller, r.Write, r.guilty = w.newKey("ledger"), name, name, true, true
			w.enlarge(r, 2*w.meanWork())
			r.elsewhere = w.noisy(w.heavyWork())
		})
		others, batch := w.watchInnocent(), w.watchGuilty()
		w.wantQuiet(others, func() bool { return batch.trouble().latencyMS > 3*others.trouble().latencyMS }, "the batch had most of the latency")
	})
}

func TestSinglePause(t *testing.T) {
	examine(t, stores, on(redis1, hidden3, web3), func(w *world) {
		pause := max(1.2, 6*w.latency)
		w.nodes[0].Stall(troubleBegins+5+w.rng.Float64(), pause)
		w.ends = w.troubleEnds
		others := w.watchBystanders(0)
		w.run()
		w.premise(others.trouble().slowestMS > 900*pause, "requests waited out the pause")
		w.premise(len(others.harmedSeconds()) <= 3, "it was over in three seconds")
		w.wantNoPage()
	})
}

// addTail delays one request in fifty by a Pareto time, and fails one in five hundred, whatever its key.
func (w *world) addTail() {
	w.ordinary.alter = func(r *request) {
		if w.rng.IntN(50) == 0 {
			r.elsewhere = min(5*w.latency/math.Pow(1-w.rng.Float64(), 1/1.1), 10)
		}
		r.Failed = w.rng.IntN(500) == 0
	}
}

func (w *world) premiseNoQueue(all *tally) {
	w.t.Helper()
	w.premise(all.whole().meanQueuedMS() < 1000*w.latency/2, "requests hardly queued")
}

func TestHeavyTailedLatency(t *testing.T) {
	examine(t, stores, on(web3, sql, api3), func(w *world) {
		w.addTail()
		w.ends = 200
		all := w.watchInnocent()
		w.run()
		w.premise(all.whole().slowestMS > 20*all.whole().meanMS(), "the tail was long")
		w.premiseNoQueue(all)
		w.wantNoPage()
	})
}

func TestVeryLowTraffic(t *testing.T) {
	examine(t, stores, on(web3, sql), func(w *world) {
		w.addTail()
		w.ordinary.rate, w.ends = 0.7, 1200
		all := w.watchInnocent()
		w.run()
		w.premise(all.whole().rate() < 1, "there was under a request a second")
		w.premiseNoQueue(all)
		w.wantNoPage()
	})
}

// The traffic swings fivefold between night and noon, and some node pauses about every ten minutes.
func TestCalmNoisyDay(t *testing.T) {
	examine(t, on(web3, sql, redis3), on(web3), func(w *world) {
		const day = 24 * 3600
		w.ends = day
		if *seeds == 0 && !testkit.Long() {
			w.ends = 3600
		}
		w.addTail()
		w.ordinary.rate = 15
		w.ordinary.level = func() float64 { return 0.6 - 0.4*math.Cos(2*math.Pi*w.Now/day) }
		for at := 300.0; at < w.ends; at += 300 + 600*w.rng.Float64() {
			w.nodes[w.rng.IntN(w.partitions)].Stall(at, 0.1+0.4*w.rng.Float64())
		}
		all := w.watchInnocent()
		w.run()
		w.premise(all.whole().meanQueuedMS() < 1, "requests hardly queued")
		w.wantNoPage()
	})
}
