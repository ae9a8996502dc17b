package queueing

import (
	"testing"

	"github.com/keyheat/keyheat/alert"
)

func TestCostlyFamily(t *testing.T) {
	examine(t, stores, on(web3, redis3), func(w *world) {
		w.needs(w.keys.showsKind, "keys with a family")
		w.sendInTrouble(float64(w.partitions)*w.rateToFill(w.heavyWork()), func(r *request) {
			r.Key, r.guilty = w.newKey("report"), true
			w.enlarge(r, w.heavyWork())
		})
		others := w.watchInnocent()
		w.run()
		w.wantPages(page{victims: others, kinds: w.kindsOnEveryPartition(), family: true})
	})
}

// A small tenant floods one partition, over its ordinary keys. The largest tenant is innocent.
func TestNoisyTenant(t *testing.T) {
	examine(t, stores, on(table16, sql), func(w *world) {
		w.logs |= withTenant
		tenant := w.people.tenants[17]
		w.sendInTrouble(w.rateToFill(w.meanWork()), func(r *request) {
			w.moveTo(r, 0)
			r.Tenant, r.guilty = tenant, true
		})
		others := w.watchBystanders(0)
		w.run()
		w.wantPages(page{victims: others, kinds: w.kindsOnOnePartition(), tenant: string(tenant)})
	})
}

// rollOut moves the cart service to v42 over ten seconds. Its requests then take that many times the work.
func (w *world) rollOut(workFactor, rolledBack float64) {
	w.logs |= withVersion
	version := []byte("v42")
	w.ordinary.alter = func(r *request) {
		if string(r.Client) == "cart" && w.Now < rolledBack && w.rng.Float64() < w.ramp(10) {
			r.Version, r.guilty = version, true
			r.Work *= workFactor
		}
	}
}

func TestBadClientVersion(t *testing.T) {
	examine(t, stores, on(redis3, docs64), func(w *world) {
		cartRate := w.partitionRate() / float64(len(services))
		w.rollOut(1.5*w.capacity()/cartRate, w.troubleEnds)
		others := w.watchInnocent()
		all := w.watch("all", func(*request) bool { return true })
		w.run()
		w.premiseSteady(all)
		w.wantPages(page{victims: others, kinds: w.kindsOnEveryPartition(), client: "cart", version: "v42"})
	})
}

func TestHarmlessRollout(t *testing.T) {
	examine(t, stores, on(web3, redis3), func(w *world) {
		w.rollOut(1.3, w.ends)
		others, upgraded := w.watchInnocent(), w.watchGuilty()
		w.run()
		w.premise(upgraded.trouble().rate() > w.rate/5, "the new version took a fifth of the traffic")
		w.premiseUnharmed(others)
		w.wantNoPage()
	})
}

// One address scrapes ordinary keys on every partition, with requests that are somewhat heavier than most.
func TestAbusiveCaller(t *testing.T) {
	examine(t, stores, on(hidden3, web3), func(w *world) {
		w.logs |= withCaller
		caller, work := []byte("203.0.113.9"), max(2*w.meanWork(), 0.002)
		w.sendInTrouble(float64(w.partitions)*w.rateToFill(work), func(r *request) {
			r.Caller, r.guilty = caller, true
			w.enlarge(r, work)
		})
		others := w.watchInnocent()
		w.run()
		w.wantPages(page{victims: others, kinds: w.kindsOnEveryPartition(), caller: string(caller)})
	})
}

func TestSickNodeAtOrdinaryLoad(t *testing.T) {
	examine(t, stores, on(redis3, sql, api3), func(w *world) {
		rate := 0.5 * w.partitionRate()
		w.send(flow{rate: rate, alter: innocentKey(w.newInnocentKey("settings"))})
		w.At(troubleBegins, func() { w.nodes[0].Slowdown = 2 * w.capacity() / (rate + w.partitionRate()) })
		w.At(w.troubleEnds, func() { w.nodes[0].Slowdown = 1 })
		others := w.watchBystanders(0)
		w.run()
		w.premiseSteady(others)
		w.wantPages(page{victims: others, kinds: w.kindsOnOnePartition(), fault: alert.FaultNode})
	})
}

func TestEverythingGrowsIntoOverload(t *testing.T) {
	examine(t, stores, on(web3, api3, sql), func(w *world) {
		w.send(flow{
			rate:  float64(w.partitions) * w.rateToFill(w.meanWork()),
			level: func() float64 { return w.troubleLevel() * w.ramp(12) },
		})
		all := w.watchInnocent()
		w.run()
		w.premise(all.trouble().rate() > 2*all.calm().rate(), "the traffic grew")
		w.wantPages(page{victims: all, kinds: kinds(alert.Overload), fault: alert.FaultLoad})
	})
}
