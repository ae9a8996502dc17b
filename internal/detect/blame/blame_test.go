package blame_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/detect/blame"
	"github.com/keyheat/keyheat/internal/detect/harm"
	"github.com/keyheat/keyheat/internal/summary/reading"
	"github.com/keyheat/keyheat/internal/testkit/judgetest"
)

type stream = judgetest.Stream

var (
	calm    = judgetest.Calm()
	waiting = calm.Taking(40)
)

func from(tenant string, rate int) stream { return stream{Key: "item:*", Tenant: tenant, Rate: rate} }

// examine takes some seconds for a place's harm, whatever they show.
func examine(b *judgetest.Bench, place reading.Place, seconds int, streams ...stream) blame.Inquiry {
	began := judgetest.At(b.Second)
	r := b.Watch(seconds, streams...).Reading
	sign := &harm.Sign{Place: place, Usual: b.Usual.In(r, place), Level: harm.Opening, Burn: harm.Opening, Began: began, Until: r.End, Signal: alert.SignalLatency}
	return blame.Examine(r, &b.Usual, sign, nil)
}

func chiefs(in blame.Inquiry) string {
	var names []string
	for _, c := range in.Culprits {
		named := c.Names[0].Named()
		names = append(names, named.Field+" "+named.Name)
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}

func expectSuspect(t *testing.T, in blame.Inquiry, name string, rule decision.Rule, blamed bool) {
	t.Helper()
	i := slices.IndexFunc(in.Suspects, func(s decision.Suspect) bool { return s.Name.Name == name })
	if i < 0 || in.Suspects[i].Blamed != blamed {
		t.Fatalf("want %s with blamed=%v in %+v", name, blamed, in.Suspects)
	}
	judgetest.ExpectCheck(t, in.Suspects[i].Checks, rule, blamed)
}

func TestACulpritPassesEveryRule(t *testing.T) {
	b := judgetest.Warm(t, "", calm, from("mega", 20))
	in := examine(b, reading.WholeSource, 3, waiting, from("mega", 200).Taking(40))
	for _, rule := range []decision.Rule{decision.WorkRise, decision.ScopeWork, decision.ShareOfExtra, decision.BeyondChance, decision.NotEveryone, decision.MostExact} {
		expectSuspect(t, in, "mega", rule, true)
	}
	judgetest.ExpectNear(t, "its rate", in.Culprits[0].Figures.Rate, 200)
	judgetest.ExpectNear(t, "its usual rate", in.Culprits[0].Figures.UsualRate, 20)
}

func TestEachRuleClearsASuspect(t *testing.T) {
	orders := stream{Key: "order:*", Rate: 100}
	flood := orders.At(200)
	flood.Tenant = "mega"
	for rule, c := range map[decision.Rule]struct {
		usual, now []stream
		cleared    string
	}{
		decision.WorkRise:     {[]stream{calm, from("mega", 100)}, []stream{calm, from("mega", 180)}, "mega"},
		decision.ScopeWork:    {[]stream{calm}, []stream{calm, from("mega", 25)}, "mega"},
		decision.ShareOfExtra: {[]stream{calm}, []stream{calm.At(300), from("mega", 100)}, "mega"},
		decision.BeyondChance: {[]stream{from("old", 4)}, []stream{from("old", 4), from("mega", 3)}, "mega"},
		decision.NotEveryone:  {[]stream{calm}, []stream{calm.At(400)}, "item:*"},
		decision.MostExact:    {[]stream{calm, orders}, []stream{calm, orders, flood}, "order:*"},
	} {
		t.Run(string(rule), func(t *testing.T) {
			expectSuspect(t, examine(judgetest.Warm(t, "", c.usual...), reading.WholeSource, 1, c.now...), c.cleared, rule, false)
		})
	}
}

func TestAJobIsNoSuspectAtItsUsualPeak(t *testing.T) {
	few := calm.At(20)
	for rate, blamed := range map[int]bool{100: false, 200: true} {
		b := judgetest.Warm(t, "", few).Learn(10, few, from("cron", 100)).Learn(40, few)
		expectSuspect(t, examine(b, reading.WholeSource, 3, few, from("cron", rate)), "cron", decision.UsualPeak, blamed)
	}
}

func TestACachedKeyIsBlamedAtTheOriginOnlyIfItIsCostly(t *testing.T) {
	hits, misses := stream{Key: "home", Cache: ingest.CacheHit, Rate: 50}, stream{Key: "item:*", Cache: ingest.CacheMiss, Rate: 20, MS: 30, CostMS: 30}
	for cost, blamed := range map[float64]bool{30: false, 300: true} {
		herd := stream{Key: "home", Cache: ingest.CacheMiss, Rate: 50, MS: 500, CostMS: cost}
		in := examine(judgetest.Warm(t, "", hits, misses), reading.Origin, 3, hits, misses.Taking(500), herd)
		expectSuspect(t, in, "home", decision.OwnHerd, blamed)
	}
}

func TestUnderACollectorBlameGoesByShareOfTheCPU(t *testing.T) {
	untimed := func(r *ingest.Record) { r.Has &^= ingest.FieldLatency | ingest.FieldTenant; r.Tenant = nil }
	for cost, blamed := range map[float64]bool{10: false, 70: true} {
		key := stream{Key: "board", Partition: "p0", Rate: 10, CostMS: cost, Alter: untimed}
		rest := stream{Partition: "p0", Rate: 1, CostMS: 950 - 10*cost, Alter: func(r *ingest.Record) { untimed(r); r.Rest, r.Count = true, 0 }}
		b := judgetest.New(t, "")
		b.Feed.Hold(series.Sample{UnixNano: judgetest.At(0), Partition: "p0", Kind: series.CPU, Value: 0.97})
		if b.Watch(3, key, rest); len(b.Signs.Partitions) != 1 {
			t.Fatalf("the signs are %+v", b.Signs)
		}
		expectSuspect(t, blame.Examine(b.Reading, &b.Usual, b.Signs.Partitions[0], nil), "board", decision.ShareOfStrain, blamed)
	}
}

func TestWhoIsBlamed(t *testing.T) {
	popular, report := stream{Key: "flags", Rate: 100}, stream{Key: "report:*", Rate: 5, MS: 30, CostMS: 30}
	costed := stream{Key: "item:*", Rate: 100, CostMS: 1}
	for name, c := range map[string]struct {
		usual, now []stream
		want       string
		fault      alert.Fault // if there is no culprit
	}{
		"a key, and not its family": {usual: []stream{calm}, now: []stream{waiting, {Key: "item:7", Rate: 200, MS: 40}}, want: "key item:7"},
		"two keys":                  {usual: []stream{calm}, now: []stream{waiting, {Key: "a", Rate: 150, MS: 40}, {Key: "b", Rate: 150, MS: 40}}, want: "key a, key b"},
		"a costly key, and not the popular one that waits": {
			usual: []stream{calm, popular}, now: []stream{waiting, popular.Taking(40), {Key: "board", Rate: 5, MS: 190}}, want: "key board",
		},
		"nobody, when everyone only waits": {usual: []stream{calm, popular}, now: []stream{waiting, popular.Taking(40)}, fault: alert.FaultNode},
		"nobody, when all traffic grows":   {usual: []stream{calm, popular}, now: []stream{waiting.At(300), popular.At(300).Taking(40)}, fault: alert.FaultLoad},
		"nobody, when every class costs five times as much": {
			usual: []stream{costed, report}, fault: alert.FaultNode,
			now: []stream{{Key: "item:*", Rate: 100, MS: 10, CostMS: 5}, {Key: "report:*", Rate: 5, MS: 150, CostMS: 150}},
		},
		"nobody, when one tenant has replaced another": {
			usual: []stream{calm, from("old", 100)}, now: []stream{waiting, from("new", 100).Taking(40)}, fault: alert.FaultNode,
		},
	} {
		t.Run(name, func(t *testing.T) {
			in := examine(judgetest.Warm(t, "", c.usual...), reading.WholeSource, 5, c.now...)
			if got := chiefs(in); got != c.want || (got == "" && in.Fault != c.fault) {
				t.Errorf("it blames %q, with fault %q: %+v", got, in.Fault, in.Suspects)
			}
		})
	}
}
