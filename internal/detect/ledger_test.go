package detect_test

import "testing"

func TestTwoAtOnce(t *testing.T) {
	play(t, timeline{
		name: "keys on two partitions", source: roomy, flows: calm(hot("a", 40, 0), flow{key: "b", partition: "p5", from: 42, rate: 400}),
		want: []expected{{verdicts: "page hot_key a", fires: 43}, {verdicts: "page hot_key b", fires: 45}},
	}, timeline{
		name: "keys on one partition", source: roomy, flows: calm(hot("a", 40, 0), hot("b", 44, 0)),
		want: []expected{{verdicts: "page hot_key a", fires: 43}, {verdicts: "page hot_key b", fires: 47}},
	}, timeline{
		name: "a key, a tenant and a stampede", source: "capacity: {requests: 350}", flows: calm(hot("k", 40, 0), crowd("item:*", "mega", 40), served("home"), herd("home", 44, 46)),
		want: []expected{{verdicts: "page hot_key k", fires: 43}, {verdicts: "page hot_partition p1", fires: 43}, {verdicts: "page stampede home", fires: 45}},
	}, timeline{
		name: "a key in an overload", source: roomy, flows: calm(flow{key: "item:*", keys: 1e6, from: 40, rate: 1600}, hot("k", 44, 0)),
		want: []expected{{verdicts: "page overload", fires: 43}, {verdicts: "page hot_key k", fires: 47}},
	}, timeline{
		name: "a tenant in an overload", source: roomy, flows: calm(flow{key: "item:*", keys: 1e6, from: 40, rate: 1600}, crowd("item:*", "mega", 44)),
		want: []expected{{verdicts: "page overload", fires: 43}, {verdicts: "page hot_partition p1", fires: 46, slack: 3}},
	}, timeline{
		name: "a tenant that follows a key on its partition", source: roomy, seconds: 90,
		flows: calm(flow{key: "k", partition: "p1", from: 40, to: 45, rate: 400}, crowd("item:*", "mega", 55)),
		want:  []expected{{verdicts: "page hot_key k > page hot_partition p1", fires: 43, facts: facts("tenant=mega")}},
	})
}

func TestOneCauseOneIncident(t *testing.T) {
	play(t, timeline{
		name: "a key's throttles and latency are its own", source: roomy, flows: calm(hot("k", 40, 45)),
		effects: []effect{{from: 40, partition: "p3", odds: 0.8, alter: throttled}, {from: 40, partition: "p3", alter: slowed(20)}},
		want:    []expected{{verdicts: "page hot_key k", fires: 43}},
	}, timeline{
		name: "a ramp", source: roomy, seconds: 100, flows: calm(flow{key: "k", partition: "p3", from: 40, rises: 600}),
		want: []expected{{verdicts: "page hot_key k", fires: 50, slack: 12}},
	}, timeline{
		name: "a ramp on a busy store sharpens", source: "capacity: {requests: 2000}", seconds: 40, partitions: 4,
		flows: []flow{{key: "item:*", keys: 1e4, rate: 1040, count: 5}, {key: "k", partition: "p3", rises: 600, count: 5}},
		want:  []expected{{verdicts: "page overload > *page hot_key k", fires: 3, slack: 10}},
	}, timeline{
		name: "every step of sharpening", source: "capacity: {requests: 2000}", seconds: 30, partitions: 4,
		flows: []flow{
			{key: "item:*", keys: 1e4, rate: 960, count: 5}, {key: "row:*", keys: 1e4, partition: "p3", from: 5, rate: 140, count: 5},
			{key: "row:*", keys: 1e4, partition: "p3", from: 10, rate: 300, count: 5}, {key: "k", partition: "p3", from: 15, rate: 500, count: 5},
			{key: "k", partition: "p3", from: 25, rate: 400, count: 5, miss: 1},
		},
		want: []expected{{verdicts: "page overload > page hot_partition p3 > page hot_key k > page stampede k", fires: 8, facts: facts("began=5 ")}},
	}, timeline{
		name: "a verdict that wavers", source: roomy, seconds: 100,
		flows: []flow{{key: "item:*", rate: 40}, {key: "k", partition: "p3", from: 40, rate: 110}, {key: "row:*", keys: 1e4, partition: "p3", from: 40, rate: 105}},
		want:  []expected{{verdicts: "page hot_*", fires: 43, slack: 3}},
	}, timeline{
		name: "a stampede at capacity", source: roomy, flows: calm(served("home"), flow{key: "home", from: 40, rate: 400, miss: 1}),
		want: []expected{{verdicts: "page stampede home", fires: 41}},
	}, timeline{
		name: "it stays open while the key is hot", source: roomy, seconds: 135, flows: calm(flow{key: "k", from: 30, to: 70, rate: 250}, herd("k", 40, 42)),
		want: []expected{{verdicts: "page hot_key k > page stampede k", fires: 33, resolves: 130}},
	}, timeline{
		name: "a slow node comes under load", source: roomy, seconds: 55, flows: even(crowd("item:*", "mega", 50)),
		effects: []effect{{from: 40, partition: "p1", alter: slowed(10)}},
		want:    []expected{{verdicts: "page hot_partition p1", fires: 48, slack: 2, facts: facts("suspect the node"), finally: facts("tenant=mega")}},
	})
}

func TestLifeOfAnIncident(t *testing.T) {
	flapping := func(length, every float64) flow { f := hot("k", 10, 10+length); f.every = every; return f }
	play(t, timeline{
		name: "flapping continues it", source: roomy, seconds: 230, flows: calm(flapping(5, 50)),
		want: []expected{{verdicts: "page hot_key k", fires: 13, finally: facts("period=50 ")}},
	}, timeline{
		name: "short flares never fire", source: roomy, flows: calm(flapping(1, 3)),
	}, timeline{
		name: "a flare after it resolves reopens it", source: roomy, detect: "resolve_after: 10s", flows: calm(flapping(5, 30)),
		want: []expected{{verdicts: "page hot_key k > over at 25 > page hot_key k", fires: 13, finally: facts("began=10 ")}},
	}, timeline{
		name: "hovering at the threshold", source: roomy, seconds: 150, flows: calm(flow{key: "k", partition: "p3", from: 10, rate: 135}),
		want: []expected{{verdicts: "page hot_key k", fires: 13, slack: 40}},
	}, timeline{
		name: "an hour, with an update a minute", source: roomy, seconds: 3600, flows: []flow{{key: "item:*", rate: 5}, {key: "k", rate: 25, count: 40}},
		detect: "window: 5s", want: []expected{{verdicts: "page hot_key k", fires: 5, updates: 60}},
	}, timeline{
		name: "no baseline learns from it", detect: "baseline_span: 30s, resolve_after: 20s", seconds: 130,
		flows:   even(flow{key: "new", partition: "p5", from: 40, rate: 200}, served("home"), herd("home", 35, 0)),
		effects: []effect{{from: 40, partition: "p1", alter: slowed(10)}, {from: 40, odds: 0.6, alter: missedUnder("item:")}},
		want: []expected{
			{verdicts: "notice hot_key new", fires: 43}, {verdicts: "page hot_partition p1", fires: 48, slack: 2},
			{verdicts: "page stampede home", fires: 36}, {verdicts: "page mass_expiry", fires: 41},
		},
	}, timeline{
		name: "throttling is news", source: roomy, flows: calm(hot("k", 30, 0)), effects: []effect{{from: 45, partition: "p3", odds: 0.5, alter: throttled}},
		want: []expected{{verdicts: "page hot_key k", fires: 33, updates: 2, finally: facts("throttled")}},
	}, timeline{
		name: "a gap in the traffic is not calm", source: roomy, seconds: 200, detect: "no_data_after: 10m",
		flows: []flow{{key: "item:*", to: 50, rate: 100}, hot("k", 40, 50), {key: "item:*", from: 140, rate: 100}},
		want:  []expected{{verdicts: "page hot_key k", fires: 43, resolves: 190}},
	}, timeline{
		name: "it resolves in night-time traffic", source: roomy, seconds: 150, flows: []flow{{key: "item:*", rate: 0.6}, hot("k", 40, 50)},
		want: []expected{{verdicts: "page hot_key k", fires: 43, resolves: 110, slack: 15}},
	}, timeline{
		name: "night-time shares mean nothing", seconds: 300, flows: []flow{{key: "item:*", keys: 3, rate: 4, miss: 0.5}},
		effects: []effect{{odds: 0.05, alter: throttled}, {odds: 0.2, alter: slowed(100)}},
	}, timeline{
		name: "but a night in which a third is throttled pages", seconds: 300, flows: []flow{{key: "item:*", keys: 3, rate: 4, miss: 0.5}},
		effects: []effect{{odds: 0.3, alter: throttled}, {odds: 0.2, alter: slowed(100)}}, want: []expected{{verdicts: "page *", fires: 20, slack: 100}},
	}, timeline{
		name: "disorder", source: roomy + ", lateness: 10s", disorder: 8, flows: calm(hot("k", 40, 0)),
		want: []expected{{verdicts: "page hot_key k", fires: 43}},
	}, timeline{
		name: "10 s windows", source: roomy, detect: "window: 10s", seconds: 130, flows: calm(hot("k", 40, 60)),
		want: []expected{{verdicts: "page hot_key k", fires: 50, resolves: 120}},
	}, timeline{
		name: "250 ms windows", source: roomy, detect: "window: 250ms", flows: calm(hot("k", 40, 0), hot("blip", 20, 22)),
		want: []expected{{verdicts: "page hot_key k", fires: 43}},
	}, timeline{
		name: "100 ms windows are not jumpy", detect: "window: 100ms", flows: calm(flow{key: "home", rate: 100, miss: 0.15}),
	})
}
