package detect_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/detect"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/summary/flush"
	"github.com/keyheat/keyheat/internal/testkit"
)

// The queueing package has the cases in which harm comes from a queue. These stage it, to pin down one rule each.

// costs makes the requests under a prefix take that long, and says so in cost_ms if logged.
func costs(prefix string, ms float64, logged bool) effect {
	return effect{alter: func(r *ingest.Record, _ *rand.Rand) {
		r.CostMS = 1
		if strings.HasPrefix(string(r.Key), prefix) {
			r.LatencyMS, r.CostMS = r.LatencyMS+ms, ms
		}
		if logged {
			r.Has |= ingest.FieldCost
		}
	}}
}

// waits has a partition's requests, or all, queue for that long.
func waits(partition string, ms, from, to float64) effect {
	return effect{from: from, to: to, partition: partition, alter: func(r *ingest.Record, _ *rand.Rand) { r.LatencyMS += ms }}
}

var costlyKey = timeline{
	name: "a costly key beside a popular one", seconds: 55,
	flows:   even(flow{key: "flags", partition: "p3", rate: 200}, flow{key: "board", partition: "p3", from: 40, rate: 5}),
	effects: []effect{waits("p3", 40, 40, 0), costs("board", 150, false)},
	want: []expected{{verdicts: "page hot_key board", fires: 48, slack: 2, facts: facts(
		"reason=key_cost", "measure=time", "began=40 ", "Others on p3 wait 4", "usually 2", "of the work", "do=limit_key", "!flags")}},
}

func TestHarmDecidesThePage(t *testing.T) {
	logged, alone, paused := costlyKey, costlyKey, costlyKey
	logged.name, logged.effects = "with its cost logged", []effect{waits("p3", 40, 40, 0), costs("board", 150, true)}
	alone.name, alone.effects = "slow by itself", []effect{costs("board", 150, false)}
	alone.flows = even(flow{key: "board", partition: "p3", from: 40, rate: 20})
	alone.want = []expected{{verdicts: "notice hot_key board", fires: 49, slack: 4, facts: facts("Only these requests are slow", "!do=limit_key")}}
	paused.name, paused.flows, paused.want = "and its node pauses once", alone.flows, alone.want
	paused.effects = []effect{costs("board", 150, false), waits("p3", 500, 50, 52)}
	play(t, costlyKey, logged, alone, paused, timeline{
		name: "a node that fails", seconds: 55, flows: even(), effects: []effect{{from: 40, partition: "p1", odds: 0.3, alter: failed}},
		want: []expected{{verdicts: "page hot_partition p1", fires: 49, slack: 3, facts: facts("reason=errors", "do=check_node")}},
	}, timeline{
		name: "a node that has always failed as often", seconds: 90, flows: even(), effects: []effect{{partition: "p1", odds: 0.1, alter: failed}},
	}, timeline{
		name: "quick requests go away, and the mean rises", flows: even(flow{key: "quick", partition: "p3", to: 40, rate: 2000}),
		effects: []effect{costs("item:", 30, false)},
	}, timeline{
		name: "a quota that turns one tenant away is no news", seconds: 60, flows: even(flow{key: "item:*", keys: 64, tenant: "mega", from: 40, rate: 400}),
		effects: []effect{{alter: func(r *ingest.Record, _ *rand.Rand) { r.Throttled = string(r.Tenant) == "mega" }}},
	}, timeline{
		name: "a notice becomes what is usual", detect: "baseline_span: 30s, resolve_after: 10s", seconds: 130, flows: alone.flows, effects: alone.effects,
		want: []expected{{verdicts: "notice hot_key board", fires: 49, resolves: 80, slack: 45}},
	}, timeline{
		name: "fire_after holds a page back", detect: "fire_after: 12s", seconds: 55, flows: costlyKey.flows, effects: costlyKey.effects,
		want: []expected{{verdicts: "page hot_key board", fires: 52, slack: 1}},
	}, timeline{
		name: "latency_floor says what is never slow", detect: "latency_floor: 200ms", flows: costlyKey.flows, effects: costlyKey.effects,
	}, timeline{
		name: "a source's own window", source: "window: 10s", seconds: 80, flows: costlyKey.flows, effects: costlyKey.effects,
		want: []expected{{verdicts: "page hot_key board", fires: 50}},
	}, timeline{
		name: "short windows", source: "window: 250ms", flows: costlyKey.flows, effects: costlyKey.effects,
		want: []expected{{verdicts: "page hot_key board", fires: 48, slack: 2}},
	})
}

func TestGroupsAreBlamedForWhatChanged(t *testing.T) {
	everywhere := waits("", 40, 40, 0)
	play(t, timeline{
		name: "a family", flows: even(flow{key: "report:*", keys: 1e6, from: 40, rate: 40}), effects: []effect{everywhere, costs("report:", 150, false)},
		want: []expected{{verdicts: "page overload", fires: 48, slack: 2, facts: facts("family=report:* ", "do=limit_family", "wont=add_shards")}},
	}, timeline{
		name: "a declared family", source: "families: ['wiki/*']", flows: even(flow{key: "wiki/page*", keys: 1e6, from: 40, rate: 40}),
		effects: []effect{everywhere, costs("wiki/", 150, false)},
		want:    []expected{{verdicts: "page overload", fires: 48, slack: 2, facts: facts("family=wiki/* ")}},
	}, timeline{
		name: "a version links its deploy to an overload", changes: []posted{release("new", 35, "v2"), release("other", 39, "v9")},
		flows: even(flow{key: "item:*", keys: 64, version: "v2", from: 40, rate: 900}), effects: []effect{everywhere},
		want: []expected{{verdicts: "page overload", fires: 48, slack: 2, facts: facts("version=v2", "evidence=new", "do=roll_back")}},
	}, timeline{
		name: "a rollout beside a sick store", changes: []posted{release("new", 35, "v2")}, flows: even(),
		effects: []effect{everywhere, {from: 38, odds: 0.6, alter: upgraded}},
		want:    []expected{{verdicts: "page overload", fires: 48, slack: 2, facts: facts("version= ", "timing=new", "do=check_node")}},
	}, timeline{
		name: "a tenant that was always large", effects: []effect{everywhere},
		flows: even(flow{key: "item:*", keys: 64, tenant: "mega", rate: 500}, flow{key: "item:*", keys: 64, from: 40, rate: 800}, flow{key: "item:*", keys: 64, tenant: "mega", from: 40, rate: 1000}),
		want:  []expected{{verdicts: "page overload", fires: 48, slack: 2, facts: facts("tenant= ", "the whole load has risen")}},
	}, timeline{
		name: "a key that goes viral while another node is sick", flows: even(hot("k", 40, 0)), effects: []effect{waits("p1", 40, 40, 0)},
		want: []expected{{verdicts: "page hot_partition p1", fires: 48, slack: 2, facts: facts("do=check_node")}, {verdicts: "notice hot_key k", fires: 43, slack: 7}},
	})
}

func TestKeysOfOneFamily(t *testing.T) {
	hop := func(r *ingest.Record, _ *rand.Rand) {
		if turn := (r.UnixNano - instant(0).UnixNano()) / 2e9; string(r.Key) == "tick:" {
			r.Key, r.Partition[1] = strconv.AppendInt(r.Key, turn, 10), byte('0'+turn%8)
		}
	}
	play(t, timeline{
		name: "one after another, on any partition", source: roomy, seconds: 125, flows: calm(hot("tick:", 40, 60)), effects: []effect{{alter: hop}},
		want: []expected{{verdicts: "page hot_key tick:*", fires: 46, resolves: 120}},
	}, timeline{
		name: "two at once", source: roomy, flows: calm(hot("sku:1", 40, 0), flow{key: "sku:2", partition: "p5", from: 42, rate: 400}),
		want: []expected{{verdicts: "page hot_key sku:1", fires: 43}, {verdicts: "page hot_key sku:2", fires: 45}},
	}, timeline{
		name: "one after another, under different rules", source: roomy + ", keys: [{match: 'sku:2', owner: sales}]", seconds: 55,
		flows: calm(hot("sku:1", 40, 45), hot("sku:2", 46, 0)),
		want:  []expected{{verdicts: "page hot_key sku:1", fires: 43}, {verdicts: "page hot_key sku:2", fires: 49}},
	})
}

func TestMissFlood(t *testing.T) {
	crawl := flow{key: "search:*", keys: 1e9, from: 40, rate: 300, miss: 1}
	// A proxy's misses take as long as the origin does.
	origin := func(from, ms float64) effect {
		return effect{from: from, alter: func(r *ingest.Record, _ *rand.Rand) {
			if r.Cache == ingest.CacheMiss {
				r.LatencyMS += ms
			}
		}}
	}
	play(t, timeline{
		name: "where the log cannot show the origin", flows: calm(crawl),
		want: []expected{{verdicts: "page miss_flood", fires: 41, facts: facts("reason=new_misses", "family=search:* ", "wont=ttl_jitter")}},
	}, timeline{
		name: "where it shows harm", flows: calm(crawl), effects: []effect{origin(0, 30), origin(40, 500)},
		want: []expected{{verdicts: "page miss_flood", fires: 48, slack: 2, facts: facts("Others at the origin wait", "family=search:* ", "!do=ttl_jitter")}},
	}, timeline{
		name: "where it shows none", flows: calm(crawl), effects: []effect{origin(0, 30)},
		want: []expected{{verdicts: "notice miss_flood", fires: 43, facts: facts("No harm is seen at the origin")}},
	})
}

func TestSummedCounts(t *testing.T) {
	sums := func(beat int, spanned bool) []flow {
		return []flow{
			{key: "item:*", keys: 20, rate: 400, beat: beat, spanned: spanned},
			{key: "k", partition: "p3", from: 120, to: 180, rate: 5000, beat: beat, spanned: spanned},
		}
	}
	const capacity = "capacity: {requests: 3000}"
	paged := []expected{{verdicts: "page hot_key k", fires: 123, resolves: 240, facts: facts("5,000 requests/s", "began=120 ")}}
	play(t, timeline{
		name: "300,000 each minute", source: capacity, seconds: 365, flows: sums(60, false), want: paged,
	}, timeline{
		name: "with span_ms", source: capacity, seconds: 365, flows: sums(60, true), want: paged,
	}, timeline{
		name: "every 10 s", source: capacity, seconds: 265, flows: sums(10, false), want: paged,
	}, timeline{
		name: "a sum that is large, at a rate that fits", source: "capacity: {requests: 8000}", seconds: 365, flows: sums(60, false),
	})
}

func TestRestoreInTheMiddleOfHarmChangesNothing(t *testing.T) {
	line := costlyKey
	line.detect, line.seconds = "baseline_after: 10s, resolve_after: 5s", 45
	line.flows = even(flow{key: "board", partition: "p3", from: 15, to: 30, rate: 5})
	line.effects = []effect{waits("p3", 40, 15, 17), waits("p3", 40, 20, 30), costs("board", 150, false)}
	f, flushes := &flusher{TB: t, policy: line.policy(t)}, slices.Collect(line.flushes(t, 0))
	step := testkit.ShortOrLong(10, 2)
	var before detect.Outcome
	for at := 14; at < len(flushes); at += step {
		before = expectSameAfterRestore(t, f, flushes, at)
	}
	if len(before.Updates) < 2 || before.Updates[0].Key != "board" {
		t.Errorf("the costly key was not found: %+v", before.Updates)
	}
}

// withStall adds a Kafka partition that has no records, and no leader between two flushes.
func withStall(flushes []*flush.Flush, from, to int) []*flush.Flush {
	for i, f := range flushes {
		f.Topics[0].Partitions++
		if i < from || i >= to {
			f.Progress = append(f.Progress, flush.Progress{Topic: "log", Number: 1, CaughtUp: true, Idle: true})
		}
	}
	return flushes
}

func TestHarmPagesWhileAKafkaPartitionIsStalled(t *testing.T) {
	line := costlyKey
	line.detect, line.seconds = "baseline_after: 10s, resolve_after: 5s", 70
	line.flows = even(flow{key: "board", partition: "p3", from: 20, to: 40, rate: 5})
	line.effects = []effect{waits("p3", 40, 20, 40), costs("board", 150, false)}
	f, flushes := &flusher{TB: t, policy: line.policy(t)}, withStall(slices.Collect(line.flushes(t, 0)), 18, 55)

	d := f.detector()
	applyFrom(d, flushes[:41], 0)
	early := d.Take().Updates
	if len(early) != 1 || early[0].Key != "board" || early[0].Severity != alert.Page || !early[0].Partial {
		t.Fatalf("during the stall:\n%s", outline(early))
	}
	applyFrom(d, flushes, 41)
	later := d.Take().Updates
	other := func(in alert.Incident) bool { return in.ID != early[0].ID || in.Key != "board" }
	if len(later) == 0 || slices.ContainsFunc(later, other) || secondsOf(later[len(later)-1].EndedAt) != 40 {
		t.Errorf("after it:\n%s", outline(later))
	}
	for _, at := range testkit.ShortOrLong([]int{38}, []int{28, 33, 38, 43, 48, 53, 58}) {
		expectSameAfterRestore(t, f, flushes, at)
	}
}

func TestKafkaPartitionStalledFromTheStartLeavesTheOthersABaseline(t *testing.T) {
	line := costlyKey
	line.source, line.detect, line.seconds = "horizon: 20s", "baseline_after: 10s", 75
	line.flows = even(flow{key: "board", partition: "p3", from: 50, to: 75, rate: 5})
	line.effects = []effect{waits("p3", 40, 50, 75), costs("board", 150, false)}
	d := (&flusher{TB: t, policy: line.policy(t)}).detector()
	applyFrom(d, withStall(slices.Collect(line.flushes(t, 0)), 0, line.seconds+1), 0)
	got := d.Take().Updates
	if len(got) < 2 || got[0].Evidence.Reason != "stalled" || got[1].Key != "board" || got[1].Severity != alert.Page {
		t.Errorf("got\n%s", outline(got))
	}
}

func TestMetricsOnlyIncidentSaysThatRecordsWereLate(t *testing.T) {
	f := newFlusher(t, "")
	d := f.detector()
	for second := range 20 {
		f.request("item", "p0", "v1", 1)
		f.AddSample(series.Sample{UnixNano: f.now.UnixNano(), Partition: "p1", Kind: series.CPU, Value: 0.99})
		if second >= 4 {
			f.Add(&ingest.Record{Key: []byte("cart"), Partition: []byte("p1"), UnixNano: f.now.Add(-time.Minute).UnixNano(), Count: 1, Has: ingest.FieldTime | ingest.FieldPartition})
		}
		d.Apply(f.next(), detect.Span{First: int64(second), Last: int64(second)})
	}
	updates := d.Take().Updates
	if len(updates) == 0 || !updates[0].Evidence.MetricsOnly {
		t.Fatalf("got\n%s", outline(updates))
	}
	if text := wording.Text(&updates[0]); strings.Contains(text, "No log record") || !strings.Contains(text, "too late to count") {
		t.Errorf("it says\n%s", text)
	}
}

func TestStatusRanksGroupsAndShowsHarm(t *testing.T) {
	line := costlyKey
	line.flows = append(slices.Clone(line.flows), flow{key: "order:*", keys: 1e4, tenant: "mega", rate: 300})
	d := (&flusher{TB: t, policy: line.policy(t)}).detector()
	applyFrom(d, slices.Collect(line.flushes(t, 0)), 0)
	s := d.Status()
	for of, want := range map[string]string{status.OfFamily: "item:*", status.OfTenant: "mega", status.OfClient: "web v1"} {
		if top := s.TopGroups(of, measure.Requests); len(top) == 0 || top[0].Name != want || top[0].Rates[measure.Requests] < 250 {
			t.Errorf("the top %s is not %s: %+v", of, want, top)
		}
	}
	if p := s.Partitions[0]; p.Name != "p3" || !p.Strained || *p.LatencyMS < 40 || *p.UsualLatencyMS > 3 {
		t.Errorf("the first partition is %+v", p)
	}
}
