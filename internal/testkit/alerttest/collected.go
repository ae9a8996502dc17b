package alerttest

import (
	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/reason"
	"github.com/keyheat/keyheat/internal/policy"
)

// StoreOf returns the store that a collector's example comes from, and nothing for a log's.
func StoreOf(in *alert.Incident) string {
	return map[string]string{"cache": policy.Redis, "orders": policy.PostgreSQL}[in.Source]
}

func slowProbes() *alert.Harm {
	return &alert.Harm{Signal: alert.SignalLatency, Usual: 0.2, Now: 64, Share: 1}
}

// probed is the evidence of a node whose probes wait.
func probed(cpu, requests float64, blame *alert.Blame) alert.Evidence {
	return alert.Evidence{
		Reason: reason.Latency, Scope: alert.ScopePartition, Hurts: alert.HurtsOthers, Probed: true, Saturated: true, Partitions: 1,
		CPU: cpu, ScopeRate: requests, ServedRate: requests, UsualScopeRate: 120, Blame: blame,
	}
}

func metered(field string, by alert.Grounds, share, requests float64) *alert.Blame {
	return &alert.Blame{Field: field, By: by, Metered: true, TimeShare: share, Rate: requests}
}

func redisExamples() []alert.Incident {
	const node = "10.0.0.5:6379"
	hugeHash, flags := probed(0.3, 125, metered("key", alert.ByCost, 0.97, 1)), probed(0.99, 410_000, metered("key", alert.ByVolume, 0.98, 400_000))
	hugeHash.Value, hugeHash.Blame.CostMS = &alert.Value{Type: "hash", Items: 800_000, Bytes: 5.8e7}, 270
	flags.Value = &alert.Value{Type: "string", Bytes: 56}
	stall, busy := probed(0.04, 118, nil), probed(0.93, 300_000, nil)
	stall.Fault, stall.Saturated = alert.FaultNode, false
	busy.Reason, busy.Hurts, busy.Fault, busy.Saturated, busy.KeysUnseen = reason.CPU, alert.HurtsUnknown, alert.FaultLoad, false, true
	lost := func(id string, keys alert.LostKeys, filler *alert.Share) alert.Incident {
		return alert.Incident{
			ID: id, Kind: alert.MassExpiry, Measure: "misses", Rate: exactly(900), Harm: &alert.Harm{Signal: alert.SignalMisses, Usual: 12, Now: 900},
			Evidence: alert.Evidence{
				Reason: reason.MissRatio, Scope: alert.ScopeOrigin, Hurts: alert.HurtsUnknown, ScopeRate: 900, UsualScopeRate: 12,
				HitRatio: new(0.1), BaselineHitRatio: new(0.99), Lost: &keys, Prefix: filler,
			},
		}
	}
	all := []alert.Incident{
		{
			ID: "huge-hash", Kind: alert.HotKey, Key: "carts:open", Op: "HGETALL", Caller: "10.0.0.7", Partition: node,
			Measure: "time", Rate: exactly(270), Harm: slowProbes(), Evidence: hugeHash,
		},
		{ID: "cheap-key", Kind: alert.HotKey, Key: "config", Op: "GET", Partition: node, Measure: "requests", Rate: exactly(400_000), Harm: slowProbes(), Evidence: flags},
		{
			ID: "script", Kind: alert.HotKey, Key: "quota:7", Op: "EVALSHA", Partition: node, Measure: "time", Rate: exactly(940),
			Harm: slowProbes(), Evidence: probed(0.98, 300, metered("key", alert.ByCost, 0.96, 0)),
		},
		{
			ID: "keyless-command", Kind: alert.HotPartition, Command: "KEYS", Caller: "10.0.0.9", Partition: node, Measure: "time", Rate: exactly(200),
			Harm: slowProbes(), Evidence: probed(0.22, 121, metered("command", alert.ByCost, 0.92, 0)),
		},
		{
			ID: "hash-tag", Kind: alert.HotPartition, Prefix: "{shop7}", Slot: new(311), Partition: node, Measure: "requests", Rate: exactly(180_000),
			Harm: slowProbes(), Evidence: probed(1, 200_000, metered("prefix", alert.ByVolume, 0.9, 180_000)),
		},
		{ID: "stalled-node", Kind: alert.HotPartition, Partition: node, Measure: "requests", Rate: exactly(118), Harm: slowProbes(), Evidence: stall},
		{
			ID: "little-headroom", Kind: alert.Overload, Measure: "requests", Rate: exactly(300_000),
			Harm: &alert.Harm{Signal: alert.SignalCPU, Now: 0.93, Share: 1}, Evidence: busy,
		},
		lost("eviction", alert.LostKeys{Evicted: 52_000, Expired: 30}, &alert.Share{Name: "report:", Share: 0.9}),
		lost("expiry", alert.LostKeys{Expired: 41_000}, nil),
		lost("flush", alert.LostKeys{Expired: 30, Deleted: 88_000}, nil),
	}
	for i := range all {
		all[i].Source = "cache"
	}
	return all
}

func postgresExamples() []alert.Incident {
	queue := alert.Evidence{
		Reason: reason.LockQueue, Scope: alert.ScopePartition, Hurts: alert.HurtsUnknown, LongestWaitMS: 8000, Blame: metered("key", alert.ByCost, 1, 0),
		Lock: &alert.Lock{
			Cause:   alert.LockBySchemaChange,
			Blocker: &alert.Session{PID: 912, Application: "migrate", State: "active", AgeSeconds: 8, Statement: "ALTER TABLE stock ADD size int"},
			Root:    &alert.Session{PID: 407, Application: "export", State: "idle in transaction", AgeSeconds: 95, Statement: "SELECT * FROM stock"},
		},
	}
	return []alert.Incident{{
		ID: "statement", Source: "orders", Kind: alert.Overload, Command: "SELECT * FROM sales WHERE note LIKE $1", Client: "reports", Caller: "role app",
		Measure: "time", Rate: exactly(20_000), Harm: slowProbes(), Evidence: probed(0, 130, metered("command", alert.ByCost, 0.95, 0)),
	}, {
		ID: "blocked-table", Source: "orders", Kind: alert.HotKey, Key: "table:stock", Partition: "10.0.0.6:5432",
		Measure: "time", Rate: exactly(14_000), Harm: &alert.Harm{Signal: alert.SignalLocks, Now: 14, Share: 1}, Evidence: queue,
	}}
}
