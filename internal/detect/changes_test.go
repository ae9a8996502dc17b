package detect_test

import (
	"math/rand/v2"
	"testing"

	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/ingest"
)

func release(id string, at float64, version string) posted {
	return posted{at: at, Change: correlate.Change{ID: id, Client: "web", Version: version}}
}

func touching(kind string, at float64, keys ...string) posted {
	return posted{at: at, Change: correlate.Change{ID: kind, Kind: kind, Keys: keys}}
}

func TestCorrelation(t *testing.T) {
	hotK := calm(hot("k", 40, 0))
	paged := func(fragments ...string) []expected {
		return []expected{{verdicts: "page hot_key k", fires: 43, finally: fragments}}
	}
	campaign := touching("campaign", 20, "k")
	late, running, elsewhere := campaign, campaign, campaign
	late.arrives, running.at, running.ends, elsewhere.Sources = 47, -3600, 600, []string{"search"}
	play(t, timeline{
		name: "evidence outranks a nearer change", source: roomy, changes: []posted{release("new", 10, "v2"), release("near", 39, "v9")},
		flows: calm(flow{key: "k", from: 40, rate: 400, version: "v2"}), effects: []effect{{from: 10, odds: 0.3, alter: upgraded}},
		want: paged("evidence=new timing=near", "do=roll_back", "30 s after"),
	}, timeline{
		name: "a version that is as common elsewhere", source: roomy, flows: hotK, changes: []posted{release("new", 10, "v2")},
		effects: []effect{{from: 10, odds: 0.8, alter: upgraded}}, want: paged("timing=new", "!do=roll_back"),
	}, timeline{
		name: "a version that rises only later", source: roomy, changes: []posted{release("new", 10, "v2")},
		flows: calm(hot("k", 40, 0), flow{key: "k", partition: "p3", from: 45, rate: 900, version: "v2"}), want: paged("timing=new"),
	}, timeline{
		name: "a new key and a deploy, with no version to compare", source: roomy, flows: hotK, changes: []posted{release("new", 35, "v7")},
		want: paged("timing=new do=roll_back", "the only evidence is timing"),
	}, timeline{
		name: "a rollout that has replaced every instance", source: roomy, flows: hotK, changes: []posted{release("new", 10, "v2")},
		effects: []effect{{from: 10, alter: upgraded}}, want: paged("timing=new do=roll_back"),
	}, timeline{
		name: "a deploy that only came earlier", source: roomy, flows: hotK, changes: []posted{release("old", -120, "v7")},
		want: paged("timing=old", "!do=roll_back", "may be unrelated"),
	}, timeline{
		name: "a key that has only grown", source: roomy, changes: []posted{release("new", 35, "v7")},
		flows: calm(flow{key: "k", rate: 80}, flow{key: "k", from: 40, rate: 300}), want: paged("timing=new", "!do=roll_back"),
	}, timeline{
		name: "another client's deploy", source: roomy, flows: hotK, want: paged("timing=new", "!do=roll_back"),
		changes: []posted{{at: 35, Change: correlate.Change{ID: "new", Client: "billing"}}},
	}, timeline{
		name: "the new version sends none of it", source: roomy, flows: hotK, changes: []posted{release("new", 10, "v2")}, want: paged("timing=new", "!do=roll_back"),
		effects: []effect{{from: 10, odds: 0.5, alter: func(r *ingest.Record, random *rand.Rand) {
			if string(r.Key) != "k" {
				upgraded(r, random)
			}
		}}},
	}, timeline{
		name: "a new key whose harm comes later", seconds: 110, flows: calm(flow{key: "k", from: 40, rate: 900}),
		effects: []effect{{from: 85, odds: 0.5, alter: failed}}, changes: []posted{release("new", 35, "v7")},
		want: []expected{{verdicts: "notice hot_key k > page hot_key k", fires: 40, slack: 30, finally: facts("do=roll_back")}},
	}, timeline{
		name: "a key that had flared before the deploy", source: roomy, seconds: 330, flows: calm(hot("k", 40, 60), hot("k", 300, 0)), changes: []posted{release("new", 250, "v7")},
		want: []expected{{verdicts: "page hot_key k > over at * > page hot_key k", fires: 43, finally: facts("timing=new", "!do=roll_back")}},
	}, timeline{
		name: "a revert after the page", seconds: 140, flows: calm(flow{key: "k", from: 75, rate: 2000}),
		effects: []effect{{from: 40, odds: 0.5, alter: failed}}, changes: []posted{release("new", 38, "v2"), release("revert", 70, "v1")},
		want: []expected{{verdicts: "page overload > page hot_key k", fires: 49, slack: 1, finally: facts(`Roll back the deploy "new"`, "!revert")}},
	}, timeline{
		name: "after it began", source: roomy, flows: hotK, changes: []posted{touching("fix", 47, "k")}, want: paged("changes=0"),
	}, timeline{
		name: "clocks differ", source: roomy, flows: hotK, changes: []posted{touching("campaign", 42, "k")}, want: paged("evidence=campaign"),
	}, timeline{
		name: "out of scope, or too old", source: roomy, flows: hotK, want: paged("changes=0", "No known change"),
		changes: []posted{elsewhere, touching("purge", 39, "other:*"), touching("old", -900, "k"), {at: 30, Change: correlate.Change{ID: "import", Tenant: "mega"}}},
	}, timeline{
		name: "still running", source: roomy, flows: hotK, changes: []posted{running}, want: paged("evidence=campaign"),
	}, timeline{
		name: "it arrives late", source: roomy, flows: hotK, changes: []posted{late},
		want: []expected{{verdicts: "page hot_key k", fires: 43, updates: 2, facts: facts("changes=0"), finally: facts("evidence=campaign", "do=roll_back")}},
	}, timeline{
		name: "a tenant's import", source: roomy, flows: calm(crowd("order:*", "mega", 40)),
		changes: []posted{{at: 30, Change: correlate.Change{ID: "import", Tenant: "mega"}}, touching("campaign", 38, "item:*")},
		want:    []expected{{verdicts: "page hot_partition p1", fires: 43, facts: facts("evidence=import", "!evidence=campaign")}},
	}, timeline{
		name: "a purge of most of the misses", flows: calm(), effects: []effect{{from: 40, odds: 0.7, alter: missed}},
		changes: []posted{touching("invalidation", 39, "item:*"), touching("other", 39.5, "user:*"), touching("one", 39.5, "item:700")},
		want:    []expected{{verdicts: "page mass_expiry", fires: 41, facts: facts("changes=1 evidence=invalidation", "do=warm_up", "!do=roll_back")}},
	}, timeline{
		name: "a token that is hidden by default", source: roomy, flows: calm(hot("sess:Zk3vQ9xT1bLmN0pRs7uWy2aC5eGh8jKd", 40, 0)),
		changes: []posted{touching("campaign", 20, "sess:Zk3vQ9xT1bLmN0pRs7uWy2aC5eGh8jKd"), touching("other", 30, "sess:Zk3vQ9xT1bLmN0pRs7uWy2aC5eGh8jKe")},
		want:    []expected{{verdicts: "page hot_key sess:Zk3vQ9~*", fires: 43, facts: facts("changes=1 evidence=campaign", "!xT1b")}},
	}, timeline{
		name: "redacted keys and tenants", source: roomy + ", redact_tenants: true, keys: [{match: 'user:*', redact: true, data: counter}]",
		flows:   calm(flow{key: "user:alice", tenant: "acme", from: 40, rate: 400, write: true}),
		changes: []posted{touching("campaign", 20, "user:alice"), touching("other", 30, "user:bob"), {at: 25, Change: correlate.Change{ID: "import", Tenant: "acme"}}},
		want: []expected{{verdicts: "page hot_key user:~*", fires: 43,
			facts: facts("changes=2 evidence=import evidence=campaign", "do=split_key", "!commute", "!alice", "!acme")}},
	})
}
