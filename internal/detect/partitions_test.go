package detect_test

import (
	"math/rand/v2"
	"testing"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/series"
)

// crowd is many keys on p1, at twice the usual capacity together.
func crowd(key, tenant string, from float64) flow {
	return flow{key: key, keys: 1e6, partition: "p1", tenant: tenant, from: from, rate: 400}
}

// even is calm traffic in which each of 8 partitions has enough records for a quantile.
func even(more ...flow) []flow { return append(more, flow{key: "item:*", keys: 64, rate: 400}) }

func TestHotPartition(t *testing.T) {
	play(t, timeline{
		name: "a tenant", source: roomy, flows: calm(crowd("item:*", "mega", 40)),
		want: []expected{{verdicts: "page hot_partition p1", fires: 43, facts: facts("tenant=mega", "prefix= ", "do=isolate", "!do=split_key")}},
	}, timeline{
		name: "a prefix", source: roomy, flows: calm(crowd("log:2026-05-04:*", "", 40)),
		want: []expected{{verdicts: "page hot_partition p1", fires: 43, facts: facts("tenant= ", "prefix=log:2026-05-04: ", "do=rekey")}},
	}, timeline{
		name: "nothing in common", source: roomy, flows: calm(crowd("item:*", "", 40)),
		want: []expected{{verdicts: "page hot_partition p1", fires: 43, facts: facts("tenant= ", "prefix= ", "do=rebalance")}},
	}, timeline{
		name: "skew with no strain", source: "capacity: {requests: 1000}", flows: calm(crowd("item:*", "mega", 40)),
	}, timeline{
		name: "throttling", flows: calm(crowd("item:*", "mega", 40)), effects: []effect{{from: 40, partition: "p1", odds: 0.2, alter: throttled}},
		want: []expected{{verdicts: "page hot_partition p1", fires: 43, facts: facts("reason=throttling")}},
	}, timeline{
		name: "under 10 throttles a second", flows: calm(), effects: []effect{{odds: 0.03, alter: throttled}},
	}, timeline{
		name: "under 1% throttled", partitions: 2, seconds: 10, flows: []flow{{key: "item:*", rate: 10_000}}, effects: []effect{{odds: 0.004, alter: throttled}},
	}, timeline{
		name: "slow under load", flows: even(crowd("item:*", "mega", 40)), effects: []effect{{from: 40, partition: "p1", alter: slowed(10)}},
		want: []expected{{verdicts: "page hot_partition p1", fires: 48, slack: 2, facts: facts("reason=latency", "tenant=mega")}},
	}, timeline{
		name: "a slow node", flows: even(), effects: []effect{{from: 40, partition: "p1", alter: slowed(10)}},
		want: []expected{{verdicts: "page hot_partition p1", fires: 48, slack: 2, facts: facts("suspect the node", "do=check_node")}},
	}, timeline{
		name: "a node that was always slow", flows: even(), effects: []effect{{partition: "p1", alter: slowed(10)}},
	}, timeline{
		name: "all nodes slow together", flows: even(), effects: []effect{{from: 40, alter: slowed(10)}},
		want: []expected{{verdicts: "page overload", fires: 48, slack: 2, facts: facts("suspect shop itself", "wont=add_shards")}},
	}, timeline{
		name: "two slow nodes", flows: even(),
		effects: []effect{{from: 40, partition: "p1", alter: slowed(10)}, {from: 40, partition: "p2", alter: slowed(10)}},
		want:    []expected{{verdicts: "page hot_partition p*", fires: 48, slack: 2, facts: facts("2 of 8 partitions")}},
	}, timeline{
		name: "a node that is slow for 4 s", flows: even(), effects: []effect{{from: 40, to: 44, partition: "p1", alter: slowed(10)}},
	}, timeline{
		name: "one of two", source: roomy, partitions: 2, flows: []flow{{key: "item:*", rate: 120}, crowd("item:*", "mega", 40)},
		want: []expected{{verdicts: "page hot_partition p1", fires: 43, facts: facts("tenant=mega")}},
	})
}

func TestOverload(t *testing.T) {
	flood := flow{key: "item:*", keys: 1e6, from: 40, rate: 1600}
	play(t, timeline{
		name: "every partition is full", source: roomy, flows: calm(flood),
		want: []expected{{verdicts: "page overload", fires: 43, facts: facts("reason=most_partitions_strained", "No key or group is to blame", "do=add_shards")}},
	}, timeline{
		name: "the usual skew is part of it", source: roomy, flows: calm(flow{key: "item:*", from: 40, rate: 1600}),
		want: []expected{{verdicts: "page overload", fires: 43}},
	}, timeline{
		name: "a ramp", source: roomy, seconds: 80, flows: calm(flow{key: "item:*", from: 40, rises: 1600}),
		want: []expected{{verdicts: "page overload", fires: 50, slack: 20}},
	}, timeline{
		name: "a ramp down", source: roomy, seconds: 80, flows: calm(flow{key: "item:*", from: 40, rate: 1600, rises: -1600}),
		want: []expected{{verdicts: "page overload", fires: 43}},
	}, timeline{
		name: "one tenant everywhere", source: roomy, flows: calm(flow{key: "bulk:*", keys: 1e6, tenant: "mega", from: 40, rate: 1600}),
		want: []expected{{verdicts: "page overload", fires: 43, facts: facts("tenant=mega")}},
	}, timeline{
		name: "throttling that does not stand out", flows: even(), effects: []effect{{from: 40, partition: "p1", odds: 0.6, alter: throttled}},
		want: []expected{{verdicts: "page hot_partition p1", fires: 43, facts: facts("reason=throttling", "suspect the node")}},
	}, timeline{
		name: "the only partition", source: "capacity: {requests: 600}", partitions: 1, flows: calm(flood),
		want: []expected{{verdicts: "page overload", fires: 43}},
	}, timeline{
		name: "a key on the only partition", source: "capacity: {requests: 600}", partitions: 1, flows: calm(flow{key: "k", from: 40, rate: 400}),
		want: []expected{{verdicts: "page hot_key k", fires: 43}},
	}, timeline{
		name: "both of two", source: "capacity: {requests: 600}", partitions: 2, flows: calm(flood),
		want: []expected{{verdicts: "page overload", fires: 43}},
	})
}

func TestMetricsFeed(t *testing.T) {
	cpu := func(partition string, every int, from, to float64) []gauge {
		return []gauge{{kind: series.CPU, every: every, calm: 0.3, strain: 0.97, from: from, to: to, partition: partition}}
	}
	untimed := []effect{{alter: func(r *ingest.Record, _ *rand.Rand) { r.Has &^= ingest.FieldLatency }}}
	play(t, timeline{
		name: "CPU convicts a key", source: "capacity: {requests: 5000}", seconds: 55, flows: calm(hot("k", 40, 0)), feed: cpu("p3", 10, 40, 99),
		effects: untimed, want: []expected{{verdicts: "page hot_key k", fires: 53, facts: facts("CPU is at 97%")}},
	}, timeline{
		name: "which is a notice if the log shows that nobody waits", source: "capacity: {requests: 5000}", seconds: 55, flows: calm(hot("k", 40, 0)), feed: cpu("p3", 10, 40, 99),
		want: []expected{{verdicts: "notice hot_key k", fires: 53, facts: facts("CPU is at 97%")}},
	}, timeline{
		name: "CPU under ordinary load", seconds: 55, flows: even(), feed: cpu("p3", 10, 40, 99),
		want: []expected{{verdicts: "notice hot_partition p3", fires: 53, facts: facts("reason=cpu", "suspect the node")}},
	}, timeline{
		name: "CPU everywhere", seconds: 55, flows: even(), effects: untimed, feed: cpu("", 10, 40, 99),
		want: []expected{{verdicts: "page overload", fires: 53}},
	}, timeline{
		name: "busy but not strained", flows: even(), feed: []gauge{{kind: series.CPU, every: 10, calm: 0.75}, {kind: series.Throttles, every: 10, calm: 5}},
	}, timeline{
		name: "latency", seconds: 55, flows: even(crowd("item:*", "mega", 40)),
		feed: []gauge{{kind: series.LatencyP99, every: 10, calm: 4, strain: 90, from: 40, to: 99, partition: "p1"}},
		want: []expected{{verdicts: "page hot_partition p1", fires: 53, facts: facts("reason=latency", "90 ms")}},
	}, timeline{
		name: "network", source: "capacity: {bytes: 1000000}", seconds: 55, flows: even(),
		feed: []gauge{{kind: series.NetBytes, every: 10, calm: 1e5, strain: 2e6, from: 40, to: 99, partition: "p1"}},
		want: []expected{{verdicts: "page hot_partition p1", fires: 53, facts: facts("reason=capacity", "measure=bytes")}},
	}, timeline{
		name: "network convicts a key, though the logs count fewer bytes", source: "capacity: {bytes: 1000000}", seconds: 55, flows: even(hot("k", 40, 0)),
		feed: []gauge{{kind: series.NetBytes, every: 10, calm: 1e5, strain: 2e6, from: 40, to: 99, partition: "p3"}},
		want: []expected{{verdicts: "page hot_key k", fires: 53}},
	}, timeline{
		name: "a slow feed's echo is no new verdict", source: roomy, seconds: 185, flows: even(hot("k", 40, 70)),
		feed: []gauge{{kind: series.Throttles, every: 60, strain: 200, from: 40, to: 70, partition: "p3"}},
		want: []expected{{verdicts: "page hot_key k", fires: 43, resolves: 130, slack: 51}},
	}, timeline{
		name: "a slow feed reports a key that has gone", source: roomy, seconds: 185, flows: even(hot("k", 61, 66)), detect: "resolve_after: 20s",
		feed: []gauge{{kind: series.Throttles, every: 60, strain: 400, from: 61, to: 66, partition: "p3"}},
		want: []expected{{verdicts: "page hot_key k", fires: 64, resolves: 86}},
	}, timeline{
		name: "strain that outlasts the key by a minute", source: roomy, seconds: 135, flows: even(hot("k", 40, 50)),
		feed: []gauge{{kind: series.Throttles, every: 10, strain: 200, from: 40, to: 999, partition: "p3"}},
		want: []expected{{verdicts: "page hot_key k > page hot_partition p3", fires: 43}},
	}, timeline{
		name: "partitions in the feed alone", unplaced: true, seconds: 65, flows: even(), feed: cpu("p3", 60, 0, 99),
		want: []expected{{verdicts: "page hot_partition p3", fires: 63, facts: facts("!No single key is to blame", "!wont=limit_key")}},
	}, timeline{
		name: "and a key at capacity accounts for them", source: roomy, unplaced: true, seconds: 90, flows: even(hot("k", 40, 62)), feed: cpu("p3", 10, 40, 62),
		want: []expected{{verdicts: "page hot_key k", fires: 43}},
	}, timeline{
		name: "strain on all of them, with no culprit, joins the key's incident", source: roomy, unplaced: true, seconds: 55, flows: even(hot("k", 40, 0)), feed: cpu("", 10, 40, 99),
		want: []expected{{verdicts: "page hot_key k", fires: 43}},
	})
}
