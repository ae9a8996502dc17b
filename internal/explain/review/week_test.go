package review_test

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/explain/review"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/oncall"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/weektest"
)

const day = 24 * time.Hour

var end = time.Date(2026, 5, 11, 9, 0, 0, 0, time.UTC)

func each[T review.Finding](s review.Section[T], describe func(T) string) (all []string) {
	for _, finding := range s.Found {
		all = append(all, describe(finding))
	}
	return all
}

func want(t *testing.T, what string, got []string, wanted ...string) {
	t.Helper()
	if !slices.Equal(got, wanted) {
		t.Errorf("%s: got %q, want %q", what, got, wanted)
	}
}

func growers(r review.Review) []string {
	return slices.Sorted(slices.Values(each(r.Growing, func(g review.Growth) string { return g.Of + " " + g.Name })))
}

func TestAWeeksPlantedAnswersAreFoundAndItsDecoysAreNot(t *testing.T) {
	if testkit.UnderRace() {
		t.Skip("it runs in one goroutine, and would take a minute")
	}
	past, decisions := history.New(), oncall.NewDecisions()
	week := weektest.Run(t, past, end, testkit.ShortOrLong(5*time.Minute, time.Minute), 1)
	for id, s := range map[string]alert.Silence{
		"worked":    {Key: "votes:*", CreatedAt: end.Add(-4 * day), ExpiresAt: end.Add(-2 * day)},
		"misspelt":  {Key: "vote:*", CreatedAt: end.Add(-4 * day), ExpiresAt: end.Add(day)},
		"at work":   {Key: "sale:1", CreatedAt: end.Add(-day), ExpiresAt: end.Add(day)},
		"long over": {CreatedAt: end.Add(-20 * day), ExpiresAt: end.Add(-19 * day)},
	} {
		s.ID, s.Source, s.By, s.Reason = id, weektest.Source, "maria", "Known"
		decisions.Add(oncall.Entry{Silence: &s})
	}
	r := review.Of(week.Policy.Sources[0], review.Records{Policy: week.Policy, History: past, Decisions: decisions}, time.Time{}, end)
	t.Log(r)

	want(t, "growing", growers(r), "family cart:*", "key feed:global", "tenant newco")
	want(t, "recurring", each(r.Recurring, func(r review.Recurrence) string { return fmt.Sprint(r.Names[0].Name, r.Count, r.Pages, " ", r.DailyAt) }), "votes:777 7 02:00")
	want(t, "headroom", each(r.Headroom, func(h review.Headroom) string { return fmt.Sprint(h.Partition, " ", h.Measure, " ", *h.Used > 1) }),
		"p3 writes true", "p0 requests true", "p1 requests false", "p2 requests false")
	// At the last day's busiest: a quarter of the items and the stock, its carts, the feed and one user.
	if p1, planted := r.Headroom.Found[2], ((400+60+90+545)*1.4*1.09+80)/3000; math.Abs(*p1.Used-planted) > 0.05 || p1.From.Sub(end.Add(-18*time.Hour)).Abs() > 3*time.Hour {
		t.Errorf("p1 used %.2f at %v, want %.2f at about 15:00 on the last day", *p1.Used, p1.From, planted)
	}
	want(t, "pending", each(r.Pending, func(p review.Pending) string { return fmt.Sprint(p.Worst.Name, " ", p.Worst.Signal, " ", p.Count) }), "p2 errors 3")
	want(t, "rules", each(r.Rules, func(r review.Rule) string { return r.Match + " " + r.Problem }),
		"config:flags expired", "votes:final shadowed", "legacy:* unmatched", "item:999 unmatched")
	if !strings.Contains(strings.Join(r.Rules.CannotKnow, " "), "cannot tell a rule that never matches from one whose keys are never among them") {
		t.Errorf("item:999 does match, and the review does not allow for that: %q", r.Rules.CannotKnow)
	}
	want(t, "silences", each(r.Silences, func(s review.Silence) string { return fmt.Sprint(s.Silence.ID, " ", s.Problem, " ", s.Incidents) }),
		"misspelt unmatched 0", "worked expired 2")
	if text, err := json.Marshal(r); err != nil || strings.Contains(string(text), weektest.HiddenKey) {
		t.Errorf("it cannot be encoded, or shows a redacted key: %v", err)
	}
}
