package subject

import (
	"slices"
	"strings"

	"github.com/keyheat/keyheat/internal/base/glob"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/state/status"
)

// A Rate bounds a subject's load a second. A group's bounds are estimates.
type Rate struct {
	Low, High float64
	// Listed says that the subject was among the heaviest. If it was not, Low is 0.
	Listed bool
	// Known is false if the snapshot cannot bound it.
	Known     bool
	Partition string // of a key
}

// Ranked reports that snapshots hold figures for subjects of this kind.
func (s Subject) Ranked() bool {
	return s.Of == OfKey || s.Of == OfPartition || s.Of == OfVersion || slices.Contains(status.GroupKinds, s.Of)
}

// RateIn looks the subject up in a snapshot that lists up to mostGroups groups of each kind in each measure.
func (s Subject) RateIn(snapshot *status.Snapshot, m measure.Measure, mostGroups int) Rate {
	switch {
	case !s.Ranked() || !snapshot.Shows(m):
		return Rate{}
	case s.Of == OfKey:
		row, listed := snapshot.LookUp(s.Name, s.KeyBase64, m)
		return Rate{row.Low, row.High, listed, true, row.Partition}
	case s.Of == OfPartition:
		i := slices.IndexFunc(snapshot.Partitions, func(p status.Partition) bool { return p.Name == s.Name })
		if i < 0 {
			return Rate{Known: len(snapshot.Partitions) >= snapshot.PartitionCount}
		}
		rate := snapshot.Partitions[i].Rates[m]
		return Rate{Low: rate, High: rate, Listed: true, Known: true}
	}
	return s.groupRate(snapshot, m, mostGroups)
}

func (s Subject) groupRate(snapshot *status.Snapshot, m measure.Measure, mostGroups int) Rate {
	rate := Rate{Known: true}
	for _, g := range snapshot.Groups {
		switch listed := Group(g.Of, g.Name); {
		case listed == s:
			return Rate{Low: g.Rates[m], High: g.Rates[m], Listed: true, Known: true}
		case s.Covers(listed):
			rate.Low, rate.High, rate.Listed = rate.Low+g.Rates[m], rate.High+g.Rates[m], true
		case listed.Covers(s): // a rule's pattern may be part of a family
			rate.Known = false
		}
	}
	if rate.Listed || !rate.Known {
		rate.Known = rate.Listed
		return rate
	}
	kind := s.Of
	if kind == OfVersion {
		kind = status.OfClient
	}
	if top := snapshot.TopGroups(kind, m); len(top) >= mostGroups {
		rate.High = top[mostGroups-1].Rates[m]
	}
	return rate
}

// Holds reports that a key is in this family, prefix or partition, as far as its name and its row show.
func (s Subject) Holds(k status.Key) bool {
	switch {
	case s.Of == status.OfFamily:
		return glob.Match(s.Name, k.Key)
	case s.Of == OfPrefix && strings.HasPrefix(s.Name, "{") && strings.HasSuffix(s.Name, "}"): // a hash tag
		return strings.Contains(k.Key, s.Name)
	case s.Of == OfPrefix:
		return strings.HasPrefix(k.Key, s.Name)
	}
	return s.Of == OfPartition && k.Partition == s.Name
}
