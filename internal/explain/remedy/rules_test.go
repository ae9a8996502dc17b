package remedy_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/remedy"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/testkit/alerttest"
)

var (
	limits = []string{"limit_key", "limit_family", "limit_command", "limit_client", "limit_caller", "isolate", "shed_load"}
	caches = []string{"local_cache", "cdn", "make_cacheable", "stale_while_revalidate", "cache_absent"}
	// A figure that is no number, negative or nothing, or the gap where a name should be.
	broken = regexp.MustCompile(`NaN|Inf|%!| -\d| 0 |  | [.,]|^[^A-Z]|[^.]$`)
)

func TestAdviceIsTrueOfItsIncident(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := alerttest.Any(t)
		remedy.Advise(&in, remedy.Context{
			Store:    rapid.SampledFrom([]string{policy.Generic, policy.RedisCluster, policy.DynamoDB}).Draw(t, "store"),
			Headroom: rapid.SampledFrom([]float64{0.3, 0.7, 1}).Draw(t, "headroom"),
		})
		require := func(holds bool, rule string) {
			if !holds {
				t.Fatalf("want %s in\n%s", rule, wording.Text(&in))
			}
		}
		_, err := json.Marshal(in)
		require(err == nil, "figures that JSON can carry")
		for _, r := range slices.Concat(in.Remedies, in.WontHelp) {
			require(r.Action != "" && !broken.MatchString(r.Text), "a name and a whole sentence for "+r.Action)
		}
		for _, r := range in.Remedies {
			checkRemedy(&in, r, require)
		}
		checkActions(&in, require)
	})
}

func checkRemedy(in *alert.Incident, r alert.Remedy, require func(bool, string)) {
	e := in.Evidence
	if slices.Contains(limits, r.Action) {
		present := e.ScopeRate
		if r.Action != "shed_load" {
			present = e.Blame.Rate
		}
		require(r.Rate > 0 && r.Rate < present, "a limit between 0 and the present rate")
		require(strings.Contains(r.Text, phrase.Requests(r.Rate)), "the limit in its text")
	}
	require(slices.Contains(caches, r.Action) == (r.TTLMS > 0), "a TTL for every cache, and for nothing else")
	require(r.Shards == 0 || r.Shards >= 2, "two parts or more")
	require(r.Shards == 0 || strings.Contains(r.Text, "at least") == e.Saturated, `"at least" just when saturated`)
	require(!strings.Contains(r.Text, "keys recover") || e.Hurts == alert.HurtsOthers, "no recovery for those not hurt")
}

func checkActions(in *alert.Incident, require func(bool, string)) {
	e, advised := in.Evidence, actions(in.Remedies)
	has := func(names ...string) bool {
		return slices.ContainsFunc(advised, func(action string) bool { return slices.Contains(names, action) })
	}
	require(len(slices.Compact(slices.Sorted(slices.Values(advised)))) == len(advised), "each action once")
	require(!has(actions(in.WontHelp)...), "no action that also won't help")
	require(has("check_node") == (e.Fault == alert.FaultNode), "check_node just when the node is at fault")
	if in.Severity == alert.Page {
		require(slices.ContainsFunc(in.Remedies, func(r alert.Remedy) bool { return r.Now }), "something to do now")
		require(e.Blame == nil || e.Hurts == alert.HurtsItself || has(limits...), "a limit on a culprit that may hurt others")
		require(e.Hurts != alert.HurtsItself || has("check_errors", "check_traces") || has(limits...), "a first step for those that suffer alone")
	}
	if shards := slices.Index(advised, "add_shards"); shards >= 0 && e.Blame != nil {
		mayBeWanted := in.Kind == alert.Overload && e.Blame.By != alert.ByCost && in.Version == "" && in.Caller == ""
		require(mayBeWanted, "no more shards for a culprit, unless it is ordinary traffic on every partition")
		require(strings.HasPrefix(in.Remedies[shards].Text, "If this traffic is wanted"), "more shards only if the traffic is wanted")
	}
	require(e.Fault != alert.FaultNode || !has(limits...), "no limit on an ordinary load")
	require(in.Kind == alert.MassExpiry || !has("ttl_jitter", "warm_up"), "cures for expiry only in an expiry")
	if in.Rule != nil && in.Rule.Data == policy.Transactional {
		require(!has(caches...) && !has("split_key", "batch_writes", "replicas"), "no cache or split for a balance")
	}
	if cache := slices.IndexFunc(in.Remedies, func(r alert.Remedy) bool { return r.TTLMS > 0 }); cache >= 0 && in.Kind == alert.HotKey && e.Blame.By == alert.ByCost {
		require(slices.Contains(advised[:cache], "shrink_value") || slices.Contains(advised[:cache], "cheaper_command"), "a lower cost before a cache")
	}
}

func TestALimitIsNotCalledEnoughWhenTheRestFillsThePartition(t *testing.T) {
	in := alerttest.Example("full-partition")
	in.Evidence.Hurts, in.Rate.Low, in.Evidence.Blame.Rate = alert.HurtsOthers, 7000, 7000
	remedy.Advise(&in, remedy.Context{Headroom: 0.7})
	if text := in.Remedies[0].Text; strings.Contains(text, "recover") || !strings.Contains(text, "not enough") {
		t.Errorf("got %q", text)
	}
}
