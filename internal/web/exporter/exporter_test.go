package exporter

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/action"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

// samples returns the lines of a scrape, which must be a valid one.
func samples(t *testing.T, p *policy.Policy, s status.Snapshot) string {
	t.Helper()
	board, registry := status.NewBoard(), prometheus.NewPedanticRegistry()
	board.Put(s)
	sources := func(now time.Time) []status.Source { return board.Sources(p, now) }
	registry.MustRegister(New(sources, policy.NewCurrent(p), "v1"))
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	var text, lines strings.Builder
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&text, family); err != nil {
			t.Fatal(err)
		}
	}
	for line := range strings.Lines(text.String()) {
		if !strings.HasPrefix(line, "#") {
			lines.WriteString(line)
		}
	}
	return lines.String()
}

func TestSeries(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		s := statustest.Hot("shop", time.Unix(16, 0), time.Now().Add(-3*time.Second), "votes:1 (a)", 900)
		s.Incidents[0].ReopenedAt = time.Unix(99, 0)
		got := samples(t, policy.Default("shop"), s)
		for _, want := range []string{
			`keyheat_key_rate{key="votes:1 (a)",measure="writes",source="shop"} 900`,
			`keyheat_key_rate_upper{key="votes:1 (a)",measure="writes",source="shop"} 920`,
			`keyheat_key_info{encoded="votes%3A1%20%28a%29",key="votes:1 (a)",partition="p3",source="shop"} 1`,
			`keyheat_partition_rate{measure="writes",partition="p3",source="shop"} 984`,
			`keyheat_partition_latency_p99_seconds{partition="p3",source="shop"} 0.004`,
			`keyheat_partition_hit_ratio{partition="p0",source="shop"} 0.9375`,
			`keyheat_incident_firing{id="10",key="votes:1 (a)",kind="hot_key",partition="p3",severity="page",source="shop"} 1`,
			`keyheat_incident_info{id="10",muted="false",owner="polls-team",source="shop"} 1`,
			`keyheat_incident_reopened_timestamp_seconds{id="10",source="shop"} 99`,
			`keyheat_incidents{severity="notice",source="shop"} 0`,
			`keyheat_change_timestamp_seconds{id="d7",kind="deploy",source="shop",title="polls v7"} -4`,
			`keyheat_data_age_seconds{source="shop"} 3`,
			`keyheat_data_age_usual_seconds{source="shop"} 3`,
			`keyheat_source_watched{source="shop"} 1`,
		} {
			if !strings.Contains(got, want+"\n") {
				t.Errorf("missing %s", want)
			}
		}
	})
}

func TestSeriesOfARemedy(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		s := statustest.Hot("shop", time.Unix(16, 0), time.Now(), "k", 900)
		in := &s.Incidents[0]
		in.Apply, in.Mitigated = []string{"local_cache", "limit_key"}, true
		in.Mitigation = &alert.Mitigation{Harm: &alert.Harm{Signal: alert.SignalCapacity, Now: 0.22}}
		s.Demands = []status.Demand{{ID: in.ID, Rate: 2000, Absorbed: []alert.Absorption{{Action: "local_cache", Rate: 1990}}}}
		got := samples(t, policy.Default("shop"), s)
		if strings.Contains(got, `applied_info{action="limit_key"`) || strings.Contains(got, `offered_info{action="local_cache"`) {
			t.Errorf("clients report only the cache, yet:\n%s", got)
		}
		for _, want := range []string{
			`keyheat_incident_offered_info{action="limit_key",id="10",source="shop"} 1`,
			`keyheat_incident_mitigated{id="10",source="shop"} 1`,
			`keyheat_incident_applied_info{action="local_cache",id="10",source="shop"} 1`,
			`keyheat_incident_demand_rate{id="10",key="k",source="shop"} 2000`,
			`keyheat_incident_absorbed_rate{action="local_cache",id="10",key="k",source="shop"} 1990`,
			`keyheat_incident_harm_ratio{id="10",signal="capacity",source="shop"} 0.22`,
		} {
			if !strings.Contains(got, want+"\n") {
				t.Errorf("missing %s", want)
			}
		}
	})
}

func TestSeriesOfTimeGroupsAndHarm(t *testing.T) {
	s := statustest.Costly("shop", time.Unix(16, 0), time.Now().Add(time.Hour))
	flood, failing := s.Incidents[0], s.Incidents[0]
	flood.ID, flood.Kind, flood.Key, flood.Caller = "f", alert.MissFlood, "", "203.0.113.66"
	flood.Harm, flood.Evidence.NoBaseline = &alert.Harm{Signal: alert.SignalMisses, Now: 700}, true
	failing.ID, failing.Harm = "e", &alert.Harm{Signal: alert.SignalErrors, Now: 0.4, Usual: 0.01}
	s.Incidents = append(s.Incidents, flood, failing)
	got := samples(t, policy.Default("shop"), s)
	for _, want := range []string{
		`keyheat_key_rate{key="board:7",measure="time",source="shop"} 800`,
		`keyheat_partition_rate{measure="errors",partition="p0",source="shop"} 0`,
		`keyheat_group_rate{measure="time",name="board:*",of="family",source="shop"} 800`,
		`keyheat_partition_latency_mean_seconds{partition="p3",source="shop"} 0.041`,
		`keyheat_partition_latency_usual_seconds{partition="p3",source="shop"} 0.0003`,
		`keyheat_incident_harm_seconds{id="10",signal="latency",source="shop"} 0.041`,
		`keyheat_incident_harm_usual_seconds{id="10",signal="latency",source="shop"} 0.0003`,
		`keyheat_incident_harm_ratio{id="e",signal="errors",source="shop"} 0.4`,
		`keyheat_incident_harm_rate{id="f",signal="misses",source="shop"} 700`,
		`keyheat_incident_affected_ratio{id="10",signal="latency",source="shop"} 0.12`,
		`keyheat_incident_group_info{id="10",name="ranks v2",of="client",source="shop"} 1`,
		`keyheat_incident_group_info{id="f",name="203.0.113.66",of="caller",source="shop"} 1`,
		`keyheat_incident_firing{id="f",key="",kind="miss_flood",partition="p3",severity="page",source="shop"} 1`,
	} {
		if !strings.Contains(got, want+"\n") {
			t.Errorf("missing %s", want)
		}
	}
	if strings.Contains(got, "keyheat_incident_harm_usual_rate") {
		t.Error("an incident with no baseline has a usual value")
	}
}

func TestWhatTheLogLacksHasNoSeries(t *testing.T) {
	at := time.Now().Add(time.Hour)
	got := samples(t, policy.Default("shop"), statustest.Hot("shop", at, at, "k", 900))
	for _, unwanted := range []string{`"time"`, `"errors"`, "_group_", "_harm_", "_affected_", "latency_mean", "latency_usual"} {
		if strings.Contains(got, unwanted) {
			t.Errorf("there is a series with %s", unwanted)
		}
	}
}

func TestGroupsThatLookAlikeHaveTheirOwnSeries(t *testing.T) {
	for names := range slices.Chunk(statustest.AwkwardKeys()[1:], maxGroups) {
		s := statustest.Calm("shop", time.Now().Add(time.Hour))
		for _, name := range names {
			g := status.Group{Of: status.OfCaller, Rates: measure.Rates{measure.Requests: 5}}
			g.Name, g.NameBase64 = phrase.SpellKey(name)
			s.Groups = append(s.Groups, g)
		}
		if got := strings.Count(samples(t, policy.Default("shop"), s), "keyheat_group_rate{"); got != len(names) {
			t.Errorf("%d series for %.40q", got, names)
		}
	}
}

func TestMutesByRuleAndBySource(t *testing.T) {
	now := time.Now()
	byRule, muted := statustest.Hot("shop", now, now.Add(time.Hour), "k", 900), policy.Default("shop")
	byRule.Incidents[0].Rule.MuteUntil, muted.Sources[0].MuteUntil.Time = now.Add(time.Hour), now.Add(time.Hour)
	for _, got := range []string{
		samples(t, policy.Default("shop"), byRule),
		samples(t, muted, statustest.Hot("shop", now, now.Add(time.Hour), "k", 900)),
	} {
		if !strings.Contains(got, `muted="true"`) {
			t.Errorf("not muted:\n%s", got)
		}
	}
}

func TestExpiredSnapshotLeavesOnlyItsAge(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		then := time.Now().Add(-time.Minute)
		const want = `keyheat_build_info{version="v1"} 1
keyheat_snapshot_age_seconds{source="shop"} 60
keyheat_source_watched{source="shop"} 0
`
		if got := samples(t, policy.Default("shop"), statustest.Hot("shop", then, then, "k", 900)); got != want {
			t.Errorf("got:\n%s", got)
		}
	})
}

func TestSilentSourceHasNoLoad(t *testing.T) {
	s := statustest.Calm("shop", time.Now().Add(time.Hour))
	s.At = time.Now().Add(-time.Hour)
	if got := samples(t, policy.Default("shop"), s); strings.Contains(got, "_rate") || !strings.Contains(got, "data_age") {
		t.Errorf("got:\n%s", got)
	}
}

func TestEachAwkwardKeyHasItsOwnSeries(t *testing.T) {
	at := time.Now().Add(time.Hour)
	s := statustest.Calm("shop", at)
	s.Keys[measure.Writes] = nil
	keys := append(statustest.AwkwardKeys(), label("\x1b[2Jred", ""))
	for _, key := range keys {
		hot := statustest.Hot("shop", at, at, key, 900)
		s.Keys[measure.Writes] = append(s.Keys[measure.Writes], hot.Keys[measure.Writes][0])
		s.Incidents, s.Changes = append(s.Incidents, hot.Incidents...), append(s.Changes, hot.Changes...)
		s.Partitions = append(s.Partitions, status.Partition{Name: key})
	}
	got, series := samples(t, policy.Default("shop"), s), 0
	for line := range strings.Lines(got) {
		if strings.HasPrefix(line, "keyheat_key_rate{") && strings.Contains(line, `measure="writes"`) {
			series++
		}
		if len(line) > 600 || strings.ContainsAny(line, "\x1b\u202e") {
			t.Errorf("got %q", line)
		}
	}
	if series != len(keys) {
		t.Errorf("%d series for %d keys:\n%s", series, len(keys), got)
	}
}

func TestSeriesAreCapped(t *testing.T) {
	lines := func(n int) int {
		at, ones := time.Now().Add(time.Hour), measure.Rates(slices.Repeat([]float64{1}, measure.Count))
		s := statustest.Calm("shop", at)
		s.Total, s.Capacity, s.Partitions, s.Keys = ones, ones, nil, [measure.Count][]status.Key{}
		for i := range n {
			name := fmt.Sprint(i)
			in := statustest.Costly("shop", at, at).Incidents[0]
			in.ID, in.Key, in.Family, in.Prefix, in.Tenant, in.Caller = name, name, name, name, name, name
			in.Apply = action.All
			demand := status.Demand{ID: name, Absorbed: []alert.Absorption{{}}}
			for _, name := range action.All {
				demand.Absorbed = append(demand.Absorbed, alert.Absorption{Action: name})
			}
			s.Demands = append(s.Demands, demand)
			s.Incidents = append(s.Incidents, in, alert.Incident{ID: "over" + name, State: alert.Resolved})
			s.Changes = append(s.Changes, correlate.Change{ID: name})
			s.Partitions = append(s.Partitions, status.Partition{
				Name: name, Rates: ones, LatencyMS: new(1.0), UsualLatencyMS: new(1.0), LatencyP99MS: new(1.0), CPU: new(1.0),
			})
			for _, m := range measure.All {
				s.Keys[m] = append(s.Keys[m], status.Key{Key: m.String() + name})
			}
			for _, of := range status.GroupKinds {
				s.Groups = append(s.Groups, status.Group{Of: of, Name: name, Rates: ones})
			}
		}
		return strings.Count(samples(t, policy.Default("shop"), s), "\n")
	}
	const documented = 3400
	if few, many := lines(100), lines(2000); few != many || many > documented {
		t.Errorf("%d series for 100 of everything, and %d for 2,000", few, many)
	}
}
