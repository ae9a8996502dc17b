package detect_test

import "testing"

// light is calm traffic with few records, for the timelines that are long.
func light(more ...flow) []flow { return append(more, flow{key: "item:*", keys: 64, rate: 100}) }

func TestObjectives(t *testing.T) {
	const promised = "objectives: [{match: '/checkout/*', latency: 300ms, errors: 0.01}]"
	checkout := light(flow{key: "/checkout/*", keys: 1e4, rate: 10})
	failing := func(from, odds float64) effect {
		return effect{from: from, odds: odds, alter: under("/checkout/", failed)}
	}
	slow := func(odds, factor float64) []effect {
		return []effect{{from: 40, odds: odds, alter: under("/checkout/", slowed(factor))}}
	}
	missed := func(fires, slack float64, more ...string) []expected {
		return []expected{{verdicts: "page overload", fires: fires, slack: slack, facts: append(more, "reason=objective", "/checkout/*")}}
	}
	play(t, timeline{
		name: "errors page, though nobody else is hurt", source: promised, flows: checkout, effects: []effect{failing(40, 0.3)}, want: missed(41, 6, "fail"),
	}, timeline{
		name: "and so does latency", source: promised, seconds: 60, flows: checkout, effects: slow(0.3, 500), want: missed(44, 14, "300"),
	}, timeline{
		name: "the same errors with no objective", flows: checkout, effects: []effect{failing(40, 0.3)},
	}, timeline{
		name: "it resolves when it is kept again", source: promised, detect: "resolve_after: 20s", seconds: 80, flows: checkout,
		effects: []effect{{from: 40, to: 50, odds: 0.5, alter: under("/checkout/", failed)}},
		want:    []expected{{verdicts: "page overload", fires: 41, resolves: 69, slack: 4}},
	}, timeline{
		name: "errors within it", source: "objectives: [{match: '/checkout/*', errors: 0.2}]", flows: checkout, effects: []effect{failing(0, 0.03)},
	}, timeline{
		name: "its latency replaces the learnt line", source: "objectives: [{latency: 300ms}]", seconds: 60, flows: light(), effects: []effect{waits("", 100, 40, 0)},
	}, timeline{
		name: "none is never slow", source: "objectives: [{match: 'item:*', latency: none}]", seconds: 60, flows: light(), effects: []effect{waits("", 900, 40, 0)},
	}, timeline{
		name: "but it can still fail", source: "objectives: [{match: 'item:*', latency: none}]", flows: light(), effects: []effect{{from: 40, alter: failed}},
		want: []expected{{verdicts: "page overload", fires: 48, slack: 2, facts: facts("!reason=objective")}},
	}, timeline{
		name: "the first match excuses", source: "objectives: [{match: '/checkout/*', latency: none}, {latency: 300ms}]", seconds: 90, flows: checkout, effects: slow(1, 500),
	}, timeline{
		name: "the first match binds", source: "objectives: [{match: '/checkout/*', latency: 300ms}, {latency: none}]", flows: checkout, effects: slow(1, 500),
		want: missed(41, 5),
	}, timeline{
		name: "too few records", source: promised, seconds: 90, flows: light(flow{key: "/checkout/*", keys: 1e4, from: 40, rate: 0.15}), effects: []effect{failing(0, 1)},
	}, timeline{
		name: "an outage that misses it is one incident", source: promised, seconds: 70, flows: checkout, effects: []effect{{from: 40, alter: failed}},
		want: []expected{{verdicts: "page overload", fires: 41, slack: 1}},
	}, timeline{
		name: "it joins the page for what came just before", source: roomy + ", " + promised, seconds: 60, flows: append(light(hot("k", 40, 0)), checkout[0]),
		effects: []effect{failing(45, 0.3)}, want: []expected{{verdicts: "page hot_key k", fires: 43}},
	}, timeline{
		name: "and has its own beside an older one", source: promised, seconds: 120,
		flows: light(flow{key: "/checkout/*", keys: 1e4, partition: "p3", rate: 2}), effects: []effect{waits("p1", 40, 40, 0), failing(110, 1)},
		want: append(missed(111, 6), expected{verdicts: "page hot_partition p1", fires: 48, slack: 2}),
	})
}

func TestASourcesOwnDetect(t *testing.T) {
	slow := []effect{waits("", 40, 40, 0)}
	play(t, timeline{
		name: "is laxer", source: "detect: {latency_floor: 200ms}", seconds: 55, flows: light(), effects: slow,
	}, timeline{
		name: "is stricter, and keeps the other keys", source: "detect: {latency_floor: 1ms}", detect: "latency_floor: 200ms, fire_after: 12s", seconds: 55, flows: light(), effects: slow,
		want: []expected{{verdicts: "page overload", fires: 52, slack: 1}},
	})
}

func TestAFamilyThatFailsWholly(t *testing.T) {
	avatars := light(flow{key: "avatar:*", keys: 1e4, rate: 1.5})
	failing := func(from, to float64) []effect {
		return []effect{{from: from, to: to, alter: under("avatar:", failed)}}
	}
	play(t, timeline{
		name: "is a notice after a minute", seconds: 110, flows: avatars, effects: failing(40, 0),
		want: []expected{{verdicts: "notice *", fires: 100, slack: 6, facts: facts("family=avatar:* ", "reason=errors")}},
	}, timeline{
		name: "but not if it always has", seconds: 130, flows: avatars, effects: failing(0, 0),
	}, timeline{
		name: "nor for less than a minute", seconds: 110, flows: avatars, effects: failing(40, 90),
	})
}
