package queueing

import (
	"testing"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit"
)

func hotKey(key []byte, victims *tally) page {
	return page{victims: victims, kinds: kinds(alert.HotKey), key: key}
}

func TestCostlyKeyBesideAPopularOne(t *testing.T) {
	examine(t, stores, on(redis3, sql, docs64, api3), func(w *world) {
		costly, popular := w.newKey("ranking"), w.newInnocentKey("settings")
		w.send(flow{rate: 0.8 * w.partitionRate(), alter: innocentKey(popular)})
		w.sendCostly(costly, 0)
		others, culprit := w.watchBystanders(0), w.watchGuilty()
		decoy := w.watch("the popular key", func(r *request) bool { return string(r.Key) == string(popular) })
		w.run()
		w.premise(decoy.trouble().requests > 2*culprit.trouble().requests, "the popular key was much the busier")
		w.wantPages(hotKey(costly, others))
	})
}

func TestPopularKeyGrowsCostlyAtTheSameRate(t *testing.T) {
	examine(t, stores, on(web3, redis1, table16), func(w *world) {
		key, rate := w.newKey("item"), 0.25*w.partitionRate()
		w.send(flow{rate: rate, alter: func(r *request) {
			r.Key, r.partition, r.guilty = key, 0, true
			if w.inTrouble() {
				w.enlarge(r, 1.4*float64(w.workers)/rate)
			}
		}})
		others, culprit := w.watchBystanders(0), w.watchGuilty()
		w.run()
		w.premise(culprit.trouble().rate() < 1.5*culprit.calm().rate(), "the key kept its rate")
		w.wantPages(hotKey(key, others))
	})
}

func TestKeyFloods(t *testing.T) {
	examine(t, stores, on(api3, hidden3), func(w *world) {
		key := w.newKey("item")
		w.send(flow{rate: 0.02 * w.partitionRate(), alter: guiltyKey(key)})
		w.sendInTrouble(w.rateToFill(w.meanWork()), guiltyKey(key))
		others := w.watchBystanders(0)
		w.run()
		w.wantPages(hotKey(key, others))
	})
}

// A forgotten transaction holds a row. Its writers wait for it, each on a connection, until none is left.
func TestLockedRow(t *testing.T) {
	examine(t, stores, on(sql, web3, docs64), func(w *world) {
		w.needs(w.workers > 1, "a pool of connections")
		row, rate := w.newKey("stock"), max(0.03*w.partitionRate(), float64(w.workers)/4, 2)
		w.send(flow{rate: rate, alter: func(r *request) {
			r.Key, r.partition, r.guilty, r.Write = row, 0, true, true
			if w.inTrouble() {
				r.LockedUntil, r.LockTimeout = w.troubleEnds, max(2*float64(w.workers)/rate, 3)
			}
		}})
		others := w.watchBystanders(0)
		w.run()
		w.wantPages(hotKey(row, others))
	})
}

func TestHotKeyChangesItsName(t *testing.T) {
	examine(t, stores, on(web3, redis3), func(w *world) {
		w.needs(w.keys.showsKind, "keys with a family")
		w.needs(w.partitions <= 3, "so few partitions that four seconds on each add up to a page")
		const nameLasts = 4
		var names [][]byte
		for range int(w.ends) {
			names = append(names, w.newKey("auction"))
		}
		turn := func(r *request) int { return int(r.Sent / nameLasts) }
		work := max(w.meanWork(), 0.002)
		w.sendInTrouble(2*w.rateToFill(work), func(r *request) {
			r.Key, r.partition, r.guilty = names[turn(r)], turn(r)%w.partitions, true
			w.enlarge(r, work)
		})
		others := w.watch("others beside the key", func(r *request) bool { return !r.guilty && r.partition == turn(r)%w.partitions })
		w.run()
		w.premise(len(w.guiltyKeys) >= 7, "the key had many names")
		w.wantPages(page{victims: others, kinds: kinds(alert.HotKey, alert.HotPartition, alert.Overload), anyGuiltyKey: true})
	})
}

// Requests for the slow partition come to hold all of the connections that the partitions share.
func TestHarmSpreadsThroughASharedPool(t *testing.T) {
	examine(t, stores, on(web3, redis3), func(w *world) {
		w.needs(w.partitions > 1, "several partitions")
		w.gateway = w.newNode(int(3*w.rate*w.latency) + 20)
		w.gateway.QueueLimit = 0
		w.nodes[0].QueueLimit, w.nodes[0].Timeout = 0, 10
		w.ends += 10
		key, work := w.newKey("ranking"), max(2*w.meanWork(), 0.01)
		w.send(flow{
			rate:  3 * w.rateToFill(work),
			level: func() float64 { return w.troubleLevel() * w.ramp(15) },
			alter: func(r *request) {
				r.Key, r.partition, r.guilty = key, 0, true
				w.enlarge(r, work)
			},
		})
		near, far := w.watchBystanders(0), w.watchBystanders(1)
		w.run()
		w.premiseHarmed(far)
		w.wantPages(hotKey(key, near))
	})
}

// Clients that find the key's owner slow turn to its replicas, one after the other.
func TestHarmSpreadsToReplicas(t *testing.T) {
	examine(t, stores, on(docs64, redis3), func(w *world) {
		w.needs(w.partitions >= 3, "three partitions")
		key := w.newKey("ranking")
		w.sendInTrouble(3*w.rateToFill(w.heavyWork()), func(r *request) {
			owners := 1 + int(2*w.ramp(8))
			r.Key, r.partition, r.guilty = key, w.rng.IntN(owners), true
			w.enlarge(r, w.heavyWork())
		})
		w.ends += w.heavyWork()
		owner, replica := w.watchBystanders(0), w.watchBystanders(2)
		w.run()
		spread, _ := w.premiseHarmed(replica)
		w.premise(spread >= troubleBegins+8, "the last replica was harmed later")
		w.wantPages(hotKey(key, owner))
	})
}

func TestTwoKeysHotAtOnce(t *testing.T) {
	examine(t, stores, on(table16, web3), func(w *world) {
		w.needs(w.showsPartitions(), "named partitions")
		flooded, costly := w.newKey("item"), w.newKey("ranking")
		w.sendInTrouble(w.rateToFill(w.meanWork()), guiltyKey(flooded))
		w.sendCostly(costly, 1)
		first, second := w.watchBystanders(0), w.watchBystanders(1)
		w.run()
		w.wantPages(hotKey(flooded, first), hotKey(costly, second))
	})
}

// Each partition has one worker, so a request ends when the one before it has, plus its own
// work. That needs no events, which would take most of the time at this rate.
func TestOneCostlyRequestAmong200000ASecond(t *testing.T) {
	busy := shape{name: "redis16-50us", latency: 50e-6, partitions: 16, workers: 1, rate: 200_000, keys: hashTags, logs: withPartition}
	if *seeds == 0 && !testkit.Long() { // a quarter of the partitions, each as busy
		busy.name, busy.partitions, busy.rate = "redis4-50us", busy.partitions/4, busy.rate/4
	}
	examine(t, on(busy), on(busy), func(w *world) {
		w.troubleEnds = troubleBegins + pagesWithin
		w.ends = w.troubleEnds + settlesWithin + 2
		key := w.newKey("ranking")
		others, culprit := w.watchBystanders(0), w.watchGuilty()
		freeAt := make([]float64, w.partitions)
		ordinary := make([]request, 8191) // drawing each afresh would cost more than the detector does
		for i := range ordinary {
			w.drawOrdinary(&ordinary[i])
		}
		var r request
		var sent float64
		w.runSeconds(func(until float64) {
			costlyDue := until > troubleBegins && until <= w.troubleEnds
			rate := w.rate
			if until > w.troubleEnds { // cheaper to simulate, and not so little that the log seems to be missing
				rate /= 5
			}
			for ; sent < until; sent += w.rng.ExpFloat64() / rate {
				r = ordinary[w.rng.IntN(len(ordinary))]
				r.Sent = sent
				if costlyDue && sent > until-0.7 {
					r.Key, r.partition, r.guilty, r.Work = key, 0, true, 0.2
					costlyDue = false
				}
				freeAt[r.partition] = max(freeAt[r.partition], sent) + r.Work
				w.Now = freeAt[r.partition] + w.latency - w.meanWork()
				w.finish(&r)
			}
		})
		w.premise(culprit.trouble().rate() == 1, "the key had one request a second")
		w.wantPages(hotKey(key, others))
	})
}
