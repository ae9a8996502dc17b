// Package statustest makes up snapshots for tests.
package statustest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/state/status"
)

// Lifetime is how long these snapshots take to expire.
const Lifetime = 15 * time.Second

// Calm returns a snapshot of a source with eight partitions and no trouble,
// published as its window ends.
func Calm(source string, at time.Time) status.Snapshot {
	s := status.Snapshot{
		Version: status.Version, Source: source, At: at, Published: at, Expires: at.Add(Lifetime),
		Capacity:     measure.Rates{measure.Requests: 2000, measure.Writes: 500},
		DistinctKeys: 1800, DistinctTenants: 40, PartitionCount: 8,
		Usual: decision.Usual{Known: true, LearntSeconds: 3600, Rate: 3520, HurtShare: 0.002},
	}
	for i := range s.PartitionCount {
		n := float64(300 + 40*i)
		p := status.Partition{
			Name: fmt.Sprintf("p%d", i), Rates: measure.Rates{n, 0.8 * n, 0.2 * n, 900 * n, 0.05 * n, 0},
			HitRate: 0.75 * n, LatencyP99MS: new(4.0), CPU: new(n / 2000),
		}
		s.Partitions, s.HitRate = append(s.Partitions, p), s.HitRate+p.HitRate
		for m, rate := range p.Rates {
			s.Total[m] += rate
			s.Mean[m] += rate / float64(s.PartitionCount)
			if rate > 0 {
				key := status.Key{Key: fmt.Sprintf("item:%d", i), Partition: p.Name, Low: rate / 10, High: rate / 9}
				s.Keys[m] = slices.Insert(s.Keys[m], 0, key)
			}
		}
	}
	return s
}

// Hot returns Calm with one key on p3 written rate times a second since began,
// 20 s after a deploy.
func Hot(source string, began, at time.Time, key string, rate float64) status.Snapshot {
	s := Calm(source, at)
	text, exact := phrase.SpellKey(key)
	p := &s.Partitions[3]
	p.Strained = true
	for _, m := range []measure.Measure{measure.Requests, measure.Writes, measure.Throttles} {
		p.Rates[m] += rate
		s.Total[m] += rate
		s.Mean[m] += rate / float64(s.PartitionCount)
		s.Keys[m] = slices.Insert(s.Keys[m], 0, status.Key{Key: text, KeyBase64: exact, Partition: p.Name, Low: rate, High: rate + 20})
	}
	deploy := correlate.Change{At: began.Add(-20 * time.Second), ID: "d7", Kind: "deploy", Title: "polls v7", URL: "https://ci.example.com/7"}
	s.Changes = []correlate.Change{deploy}
	s.Incidents = []alert.Incident{{
		Schema: alert.Schema, ID: fmt.Sprintf("%x", began.Unix()), Seq: 1, State: alert.Firing, Severity: alert.Page, Source: source,
		Kind: alert.HotKey, Key: text, KeyBase64: exact, Partition: p.Name,
		Measure: "writes", Rate: alert.Rate{Low: rate, High: new(rate + 20)}, StartedAt: began, At: at,
		Details:  []string{"Partition p3 is over its write capacity."},
		Evidence: alert.Evidence{Reason: "capacity", Capacity: 500, PartitionRate: p.Rates[measure.Writes], MedianRate: new(92.0), WriteShare: new(1.0)},
		Rule:     &alert.Rule{Match: "votes:*", Data: "counter", Owner: "polls-team"},
		Changes: []correlate.Suspect{{
			ID: deploy.ID, Kind: deploy.Kind, Title: deploy.Title, At: deploy.At, URL: deploy.URL,
			Link: correlate.Evidence, Why: "v7 sends all of this key's traffic.",
		}},
		Remedies: []alert.Remedy{{Action: "roll_back", Now: true, Text: "Roll back polls v7."}, {Action: "split_key", Shards: 9, Text: "Split it into 9 sub-keys."}},
		WontHelp: []alert.Remedy{{Action: "add_shards", Text: "Adding shards."}},
	}}
	return s
}

// Costly returns a source with no capacity whose log has every field. Since began,
// one key on p3 has taken most of its time, and the others there wait.
func Costly(source string, began, at time.Time) status.Snapshot {
	s := Calm(source, at)
	s.Capacity = measure.Rates{}
	for i := range s.Partitions {
		p := &s.Partitions[i]
		p.LatencyMS, p.UsualLatencyMS, p.Rates[measure.Time] = new(0.32), new(0.3), 0.25*p.Rates[measure.Requests]
		if p.Name == "p3" {
			p.Strained, p.LatencyMS, p.LatencyP99MS, p.Rates[measure.Time], p.Rates[measure.Errors] = true, new(41.0), new(190.0), 905, 3
		}
		for _, m := range []measure.Measure{measure.Time, measure.Errors} {
			s.Total[m] += p.Rates[m]
			s.Mean[m] += p.Rates[m] / float64(s.PartitionCount)
		}
	}
	s.Keys[measure.Time] = []status.Key{{Key: "board:7", Partition: "p3", Low: 800, High: 800}, {Key: "item:7", Partition: "p7", Low: 14, High: 16}}
	s.Work, s.WorkKeys = 1680, []status.Key{{Key: "board:7", Partition: "p3", Low: 790, High: 790}}
	s.Keys[measure.Errors] = []status.Key{{Key: "item:3", Partition: "p3", Low: 3, High: 3}}
	rest := measure.Rates{measure.Requests: 3512, measure.Time: 880, measure.Errors: 3}
	costly := measure.Rates{measure.Requests: 8, measure.Time: 800}
	s.Groups = []status.Group{
		{Of: status.OfFamily, Name: "item:*", Rates: rest}, {Of: status.OfFamily, Name: "board:*", Rates: costly},
		{Of: status.OfClient, Name: "web v41", Rates: rest}, {Of: status.OfClient, Name: "ranks v2", Rates: costly},
	}
	s.Incidents = []alert.Incident{{
		Schema: alert.Schema, ID: fmt.Sprintf("%x", began.Unix()), Seq: 1, State: alert.Firing, Severity: alert.Page, Source: source,
		Kind: alert.HotKey, Key: "board:7", Partition: "p3", Client: "ranks", Version: "v2",
		Measure: "time", Rate: alert.Rate{Low: 800, High: new(800.0)}, StartedAt: began, At: at,
		Harm: &alert.Harm{Signal: alert.SignalLatency, Usual: 0.3, Now: 41, Share: 0.12},
		Evidence: alert.Evidence{
			Reason: "key_cost", Scope: alert.ScopePartition, Hurts: alert.HurtsOthers,
			Blame: &alert.Blame{Field: "key", By: alert.ByCost, Rate: 8, RequestShare: 0.02, TimeShare: 0.88, CostMS: 100},
		},
		Changes:  []correlate.Suspect{},
		Remedies: []alert.Remedy{{Action: "limit_key", Now: true, Rate: 0.5, Text: "Limit it."}, {Action: "local_cache", TTLMS: 2000, Text: "Cache it."}},
	}}
	return s
}

// Blip returns a spell of 4 s in which all of p2 was slow, which was too short to page, with one suspect that was cleared.
func Blip(began time.Time) decision.Spell {
	return decision.Spell{
		Scope: "partition", Name: "p2", Began: began, Until: began.Add(4 * time.Second), Signal: "latency", Share: 1, Outcome: decision.Silent,
		Checks: decision.Checks{{Rule: decision.LargeHarm, Observed: 0.08, Needed: 0.18}, {Rule: decision.LongHarm, Observed: 0.01, Needed: 0.05}},
		Suspects: []decision.Suspect{{
			Name: decision.Name{Field: "caller", Name: "cron"}, Work: 120, Expected: 100,
			Checks: decision.Checks{{Rule: decision.WorkRise, Observed: 1.2, Needed: 2}},
		}},
	}
}

// AwkwardKeys returns distinct keys that are hard to show, some of which look
// alike once cut or spelt out.
func AwkwardKeys() []string {
	long := strings.Repeat("x", 4096)
	return []string{
		"<!channel> `a` \"b\" 'c' \\ {{.}}", `<script>alert(1)</script><img src=x onerror=alert(2)>`,
		"\x1b[2Jred", `\x1b[2Jred`, "\xff\xfe", `\xff\xfe`, "line\nbreak\u202e", long + "1", long + "2",
	}
}
