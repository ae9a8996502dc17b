package verdict_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/detect/verdict"
	"github.com/keyheat/keyheat/internal/summary/reading"
	"github.com/keyheat/keyheat/internal/testkit/judgetest"
)

type stream = judgetest.Stream

var calm = judgetest.Calm().At(60)

func opening(judged verdict.Judgement) string {
	var found []string
	for _, f := range judged.Findings {
		if name := string(f.Fault); f.Opens {
			if len(f.Names) > 0 {
				name = f.Names[0].Name()
			}
			found = append(found, fmt.Sprint(f.Severity, " ", f.Kind, " ", f.Reason, " ", name))
		}
	}
	return strings.Join(found, ", ")
}

func TestKindAndSeverity(t *testing.T) {
	nodes := []stream{calm.At(20).On("p0"), calm.At(20).On("p1"), calm.At(20).On("p2")}
	full := stream{Key: "hot", Partition: "p1", Rate: 20, Count: 100}
	hits, home := stream{Key: "item:*", Rate: 100, Cache: ingest.CacheHit}, stream{Key: "home", Rate: 20, Cache: ingest.CacheHit}
	misses, herd := hits, home.At(100)
	misses.Cache, herd.Cache = ingest.CacheMiss, ingest.CacheMiss
	for name, c := range map[string]struct {
		source     string
		usual, now []stream
		want       string
	}{
		"calm":              {"", nodes, nodes, ""},
		"a key at capacity": {"capacity: {requests: 1000}", nodes, append(nodes[:3:3], full), "page hot_key key_at_capacity hot"},
		"a key that leaps":  {"", nodes, append(nodes[:3:3], full), "notice hot_key popular hot"},
		"a key that makes others wait": {
			"", []stream{calm}, []stream{calm.Taking(40), {Key: "hot", Rate: 90, MS: 40}}, "page hot_key key_volume hot",
		},
		"a key that is slow by itself": {"", []stream{calm}, []stream{calm, {Key: "slow", Rate: 40, MS: 40}}, "notice hot_key latency slow"},
		"a quota":                      {"", []stream{calm}, []stream{calm, {Key: "item:*", Tenant: "bot", Rate: 60, Throttled: 1}}, ""},
		"a node that fails":            {"", nodes, []stream{nodes[0], nodes[1].Failing(1), nodes[2]}, "page hot_partition errors node"},
		"a slow store":                 {"", []stream{calm}, []stream{calm.Taking(40)}, "page overload most_partitions_strained node"},
		"too much load":                {"", []stream{calm}, []stream{calm.At(180).Taking(40)}, "page overload most_partitions_strained load"},
		"a stampede":                   {"", []stream{hits, home}, []stream{hits, home, herd}, "page stampede key_misses home"},
		"a mass expiry":                {"", []stream{hits}, []stream{misses}, "page mass_expiry miss_ratio load"},
		"a missed objective": {
			"objectives: [{match: 'item:*', errors: 0.01}]", []stream{calm}, []stream{calm.Failing(0.02)}, "page overload objective node",
		},
		"a page comes before a notice": {
			"", nodes, []stream{nodes[0].Failing(1), nodes[1], nodes[2], full}, "page hot_partition errors node, notice hot_key popular hot",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := opening(judgetest.Warm(t, c.source, c.usual...).Judge(10, c.now...).Judgement); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestHalfOfTheHarmOnlyKeepsAnIncidentOpen(t *testing.T) {
	alone := calm.On("p0")
	found := judgetest.Warm(t, "", alone).Judge(6, alone.Failing(1)).Judgement.Findings
	if len(found) != 1 || found[0].Opens || !found[0].Pages() {
		t.Errorf("got %+v", found)
	}
}

func TestASpellKeepsTheReasoningOfItsWorstMoment(t *testing.T) {
	alone := calm.On("p0")
	for seconds, want := range map[int]decision.Outcome{4: decision.Silent, 12: decision.Paged} {
		b := judgetest.Warm(t, "", alone)
		var journal verdict.Journal
		var ended []decision.Spell
		for _, second := range slices.Concat(slices.Repeat([]stream{alone.Failing(1)}, seconds), slices.Repeat([]stream{alone}, 16)) {
			var more []decision.Spell
			journal, more = journal.Next(&b.Judge(1, second).Judgement)
			ended = append(ended, more...)
		}
		if len(ended) != 1 || len(journal.Spells()) > 0 {
			t.Fatalf("%+v have ended, and %+v have not", ended, journal.Spells())
		}
		spell := ended[0]
		if spell.Outcome != want || spell.Share != 1 || !spell.Began.Equal(reading.Moment(judgetest.At(30))) || !spell.Until.Equal(reading.Moment(judgetest.At(30+seconds))) {
			t.Errorf("got %+v", spell)
		}
		judgetest.ExpectCheck(t, spell.Checks, decision.LargeHarm, want == decision.Paged)
	}
}
