// Package alerttest makes up diagnosed incidents for tests. They have evidence, and no words or remedies until they are Worded.
package alerttest

import (
	"cmp"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/reason"
	"github.com/keyheat/keyheat/internal/explain/remedy"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/policy"
)

// Examples returns one incident of each story, with the story's name as its ID.
func Examples() []alert.Incident {
	all := slices.Concat(keyExamples(), groupExamples(), cacheExamples(), narrowExamples(), objectiveExamples(), redisExamples(), postgresExamples())
	for i := range all {
		stamp(&all[i])
	}
	return all
}

// Example returns the example of that name.
func Example(id string) alert.Incident {
	all := Examples()
	return all[slices.IndexFunc(all, func(in alert.Incident) bool { return in.ID == id })]
}

func stamp(in *alert.Incident) {
	in.Schema, in.Seq, in.State, in.Source = alert.Schema, 1, alert.Firing, cmp.Or(in.Source, "shop")
	in.StartedAt = time.Date(2026, 5, 4, 3, 10, 0, 0, time.UTC)
	in.At = in.StartedAt.Add(6 * time.Second)
	in.Severity = alert.Page
	e := &in.Evidence
	e.Store = StoreOf(in)
	onlyBusy := e.Probed && in.Harm.Signal == alert.SignalCPU
	if onlyBusy || (e.Objective == nil && (e.Hurts == alert.HurtsItself || e.Hurts == alert.HurtsNobody)) {
		in.Severity = alert.Notice
	}
}

func exactly(rate float64) alert.Rate { return alert.Rate{Low: rate, High: &rate} }

func keyExamples() []alert.Incident {
	return []alert.Incident{{
		ID: "costly-key", Kind: alert.HotKey, Key: "leaderboard", Partition: "redis-2", Measure: "time", Rate: exactly(720),
		Harm: &alert.Harm{Signal: alert.SignalLatency, Usual: 0.3, Now: 41, Share: 0.25},
		Evidence: alert.Evidence{
			Reason: reason.KeyCost, Scope: alert.ScopePartition, Hurts: alert.HurtsOthers, ScopeRate: 400, UsualScopeRate: 395, ServedRate: 400, Saturated: true,
			Blame:      &alert.Blame{Field: "key", By: alert.ByCost, Rate: 8, UsualRate: 8, RequestShare: 0.02, TimeShare: 0.88, CostMS: 90, UsualCostMS: 1.2},
			WriteShare: new(0.0),
		},
	}, {
		ID: "grown-value", Kind: alert.HotKey, Key: "banner", Partition: "p1", Measure: "time", Rate: exactly(500),
		Harm: &alert.Harm{Signal: alert.SignalLatency, Usual: 0.05, Now: 130_000, Share: 0.1},
		Evidence: alert.Evidence{
			Reason: reason.KeyCost, Scope: alert.ScopePartition, Hurts: alert.HurtsOthers, MetricAgeSeconds: 45, CPU: 0.97,
			Blame: &alert.Blame{
				Field: "key", By: alert.ByCost, Rate: 1.0 / 60, UsualRate: 1.0 / 60, RequestShare: 0.0001, TimeShare: 0.9,
				CostMS: 30_000, UsualCostMS: 4, Bytes: 9e8, UsualBytes: 3e4,
			},
		},
	}, {
		ID: "locked-row", Kind: alert.HotKey, Key: "wallet:9", Measure: "time", Rate: exactly(7000),
		Harm: &alert.Harm{Signal: alert.SignalErrors, Now: 0.09, Share: 1}, Rule: &alert.Rule{Match: "wallet:*", Data: policy.Transactional},
		Evidence: alert.Evidence{
			Reason: reason.KeyCost, Scope: alert.ScopeSource, Hurts: alert.HurtsOthers, Saturated: true, WriteShare: new(1.0),
			Blame: &alert.Blame{Field: "key", By: alert.ByCost, Rate: 20, UsualRate: 0.5, RequestShare: 0.1, TimeShare: 0.95, CostMS: 350, UsualCostMS: 5},
		},
	}, {
		ID: "moving-counter", Kind: alert.HotKey, Key: "hits:1205", Family: "hits:*", Partition: "p3", Measure: "writes", Rate: exactly(900),
		Harm: &alert.Harm{Signal: alert.SignalThrottles, Usual: 0.001, Now: 0.6, Share: 0.12}, Rule: &alert.Rule{Match: "hits:*", Data: policy.Counter},
		Evidence: alert.Evidence{
			Reason: reason.KeyVolume, Scope: alert.ScopePartition, Hurts: alert.HurtsOthers, Saturated: true, Partitions: 8,
			ScopeRate: 1000, UsualScopeRate: 100, ServedRate: 400, PartitionRate: 950, MedianRate: new(48.0), ThrottledShare: 0.6,
			Blame: &alert.Blame{Field: "key", By: alert.ByVolume, Rate: 900, RequestShare: 0.9},
		},
	}, {
		ID: "full-partition", Kind: alert.HotKey, Key: "flags", Partition: "p7", Measure: "requests", Rate: exactly(12_300),
		Harm: &alert.Harm{Signal: alert.SignalCapacity, Now: 12.5},
		Evidence: alert.Evidence{
			Reason: reason.KeyAtCapacity, Scope: alert.ScopePartition, Hurts: alert.HurtsUnknown, NoBaseline: true,
			Capacity: 1000, PartitionRate: 12_500, MedianRate: new(180.0),
			Blame: &alert.Blame{Field: "key", By: alert.ByShare, Rate: 12_300, RequestShare: 0.984},
		},
	}, {
		ID: "failing-key", Kind: alert.HotKey, Key: "cart:0", Partition: "p1", Measure: "errors", Rate: exactly(30),
		Evidence: alert.Evidence{
			Reason: reason.KeyVolume, Scope: alert.ScopePartition, Hurts: alert.HurtsItself,
			Blame: &alert.Blame{Field: "key", By: alert.ByVolume, Rate: 30, UsualRate: 2, RequestShare: 0.2},
		},
	}, {
		ID: "popular-key", Kind: alert.HotKey, Key: "post:7", Measure: "requests", Rate: exactly(300),
		Evidence: alert.Evidence{
			Reason: reason.KeyPopular, Scope: alert.ScopeSource, Hurts: alert.HurtsNobody,
			Blame: &alert.Blame{Field: "key", By: alert.ByVolume, Rate: 300, UsualRate: 0.05, RequestShare: 0.3},
		},
	}}
}

func groupExamples() []alert.Incident {
	return []alert.Incident{{
		ID: "tenant", Kind: alert.HotPartition, Partition: "p2", Tenant: "umbra", Family: "invoice:*", Measure: "requests", Rate: exactly(1500),
		Harm: &alert.Harm{Signal: alert.SignalLatency, Usual: 4.1, Now: 1870, Share: 0.12},
		Evidence: alert.Evidence{
			Reason: reason.Latency, Scope: alert.ScopePartition, Hurts: alert.HurtsOthers, ScopeRate: 1700, UsualScopeRate: 240, ServedRate: 1000, Saturated: true,
			Blame: &alert.Blame{Field: "tenant", By: alert.ByVolume, Rate: 1500, UsualRate: 40, RequestShare: 0.88},
		},
	}, {
		ID: "costly-version", Kind: alert.Overload, Client: "till", Version: "v9", Measure: "time", Rate: exactly(7500),
		Harm: &alert.Harm{Signal: alert.SignalLatency, Usual: 4.1, Now: 870, Share: 0.93},
		Evidence: alert.Evidence{
			Reason: reason.MostStrained, Scope: alert.ScopeSource, Hurts: alert.HurtsOthers, Partitions: 4, StrainedPartitions: 4,
			Blame: &alert.Blame{Field: "version", By: alert.ByCost, Rate: 50, RequestShare: 0.2, TimeShare: 0.9, CostMS: 150},
		},
	}, {
		ID: "throttled-caller", Kind: alert.Overload, Caller: "192.0.2.8", Measure: "throttles", Rate: exactly(80),
		Evidence: alert.Evidence{
			Reason: reason.Throttling, Scope: alert.ScopeSource, Hurts: alert.HurtsItself,
			Blame: &alert.Blame{Field: "caller", By: alert.ByVolume, Rate: 85, RequestShare: 0.3},
		},
	}, {
		ID: "sick-node", Kind: alert.HotPartition, Partition: "p2", Measure: "requests", Rate: exactly(50),
		Harm: &alert.Harm{Signal: alert.SignalLatency, Usual: 8, Now: 950, Share: 0.25},
		Evidence: alert.Evidence{
			Reason: reason.Latency, Scope: alert.ScopePartition, Hurts: alert.HurtsOthers, Fault: alert.FaultNode, ScopeRate: 50, UsualScopeRate: 48,
		},
	}, {
		ID: "plain-overload", Kind: alert.Overload, Measure: "requests", Rate: exactly(900),
		Harm: &alert.Harm{Signal: alert.SignalErrors, Usual: 0.002, Now: 0.33, Share: 1},
		Evidence: alert.Evidence{
			Reason: reason.Errors, Scope: alert.ScopeSource, Hurts: alert.HurtsOthers, Fault: alert.FaultLoad, Partitions: 4,
			ScopeRate: 900, UsualScopeRate: 300, ServedRate: 600, Saturated: true,
		},
	}}
}

// narrowExamples blame an operation, a pair of names, or a family that only hurts itself.
func narrowExamples() []alert.Incident {
	costly := func(field string) alert.Evidence {
		return alert.Evidence{
			Reason: reason.Latency, Scope: alert.ScopeSource, Hurts: alert.HurtsOthers, ScopeRate: 900, UsualScopeRate: 880, WriteShare: new(1.0),
			Blame: &alert.Blame{Field: field, By: alert.ByCost, Rate: 20, UsualRate: 1, RequestShare: 0.02, TimeShare: 0.8, CostMS: 160, UsualCostMS: 150},
		}
	}
	slow := func() *alert.Harm { return &alert.Harm{Signal: alert.SignalLatency, Usual: 3, Now: 240, Share: 1} }
	return []alert.Incident{
		{ID: "operation", Kind: alert.Overload, Op: "DELETE", Measure: "time", Rate: exactly(3200), Harm: slow(), Evidence: costly("op")},
		{
			ID: "operation-on-family", Kind: alert.Overload, Op: "DELETE", Family: "events:*", Caller: "10.0.0.7", Measure: "time", Rate: exactly(3200),
			Harm: slow(), Evidence: costly("family"),
		},
		{
			ID: "failing-family", Kind: alert.Overload, Family: "/coupons/*", Measure: "errors", Rate: exactly(12),
			Evidence: alert.Evidence{
				Reason: reason.Errors, Scope: alert.ScopeSource, Hurts: alert.HurtsItself,
				Blame: &alert.Blame{Field: "family", By: alert.ByOwnHarm, Rate: 12, UsualRate: 12, RequestShare: 0.02},
			},
		},
	}
}

func objectiveExamples() []alert.Incident {
	return []alert.Incident{{
		ID: "objective-errors", Kind: alert.Overload, Measure: "requests", Rate: exactly(40),
		Harm: &alert.Harm{Signal: alert.SignalErrors, Now: 0.004},
		Evidence: alert.Evidence{
			Reason: reason.Objective, Scope: alert.ScopeObjective, Hurts: alert.HurtsItself, Fault: alert.FaultNode, ScopeRate: 40, UsualScopeRate: 41,
			Objective: &alert.Objective{Match: "/checkout/*", LatencyMS: 300, Errors: 0.001, FailedShare: 0.004},
		},
	}, {
		ID: "objective-latency", Kind: alert.Overload, Tenant: "umbra", Measure: "requests", Rate: exactly(300),
		Harm: &alert.Harm{Signal: alert.SignalLatency, Usual: 80, Now: 210},
		Evidence: alert.Evidence{
			Reason: reason.Objective, Scope: alert.ScopeObjective, Hurts: alert.HurtsOthers, ScopeRate: 400, UsualScopeRate: 110,
			Objective: &alert.Objective{LatencyMS: 300, SlowShare: 0.12},
			Blame:     &alert.Blame{Field: "tenant", By: alert.ByVolume, Rate: 300, UsualRate: 10, RequestShare: 0.75},
		},
	}}
}

func cacheExamples() []alert.Incident {
	return []alert.Incident{{
		ID: "stampede", Kind: alert.Stampede, Key: "/front", Measure: "misses", Rate: exactly(200),
		Harm: &alert.Harm{Signal: alert.SignalMisses, Usual: 25, Now: 225},
		Evidence: alert.Evidence{
			Reason: reason.KeyMisses, Scope: alert.ScopeOrigin, Hurts: alert.HurtsUnknown, HitRatio: new(0.02), BaselineHitRatio: new(0.999),
			Blame: &alert.Blame{Field: "key", By: alert.ByVolume, Rate: 200, UsualRate: 0.02, RequestShare: 0.89},
		},
	}, {
		ID: "uncached-key", Kind: alert.HotKey, Key: "/status", Measure: "requests", Rate: exactly(90),
		Harm: &alert.Harm{Signal: alert.SignalLatency, Usual: 40, Now: 600, Share: 0.1},
		Evidence: alert.Evidence{
			Reason: reason.KeyVolume, Scope: alert.ScopeOrigin, Hurts: alert.HurtsOthers, ScopeRate: 110, UsualScopeRate: 25,
			Blame: &alert.Blame{Field: "key", By: alert.ByVolume, Rate: 90, UsualRate: 5, RequestShare: 0.82},
		},
	}, {
		ID: "mass-expiry", Kind: alert.MassExpiry, Measure: "misses", Rate: exactly(700),
		Harm: &alert.Harm{Signal: alert.SignalLatency, Usual: 40, Now: 2400, Share: 0.7},
		Evidence: alert.Evidence{
			Reason: reason.MissRatio, Scope: alert.ScopeOrigin, Hurts: alert.HurtsOthers, ScopeRate: 700, UsualScopeRate: 100,
			HitRatio: new(0.3), BaselineHitRatio: new(0.9), DistinctMissedKeys: 650,
		},
	}, {
		ID: "crawler", Kind: alert.MissFlood, Caller: "192.0.2.8", Family: "/find?page=*", Measure: "misses", Rate: exactly(60),
		Harm: &alert.Harm{Signal: alert.SignalLatency, Usual: 35, Now: 1400, Share: 0.15},
		Evidence: alert.Evidence{
			Reason: reason.NewMisses, Scope: alert.ScopeOrigin, Hurts: alert.HurtsOthers, ScopeRate: 70, UsualScopeRate: 10, ServedRate: 50, Saturated: true,
			Blame: &alert.Blame{Field: "caller", By: alert.ByVolume, Rate: 60, RequestShare: 0.86}, HitRatio: new(0.5), BaselineHitRatio: new(0.88),
		},
	}}
}

// Worded gives an incident the summary, details and remedies that a detector would.
func Worded(in alert.Incident) alert.Incident {
	in.Summary, in.Details = wording.Summary(&in), wording.Details(&in)
	remedy.Advise(&in, remedy.Context{Store: StoreOf(&in), Headroom: 0.7})
	return in
}
