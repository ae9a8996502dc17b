package alerttest

import (
	"maps"
	"math"
	"slices"

	"pgregory.net/rapid"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/policy"
)

// Any draws an example and varies it: its figures over many orders of magnitude, and whatever may be absent.
func Any(t *rapid.T) alert.Incident {
	d := drawer{t}
	in := rapid.SampledFrom(Examples()).Draw(t, "example")
	e := &in.Evidence
	in.Severity = pick(d, "severity", alert.Page, alert.Notice)
	e.Hurts = pick(d, "hurts", alert.HurtsOthers, alert.HurtsItself, alert.HurtsNobody, alert.HurtsUnknown)
	e.Saturated, e.NoBaseline = pick(d, "saturated", false, true), pick(d, "no baseline", false, true)
	e.Partitions = pick(d, "partitions", 0, 1, 4, 64)
	e.WriteShare = pick(d, "writes", nil, new(0.0), new(0.6), new(1.0))
	if in.Key != "" {
		in.Rule = &alert.Rule{Match: "*", Data: pick(d, "class", "", policy.Immutable, policy.Mutable, policy.Counter, policy.Transactional)}
	}
	d.loads(&in)
	d.harm(&in)
	e.CPU = d.orAbsent("cpu", 0.05, 1)
	if StoreOf(&in) != "" {
		d.collected(&in)
	} else if in.Key == "" && e.Blame != nil {
		d.groups(&in)
	}
	return in
}

type drawer struct{ t *rapid.T }

func pick[T any](d drawer, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(d.t, label)
}

func (d drawer) between(label string, low, high float64) float64 {
	const steps = 1000
	return low * math.Pow(high/low, float64(rapid.IntRange(0, steps).Draw(d.t, label))/steps)
}

func (d drawer) orAbsent(label string, low, high float64) float64 {
	return pick(d, "has "+label, 0.0, 1.0) * d.between(label, low, high)
}

func (d drawer) loads(in *alert.Incident) {
	e := &in.Evidence
	requests := d.between("requests", 1.0/60, 1e6)
	e.ScopeRate = requests
	if e.Blame != nil {
		e.ScopeRate /= d.between("share", 1e-4, 1)
		e.Blame = &alert.Blame{
			Field: e.Blame.Field, Metered: e.Blame.Metered, By: pick(d, "by", alert.ByVolume, alert.ByCost, alert.ByShare),
			Rate: requests, UsualRate: requests * d.orAbsent("usual rate", 1e-3, 2), RequestShare: requests / e.ScopeRate,
			TimeShare: d.orAbsent("time share", 1e-3, 1), CostMS: d.orAbsent("cost", 0.05, 3e5), UsualCostMS: d.orAbsent("usual cost", 0.05, 3e5),
			Bytes: d.orAbsent("bytes", 1, 1e9), UsualBytes: d.orAbsent("usual bytes", 1, 1e9),
		}
	}
	e.UsualScopeRate, e.ServedRate = e.ScopeRate*d.orAbsent("usual load", 0.01, 2), e.ScopeRate*d.orAbsent("served", 0.01, 1)
	in.Rate = exactly(requests)
	if e.Scope != alert.ScopeOrigin {
		in.Measure = pick(d, "measure", "requests", "reads", "writes", "bytes", "time", "errors", "throttles")
	}
	if in.Measure == "bytes" || in.Measure == "time" {
		in.Rate = exactly(requests * d.between("each", 1, 1e6))
	}
	e.Capacity = in.Rate.Low * d.orAbsent("capacity", 0.01, 100)
	e.PartitionRate = in.Rate.Low * d.orAbsent("partition's load", 1, 100)
}

func (d drawer) harm(in *alert.Incident) {
	if in.Evidence.Lock != nil {
		in.Harm.Now = d.between("queue", 5, 5000)
		return
	}
	in.Harm = nil
	if in.Evidence.Hurts == alert.HurtsItself || in.Evidence.Hurts == alert.HurtsNobody {
		return
	}
	signal := pick(d, "signal", alert.SignalLatency, alert.SignalErrors, alert.SignalThrottles, alert.SignalCapacity, alert.SignalCPU, alert.SignalMisses)
	now := d.between("harm", 0.01, 1)
	switch signal {
	case alert.SignalLatency, alert.SignalMisses:
		now = d.between("harm", 0.05, 3e5)
	case alert.SignalCapacity:
		now = d.between("harm", 0.8, 100)
	}
	in.Harm = &alert.Harm{Signal: signal, Now: now, Usual: now * d.orAbsent("usual harm", 1e-4, 1), Share: d.orAbsent("reach", 1e-3, 1)}
}

// collected varies what only a collector gives.
func (d drawer) collected(in *alert.Incident) {
	e := &in.Evidence
	if e.Blame != nil {
		e.Blame.TimeShare = d.between("share of the busy time", 0.1, 1)
	}
	if in.Key != "" && StoreOf(in) == policy.Redis {
		in.Op, in.Caller = pick(d, "op", "", "GET", "HGETALL", "SORT", "INCR", "DEL", "EVAL", "FCALL", "PUBLISH"), pick(d, "caller", "", "10.0.0.7")
		e.Value = &alert.Value{Type: pick(d, "type", "", "hash", "stream"), Bytes: d.orAbsent("size", 1, 1e9), Items: uint64(d.orAbsent("items", 1, 1e7))}
	}
	if e.Lost != nil {
		count := func(label string) uint64 { return uint64(d.orAbsent(label, 1, 1e8)) }
		e.Lost = &alert.LostKeys{Evicted: count("evicted"), Expired: count("expired"), Deleted: count("deleted")}
	}
}

// Rename puts a text in place of each name that the incident has from a stranger.
func Rename(in *alert.Incident, text string) {
	e := &in.Evidence
	names := []*string{&in.Key, &in.Partition, &in.Tenant, &in.Family, &in.Prefix, &in.Client, &in.Version, &in.Caller, &in.Command, &in.Op}
	if e.Value != nil {
		names = append(names, &e.Value.Type)
	}
	if e.Prefix != nil {
		names = append(names, &e.Prefix.Name)
	}
	if e.Lock != nil {
		for _, s := range []*alert.Session{e.Lock.Blocker, e.Lock.Root} {
			if s != nil {
				names = append(names, &s.Application, &s.State, &s.Statement)
			}
		}
	}
	for _, name := range names {
		if *name != "" {
			*name = text
		}
	}
}

func (d drawer) groups(in *alert.Incident) {
	names := map[string]*string{
		"family": &in.Family, "prefix": &in.Prefix, "tenant": &in.Tenant, "client": &in.Client, "version": &in.Version, "caller": &in.Caller, "op": &in.Op,
	}
	fields := slices.Sorted(maps.Keys(names))
	for _, field := range fields {
		*names[field] = pick(d, field, "", "{"+field+"}")
	}
	chief := pick(d, "chief", fields...)
	in.Evidence.Blame.Field, *names[chief] = chief, "{"+chief+"}"
}
