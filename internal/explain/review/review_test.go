package review_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/explain/review"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/oncall"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/policytest"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
)

type shop struct {
	review.Records
	t testing.TB
}

// newShop takes the source's settings, in YAML's flow style.
func newShop(t testing.TB, settings string) shop {
	t.Helper()
	p := policytest.Parse(t, "redact_secret: a-secret-for-this-test\nsources: [{name: shop, "+settings+"}]")
	return shop{review.Records{Policy: p, History: history.New(), Decisions: oncall.NewDecisions()}, t}
}

func (s shop) store(records []history.Record, err error) {
	testkit.Must(s.t, err)
	for _, record := range records {
		testkit.Must(s.t, s.History.Put(record, end))
	}
}

// record has a window at each step before the end. One that is left with no time is a gap.
func (s shop) record(length, every time.Duration, fill func(w *status.Snapshot, part float64)) {
	recorder := history.NewRecorder("shop", s.History.Loads)
	for at := end.Add(every - length); !at.After(end); at = at.Add(every) {
		w := status.Snapshot{Source: "shop", At: at}
		fill(&w, 1-end.Sub(at).Seconds()/length.Seconds())
		recorder.Add(&w, end)
		s.store(recorder.Due(end))
	}
	s.store(recorder.Rest(end))
}

func (s shop) review() review.Review {
	return review.Of(s.Policy.Sources[0], s.Records, time.Time{}, end)
}

func addKey(w *status.Snapshot, key string, rate float64) {
	const unlisted = 20
	w.Total[measure.Requests], w.Unlisted[measure.Requests] = w.Total[measure.Requests]+rate, unlisted
	if rate > unlisted {
		w.Keys[measure.Requests] = append(w.Keys[measure.Requests], status.Key{Key: key, Low: rate, High: rate})
	}
}

func TestWhatCountsAsGrowth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	when := func(is bool, rate float64) float64 {
		if is {
			return rate
		}
		return 0
	}
	for name, c := range map[string]struct {
		length, every time.Duration
		tide          float64 // by which everything has grown at the end
		rate          func(at time.Time, part float64) float64
		want          string
	}{
		"a steady climb":       {rate: func(_ time.Time, part float64) float64 { return 100 + 200*part }, want: "Key k has grown 2.5 times"},
		"most of the source":   {rate: func(_ time.Time, part float64) float64 { return 1e5 + 2e5*part }, want: "Key k has grown 2.5 times"},
		"from among the light": {rate: func(_ time.Time, part float64) float64 { return when(part > 0.5, 90) }, want: "Key k has 90 requests/s, from at most 20"},
		"by day alone": {
			rate: func(at time.Time, part float64) float64 { return when(at.Hour() >= 8 && at.Hour() < 18, 100+300*part) }, want: "Key k has grown",
		},
		"in twenty minutes":   {length: 20 * time.Minute, every: 10 * time.Second, rate: func(_ time.Time, part float64) float64 { return 100 + 300*part }, want: "Key k has grown"},
		"with everything":     {tide: 2, rate: func(time.Time, float64) float64 { return 100 }},
		"a surge of 5 hours":  {rate: func(_ time.Time, part float64) float64 { return 100 + when(part > 0.97, 9000) }},
		"new for 5 hours":     {rate: func(_ time.Time, part float64) float64 { return when(part > 0.97, 9000) }},
		"a job at odd times":  {rate: func(time.Time, float64) float64 { return 50 + when(random.IntN(4) == 0, 5000) }},
		"a deep daily cycle":  {length: 60 * time.Hour, rate: func(at time.Time, _ float64) float64 { return 500 + 450*math.Sin(float64(at.Hour())*math.Pi/12) }},
		"grown and then gone": {rate: func(_ time.Time, part float64) float64 { return when(part < 0.8, 100+900*part) }},
	} {
		s := newShop(t, "")
		if c.every == 0 {
			c.every = 15 * time.Minute
		}
		if c.length == 0 {
			c.length = 7 * day
		}
		s.record(c.length, c.every, func(w *status.Snapshot, part float64) {
			tide := 1 + c.tide*part
			addKey(w, "k", tide*c.rate(w.At, part))
			for i := range 3 {
				addKey(w, fmt.Sprint("other:", i), tide*400*(1+random.Float64()/5))
			}
		})
		got := strings.Join(each(s.review().Growing, func(g review.Growth) string { return g.Text[0] }), "\n")
		if !strings.HasPrefix(got, c.want) || c.want == "" && got != "" || strings.Contains(got, "\n") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestGrowthIsFoundAcrossAGapInTheRecord(t *testing.T) {
	s := newShop(t, "")
	s.record(7*day, 15*time.Minute, func(w *status.Snapshot, part float64) {
		addKey(w, "k", 100+900*part)
		if addKey(w, "other", 5000); part > 0.01 && part < 0.4 {
			w.At = time.Time{}
		}
	})
	r := s.review()
	if want(t, "growing", growers(r), "key k"); !strings.Contains(r.Record, "gaps of 2 days") {
		t.Errorf("got %q", r.Record)
	}
}

func TestAnEmptyHistoryIsNotGoodNews(t *testing.T) {
	text := newShop(t, `keys: [{match: "a:*"}]`).review().String()
	for _, part := range []string{"No load is on record", "Too little is on record to tell", "No partition is on record", "cannot know which rules match"} {
		if !strings.Contains(text, part) || strings.Contains(text, "matched no key") {
			t.Errorf("want %q in %s", part, text)
		}
	}
}

func TestHeadroomGoesByWhatIsFullest(t *testing.T) {
	s := newShop(t, "table_capacity: {requests: 1000}")
	s.record(2*day, 15*time.Minute, func(w *status.Snapshot, part float64) {
		cpu := 0.2
		if part == 0.5 {
			cpu = 0.9
		}
		w.Total[measure.Requests], w.PartitionCount = 500, 300
		w.Partitions = []status.Partition{{Name: "measured", CPU: &cpu}, {Name: "unmeasured", Rates: measure.Rates{measure.Requests: 400}}}
	})
	headroom := s.review().Headroom
	want(t, "headroom", each(headroom, func(h review.Headroom) string { return h.Text[0] }),
		"Partition measured had 10% left. It peaked at 90% CPU, near 10 May 08:45. Nine tenths of the time, it used at most 20% of capacity.",
		"The whole source had 50% left. It peaked at 500 of 1,000 requests/s, near 9 May 09:00. Nine tenths of the time, it used at most 50% of capacity.",
		"Partition unmeasured peaked at 400 requests/s, near 9 May 09:00.")
	if notes := strings.Join(headroom.CannotKnow, " "); !strings.Contains(notes, "takes a capacity") || !strings.Contains(notes, "300 partitions") {
		t.Errorf("got %q", notes)
	}
}

func (s shop) addIncident(began time.Time, change func(*alert.Incident)) {
	in := statustest.Hot("shop", began, began.Add(time.Minute), "votes:1", 900).Incidents[0]
	in.State, in.EndedAt = alert.Resolved, in.At
	change(&in)
	s.History.Incidents.Add(in, in.At)
}

func TestACauseRecursWhateverItsVerdictOrItsKeysName(t *testing.T) {
	s := newShop(t, "")
	for i, change := range []func(*alert.Incident){
		func(in *alert.Incident) { in.Key, in.Family = "day:1", "day:*" },
		func(in *alert.Incident) { in.Key, in.Family = "day:2", "day:*" },
		func(in *alert.Incident) { in.Key, in.Family, in.Kind = "", "day:*", alert.Overload },
		func(in *alert.Incident) { in.Key, in.Kind = "", alert.HotPartition },
		func(in *alert.Incident) { in.Key, in.Kind = "", alert.HotPartition },
		func(in *alert.Incident) { in.Key, in.Kind, in.Partition = "", alert.HotPartition, "p9" },
		func(in *alert.Incident) { in.Key, in.ReopenedAt = "pulse", in.At },
		func(in *alert.Incident) { in.Key = "once" },
		func(in *alert.Incident) { in.Key, in.Source = "once", "elsewhere" },
	} {
		s.addIncident(end.Add(-time.Duration(i+1)*7*time.Hour), change)
	}
	s.addIncident(end.Add(-8*day), func(in *alert.Incident) { in.Key = "once" })
	want(t, "recurring", each(s.review().Recurring, func(r review.Recurrence) string { return strings.Join(r.Text, " ") }),
		"Hot key day:1 on shop, and other keys of day:*: 3 incidents, of which 3 paged, for 3 min in all.",
		"Hot partition p3 on shop: 2 incidents, of which 2 paged, for 2 min in all.",
		"Hot key pulse on shop: 1 incident, of which 1 paged, for 60 s in all. 1 incident came back after resolving.")
}

func TestHarmThatAPageCoveredIsNotCalledUnpaged(t *testing.T) {
	s, began := newShop(t, ""), end.Add(-time.Hour)
	s.addIncident(began, func(*alert.Incident) {})
	spells := slices.Repeat([]decision.Spell{statustest.Blip(began.Add(time.Second))}, 4)
	spells[1].Name = "p3"
	spells[2].Scope, spells[2].Name = "source", ""
	spells[3].Name, spells[3].Outcome = "p5", decision.Paged
	recorder := history.NewHarmRecorder("shop")
	recorder.Add(spells)
	s.store(recorder.Due(end))
	want(t, "pending", each(s.review().Pending, func(p review.Pending) string { return p.Worst.Name }), "p2")
}

func TestRules(t *testing.T) {
	s := newShop(t, `mute_until: 2026-01-01, keys: [
		{match: "a:*", expires: 2026-01-01}, {match: "a:*"}, {match: "a:1*"}, {match: "*:suffix", mute_until: 2026-02-01},
		{match: "card:*", redact: true, expires: 2026-01-01}, {match: "card:4111*"}, {match: "a:secret:*", redact: true}]`)
	s.record(time.Hour, time.Minute, func(w *status.Snapshot, _ float64) { addKey(w, "a:1", 100) })
	want(t, "rules", each(s.review().Rules, func(r review.Rule) string { return strings.Join(r.Text, " ") }),
		"Rule 1 (a:*) expired on 1 Jan 2026. Keys that it fits are still among the heaviest.",
		"Rule 5 (card:*) expired on 1 Jan 2026. It still redacts its keys, and deleting it would show them.",
		"Rule 3 (a:1*) never applies, since rule 2 comes first and takes all of its keys.",
		"The source's own mute_until passed on 1 Jan 2026.",
		"Rule 4 (*:suffix) has a mute_until that passed on 1 Feb 2026.",
		"Rule 6 spells out part of what is redacted, so the history cannot know whether it matches.",
		"Rule 7 (a:secret:*) matched no key on record.")
}

// shopWithRules has so many rules that fit no key, and then one that the first of them shadows.
func shopWithRules(t testing.TB, count int) shop {
	var rules strings.Builder
	for i := range count - 1 {
		fmt.Fprintf(&rules, `{match: "*:t%d:*"}, `, i)
	}
	s := newShop(t, "keys: ["+rules.String()+`{match: "a:t0:*"}]`)
	s.record(time.Hour, time.Minute, func(w *status.Snapshot, _ float64) {
		for i := range 20 {
			addKey(w, fmt.Sprint("item:", i), 100)
		}
	})
	return s
}

func TestAShadowIsFoundAmongManyRules(t *testing.T) {
	rules := each(shopWithRules(t, 1000).review().Rules, func(r review.Rule) string { return strings.Join(r.Text, " ") })
	want(t, "rules", rules[:2], "Rule 1000 (a:t0:*) never applies, since rule 1 comes first and takes all of its keys.", "Rule 1 (*:t0:*) matched no key on record.")
}

func BenchmarkReviewOfTheMostRules(b *testing.B) {
	s := shopWithRules(b, 10_000)
	for b.Loop() {
		s.review()
	}
}
