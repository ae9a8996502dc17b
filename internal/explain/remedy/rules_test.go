package remedy_test

import (
	"cmp"
	"encoding/json"
	"math"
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
	"github.com/keyheat/keyheat/internal/testkit/property"
)

var (
	limits = []string{"limit_key", "limit_family", "limit_command", "limit_client", "limit_caller", "isolate", "shed_load"}
	caches = []string{"local_cache", "cdn", "make_cacheable", "stale_while_revalidate", "cache_absent"}
	// A figure that is no number, negative or nothing, or the gap where a name should be.
	broken = regexp.MustCompile(`NaN|Inf|%!| -\d| 0 |  | [.,]|^[^A-Z]|[^.]$`)
	figure = regexp.MustCompile(` to \d`)
)

func TestAdviceIsTrueOfItsIncident(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		in := alerttest.Any(t)
		context := remedy.Context{
			Store:    cmp.Or(alerttest.StoreOf(&in), rapid.SampledFrom([]string{policy.Generic, policy.RedisCluster, policy.DynamoDB}).Draw(t, "store")),
			Headroom: rapid.SampledFrom([]float64{0.3, 0.7, 1}).Draw(t, "headroom"),
		}
		remedy.Advise(&in, context)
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
			checkSize(&in, r, context, require)
			checkAccess(&in, r, require)
		}
		if context.Store != policy.PostgreSQL { // whose sessions are cancelled, and not limited
			checkActions(&in, require)
		}
	})
}

func checkRemedy(in *alert.Incident, r alert.Remedy, require func(bool, string)) {
	e := in.Evidence
	if slices.Contains(limits, r.Action) && r.Rate != 0 {
		present := e.ScopeRate
		if r.Action != "shed_load" {
			present = e.Blame.Rate
		}
		require(r.Rate > 0 && r.Rate < present, "a limit between 0 and the present rate")
		usual := e.UsualScopeRate
		if r.Action != "shed_load" {
			usual = e.Blame.UsualRate
		}
		require(r.Rate >= usual, "no limit below the usual rate")
		require(strings.Contains(r.Text, phrase.Requests(r.Rate)), "the limit in its text")
	}
	require(!strings.Contains(r.Text, "ms/s"), "units that people use")
	require(slices.Contains(caches, r.Action) == (r.TTLMS > 0), "a TTL for every cache, and for nothing else")
	require(r.Shards == 0 || r.Shards >= 2, "two parts or more")
	require(r.Shards == 0 || strings.Contains(r.Text, "at least") == e.Saturated, `"at least" just when saturated`)
	require(!strings.Contains(r.Text, "keys recover") || e.Hurts == alert.HurtsOthers, "no recovery for those not hurt")
}

func checkSize(in *alert.Incident, r alert.Remedy, context remedy.Context, require func(bool, string)) {
	e := in.Evidence
	declared := e.Capacity > 0 || (in.Harm != nil && in.Harm.Signal == alert.SignalCapacity)
	measured := e.CPU > context.Headroom || e.Saturated || e.ThrottledShare > 0
	oneFetch := in.Kind == alert.Stampede
	if !declared && !measured && !oneFetch {
		require(r.Rate == 0 && r.Shards == 0, "no size where no limit is known")
		require(!slices.Contains(limits, r.Action) || !figure.MatchString(r.Text), "no figure in a limit where none is known")
	}
	if slices.Contains(limits, r.Action) && e.Scope != alert.ScopeOrigin && e.CPU > context.Headroom && e.Lock == nil {
		usual, present := e.UsualScopeRate, e.ScopeRate
		if e.Blame != nil && r.Action != "shed_load" {
			usual, present = e.Blame.UsualRate, e.Blame.Rate
		}
		blocked := usual > 0 && (strings.Contains(r.Text, "so costly") || strings.Contains(r.Text, "shed the load of"))
		require(r.Rate > 0 || usual > 0.9*present || blocked, "a limit sized by the busy CPU, unless it would be below the usual rate")
	}
	if !declared && e.ThrottledShare == 0 && r.Action != "add_shards" {
		// A node that serves its load is at most full, and the others leave the culprit half of a node's room.
		overload := 1.0
		if e.Saturated && e.ServedRate > 0 {
			overload = e.ScopeRate / e.ServedRate
		}
		require(float64(r.Shards) <= math.Ceil(2*overload/context.Headroom), "no more parts than the load would fill")
	}
	if in.Key == "" && in.Slot != nil {
		require(r.Action != "add_shards" && !strings.Contains(r.Text, "Split"), "no split of a slot")
		require(r.Shards == 0 || strings.HasPrefix(r.Text, "Narrow the hash tag"), "a slot's keys spread only under new tags")
	}
}

func checkAccess(in *alert.Incident, r alert.Remedy, require func(bool, string)) {
	forReads := slices.Contains(caches, r.Action) || r.Action == "replicas" || r.Action == "coalesce"
	if !forReads || (in.Kind != alert.HotKey && r.Action != "replicas") {
		return
	}
	writes, counted := in.Evidence.WriteShare, in.Measure == "reads" || in.Measure == "misses"
	require(in.Measure != "writes" && !slices.Contains([]string{"INCR", "DEL", "EVAL", "EVALSHA", "FCALL", "PUBLISH"}, in.Op), "no cache or replica for what may write")
	if counted || in.Op == "GET" || in.Op == "HGETALL" {
		return
	}
	require(writes == nil || *writes < 0.5, "no cache or replica for mostly writes")
	immutable := in.Rule != nil && in.Rule.Data == policy.Immutable
	require(writes != nil || immutable || strings.HasPrefix(r.Text, "If these requests only read"), `"if" where they may write`)
}

func checkActions(in *alert.Incident, require func(bool, string)) {
	e, advised := in.Evidence, actions(in.Remedies)
	has := func(names ...string) bool {
		return slices.ContainsFunc(advised, func(action string) bool { return slices.Contains(names, action) })
	}
	require(len(slices.Compact(slices.Sorted(slices.Values(advised)))) == len(advised), "each action once")
	require(!has(actions(in.WontHelp)...), "no action that also won't help")
	require(has("check_node") == (e.Fault == alert.FaultNode), "check_node just when the node is at fault")
	if wording.OnlyHeadroom(in) {
		require(!slices.ContainsFunc(in.Remedies, func(r alert.Remedy) bool { return r.Now }), "nothing urgent while nobody waits")
	} else if in.Severity == alert.Page {
		require(slices.ContainsFunc(in.Remedies, func(r alert.Remedy) bool { return r.Now }), "something to do now")
		require(e.Blame == nil || e.Hurts == alert.HurtsItself || has(limits...), "a limit on a culprit that may hurt others")
		require(e.Hurts != alert.HurtsItself || has("check_errors", "check_traces", "check_node", "free_memory") || has(limits...), "a first step for those that suffer alone")
	}
	if shards := slices.Index(advised, "add_shards"); shards >= 0 && e.Blame != nil {
		mayBeWanted := in.Kind == alert.Overload && e.Blame.By != alert.ByCost && in.Version == "" && in.Caller == ""
		require(mayBeWanted, "no more shards for a culprit, unless it is ordinary traffic on every partition")
		require(strings.HasPrefix(in.Remedies[shards].Text, "If this traffic is wanted"), "more shards only if the traffic is wanted")
	}
	require(e.Fault != alert.FaultNode || !has(limits...), "no limit on an ordinary load")
	if loss := wording.ChiefLoss(in); loss != "" {
		require(has("ttl_jitter") == (loss == wording.Expired), "jitter just for keys that expired")
		require(has("raise_memory") == (loss == wording.Evicted), "more memory just for keys that were evicted")
	}
	require(in.Kind == alert.MassExpiry || !has("ttl_jitter", "warm_up"), "cures for expiry only in an expiry")
	if in.Rule != nil && in.Rule.Data == policy.Transactional {
		require(!has(caches...) && !has("split_key", "batch_writes", "replicas"), "no cache or split for a balance")
	}
	if cache := slices.IndexFunc(in.Remedies, func(r alert.Remedy) bool { return r.TTLMS > 0 }); cache >= 0 && in.Kind == alert.HotKey && e.Blame.By == alert.ByCost {
		require(slices.Contains(advised[:cache], "shrink_value") || slices.Contains(advised[:cache], "cheaper_command"), "a lower cost before a cache")
	}
}

func TestAUsualRateSizesNothing(t *testing.T) {
	for _, id := range []string{"cheap-key", "hash-tag", "tenant", "plain-overload", "uncached-key", "mass-expiry"} {
		var advised [2][]alert.Remedy
		for i, usual := range []float64{0.5, 20} {
			in := alerttest.Example(id)
			in.Evidence.UsualScopeRate = usual
			if b := in.Evidence.Blame; b != nil {
				b.UsualRate = usual / 2
			}
			remedy.Advise(&in, remedy.Context{Store: alerttest.StoreOf(&in), Headroom: 0.7})
			advised[i] = in.Remedies
		}
		if !slices.Equal(advised[0], advised[1]) {
			t.Errorf("%s: got\n%+v\nand\n%+v", id, advised[0], advised[1])
		}
	}
}

func TestAdviceFitsTheCommand(t *testing.T) {
	for command, want := range map[string]string{
		"HGETALL": "HSCAN", "SMEMBERS": "SSCAN", "LRANGE": "short range", "ZRANGE": "short range", "DEL": "UNLINK", "KEYS": "Use SCAN",
		"PUBLISH": "SPUBLISH", "EVAL": "SCRIPT KILL", "LCS": "do less",
	} {
		onKey, alone := alerttest.Example("huge-hash"), alerttest.Example("keyless-command")
		onKey.Op, alone.Command = command, command
		for _, in := range []*alert.Incident{&onKey, &alone} {
			remedy.Advise(in, remedy.Context{Store: policy.Redis, Headroom: 0.7})
			if !strings.Contains(wording.Text(in), want) {
				t.Errorf("want %s for %s in\n%s", want, command, wording.Text(in))
			}
		}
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
