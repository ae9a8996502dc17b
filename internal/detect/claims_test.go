package detect_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/explain/wording"
)

// requireTrueClaims checks that no update says more of a remedy than its own figures show.
func requireTrueClaims(t *testing.T, updates []alert.Incident) {
	t.Helper()
	for _, in := range updates {
		m := in.Mitigation
		if in.State == alert.Resolved {
			continue
		}
		if m == nil && strings.Contains(wording.Text(&in), "Applied:") {
			t.Errorf("no client reports anything, yet:\n%s", wording.Text(&in))
		}
		claims := in.Mitigated || strings.Contains(wording.Text(&in), " back to ")
		if claims && m.Harm != nil && m.Harm.Signal == alert.SignalCapacity && m.Harm.Now >= 0.8 {
			t.Errorf("at %v of capacity: %s", m.Harm.Now, in.Summary)
		}
	}
}

func adviceUnder(label string, in alert.Incident) []string {
	return slices.DeleteFunc(wording.Advice(&in), func(line string) bool { return !strings.HasPrefix(line, label+": ") })
}

func TestARemedyThatNoClientReportsIsOnlyOffered(t *testing.T) {
	t.Parallel()
	f := fleet{seconds: 40, wants: during(10, 40, want{"product:1", "read", 2000}), follows: func(string) bool { return false }}
	f.rules = func(at int) string {
		if at < 30 {
			return `{match: "product:*", data: mutable}`
		}
		return `{match: "product:*", data: mutable, apply: [limit_key, local_cache, ttl_jitter]}`
	}
	updates := f.run(t)
	requireTrueClaims(t, updates)
	before, after := updates[len(updates)-2], updates[len(updates)-1]
	if len(before.Apply) != 0 || len(after.Apply) != 3 {
		t.Fatalf("the hotlist has %v, and then %v", before.Apply, after.Apply)
	}
	if was, is := adviceUnder("Now", before), adviceUnder("Now", after); len(was) != 1 || len(is) != 1 || !strings.HasPrefix(is[0], "Now: Wait a few seconds for clients to limit it to 2") {
		t.Errorf("the first steps were %q, and are %q", was, is)
	}
	const offered = "Offered: No client has reported applying limit_key, local_cache or ttl_jitter."
	for _, text := range []string{wording.Text(&after), wording.Update(&before, &after)} {
		if !strings.Contains(text, offered) || strings.Contains(text, "Switched on") || strings.Contains(text, ": Clients ") {
			t.Errorf("want %q, and no word of what clients do, in:\n%s", offered, text)
		}
	}
}

func TestOnlyTheRemedyThatIsReportedIsApplied(t *testing.T) {
	t.Parallel()
	updates := fleet{
		rules: always(`{match: "product:*", data: mutable, apply: [limit_key, local_cache]}`), seconds: 40, passes: 0.5,
		wants: during(10, 40, want{"product:1", "read", 2000}), follows: func(action string) bool { return action == "local_cache" },
	}.run(t)
	first, last := updates[0], updates[len(updates)-1]
	applied, offered := adviceUnder("Applied", last), adviceUnder("Offered", last)
	if len(applied) != 1 || !strings.Contains(applied[0], "keep it in memory") || len(offered) != 1 || !strings.HasSuffix(offered[0], "applying limit_key.") {
		t.Fatalf("got\n%s", wording.Text(&last))
	}
	limit := last.Remedies[slices.IndexFunc(last.Remedies, func(r alert.Remedy) bool { return r.Action == "limit_key" })]
	if !limit.Now || !strings.Contains(limit.Text, fmt.Sprint(limit.Rate, " requests/s")) {
		t.Errorf("the limit is %+v", limit)
	}
	if news := wording.Update(&first, &last); !strings.Contains(news, applied[0]) {
		t.Errorf("a terminal is told only:\n%s", news)
	}
}

// An update can fall in any second of a new surge, before that has been blamed on anything.
func TestNothingIsMitigatedWhileItsFigureIsHarm(t *testing.T) {
	t.Parallel()
	product := want{"product:1", "read", 2000}
	var crowd []want
	for i := range 100 {
		crowd = append(crowd, want{fmt.Sprint("k", i, ":x"), "read", 30})
	}
	for name, surge := range map[string][]want{"another key": {{"balance:1", "read", 3050}}, "many keys": crowd, "its own writes": {{"product:1", "write", 3050}}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for edited := 33; edited < 37; edited++ {
				updates := fleet{
					seconds: 42, wants: func(at int) []want { return slices.Concat(during(10, 50, product)(at), during(30, 50, surge...)(at)) },
					rules: func(at int) string {
						if at < edited {
							return cachedProducts
						}
						return `{match: "product:*", data: mutable, apply: [local_cache, coalesce]}`
					},
				}.run(t)
				if !slices.ContainsFunc(updates, func(in alert.Incident) bool { return in.Mitigated }) {
					t.Fatal("it was never mitigated")
				}
				requireTrueClaims(t, updates)
			}
		})
	}
}
