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
