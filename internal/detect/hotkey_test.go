package detect_test

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/keyheat/keyheat/ingest"
)

// hot is a key on p3 at twice the usual capacity.
func hot(key string, from, to float64) flow {
	return flow{key: key, partition: "p3", from: from, to: to, rate: 400}
}

func hotWrites(key string) flow {
	return flow{key: key, partition: "p3", from: 40, rate: 440, write: true}
}

func TestHotKey(t *testing.T) {
	play(t, timeline{
		name: "at capacity, it fires in 3 s and resolves after 60", source: roomy, seconds: 112, flows: calm(hot("k", 40, 50)),
		want: []expected{{verdicts: "page hot_key k", fires: 43, resolves: 110, updates: 2,
			facts: facts("reason=key_at_capacity", "partition=p3", "began=40 ", "do=limit_key", "wont=add_shards", "median partition", "No known change")}},
	}, timeline{
		name: "a 2 s burst is silent", source: roomy, flows: calm(hot("k", 40, 42)),
	}, timeline{
		name: "the top key is silent while it fits", source: "capacity: {requests: 800}", flows: calm(hot("k", 40, 0)),
	}, timeline{
		name: "hot from the first window", source: roomy, seconds: 5, flows: calm(hot("k", 0, 0)),
		want: []expected{{verdicts: "page hot_key k", fires: 3}},
	}, timeline{
		name: "half of a full partition", source: "capacity: {requests: 2000}", seconds: 5,
		flows: calm(flow{key: "k", partition: "p3", rate: 1300}, flow{key: "row:*", partition: "p3", rate: 600}),
		want:  []expected{{verdicts: "page hot_key k", fires: 3, facts: facts("reason=share_of_strained_partition")}},
	}, timeline{
		name: "by bytes", source: "capacity: {requests: 200, bytes: 1000000}", flows: calm(flow{key: "k", from: 40, rate: 15, bytes: 500_000}),
		want: []expected{{verdicts: "page hot_key k", fires: 43, facts: facts("measure=bytes", "do=shrink_value", "do=local_cache")}},
	}, timeline{
		name: "by writes", source: "capacity: {requests: 1000, writes: 100}, keys: [{match: 'likes:*', data: counter}]", flows: calm(hotWrites("likes:1")),
		want: []expected{{verdicts: "page hot_key likes:1", fires: 43, facts: facts("measure=writes", "do=split_key", "do=batch_writes", "likes:*", "!commute")}},
	}, timeline{
		name: "throttled, with no policy file", flows: calm(hot("k", 40, 0)), effects: []effect{{from: 40, partition: "p3", odds: 0.5, alter: throttled}},
		want: []expected{{verdicts: "page hot_key k", fires: 43, facts: facts("reason=share_of_strained_partition", "throttled")}},
	}, timeline{
		name: "a key that every partition serves", source: roomy, flows: calm(flow{key: "k", from: 40, rate: 300}),
		effects: []effect{{alter: func(r *ingest.Record, rng *rand.Rand) { r.Partition[1] = byte('0' + rng.IntN(8)) }}},
	}, timeline{
		name: "count records", source: roomy, flows: calm(flow{key: "k", from: 40, rate: 15, count: 100}),
		want: []expected{{verdicts: "page hot_key k", fires: 43}},
	}, timeline{
		name: "outside the top 100, among 1,000 partitions", source: "capacity: {requests: 200}, keys: [{match: 'cdn:*', capacity: {requests: 100000}}]",
		partitions: 1000, seconds: 4, flows: []flow{
			{key: "row:*", keys: 1e6, rate: 30_000}, {key: "cdn:*", keys: 300, rate: 3000, count: 100}, {key: "k", rate: 260},
		},
		want: []expected{{verdicts: "page hot_key k", fires: 3}},
	}, timeline{
		name: "outside the top 100 by requests, and fatal by writes", source: "capacity: {requests: 50000, writes: 50}",
		partitions: 1000, seconds: 4, flows: []flow{{key: "row:*", keys: 600, rate: 6000, count: 40}, {key: "k", rate: 100, write: true}},
		want: []expected{{verdicts: "page hot_key k", fires: 3, facts: facts("measure=writes")}},
	})
}

func TestPopularKey(t *testing.T) {
	play(t, timeline{
		name: "a leap is a notice", flows: calm(hot("k", 40, 0)),
		want: []expected{{verdicts: "notice hot_key k", fires: 43, facts: facts("reason=popular", "!do=limit_key")}},
	}, timeline{
		name: "harm makes it a page", seconds: 60, flows: calm(hot("k", 40, 0)), effects: []effect{{from: 50, partition: "p3", odds: 0.3, alter: throttled}},
		want: []expected{{verdicts: "notice hot_key k > page hot_key k", fires: 43, facts: facts("began=40 ")}},
	}, timeline{
		name: "always popular", flows: calm(hot("k", 0, 0)),
	}, timeline{
		name: "under 100 a second", flows: calm(flow{key: "k", from: 40, rate: 60}),
	}, timeline{
		name: "under a tenth of the traffic", flows: []flow{{key: "row:*", keys: 50, rate: 200, count: 20}, {key: "k", from: 40, rate: 200}},
	}, timeline{
		name: "all traffic leaps together", seconds: 45, flows: []flow{{key: "row:*", keys: 5, rate: 50}, {key: "row:*", keys: 5, from: 40, rate: 1500}},
	})
}

func TestPartitionsUnknown(t *testing.T) {
	onlyKey := func(r *ingest.Record, _ *rand.Rand) { r.Throttled = string(r.Key) == "k" }
	play(t, timeline{
		name: "against capacity alone", source: roomy, unplaced: true, flows: calm(hot("k", 40, 0)),
		want: []expected{{verdicts: "page hot_key k", fires: 43, facts: facts("partition= ", "!median")}},
	}, timeline{
		name: "the source is not one partition", source: roomy, unplaced: true, flows: calm(),
	}, timeline{
		name: "half of the throttles", unplaced: true, flows: calm(hot("k", 40, 0)), effects: []effect{{from: 40, odds: 0.4, alter: throttled}},
		want: []expected{{verdicts: "page hot_key k", fires: 43, facts: facts("reason=share_of_throttles")}},
	}, timeline{
		name: "all of the throttles, which is a quota and no news", unplaced: true, flows: calm(hot("k", 0, 0)), effects: []effect{{from: 40, odds: 0.4, alter: onlyKey}},
	}, timeline{
		name: "all of DynamoDB's throttles", source: "store: dynamodb", unplaced: true, flows: calm(hot("k", 0, 0)), effects: []effect{{from: 40, odds: 0.4, alter: onlyKey}},
		want: []expected{{verdicts: "page hot_key k", fires: 43, facts: facts("reason=share_of_throttles")}},
	}, timeline{
		name: "a key that DynamoDB throttles wholly", source: "store: dynamodb", unplaced: true, flows: calm(hot("k", 0, 0)), effects: []effect{{from: 40, alter: onlyKey}},
		want: []expected{{verdicts: "page hot_key k", fires: 43, updates: 1}},
	}, timeline{
		name: "throttles on all keys", unplaced: true, flows: calm(), effects: []effect{{from: 40, odds: 0.3, alter: throttled}},
		want: []expected{{verdicts: "page overload", fires: 43, facts: facts("No key or group is to blame")}},
	}, timeline{
		name: "two keys at once", source: roomy, unplaced: true, flows: calm(hot("a", 40, 0), hot("b", 44, 0)),
		want: []expected{{verdicts: "page hot_key a", fires: 43}, {verdicts: "page hot_key b", fires: 47}},
	}, timeline{
		name: "one large download after another", source: "capacity: {bytes: 1000000}", unplaced: true,
		flows: calm(flow{key: "iso:*", keys: 1e6, from: 30, rate: 4, bytes: 2_000_000}),
	}, timeline{
		name: "a key for each second", source: roomy, unplaced: true, seconds: 70, flows: calm(hot("tick", 40, 0)),
		effects: []effect{{alter: func(r *ingest.Record, _ *rand.Rand) {
			if string(r.Key) == "tick" {
				r.Key = strconv.AppendInt(r.Key, r.UnixNano/1e9, 10)
			}
		}}},
		want: []expected{{verdicts: "page hot_key tick*", fires: 46}},
	})
}

func TestSampledLogs(t *testing.T) {
	const tenth, hundredth = "sample_rate: 0.1, capacity: {requests: 2000}", "sample_rate: 0.01, capacity: {requests: 3000}"
	play(t, timeline{
		name: "one in 10", source: tenth, flows: calm(hot("k", 40, 0)),
		want: []expected{{verdicts: "page hot_key k", fires: 43, facts: facts("one request in 10")}},
	}, timeline{
		name: "one in 100", source: hundredth, flows: []flow{{key: "item:*", rate: 60}, {key: "k", from: 40, rate: 60}},
		want: []expected{{verdicts: "page hot_key k", fires: 43}},
	}, timeline{
		name: "sampling noise at 70% of capacity", source: hundredth, seconds: 900, flows: []flow{{key: "row:*", keys: 64, rate: 168}},
	}, timeline{
		name: "a handful of records is no load", source: "sample_rate: 0.001, capacity: {requests: 1000}", flows: []flow{{key: "item:*", rate: 12}},
	}, timeline{
		name: "a handful of misses or throttles is no harm", source: "sample_rate: 0.01",
		flows:   calm(flow{key: "k", rate: 20}, flow{key: "k", from: 40, rate: 15, miss: 1}),
		effects: []effect{{from: 40, odds: 0.02, alter: throttled}},
	})
}

func TestKeyRules(t *testing.T) {
	const own = roomy + ", keys: [{match: flags, capacity: {requests: 1000}, owner: core, reason: replicated"
	unsafe := facts("do=serialize", "!do=split_key", "!do=batch_writes", "!do=local_cache", "!do=replicas")
	play(t, timeline{
		name: "within its own capacity, and outside its partition", source: own + "}]", flows: calm(hot("flags", 0, 0)),
	}, timeline{
		name: "beyond its own capacity", source: own + "}]", unplaced: true, flows: calm(flow{key: "flags", from: 40, rate: 1200}),
		want: []expected{{verdicts: "page hot_key flags", fires: 43, facts: facts("its own capacity", "core", "replicated")}},
	}, timeline{
		name: "it hides no neighbour", source: own + "}]", flows: calm(hot("flags", 0, 0), hot("k", 40, 0)),
		want: []expected{{verdicts: "page hot_key k", fires: 43}},
	}, timeline{
		name: "the exception expires", source: own + ", expires: 2026-05-04T09:00:40Z}]", flows: calm(hot("flags", 0, 0)),
		want: []expected{{verdicts: "page hot_key flags", fires: 43, facts: facts("expired on 2026-05-04")}},
	}, timeline{
		name: "a balance", source: roomy + ", keys: [{match: 'acct:*', data: transactional}]", flows: calm(hotWrites("acct:1"), hot("acct:2", 40, 0)),
		want: []expected{{verdicts: "page hot_key acct:1", fires: 43, facts: unsafe}, {verdicts: "page hot_key acct:2", fires: 43, facts: unsafe}},
	}, timeline{
		name: "a balance whose rule has expired", flows: calm(hotWrites("acct:1")),
		source: roomy + ", keys: [{match: 'acct:*', data: transactional, expires: 2026-01-01}, {match: '*', data: counter}]",
		want:   []expected{{verdicts: "page hot_key acct:1", fires: 43, facts: unsafe}},
	}, timeline{
		name: "a balance behind a rule with no class", flows: calm(hotWrites("acct:1")),
		source: roomy + ", keys: [{match: 'acct:1', owner: payments, redact: true}, {match: 'acct:*', data: transactional}]",
		want:   []expected{{verdicts: "page hot_key ~*", fires: 43, facts: unsafe}},
	})
}

func TestStores(t *testing.T) {
	const (
		redis = "store: redis-cluster, " + roomy
		nodes = redis + ", slots: {a: [0-4095], b: [4096-8191], c: [8192-12287], d: [12288-16383]}"
	)
	dynamo := func(f flow) []flow { f.key, f.from, f.uncached = "k", 40, true; return calm(f) }
	play(t, timeline{
		name: "a Redis slot", source: redis, unplaced: true, flows: calm(hot("123456789", 40, 0)),
		want: []expected{{verdicts: "page hot_key 123456789", fires: 43, facts: facts("partition=slot-12739")}},
	}, timeline{
		name: "a Redis node", source: nodes, unplaced: true, flows: calm(hotWrites("{123456789}:likes")),
		want: []expected{{verdicts: "page hot_key {123456789}:likes", fires: 43, facts: facts("partition=d", "slot 12739", "pin every sub-key")}},
	}, timeline{
		name: "a hash tag", source: nodes, unplaced: true, flows: calm(flow{key: "cart:{123456789}:*", keys: 500, from: 40, rate: 400}),
		want: []expected{{verdicts: "page hot_partition d", fires: 43, facts: facts("prefix={123456789}", "do=rekey", "wont=add_shards")}},
	}, timeline{
		name: "throttles spread thinly over slots", source: "store: redis-cluster", unplaced: true, flows: []flow{{key: "row:*", keys: 1e5, rate: 500}},
		effects: []effect{{from: 40, odds: 0.5, alter: throttled}},
		want:    []expected{{verdicts: "page overload", fires: 43, facts: facts("reason=throttling")}},
	}, timeline{
		name: "large DynamoDB writes", source: "store: dynamodb", unplaced: true, flows: dynamo(flow{rate: 150, write: true, bytes: 10_000}),
		want: []expected{{verdicts: "page hot_key k", fires: 43, facts: facts("write units/s", "adaptive capacity")}},
	}, timeline{
		name: "as many small writes fit", source: "store: dynamodb", unplaced: true, flows: dynamo(flow{rate: 150, write: true}),
	}, timeline{
		name: "eventually consistent reads cost half", source: "store: dynamodb", unplaced: true, flows: dynamo(flow{rate: 350, bytes: 40_000}),
	}, timeline{
		name: "a table's limit", source: "store: dynamodb, table_capacity: {writes: 300}", unplaced: true,
		flows: calm(flow{key: "row:*", keys: 1e5, from: 40, rate: 400, write: true}),
		want:  []expected{{verdicts: "page overload", fires: 43, facts: facts("reason=table_capacity", "do=add_shards")}},
	}, timeline{
		name: "one item fills the table", source: "store: dynamodb, table_capacity: {writes: 1200}", unplaced: true, flows: dynamo(flow{rate: 1500, write: true}),
		want: []expected{{verdicts: "page hot_key k", fires: 43}},
	})
}

func TestHeavyTails(t *testing.T) {
	skewed := calm(flow{key: "row:*", keys: 40, partition: "p3", rate: 100})
	play(t, timeline{
		name: "misses are 50 times slower than hits", seconds: 300, flows: skewed, effects: []effect{{odds: 0.04, alter: slowed(50)}},
	}, timeline{
		name: "the tail begins at the 99th percentile", seconds: 120, partitions: 3, flows: []flow{{key: "row:*", keys: 100, rate: 1800}},
		effects: []effect{{odds: 0.008, alter: slowed(100)}},
	}, timeline{
		name: "Pareto latency and sizes", source: "capacity: {bytes: 2000000}", seconds: 300, flows: skewed,
		effects: []effect{{alter: func(r *ingest.Record, rng *rand.Rand) {
			r.LatencyMS /= 1 - rng.Float64()
			r.Bytes = uint64(500 * math.Pow(1-rng.Float64(), -0.9))
		}}},
	}, timeline{
		name: "one timeout does not hide a slow node", flows: calm(),
		effects: []effect{{from: 35, to: 36, odds: 0.05, alter: slowed(15_000)}, {from: 40, partition: "p3", alter: slowed(20)}},
		want:    []expected{{verdicts: "page hot_partition p3", fires: 48, slack: 2}},
	})
}
