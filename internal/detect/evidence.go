package detect

import (
	"cmp"
	"math"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/feed/metric"
	"github.com/keyheat/keyheat/internal/measure"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary"
)

// describe returns the part of an incident that one window's finding gives.
func (r *reading) describe(f *finding, s shares) alert.Incident {
	in := alert.Incident{
		State: alert.Firing, Severity: f.severity, Kind: f.kind, Rule: r.ruleOf(f),
		Measure: f.measure.String(), Unit: unitOf(r.source, f.measure), Rate: r.rateOf(f, f.measure),
		Evidence: alert.Evidence{Reason: f.reason, Tenant: s.tenant, Version: s.version, Prefix: s.prefix, Partitions: r.known},
	}
	if f.key != nil {
		in.Key, in.KeyBase64 = alert.SpellKey(f.key.Name)
		in.Partition, _ = alert.SpellKey(f.key.Partition)
		if f.key.Slot >= 0 {
			in.Slot = new(f.key.Slot)
		}
	}
	if f.kind == alert.HotPartition {
		if in.Partition = f.partition.name; s.prefix != nil && f.severity == alert.Page {
			in.Prefix = s.prefix.Name
		}
	}
	if s.tenant != nil && s.tenant.Share >= r.limits.BlameShare && (f.kind != alert.HotPartition || peculiar(s.tenant)) {
		in.Tenant = s.tenant.Name
	}

	e := &in.Evidence
	r.addLoads(e, f, in.Rate.Low)
	r.addHarm(e, f)
	r.addMix(e, f)
	e.DistinctKeys, e.DistinctTenants, e.DistinctMissedKeys = r.summary.Distinct()
	if r.source.SampleRate < 1 {
		e.SampleRate = r.source.SampleRate
	}
	return in
}

func (r *reading) rateOf(f *finding, m measure.Measure) alert.Rate {
	rate := r.total.rates[m]
	switch {
	case f.key != nil:
		return bounds(r.rate(&f.key.Low, m), r.rate(&f.key.High, m))
	case f.kind == alert.HotPartition:
		rate = f.partition.rates[m]
	case f.kind == alert.Overload && m == measure.Bytes:
		var fed float64
		for _, p := range r.partitions {
			fed += p.rates[m]
		}
		rate = max(rate, fed)
	}
	return bounds(rate, rate)
}

func bounds(low, high float64) alert.Rate {
	return alert.Rate{Low: rounded(low), High: new(rounded(high))}
}

func rounded(x float64) float64 { return math.Round(x*1000) / 1000 }

func (r *reading) addLoads(e *alert.Evidence, f *finding, rate float64) {
	m := f.measure
	e.Capacity, e.StrainedPartitions = r.capacity[m], len(f.strained)
	e.MetricsOnly = f.kind == alert.HotPartition && f.partition.logged[measure.Requests] == 0
	if len(f.strained) > 0 {
		e.WorstPartition = f.partition.name
	}
	if f.reason == tableAtCapacity {
		e.Capacity = r.source.TableCapacity.Rates()[m]
	}
	if p := f.partition; p != nil && (r.placed || p.rates[m] > 0) {
		e.PartitionRate = rounded(p.rates[m])
		if median, ok := r.median(p, m); ok {
			e.MedianRate = new(rounded(median))
		}
	}
	switch {
	case f.key != nil:
		e.Capacity, e.OwnCapacity = r.capacityFor(f.key)[m], f.key.Apart
		e.PartitionShare, e.SourceShare = rounded(min(share(rate, e.PartitionRate), 1)), rounded(share(rate, r.total.rates[m]))
		if m == measure.Requests {
			e.BaselineRate = rounded(r.baselines.key(f.key.Name).rate)
		}
	case m != measure.Requests:
	case f.kind == alert.HotPartition:
		e.BaselineRate = ifKnown(r.baselines.load(f.partition.name, r.limits))
	default:
		e.BaselineRate = ifKnown(r.baselines.total(r.limits))
	}
}

func ifKnown(value float64, known bool) float64 {
	if !known {
		return 0
	}
	return rounded(value)
}

// addHarm describes the finding's partition, or the source where there is none.
func (r *reading) addHarm(e *alert.Evidence, f *finding) {
	p := f.partition
	if p == nil {
		p = &r.total
	} else {
		e.BaselineLatencyP99MS = ifKnown(r.baselines.p99(p.name, r.limits))
	}
	e.ThrottleRate, e.CPU, e.LatencyP99MS = rounded(p.rates[measure.Throttles]), rounded(p.feed.value[metric.CPU]), rounded(p.p99)
	if r.enough(&p.logged) {
		e.ThrottledShare = rounded(min(share(p.rates[measure.Throttles], p.rates[measure.Requests]), 1))
	}
}

func (r *reading) addMix(e *alert.Evidence, f *finding) {
	load, hits := r.total.logged, r.total.hits
	var usual lookups
	switch _, known := r.baselines.missRatio(r.limits); {
	case f.key != nil:
		load, hits, usual = f.key.Low, f.key.Hits, r.baselines.key(f.key.Name).lookups
	case f.kind == alert.HotPartition:
		load, hits = f.partition.logged, f.partition.hits
	case known:
		usual = r.baselines.Lookups
	}
	hitRatio := func(l lookups) *float64 {
		if l.count() < float64(r.limits.MinRecords) {
			return nil
		}
		return new(rounded(1 - l.missRatio()))
	}
	e.HitRatio, e.BaselineHitRatio = hitRatio(lookups{float64(hits), float64(load[measure.Misses])}), hitRatio(usual)
	// However few its requests, advice for a key must know whether they write.
	if r.summary.Has()&ingest.FieldOp != 0 && (f.key != nil || r.enough(&load)) {
		e.WriteShare = new(rounded(share(load[measure.Writes], load[measure.Reads]+load[measure.Writes])))
	}
}

func (r *reading) ruleOf(f *finding) *alert.Rule {
	if f.key == nil {
		return nil
	}
	rule, expired := r.ruleFor(f.key)
	shown := cmp.Or(rule, expired)
	if shown == nil {
		return nil
	}
	entry := &alert.Rule{
		Match: shownMatch(shown, f.key), Data: shown.Data, Owner: shown.Owner, Reason: shown.Reason,
		Runbook: shown.Runbook, Expires: shown.Expires.UTC(), Expired: rule == nil,
	}
	if rule != nil {
		entry.MuteUntil = rule.MuteUntil.UTC()
	}
	if r.transactional(f.key, shown) {
		entry.Data = policy.Transactional
	}
	return entry
}

// shownMatch hides a pattern that spells out what was redacted from the key.
func shownMatch(rule *policy.Rule, key *summary.Key) string {
	if correlate.MatchKey(rule.Match, key.Name) {
		return rule.Match
	}
	name, _ := alert.SpellKey(key.Name)
	return name
}
