package remedy_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/explain/remedy"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/testkit/property"
)

// A situation has no diagnosis, like an incident stored before there were any.
// It is a page at 5 times a capacity of 1,000 on one of 16 partitions, but for what vary alters.
type situation struct {
	kind                  alert.Kind
	measure, class, store string
	vary                  func(*alert.Incident)
}

func (s situation) advised() alert.Incident {
	in := alert.Incident{
		Kind: s.kind, Severity: alert.Page, Measure: s.measure, Rate: alert.Rate{Low: 5000},
		Evidence: alert.Evidence{Capacity: 1000, PartitionRate: 5200, Partitions: 16},
	}
	if s.kind == alert.HotKey || s.kind == alert.Stampede {
		in.Key = "k"
	}
	if s.class != "" {
		in.Rule = &alert.Rule{Data: s.class}
	}
	if s.vary != nil {
		s.vary(&in)
	}
	remedy.Advise(&in, remedy.Context{Store: s.store, Headroom: 0.7})
	return in
}

func actions(remedies []alert.Remedy) (names []string) {
	for _, r := range remedies {
		names = append(names, r.Action)
	}
	return names
}

func after(kind string, link correlate.Link) func(*alert.Incident) {
	return func(in *alert.Incident) { in.Changes = []correlate.Suspect{{Kind: kind, Title: "x", Link: link}} }
}

func TestAdvice(t *testing.T) {
	const reads, splits = "limit_key local_cache coalesce replicas / add_shards", "limit_key split_key batch_writes / add_shards"
	const stampede = "limit_key coalesce stale_while_revalidate early_refresh lease / add_shards"
	counter := func(store string, vary func(*alert.Incident)) situation {
		return situation{alert.HotKey, "writes", policy.Counter, store, vary}
	}
	key := func(measure, class string) situation {
		return situation{kind: alert.HotKey, measure: measure, class: class}
	}
	other := func(kind alert.Kind, store string, vary func(*alert.Incident)) situation {
		return situation{kind, "requests", "", store, vary}
	}
	tenant := func(in *alert.Incident) {
		in.Tenant, in.Evidence.Tenant, in.Evidence.DistinctTenants = "mega", &alert.Share{Share: 0.8}, 40
	}
	prefix := func(name string) func(*alert.Incident) {
		return func(in *alert.Incident) { in.Prefix, in.Evidence.Prefix = name, &alert.Share{Share: 1} }
	}
	notice := func(in *alert.Incident) { in.Severity = alert.Notice }

	for _, c := range []struct {
		name string
		situation
		want, says string // the actions / those that won't help; a fragment of the text
	}{
		{"immutable", key("reads", policy.Immutable), "limit_key cdn local_cache / add_shards", "versioned key"},
		{"mutable", key("reads", policy.Mutable), reads, "Then: Cache it"},
		{"a counter that is read", key("reads", policy.Counter), reads, "over 8 copies"},
		{"reads of no class", key("reads", ""), reads, "If readers can take a stale value"},
		{"requests that may write", key("requests", policy.Mutable), reads, "If these requests only read, cache it"},
		{"the limit leaves room for the neighbours", key("reads", ""), reads, "set it to 500 requests/s"},
		{"bytes", key("bytes", policy.Mutable), "limit_key shrink_value local_cache coalesce replicas / add_shards", "by 86%"},
		{"a popular key is not limited", other(alert.HotKey, "", notice), "local_cache coalesce replicas / add_shards", ""},

		{"a counter", counter("", nil), splits, "Split it into 8 sub-keys. A read then costs 8"},
		{"writes of no class", key("writes", ""), splits, "If these writes commute"},
		{"mostly writes", other(alert.HotKey, "", func(in *alert.Incident) { in.Evidence.WriteShare = new(0.6) }), splits, ""},
		{"mutable writes", key("writes", policy.Mutable), "limit_key batch_writes serialize / split_key add_shards", "If only the last write matters"},
		{"an expired class", counter("", func(in *alert.Incident) { in.Rule.Expired = true }), splits, "If these writes commute"},
		{"too few partitions", counter("", func(in *alert.Incident) { in.Evidence.Partitions = 4 }), splits, "only 4 partitions"},
		{"a hash tag", counter(policy.RedisCluster, func(in *alert.Incident) { in.Key = "likes:{7}" }), splits, "{7} would pin"},
		{"no hash tag", counter(policy.RedisCluster, nil), splits, "k#0"},
		{"an item", counter(policy.DynamoDB, nil), splits, "adaptive capacity"},
		{"no capacity", counter("", func(in *alert.Incident) { in.Evidence.Capacity = 0 }), splits, "declare a capacity"},
		{"sized by throttles", counter("", func(in *alert.Incident) { in.Evidence.Capacity, in.Evidence.ThrottledShare = 0, 0.8 }), splits, "into 7 sub-keys"},
		{"a balance", key("writes", policy.Transactional), "limit_key serialize / split_key add_shards", "can corrupt it"},

		{"a deploy", counter("", after("deploy", correlate.Evidence)), "roll_back " + splits, `Now: Roll back the deploy "x"`},
		{"a campaign", counter("", after("campaign", correlate.Evidence)), "roll_back " + splits, "Pause the campaign"},
		{"timing is no reason to roll back", counter("", after("deploy", correlate.Timing)), splits, ""},

		{"a stampede", other(alert.Stampede, "", nil), stampede, "If readers can take a stale value"},
		{"its period", other(alert.Stampede, "", func(in *alert.Incident) { in.Evidence.PeriodSeconds = 30 }), stampede, "every 30 s"},
		{"a mass expiry", other(alert.MassExpiry, "", nil), "shed_load ttl_jitter stale_while_revalidate / add_shards", ""},
		{"a purge", other(alert.MassExpiry, "", after("invalidation", correlate.Evidence)), "shed_load ttl_jitter stale_while_revalidate warm_up / add_shards", ""},

		{"a tenant", other(alert.HotPartition, "", tenant), "isolate rebalance / limit_key", "needs 6 partitions"},
		{"a prefix", other(alert.HotPartition, "", prefix("log:")), "limit_family rekey / add_shards limit_key", "under log:"},
		{"a hot tag", other(alert.HotPartition, policy.RedisCluster, prefix("{7}")), "limit_family rekey / add_shards limit_key", "cannot be split"},
		{"a family with a hot tag", other(alert.HotPartition, policy.RedisCluster, func(in *alert.Incident) { in.Family = "cart:{7}:*" }), "limit_family rekey / add_shards limit_key", "hash tag {7},"},
		{"a slot for a partition", other(alert.HotPartition, policy.RedisCluster, func(in *alert.Incident) { in.Partition = "slot-9" }), "shed_load rebalance / add_shards", "other slots away"},
		{"neither", other(alert.HotPartition, "", nil), "shed_load rebalance / limit_key", ""},
		{"a slow node", other(alert.HotPartition, "", notice), "check_node / add_shards", ""},
		{"unknown keys", other(alert.HotPartition, "", func(in *alert.Incident) { in.Evidence.MetricsOnly = true }), "check_node rebalance / ", ""},

		{"an overload", other(alert.Overload, "", nil), "shed_load add_shards / split_key", "from 16 partitions to about 119"},
		{"below its declared capacity", other(alert.Overload, "", func(in *alert.Incident) { in.Evidence.PartitionRate = 100 }), "shed_load add_shards / split_key", "Add capacity."},
		{"by one tenant", other(alert.Overload, "", tenant), "isolate add_shards / limit_key", "Now: Cap tenant mega with your gateway's quota, or pause it. If you have a rate limiter, set it to 96 requests/s"},
		{"of a table", other(alert.Overload, policy.DynamoDB, nil), "shed_load add_shards / split_key", "to about 7,143 requests/s"},
		{"no data", other(alert.NoData, "", nil), "check_logs / ", "keyheat check"},
	} {
		in := c.advised()
		in.State = alert.Firing
		if got := strings.Join(actions(in.Remedies), " ") + " / " + strings.Join(actions(in.WontHelp), " "); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
		if !strings.Contains(wording.Text(&in), c.says) {
			t.Errorf("%s: want %q in\n%s", c.name, c.says, wording.Text(&in))
		}
	}
}

func TestNoAdviceCorruptsABalance(t *testing.T) {
	safe := []string{"roll_back", "limit_key", "serialize", "shrink_value", "lease"}
	property.Check(t, func(t *rapid.T) {
		in := situation{
			kind:    rapid.SampledFrom([]alert.Kind{alert.HotKey, alert.Stampede}).Draw(t, "kind"),
			measure: rapid.SampledFrom([]string{"requests", "reads", "writes", "bytes", "misses"}).Draw(t, "measure"),
			store:   rapid.SampledFrom([]string{policy.Generic, policy.RedisCluster, policy.DynamoDB}).Draw(t, "store"),
			class:   policy.Transactional,
			vary: func(in *alert.Incident) {
				in.Severity = rapid.SampledFrom([]alert.Severity{alert.Page, alert.Notice}).Draw(t, "severity")
				in.Rule.Expired, in.Evidence.WriteShare = rapid.Bool().Draw(t, "expired"), rapid.Ptr(rapid.Float64Range(0, 1), true).Draw(t, "writes")
			},
		}.advised()
		for _, r := range in.Remedies {
			if !slices.Contains(safe, r.Action) && !strings.Contains(r.Text, "for display only") {
				t.Fatalf("advised %s: %s", r.Action, r.Text)
			}
		}
	})
}
