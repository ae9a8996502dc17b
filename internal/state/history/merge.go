package history

import (
	"cmp"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/state/status"
)

// merge takes in another roll-up from within its step. To do that twice changes nothing.
func (r *RollUp) merge(other *RollUp) {
	if other.First.Before(r.First) {
		r.First = other.First
	}
	r.Worst = new(r.Vitals().Max(other.Vitals()))
	r.absorb(&other.Peak)
}

func (r *RollUp) absorb(s *status.Snapshot) {
	peak := &r.Peak
	if !s.At.Before(peak.At) {
		peak.At, peak.Capacity, peak.Usual, peak.NoBaseline = s.At, s.Capacity, s.Usual, s.NoBaseline
	}
	for _, m := range measure.All {
		peak.Keys[m] = mergeKeys(peak, s, m)
	}
	peak.Total, peak.Mean = highest(peak.Total, s.Total), highest(peak.Mean, s.Mean)
	peak.KeyError, peak.Unlisted = highest(peak.KeyError, s.KeyError), highest(peak.Unlisted, s.Unlisted)
	peak.HitRate, peak.Imprecise = max(peak.HitRate, s.HitRate), peak.Imprecise || s.Imprecise
	peak.DistinctKeys, peak.DistinctTenants = max(peak.DistinctKeys, s.DistinctKeys), max(peak.DistinctTenants, s.DistinctTenants)
	peak.PartitionCount = max(peak.PartitionCount, s.PartitionCount)
	peak.Work, peak.WorkKeys = max(peak.Work, s.Work), mergeWorkKeys(peak.WorkKeys, s.WorkKeys)
	peak.Groups = mergeGroups(peak.Groups, s.Groups)
	peak.Partitions = mergePartitions(peak.Partitions, s.Partitions)
	peak.Changes = status.MergeChanges(s.Changes, peak.Changes)
	r.trim(tiers[r.tier()].size)
}

func highest(x, y measure.Rates) measure.Rates {
	for m := range x {
		x[m] = max(x[m], y[m])
	}
	return x
}

// mergeKeys allows a key as much, where it is not listed, as an unlisted key can have had there.
func mergeKeys(x, y *status.Snapshot, m measure.Measure) (keys []status.Key) {
	for _, k := range x.Keys[m] {
		other, _ := y.Bounds(k.Key, k.KeyBase64, m)
		if other.Low > k.Low {
			k.Low, k.Partition = other.Low, other.Partition
		}
		k.High = max(k.High, other.High)
		keys = append(keys, k)
	}
	for _, k := range y.Keys[m] {
		if other, listed := x.Bounds(k.Key, k.KeyBase64, m); !listed {
			k.High = max(k.High, other.High)
			keys = append(keys, k)
		}
	}
	slices.SortFunc(keys, heaviestFirst)
	return keys
}

func heaviestFirst(x, y status.Key) int {
	return cmp.Or(cmp.Compare(y.Low, x.Low), strings.Compare(x.Key, y.Key))
}

// mergeWorkKeys keeps each key's highest estimate.
func mergeWorkKeys(x, y []status.Key) (keys []status.Key) {
	for _, k := range slices.SortedStableFunc(slices.Values(slices.Concat(x, y)), heaviestFirst) {
		if !slices.ContainsFunc(keys, func(kept status.Key) bool { return kept.Key == k.Key && kept.KeyBase64 == k.KeyBase64 }) {
			keys = append(keys, k)
		}
	}
	return keys
}

func mergeGroups(groups, others []status.Group) []status.Group {
	for _, other := range others {
		i := slices.IndexFunc(groups, func(g status.Group) bool { return sameGroup(g, other) })
		if i < 0 {
			groups = append(groups, other)
		} else {
			groups[i].Rates = highest(groups[i].Rates, other.Rates)
		}
	}
	return groups
}

func sameGroup(x, y status.Group) bool {
	return x.Of == y.Of && x.Name == y.Name && x.NameBase64 == y.NameBase64
}

func mergePartitions(partitions, others []status.Partition) []status.Partition {
	for _, other := range others {
		i := slices.IndexFunc(partitions, func(p status.Partition) bool { return p.Name == other.Name })
		if i < 0 {
			partitions = append(partitions, other)
			continue
		}
		p := &partitions[i]
		p.Rates, p.HitRate, p.Strained = highest(p.Rates, other.Rates), max(p.HitRate, other.HitRate), p.Strained || other.Strained
		p.LatencyMS, p.UsualLatencyMS = higher(p.LatencyMS, other.LatencyMS), higher(p.UsualLatencyMS, other.UsualLatencyMS)
		p.LatencyP99MS, p.CPU = higher(p.LatencyP99MS, other.LatencyP99MS), higher(p.CPU, other.CPU)
	}
	return partitions
}

func higher(x, y *float64) *float64 {
	if x == nil || (y != nil && *y > *x) {
		return y
	}
	return x
}
