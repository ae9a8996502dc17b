package wording_test

import (
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/testkit/alerttest"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
)

var began = time.Date(2026, 5, 4, 14, 3, 20, 0, time.UTC)

func spellText(s decision.Spell, lasts bool) string {
	return strings.Join(wording.Spell(&s, "shop", lasts, phrase.Clock{Now: began}), "\n")
}

func tested(rule decision.Rule, observed, needed float64) decision.Check {
	return decision.Check{Rule: rule, Observed: observed, Needed: needed, Passed: observed >= needed}
}

func TestASpellReadsAsInTheManual(t *testing.T) {
	const want = "14:03:20 to 14:03:24, 100% of requests on p2 were slow. No page: 8% over 15 s, and 18% is needed. " +
		"Or: 1% over 2 min, and 5% is needed. [large_harm, long_harm]\n" +
		"No second counts for more than 30%, so that a brief outage does not page.\n" +
		"Not to blame: caller cron, with 120 ms/s of work where 100 was expected. Its work was 1.2 times what was expected, and 2 times is needed. [work_rise]"
	if got := spellText(statustest.Blip(began), false); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestASpellNamesTheRuleThatDecided(t *testing.T) {
	small, large, long := tested(decision.LargeHarm, 0.1, 0.18), tested(decision.LargeHarm, 0.3, 0.18), tested(decision.LongHarm, 0.07, 0.05)
	for _, c := range []struct {
		outcome decision.Outcome
		lasts   bool
		checks  decision.Checks
		want    string
	}{
		{decision.Silent, false, decision.Checks{small, long, tested(decision.StillGoing, 0.02, 0.05)}, "No page: it was down to 2% over the last 15 s, and 5% is needed. [still_going]"},
		{decision.Silent, true, decision.Checks{large, tested(decision.EnoughRecords, 3, 20)}, "No page yet: the count of logged records that were hurt was 3, and 20 is needed. [enough_records]"},
		{decision.Noticed, false, decision.Checks{large, tested(decision.OthersHurt, 0.001, 0.05)}, "A notice, and no page: 0.1% of the other requests were hurt, and 5% is needed. [others_hurt]"},
		{decision.Paged, true, decision.Checks{small, long, tested(decision.StillGoing, 0.1, 0.05)}, "It paged: 7% over 2 min, and 5% is needed. [long_harm]"},
		{decision.Silent, false, decision.Checks{tested(decision.LargeHarm, 0.1798, 0.18)}, "No page: 17.98% over 15 s, and 18% is needed. [large_harm]"},
		{decision.Silent, false, decision.Checks{tested(decision.Lasting, 2, 3)}, "No page: it held for 2 s, and 3 s is needed. [lasting]"},
		{decision.Silent, false, decision.Checks{tested(decision.ObjectiveErrors, 0.0004, 0.001)}, "No page: 0.04% failed over 2 min, and 0.1% is needed. [objective_errors]"},
		{decision.Silent, false, decision.Checks{large, tested("later_rule", 1.5, 4)}, "No page: a test saw 1.5, and 4 is needed. [later_rule]"},
		{decision.Silent, false, nil, "were slow. No page."},
	} {
		s := statustest.Blip(began)
		s.Outcome, s.Checks, s.Suspects = c.outcome, c.checks, nil
		if got, _, _ := strings.Cut(spellText(s, c.lasts), "\n"); !strings.HasSuffix(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestASpellSaysWhereAndHow(t *testing.T) {
	for want, s := range map[string]decision.Spell{
		"40% of requests on shop failed.":                          {Scope: "source", Signal: "errors", Share: 0.4},
		"40% of requests at the origin were throttled.":            {Scope: "origin", Signal: "throttles", Share: 0.4},
		"3% of requests for /checkout/* were slow.":                {Scope: "objective", Name: "/checkout/*", Signal: "latency", Share: 0.03},
		"load on p1 was 2.5 times capacity.":                       {Scope: "partition", Name: "p1", Signal: "capacity", Share: 2.5},
		"CPU on p1 was at 97%.":                                    {Scope: "partition", Name: "p1", Signal: "cpu", Share: 0.97},
		"sessions on shop queued for a lock.":                      {Scope: "source", Signal: "locks"},
		"cache misses rose at the origin.":                         {Scope: "origin", Signal: "misses"},
		`requests on \x1b[2J were hurt, by the sign later.`:        {Scope: "later", Name: "\x1b[2J", Signal: "later"},
		"Key family /a/* suffered by itself, and was left out.":    {Alone: &decision.Name{Field: "family", Name: "/a/*"}},
		"There was no baseline yet, so no suspect could be tried.": {NoBaseline: true},
		`To blame: operation DEL\x0a, with 900 ms/s of work where 0 was expected.`: {
			Suspects: []decision.Suspect{{Name: decision.Name{Field: "op", Name: "DEL\n"}, Work: 900, Blamed: true}},
		},
	} {
		if got := spellText(s, false); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestASuspectIsClearedInWords(t *testing.T) {
	for want, c := range map[string]decision.Check{
		"It is usually 100% of the requests, and over 75% is the traffic itself. [not_everyone]":        tested(decision.NotEveryone, 8.3e-8, 0.25),
		"It had 0% of all the extra work, and 50% is needed. [share_of_extra]":                          tested(decision.ShareOfExtra, 8.3e-8, 0.5),
		"Its extra work was 0% of all the usual work there, and 40% is needed. [scope_work]":            tested(decision.ScopeWork, -0.3, 0.4),
		"Its work was 1.0 times what was expected, and 2 times is needed. [work_rise]":                  tested(decision.WorkRise, 1.01, 2),
		"It had 20% of the busy CPU, or of the waiting for locks, and 50% is needed. [share_of_strain]": tested(decision.ShareOfStrain, 0.2, 0.5),
	} {
		s := statustest.Blip(began)
		s.Suspects[0].Checks = decision.Checks{c}
		if got := spellText(s, false); !strings.HasSuffix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestUsual(t *testing.T) {
	usual := decision.Usual{Known: true, LearntSeconds: 1800, Paused: true, Rate: 1200, HurtShare: 0.002, Classes: []decision.Class{
		{Op: "GET", Family: "/items/*", Origin: true, Share: 0.4, MedianMS: 12, SlowMS: 150}, {Family: "untimed\a", Share: 0.1},
	}}
	const want = `Usual, from 30 min of traffic: 1,200 requests/s, of which 0.2% are hurt. Nothing is learnt while a page is open.
GET /items/*, from the origin: 40% of requests, typically 12 ms, and slow past 150 ms.
untimed\x07: 10% of requests.`
	if got := strings.Join(wording.Usual(usual), "\n"); got != want {
		t.Errorf("got\n%s", got)
	}
	if got := wording.Usual(decision.Usual{Rate: 5}); len(got) != 1 || !strings.HasPrefix(got[0], "There is no baseline yet") {
		t.Errorf("with no baseline, got %q", got)
	}
}

func TestNamesThatNarrowEachOtherAreReadTogether(t *testing.T) {
	for _, c := range []struct {
		in          alert.Incident
		field, want string
	}{
		{alert.Incident{Op: "DELETE", Tenant: "acme"}, "op", "operation DELETE by tenant acme"},
		{alert.Incident{Op: "DELETE", Tenant: "acme", Family: "a:*"}, "family", "operation DELETE by tenant acme on key family a:*"},
		{alert.Incident{Tenant: "acme", Family: "a:*", Caller: "c"}, "tenant and family", "tenant acme on key family a:*"},
		{alert.Incident{Tenant: "acme", Family: "a:*", Caller: "c"}, "caller", "caller c"},
		{alert.Incident{Family: "a:*", Caller: "c"}, "caller and family", "caller c on key family a:*"},
	} {
		c.in.Evidence.Blame = &alert.Blame{Field: c.field}
		if got := wording.Blamed(&c.in); got != c.want {
			t.Errorf("by %s, got %q, want %q", c.field, got, c.want)
		}
	}
}

func TestWorkIsNeverSetBesideWaiting(t *testing.T) {
	in := alerttest.Example("costly-key")
	in.Evidence.PartitionRate, in.Evidence.MedianRate = 12_345, new(100.0)
	text := wording.Text(new(alerttest.Worded(in)))
	for _, fact := range append(wording.Loads(&in), wording.Facts(&in, phrase.Clock{})...) {
		text += "\n" + fact.Name + ": " + fact.Value
	}
	if strings.Contains(text, "12,345") || strings.Contains(text, "ms/s") || !strings.Contains(text, "This key: 88% of the work\n") {
		t.Errorf("got\n%s", text)
	}
	in.Evidence.Blame.By = alert.ByOwnHarm
	if got := wording.Load(&in); got != "8 requests/s" {
		t.Errorf("a key that is only slow has %q", got)
	}
}
