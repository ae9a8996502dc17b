package search

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/policytest"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
)

var now = time.Date(2026, 5, 11, 9, 0, 0, 0, time.UTC)

func withKeys(s status.Snapshot, keys ...string) status.Snapshot {
	for _, key := range keys {
		s.Keys[measure.Requests] = append(s.Keys[measure.Requests], status.Key{Key: key, Low: 900, High: 900})
	}
	return s
}

func TestFindsAnyPartOfANameWhereverItWasSeen(t *testing.T) {
	p := policytest.Parse(t, `{redact_secret: a-secret-for-this-test, sources: [{name: shop, keys: [{match: "user:*", redact: true}]}]}`)
	hidden, past := place.Key(p.Sources[0], p.Secret(), "user:alice"), history.New()
	present := withKeys(statustest.Costly("shop", now, now), "Product:42", "product:421", "Straße 7", "tab\there", hidden)
	present.Incidents = nil

	old := statustest.Hot("shop", now.Add(-20*24*time.Hour), now.Add(-20*24*time.Hour), "votes:77", 900).Incidents[0]
	old.ID, old.Tenant = "5be1c07a42ff", "Acme Corp"
	past.Incidents.Add(old, old.At)
	old.Seq, old.State, old.Key = 2, alert.Resolved, "votes:78"
	past.Incidents.Add(old, old.At)
	loads, harm := history.NewRecorder("shop", past.Loads), history.NewHarmRecorder("shop")
	loads.Add(new(withKeys(statustest.Calm("shop", now.Add(-72*time.Hour)), "/wiki/Otters?edit=1")), now)
	harm.Add([]decision.Spell{statustest.Blip(now.Add(-time.Hour))})
	for _, due := range []func(time.Time) ([]history.Record, error){loads.Rest, harm.Due} {
		records, err := due(now)
		testkit.Must(t, err)
		for _, record := range records {
			testkit.Must(t, past.Put(record, now))
		}
	}

	for want, texts := range map[string][]string{
		"key Product:42, key product:421": {"product:42", " PRODUCT : 42 ", "duct:4", "product 42", "prod*42", "`product:42`", "“product:42”.", "42", "key product", "pro…42"},
		"key Straße 7":                    {"STRASSE7", "straße 7"},
		"key tab\there":                   {"tab here", `tab\x09here`},
		"key /wiki/Otters?edit=1":         {"otter", "?edit"},
		"key votes:77, key votes:78":      {"votes"},
		"tenant Acme Corp":                {"acmecorp", "tenant ACME"},
		"client web v41":                  {"WEB  V41"},
		"family board:*, key board:7":     {"board:*"},
		"partition p5":                    {"P5", "partition p5"},
		"caller cron":                     {"cron"},
		"5be1c07a42ff":                    {" 5BE1C07A42FF ", "[5be1c07a42ff]", "c07a", "incident 5be1"},
		"key " + hidden:                   {"user:alice", hidden},
		"":                                {"alice", "tenant", "product 43", "...", "5be"},
	} {
		for _, text := range texts {
			result := Find(text, []status.Source{{Snapshot: present}}, p, past, now)
			var got []string
			for _, m := range result.Matches {
				got = append(got, m.Of+" "+m.Name)
			}
			for _, in := range result.Incidents {
				got = append(got, in.ID)
			}
			if got = slices.DeleteFunc(got, func(name string) bool { return name == "key "+hidden && text == "42" }); strings.Join(got, ", ") != want {
				t.Errorf("%q: got %q, want %s", text, got, want)
			}
			if text == "user:alice" && (result.Text != hidden || !result.Exact()) {
				t.Errorf("a redacted key's real name gives %+v", result)
			}
		}
	}
}

func TestAWholeNameComesFirstAmongTooMany(t *testing.T) {
	present := statustest.Calm("shop", now)
	for i := range 3 * maxMatches {
		present = withKeys(present, fmt.Sprint("cart:1", i))
	}
	result := Find("cart:1", []status.Source{{Snapshot: withKeys(present, "cart:1")}}, policy.Default("shop"), history.New(), now)
	if len(result.Matches) != maxMatches || !result.More || result.Matches[0].Name != "cart:1" {
		t.Errorf("got %d matches, the first %+v", len(result.Matches), result.Matches[0])
	}
}
