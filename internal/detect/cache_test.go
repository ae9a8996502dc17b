package detect_test

import "testing"

// served is a key that the cache serves all along, and herd its misses for a while.
func served(key string) flow { return flow{key: key, rate: 30} }

func herd(key string, from, to float64) flow {
	return flow{key: key, from: from, to: to, rate: 150, miss: 1}
}

func TestStampede(t *testing.T) {
	periodic := func(every float64) flow { f := herd("home", 40, 41); f.every = every; return f }
	play(t, timeline{
		name: "it fires in one window, with no policy file", seconds: 105, flows: calm(served("home"), herd("home", 40, 42)),
		want: []expected{{verdicts: "page stampede home", fires: 41, resolves: 102, facts: facts("measure=misses", "do=coalesce", "period=0 ")}},
	}, timeline{
		name: "a period within resolve_after", seconds: 95, flows: calm(served("home"), periodic(10)),
		want: []expected{{verdicts: "page stampede home", fires: 41, updates: 2, finally: facts("period=10 ", "TTL")}},
	}, timeline{
		name: "a period beyond it", detect: "resolve_after: 5s", seconds: 123, flows: calm(served("home"), periodic(20)),
		want: []expected{{verdicts: "page stampede home > over at 46 > page stampede home", fires: 41, finally: facts("period=20 ")}},
	}, timeline{
		name: "irregular flares have no period", seconds: 75, flows: calm(served("home"), herd("home", 40, 41), herd("home", 47, 48), herd("home", 70, 71)),
		want: []expected{{verdicts: "page stampede home", fires: 41, finally: facts("period=0 ")}},
	}, timeline{
		name: "under 50 misses a second", flows: calm(served("home"), flow{key: "home", from: 40, rate: 25, miss: 1}),
	}, timeline{
		name: "under a quarter of its reads", flows: calm(flow{key: "home", rate: 800}, herd("home", 40, 0)),
	}, timeline{
		name: "its usual ratio", flows: calm(flow{key: "home", rate: 400, miss: 0.33}),
	}, timeline{
		name: "a key that is never cached", source: "capacity: {requests: 5000}", flows: calm(herd("cart", 0, 0), herd("login", 40, 0)),
	}, timeline{
		name: "a cold fill", source: "capacity: {requests: 5000}", flows: calm(herd("new", 40, 42.5), flow{key: "new", from: 42.5, rate: 150}),
	}, timeline{
		name: "a stampede after the cold fill", source: "capacity: {requests: 5000}", seconds: 60,
		flows: calm(herd("new", 30, 42.5), flow{key: "new", from: 42.5, to: 55, rate: 150}, herd("new", 55, 57)),
		want:  []expected{{verdicts: "page stampede new", fires: 56}},
	}, timeline{
		name: "two at once", flows: calm(served("a"), served("b"), herd("a", 40, 43), herd("b", 40, 43)),
		want: []expected{{verdicts: "page stampede a", fires: 41}, {verdicts: "page stampede b", fires: 41}},
	}, timeline{
		name: "a balance gets no stale copies", source: "keys: [{match: acct, data: transactional}]", flows: calm(served("acct"), herd("acct", 40, 42)),
		want: []expected{{verdicts: "page stampede acct", fires: 41, facts: facts("!do=stale_while_revalidate")}},
	})
}

func TestMassExpiry(t *testing.T) {
	expiry := []effect{{from: 40, to: 45, odds: 0.7, alter: missed}}
	play(t, timeline{
		name: "it fires in one window, with no policy file", seconds: 107, flows: calm(), effects: expiry,
		want: []expected{{verdicts: "page mass_expiry", fires: 41, resolves: 105, facts: facts("do=ttl_jitter", "!do=warm_up")}},
	}, timeline{
		name: "its busiest keys are no stampedes", seconds: 45, flows: []flow{{key: "item:*", rate: 3000, miss: 0.05}}, effects: expiry,
		want: []expected{{verdicts: "page mass_expiry", fires: 41}},
	}, timeline{
		name: "even when all keys are busy", seconds: 45, flows: []flow{{key: "item:*", keys: 30, rate: 1000, count: 5, miss: 0.01}}, effects: expiry,
		want: []expected{{verdicts: "page mass_expiry", fires: 41}},
	}, timeline{
		name: "or more are busy than a summary lists", detect: "baseline_after: 5s", seconds: 9,
		flows: []flow{{key: "item:*", keys: 1000, rate: 15_000, count: 10, miss: 0.01}}, effects: []effect{{from: 7, odds: 0.7, alter: missed}},
		want: []expected{{verdicts: "page mass_expiry", fires: 8}},
	}, timeline{
		name: "misses slow the callers down", seconds: 43,
		flows: []flow{{key: "item:*", keys: 1000, to: 40, rate: 3000, miss: 0.05}, {key: "item:*", keys: 1000, from: 40, rate: 340, miss: 0.7}},
		want:  []expected{{verdicts: "page mass_expiry", fires: 41, slack: 2}},
	}, timeline{
		name: "a stampede beside it", flows: calm(served("home"), flow{key: "home", from: 40, to: 45, rate: 400, miss: 1}), effects: expiry,
		want: []expected{{verdicts: "page mass_expiry", fires: 41}, {verdicts: "page stampede home", fires: 41}},
	}, timeline{
		name: "a hot key's hits do not hide it", source: roomy, flows: calm(flow{key: "k", from: 35, rate: 1500}),
		effects: []effect{{from: 40, odds: 0.7, alter: missedUnder("item:")}},
		want:    []expected{{verdicts: "page hot_key k", fires: 38}, {verdicts: "page mass_expiry", fires: 41}},
	}, timeline{
		name: "a few keys that are never cached", flows: calm(flow{key: "api:*", keys: 8, from: 40, rate: 240, miss: 1}),
	}, timeline{
		name: "every key is renamed", flows: []flow{{key: "v1:*", keys: 50, to: 40, rate: 500}, {key: "v2:*", keys: 50, from: 40, rate: 500, miss: 1}},
		want: []expected{{verdicts: "page mass_expiry", fires: 41}},
	}, timeline{
		name: "a small rise", flows: calm(), effects: []effect{{from: 40, odds: 0.12, alter: missed}},
	}, timeline{
		name: "before there is a baseline", seconds: 20, flows: calm(), effects: []effect{{from: 10, odds: 0.5, alter: missed}},
	}, timeline{
		name: "a cache that starts cold", flows: calm(), effects: []effect{{to: 10, alter: missed}, {to: 20, odds: 0.5, alter: missed}},
	}, timeline{
		name: "at night", flows: []flow{{key: "item:*", rate: 20, miss: 0.05}}, effects: expiry,
	}, timeline{
		name: "a poor ratio in little traffic", seconds: 900, flows: []flow{{key: "item:*", keys: 40, rate: 65, miss: 0.55}},
	}, timeline{
		name: "the hits go, and the misses stay as they were", seconds: 60,
		flows: []flow{{key: "item:*", rate: 240, miss: 0.5}, {key: "live", to: 50, rate: 1000}},
	}, timeline{
		name: "a busy key hovers at 50 misses a second", seconds: 60,
		flows: []flow{{key: "item:*", keys: 1e4, rate: 300, miss: 0.7}, {key: "home", rate: 1000, miss: 0.05}},
	})
}
