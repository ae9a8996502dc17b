package web

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/testkit/policytest"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

func policyWith(t *testing.T, rules string) *policy.Policy {
	return policytest.Parse(t, `{redact_secret: a-secret-of-some-length, sources: [{name: shop, keys: [`+rules+`]}]}`)
}

// applying serves an incident whose detector has switched on a cache and a limit.
func applying(p *policy.Policy, key string, demand float64) Options {
	s := hotNow(key, 900)
	s.Incidents[0].Apply = []string{"local_cache", "limit_key"}
	s.Demands = []status.Demand{{ID: s.Incidents[0].ID, Rate: demand}}
	o := options(s)
	o.Policy, o.onLoopback = policy.NewCurrent(p), true
	return o
}

func TestTheHotlistAppliesOnlyWhatThisReplicasPolicyAllows(t *testing.T) {
	const both = `{match: "votes:*", data: counter, apply: [limit_key, local_cache, split_key]}`
	for rules, want := range map[string]string{
		both: "local_cache limit_key",
		`{match: "votes:*", data: counter, apply: [local_cache]}`: "local_cache",
		`{match: "votes:*", data: counter}`:                       "",
		``:                                                        "",
		`{match: "votes:1", owner: polls}, ` + both:                                    "",
		`{match: "votes:1", data: transactional, expires: 1999-01-01}, ` + both:        "limit_key",
		`{match: "votes:*", data: counter, apply: [local_cache], expires: 1999-01-01}`: "",
	} {
		virtualtime.Test(t, func(t *testing.T) {
			entry := hotKeys(t, routes(applying(policyWith(t, rules), "votes:1", 2000)))[0]
			if got := strings.Join(entry.Apply, " "); got != want || entry.Redacted {
				t.Errorf("under %s: got %+v, want it to apply %q", rules, entry, want)
			}
			if limited := slices.Contains(entry.Apply, "limit_key"); limited != (entry.Demand > 1900 && entry.Demand < 2100) {
				t.Errorf("under %s: the demand is %v", rules, entry.Demand)
			}
		})
	}
}

func TestAClientLearnsWhichOfItsOwnKeysAreListed(t *testing.T) {
	const request = "POST /api/v1/hotlist/match?source=shop"
	encode := func(key string) string { return base64.StdEncoding.EncodeToString([]byte(key)) }
	ask := func(keys ...string) string {
		for i := range keys {
			keys[i] = `"` + encode(keys[i]) + `"`
		}
		return `{"keys_base64":[` + strings.Join(keys, ",") + `]}`
	}
	p := policyWith(t, `{match: "user:boss*", data: transactional, expires: 1999-01-01}, {match: "user:*", redact: true, data: mutable, apply: [local_cache]}`)
	virtualtime.Test(t, func(t *testing.T) {
		listed := place.Key(p.Sources[0], p.Secret(), "user:\xffann")
		handler := routes(applying(p, listed, 0))
		if entry := hotKeys(t, handler)[0]; !entry.Redacted || len(entry.Apply) != 1 {
			t.Errorf("got %+v", entry)
		}
		found := fmt.Sprintf(`{"matches":[{"key_base64":%q,"listed_base64":%q}]}`, encode("user:\xffann"), encode(listed))
		expect(t, handler,
			exchange{request, ask("user:bob", "user:\xffann", "cart:1"), 200, found},
			exchange{request, ask("user:bob"), 200, `{"matches":[]}`},
			exchange{request, ask(make([]string, maxMatchKeys+1)...), 413, "at most 256"},
			exchange{request, `{"keys_base64":["user:ann"]}`, 400, "each key in base64"},
			exchange{"POST /api/v1/hotlist/match?source=shpo", ask("user:bob"), 404, "no source"})

		// Its hashed form does not show the expired rule that calls it transactional.
		handler = routes(applying(p, place.Key(p.Sources[0], p.Secret(), "user:boss-1"), 0))
		expect(t, handler, exchange{request, ask("user:boss-1"), 200, `{"matches":[]}`})
	})
}

func TestASessionKeyIsListedAndMatchedAsARedactedOne(t *testing.T) {
	const key = "sess:Zk3vQ9xT1bLmN0pRs7uWy2aC5eGh8jKd"
	p := policyWith(t, `{match: "sess:*", data: mutable, apply: [local_cache]}`)
	virtualtime.Test(t, func(t *testing.T) {
		listed := place.Key(p.Sources[0], p.Secret(), key)
		handler := routes(applying(p, listed, 0))
		if entry := hotKeys(t, handler)[0]; !entry.Redacted || len(entry.Apply) != 1 || entry.Key == key {
			t.Errorf("got %+v", entry)
		}
		encode := func(key string) string { return base64.StdEncoding.EncodeToString([]byte(key)) }
		expect(t, handler,
			exchange{
				"POST /api/v1/hotlist/match?source=shop", fmt.Sprintf(`{"keys_base64":[%q,%q]}`, encode(key+"x"), encode(key)),
				200, fmt.Sprintf(`{"matches":[{"key_base64":%q,"listed_base64":%q}]}`, encode(key), encode(listed)),
			},
			exchange{"GET /api/v1/keys?source=shop&key=" + key, "", 200, `"key":"` + listed + `","rule":{"match":"sess:*"`})
	})
}

func TestANameThatStandsForManyURLsIsNeverListed(t *testing.T) {
	p := policyWith(t, `{match: "/reports*", data: mutable, apply: [local_cache]}`)
	for url, want := range map[string]int{"/reports?id=7&token=hunter2": 0, "/reports?ann@example.com&id=7": 0, "/reports?id=7": 1} {
		virtualtime.Test(t, func(t *testing.T) {
			if got := hotKeys(t, routes(applying(p, place.Key(p.Sources[0], p.Secret(), url), 0))); len(got) != want {
				t.Errorf("%s: got %+v", url, got)
			}
		})
	}
}
