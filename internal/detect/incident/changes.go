package incident

import (
	"cmp"
	"slices"
	"time"

	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

const (
	maxChanges     = 2000
	maxChangeBytes = 2 << 20
	maxSuspects    = 5
)

// Changes holds the recent ones, oldest first.
type Changes []correlate.Change

// AddChanges keeps changes, and updates the incidents that they explain.
func (m *Machine) AddChanges(arrived []correlate.Change, watermark int64) {
	if len(arrived) == 0 {
		return
	}
	for _, change := range arrived {
		m.Changes.add(change)
	}
	needed := reading.Moment(max(watermark, 0))
	for _, in := range m.Ledger.Open {
		if in.Onset.Began.Before(needed) {
			needed = in.Onset.Began
		}
	}
	// Older ones than any verdict needs are kept a while for the status page.
	if m.Changes.prune(needed.Add(-m.Limits.ChangeLookback - time.Hour)) {
		m.ReachedLimit("changes")
	}
	for _, in := range m.Ledger.Open {
		if suspects := m.suspects(in); !sameSuspects(suspects, in.Latest.Changes) {
			in.Latest.Changes = suspects
			m.Publish(&in.Latest)
		}
	}
}

// add counts the repeats of one change once, from its earliest start to its latest end.
func (c *Changes) add(change correlate.Change) {
	i := slices.IndexFunc(*c, func(known correlate.Change) bool { return known.ID == change.ID })
	if i >= 0 {
		known := (*c)[i]
		if known.At.Before(change.At) {
			change.At = known.At
		}
		if known.EndsAt.After(change.EndsAt) {
			change.EndsAt = known.EndsAt
		}
		*c = slices.Delete(*c, i, i+1)
	}
	i, _ = slices.BinarySearchFunc(*c, change, func(a, b correlate.Change) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.ID, b.ID)) })
	*c = slices.Insert(*c, i, change)
}

// prune drops what ended before a time, and reports whether the limits then cost more.
func (c *Changes) prune(before time.Time) (overflowed bool) {
	*c = slices.DeleteFunc(*c, func(change correlate.Change) bool { return change.At.Before(before) && change.EndsAt.Before(before) })
	size := 0
	for i, change := range slices.Backward(*c) {
		size += len(change.ID) + len(change.Title) + len(change.URL)
		for _, text := range slices.Concat(change.Keys, change.Sources) {
			size += len(text)
		}
		if len(*c)-i > maxChanges || size > maxChangeBytes {
			*c = slices.Delete(*c, 0, i+1)
			return true
		}
	}
	return false
}

// suspects ranks the changes against an incident. Evidence once found outlasts the change's place in memory.
func (m *Machine) suspects(in *incident) []correlate.Suspect {
	suspects := slices.DeleteFunc(append([]correlate.Suspect{}, in.Latest.Changes...), func(s correlate.Suspect) bool {
		return (s.Link != correlate.Evidence && !s.Coincides) || slices.ContainsFunc(*m.Changes, func(c correlate.Change) bool { return c.ID == s.ID })
	})
	suspects = append(suspects, correlate.Rank(*m.Changes, in.Onset, correlate.Thresholds{
		Lookback: m.Limits.ChangeLookback, Skew: m.Limits.ChangeSkew, Majority: m.Limits.BlameShare, VersionLead: m.Limits.VersionLead,
	})...)
	return slices.Clone(suspects[:min(len(suspects), maxSuspects)])
}

func sameSuspects(a, b []correlate.Suspect) bool {
	return slices.EqualFunc(a, b, func(x, y correlate.Suspect) bool {
		return x.ID == y.ID && x.Link == y.Link && x.Coincides == y.Coincides
	})
}
