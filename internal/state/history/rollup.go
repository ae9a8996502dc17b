package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/stored"
	"github.com/keyheat/keyheat/internal/state/status"
)

const maxRollUpBytes = 64 << 10

// A size is how much a roll-up lists: keys for each measure, and groups for each kind and measure.
type size struct{ keys, groups, partitions, changes int }

var (
	brief = size{10, 3, 16, 10}
	whole = size{status.MaxKeys, status.MaxGroups, status.MaxPartitions, 20}
)

func (s size) halved() size { return size{s.keys / 2, s.groups / 2, s.partitions / 2, s.changes / 2} }

// A tier keeps a roll-up of each step, for a span.
type tier struct {
	step, span time.Duration
	size       size
}

// tiers go from the finest. Each step divides the next. The review's lists all that a status does.
// The last is brief, so that 100 sources still keep their week.
var tiers = [...]tier{{10 * time.Second, time.Hour, brief}, {time.Minute, day, brief}, {15 * time.Minute, 7 * day, whole}, {6 * time.Hour, 7 * day, brief}}

// A new field needs no new version, by the rules of a status.Snapshot.
var rollUpFormat = stored.Format{Name: "roll-up", Letter: 'H', Version: 1}

// A RollUp holds the peaks of the windows that ended in one step.
type RollUp struct {
	Step  time.Duration `json:"step_ns"`
	First time.Time     `json:"first"` // the end of its first window; Peak.At is that of its last
	// Peak has the highest value of each figure, so two figures may be from different windows.
	// A key's highest rate in any window lies within its bounds. Usual is that of the last window.
	// Its changes are those that came into force, or became known, in the step.
	Peak status.Snapshot `json:"peak"`

	// The first roll-ups lack these two, so read them with Vitals and MostGroups.
	Worst      *status.Vitals `json:"worst,omitempty"`
	GroupLimit int            `json:"group_limit,omitempty"`
}

// rollUpOf is that of one window, to be merged into others. It shares the snapshot's lists.
func rollUpOf(s *status.Snapshot) *RollUp {
	return &RollUp{Step: tiers[0].step, First: s.At, Peak: *s, Worst: new(s.Vitals())}
}

// Vitals returns the worst of any window. Where that was not stored, the peaks give an estimate.
func (r *RollUp) Vitals() status.Vitals {
	if r.Worst == nil {
		return r.Peak.Vitals()
	}
	return *r.Worst
}

// MostGroups is how many groups of one kind it may list for each measure.
func (r *RollUp) MostGroups() int { return cmp.Or(r.GroupLimit, brief.groups) }

// End is that of its step.
func (r *RollUp) End() time.Time { return endOf(r.Peak.At, r.Step) }

// Start is that of its step.
func (r *RollUp) Start() time.Time { return r.End().Add(-r.Step) }

func endOf(at time.Time, step time.Duration) time.Time { return at.Add(step - 1).Truncate(step).UTC() }

func (r *RollUp) tier() int {
	return slices.IndexFunc(tiers[:], func(t tier) bool { return t.step == r.Step })
}

func (t tier) expired(end, now time.Time) bool { return now.Sub(end) > t.span }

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
	slices.SortFunc(keys, func(x, y status.Key) int { return cmp.Or(cmp.Compare(y.Low, x.Low), strings.Compare(x.Key, y.Key)) })
	return keys
}

// mergeWorkKeys keeps each key's highest estimate.
func mergeWorkKeys(x, y []status.Key) (keys []status.Key) {
	heaviestFirst := func(x, y status.Key) int { return cmp.Or(cmp.Compare(y.Low, x.Low), strings.Compare(x.Key, y.Key)) }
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

func (r *RollUp) trim(to size) {
	peak := &r.Peak
	var leaders []status.Group
	for _, m := range measure.All {
		listed := min(len(peak.Keys[m]), to.keys)
		for _, k := range peak.Keys[m][listed:] {
			peak.Unlisted[m] = max(peak.Unlisted[m], k.High)
		}
		peak.Keys[m] = peak.Keys[m][:listed]
		for _, of := range status.GroupKinds {
			top := peak.TopGroups(of, m)
			leaders = mergeGroups(leaders, top[:min(len(top), to.groups)])
		}
	}
	peak.Groups, r.GroupLimit, peak.Changes = leaders, to.groups, peak.Changes[:min(len(peak.Changes), to.changes)]
	peak.WorkKeys, peak.Usual.Classes = peak.WorkKeys[:min(len(peak.WorkKeys), to.keys)], peak.Usual.Classes[:min(len(peak.Usual.Classes), to.keys, brief.keys)]
	slices.SortFunc(peak.Partitions, func(x, y status.Partition) int {
		return cmp.Or(peak.HeatOf(y).Compare(peak.HeatOf(x)), strings.Compare(x.Name, y.Name))
	})
	peak.Partitions = peak.Partitions[:min(len(peak.Partitions), to.partitions)]
}

// A Record is a roll-up, or a spell of harm, as it is stored.
type Record struct {
	// Key is that of the roll-ups that it replaces: earlier ones of its step, and one that has expired.
	Key   string
	Value []byte
}

// record lists less if the names are too long.
func (r *RollUp) record() (Record, error) {
	t := tiers[r.tier()]
	slots := int64(t.span/t.step) + 2
	seconds := int64(t.step.Seconds())
	key := fmt.Sprintf("%s#%d#%d", r.Peak.Source, seconds, r.End().Unix()/seconds%slots)
	for less := t.size.halved(); ; less = less.halved() {
		value, err := stored.Pack(rollUpFormat, r)
		if err != nil || len(value) <= maxRollUpBytes {
			return Record{key, value}, err
		}
		r.trim(less)
	}
}

// decode's error wraps stored.ErrCorrupt or stored.ErrNewer.
func decode(value []byte) (*RollUp, error) {
	r := &RollUp{}
	err := stored.Unpack(rollUpFormat, value, r)
	return r, err
}
