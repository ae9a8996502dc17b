package detect_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/testkit/judgetest"
)

func TestHarmThatIsLongOrOld(t *testing.T) {
	creeps := func(timesAnHour float64) []effect {
		const warm = 660
		return []effect{{from: warm, alter: func(r *ingest.Record, _ *rand.Rand) {
			r.LatencyMS *= math.Pow(timesAnHour, float64(r.UnixNano-instant(warm).UnixNano())/3600e9)
		}}}
	}
	trickle := []flow{{key: "item:*", keys: 64, rate: 5, ms: 25}}
	play(t, timeline{
		name: "a log that starts with 45% failing", seconds: 15, flows: light(), effects: []effect{{odds: 0.45, alter: failed}},
		want: []expected{{verdicts: "page overload", fires: 9, slack: 2, facts: facts("began=0 ", "fail")}},
	}, timeline{
		name: "mild harm pages in about a minute", seconds: 110, partitions: 1, flows: light(), effects: []effect{{from: 40, odds: 0.11, alter: failed}},
		want: []expected{{verdicts: "page *", fires: 88, slack: 14}},
	}, timeline{
		name: "a creep of 30 times in an hour", detect: "window: 10s", seconds: 2700, partitions: 1, flows: trickle, effects: creeps(30),
		want: []expected{{verdicts: "page overload", fires: 1800, slack: 900, facts: facts("reason=latency")}},
	}, timeline{
		name: "a drift of a half in an hour", detect: "window: 10s", seconds: 2700, partitions: 1, flows: trickle, effects: creeps(1.5),
	})
}

func TestOperationsPairsAndSlugsAreBlamed(t *testing.T) {
	everyoneWaits := []effect{waits("", 40, 40, 0)}
	paged := func(fragments ...string) []expected {
		return []expected{{verdicts: "page overload", fires: 48, slack: 2, facts: fragments}}
	}
	some := func(key, op, tenant string, from, rate float64) flow {
		return flow{key: key, keys: 1e4, op: op, tenant: tenant, from: from, rate: rate}
	}
	play(t, timeline{
		name: "an operation", effects: everyoneWaits, want: paged("op=DELETE ", "family= "),
		flows: []flow{some("item:*", "GET", "", 0, 50), some("cart:*", "GET", "", 0, 50), some("item:*", "DELETE", "", 40, 100), some("cart:*", "DELETE", "", 40, 100)},
	}, timeline{
		name: "a tenant on a family", effects: everyoneWaits, want: paged("tenant=mega ", "family=cart:* "),
		flows: []flow{some("item:*", "", "mega", 0, 100), some("cart:*", "", "", 0, 100), some("cart:*", "", "mega", 40, 170)},
	}, timeline{
		name: "an operation on a family", effects: everyoneWaits, want: paged("op=PUT ", "family=cart:* "),
		flows: []flow{some("item:*", "PUT", "", 0, 100), some("cart:*", "GET", "", 0, 100), some("cart:*", "PUT", "", 40, 170)},
	}, timeline{
		name: "slugs are a family, with no pattern", effects: everyoneWaits, want: paged("family=/wiki/* "),
		flows: light(flow{key: "/wiki/*", keys: 1e4, slugs: true, rate: 10}, flow{key: "/wiki/*", keys: 1e4, slugs: true, from: 40, rate: 200}),
	}, timeline{
		name: "and a class, so that their rush is no slowness", seconds: 60,
		flows: light(flow{key: "/wiki/*", keys: 1e4, slugs: true, rate: 5, ms: 50}, flow{key: "/wiki/*", keys: 1e4, slugs: true, from: 40, rate: 90, ms: 50}),
	})
}

func TestLongPolls(t *testing.T) {
	polls := func(from, rate float64) flow {
		return flow{key: "poll:*", keys: 1e4, from: from, rate: rate, ms: 25_000}
	}
	play(t, timeline{
		name: "raise no page when they multiply", seconds: 70, flows: light(polls(0, 5), polls(40, 80)),
	}, timeline{
		name: "hide no costly key", seconds: 55, flows: light(polls(0, 15), flow{key: "board", from: 40, rate: 5, ms: 150}), effects: []effect{waits("", 40, 40, 0)},
		want: []expected{{verdicts: "page hot_key board", fires: 48, slack: 2, facts: facts("reason=key_cost", "!poll")}},
	}, timeline{
		name: "nor take the blame for a slow store", flows: light(polls(0, 15)), effects: []effect{waits("", 40, 40, 0)},
		want: []expected{{verdicts: "page overload", fires: 48, slack: 2, facts: facts("do=check_node", "family= ")}},
	})
}

func TestAnOutageOf4SecondsIsOnlyRecorded(t *testing.T) {
	t.Parallel()
	outcome := timeline{seconds: 65, flows: even(), effects: []effect{{from: 40, to: 44, partition: "p2", alter: failed}}}.run(t, 0)
	i := slices.IndexFunc(outcome.Spells, func(s decision.Spell) bool { return s.Name == "p2" })
	if len(outcome.Updates) > 0 || i < 0 {
		t.Fatalf("the spells are %+v, and the updates\n%s", outcome.Spells, outline(outcome.Updates))
	}
	spell := outcome.Spells[i]
	if spell.Outcome != decision.Silent || spell.Signal != "errors" || spell.Share != 1 || secondsOf(spell.Began) != 40 || secondsOf(spell.Until) != 44 {
		t.Errorf("got %+v", spell)
	}
	held, _ := spell.Checks.Failed()
	if held.Rule != decision.LargeHarm || held.Needed != 0.18 {
		t.Errorf("it was held back by %+v", held)
	}
	judgetest.ExpectNear(t, "the share over 15 s", held.Observed, 0.08)
}

func TestCronBesideASickNode(t *testing.T) {
	cron := flow{key: "job:*", keys: 1e4, tenant: "cron", partition: "p1", from: 30, to: 50, every: 60, rate: 60}
	larger := cron
	larger.from, larger.to, larger.rate = 90, 110, 120
	sick := []effect{waits("p1", 40, 90, 0)}
	play(t, timeline{
		name: "is no suspect at its usual size", seconds: 105, partitions: 4, flows: light(cron), effects: sick,
		want: []expected{{verdicts: "page hot_partition p1", fires: 98, slack: 2, finally: facts("tenant= ", "family= ")}},
	}, timeline{
		name: "but is at three times that", seconds: 105, partitions: 4, flows: light(cron, larger), effects: sick,
		want: []expected{{verdicts: "page hot_partition p1", fires: 98, slack: 2, facts: facts("tenant=cron")}},
	})
}
