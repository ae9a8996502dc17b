package evidence

import (
	"cmp"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/base/reason"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// Describe returns the part of an incident that one window's verdict gives.
func Describe(r *reading.Reading, c *Case, s Shares) alert.Incident {
	in := alert.Incident{
		State: alert.Firing, Severity: c.Severity, Kind: c.Kind, Rule: RuleOf(r, c.Key),
		Measure: c.Measure.String(), Unit: unitOf(r.Source, c.Measure), Rate: RateOf(r, c, c.Measure),
		Evidence: alert.Evidence{Reason: c.Reason, Tenant: s.tenant, Version: s.version, Prefix: s.prefix, Partitions: r.Known},
	}
	c.name(&in)
	if c.Key != nil && s.ownTenant {
		in.Tenant = s.tenant.Name
	}
	c.addDiagnosis(&in)

	e := &in.Evidence
	c.addLoads(r, e, in.Rate.Low)
	c.addSigns(r, e)
	c.addMix(r, e)
	e.DistinctKeys, e.DistinctTenants, e.DistinctMissedKeys = distinct(r)
	if r.Source.Collected() {
		c.addCollected(r, &in)
	}
	if r.Source.SampleRate < 1 {
		e.SampleRate = r.Source.SampleRate
	}
	return in
}

// RuleOf returns the entry of the policy that a key falls under, or nil.
func RuleOf(r *reading.Reading, key *summary.Key) *alert.Rule {
	if key == nil {
		return nil
	}
	return r.Source.ShownRule(key.Stored(), reading.Moment(r.Start))
}

// distinct is unknown for a collector, which lists only the leading keys.
func distinct(r *reading.Reading) (keys, tenants, missed uint64) {
	if r.Source.Collected() {
		return 0, 0, 0
	}
	return r.Summary.Distinct()
}

func (c *Case) name(in *alert.Incident) {
	if c.Key != nil {
		in.Key, in.KeyBase64 = phrase.SpellKey(c.Key.Name)
		in.Partition, _ = phrase.SpellKey(c.Key.Partition)
		if c.Key.Slot >= 0 {
			in.Slot = new(c.Key.Slot)
		}
	}
	if c.Kind == alert.HotPartition || (c.Key != nil && c.Place.IsPartition()) {
		in.Partition = c.Partition.Name
	}
	groups := map[string]*string{
		"tenant": &in.Tenant, "client": &in.Client, "caller": &in.Caller, "family": &in.Family, "prefix": &in.Prefix, "command": &in.Command, "op": &in.Op,
	}
	for _, whole := range c.Names {
		for _, s := range whole.Halves() {
			switch name := groups[s.Field.String()]; {
			case s.Field == reading.Version:
				in.Client, _ = phrase.SpellKey(s.Example.Client)
				in.Version, _ = phrase.SpellKey(s.Example.Version)
			case s.Field == reading.Slot:
				in.Slot = new(int(s.Example.Slot) - 1)
			case name != nil:
				*name = s.Name()
			}
		}
	}
}

// addDiagnosis gives an incident the figures behind who is hurt and who is to blame.
func (c *Case) addDiagnosis(in *alert.Incident) {
	e := &in.Evidence
	e.Hurts, e.Fault, e.KeysUnseen, e.Saturated = c.Hurts, c.Fault, c.KeysUnseen, c.Queued
	e.Scope, e.NoBaseline = cmp.Or(c.Place, reading.WholeSource).Scope(), !c.Usual.Known
	e.ScopeRate, e.UsualScopeRate, e.ServedRate = Rounded(c.Rate), Rounded(c.Usual.Rate), Rounded(c.Served)
	if c.Objective != nil {
		o := *c.Objective
		o.SlowShare, o.FailedShare, e.Objective = Rounded(o.SlowShare), Rounded(o.FailedShare), &o
	}
	if c.Blame != nil {
		b := *c.Blame
		for _, figure := range []*float64{&b.Rate, &b.UsualRate, &b.RequestShare, &b.TimeShare, &b.CostMS, &b.UsualCostMS, &b.Bytes, &b.UsualBytes} {
			*figure = Rounded(*figure)
		}
		e.Blame = &b
	}
	in.Harm = c.ShownHarm()
}

// ShownHarm is the harm as an incident gives it, or nil.
func (c *Case) ShownHarm() *alert.Harm {
	if c.Harm == nil {
		return nil
	}
	others := c.Span.Load(reading.WholeSource, func(one *reading.Row) bool { return !c.Names.Has(one) }, measure.Requests)
	return &alert.Harm{Signal: c.Harm.Signal, Usual: Rounded(c.Harm.Usual), Now: Rounded(c.Harm.Now), Share: Rounded(min(measure.Share(c.Affected, others), 1))}
}

func (c *Case) addLoads(r *reading.Reading, e *alert.Evidence, rate float64) {
	m, p := c.Measure, c.Partition
	e.Capacity, e.StrainedPartitions = r.Capacity[m], c.Strained
	e.MetricsOnly = c.Kind == alert.HotPartition && !r.Source.Collected() && c.Rate == 0 && p.Logged.Load[measure.Requests] == 0
	if c.Kind == alert.Overload && p != nil {
		e.WorstPartition = p.Name
	}
	if c.Reason == reason.TableCapacity {
		e.Capacity = r.Source.TableCapacity.Rates()[m]
	}
	// The window's time has waiting in it, and cannot be set beside a culprit's work.
	if p != nil && (r.Placed || p.Rates[m] > 0) && (c.WorkMS == 0 || c.Blame.Metered) {
		e.PartitionRate = Rounded(p.Rates[m])
		if median, ok := r.MedianLoad(p, m); ok {
			e.MedianRate = new(Rounded(median))
		}
	}
	switch {
	case c.Key != nil && c.WorkMS > 0:
		if c.Place.IsPartition() {
			e.PartitionShare = e.Blame.TimeShare
		}
	case c.Key != nil:
		e.Capacity, e.OwnCapacity = r.CapacityFor(c.Key)[m], c.Key.Apart
		e.PartitionShare, e.SourceShare = Rounded(min(measure.Share(rate, e.PartitionRate), 1)), Rounded(min(measure.Share(rate, r.Total.Rates[m]), 1))
		if m == measure.Requests {
			e.BaselineRate = e.Blame.UsualRate
		}
	case m != measure.Requests, c.Blame != nil:
	case c.Kind == alert.HotPartition, c.AtOrigin():
		e.BaselineRate = Rounded(c.Usual.Rate)
	default:
		e.BaselineRate = Rounded(c.Usual.SourceRate)
	}
}

// addSigns describes the case's partition, or the source where there is none.
func (c *Case) addSigns(r *reading.Reading, e *alert.Evidence) {
	p := cmp.Or(c.Partition, &r.Total)
	e.ThrottleRate, e.CPU = Rounded(p.Rates[measure.Throttles]), Rounded(p.Feed.Value[series.CPU])
	e.LatencyP99MS, e.BaselineLatencyP99MS, e.LongestWaitMS = Rounded(p.P99), Rounded(c.Usual.P99MS), Rounded(p.Feed.Value[series.LockWait])
	if r.Enough(&p.Logged.Load) {
		e.ThrottledShare = Rounded(min(measure.Share(p.Rates[measure.Throttles], p.Rates[measure.Requests]), 1))
	}
	for kind, at := range p.Feed.At {
		if p.Feed.Known[kind] && at < r.Start && !r.Source.Collected() { // whose samples cover the same time as its records
			e.MetricAgeSeconds = max(e.MetricAgeSeconds, Rounded(reading.Seconds(r.End-at)))
		}
	}
}

func (c *Case) addMix(r *reading.Reading, e *alert.Evidence) {
	load, hits := r.Total.Logged.Load, r.Total.Logged.Hits
	switch {
	case c.Key != nil:
		load, hits = c.Key.Low, c.Key.Hits
	case c.Kind == alert.HotPartition:
		load, hits = c.Partition.Logged.Load, c.Partition.Logged.Hits
	}
	hitRatio := func(l reading.Lookups) *float64 {
		if l.Count() < float64(r.Limits.MinRecords) {
			return nil
		}
		return new(Rounded(1 - l.MissRatio()))
	}
	e.HitRatio, e.BaselineHitRatio = hitRatio(reading.Lookups{Hits: float64(hits), Misses: float64(load[measure.Misses])}), hitRatio(c.Usual.Lookups)

	// However few its requests, advice for a key must know whether they write.
	writes, all := float64(load[measure.Writes]), float64(load[measure.Reads]+load[measure.Writes])
	if c.Blame != nil && (c.Key == nil || all == 0) {
		writes, all = c.load(c.Span, measure.Writes), c.load(c.Span, measure.Requests)
	}
	switch {
	case r.Source.Collected() && (c.Key == nil || all == 0): // it knows the operations of only the requests that it has counted by key
		if c.Key != nil && c.Partition != nil && c.Partition.Feed.Known[series.WriteShare] && c.hasMostTime() {
			e.WriteShare = new(Rounded(c.Partition.Feed.Value[series.WriteShare]))
		}
	case r.Summary.Has()&ingest.FieldOp != 0 && (c.Blame != nil || r.Enough(&load)):
		e.WriteShare = new(Rounded(measure.Share(writes, all)))
	}
}

// hasMostTime reports a key with so much of its node's commands' time that the node's share of writes stands for its own.
func (c *Case) hasMostTime() bool {
	const most = 0.75
	return c.Span.Load(c.Place, c.owns, measure.Time) >= most*c.Span.Load(c.Place, reading.AnyRow, measure.Time)
}
