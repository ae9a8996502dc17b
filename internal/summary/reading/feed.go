package reading

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/summary"
)

const (
	// The more partitions there are, the fewer series each may add: in the end, one of each kind.
	maxSeriesPerPartition, sharedSeries = 64, int(series.FeedKinds) * summary.MaxPartitions

	heldIntervals   = 3
	assumedInterval = 20 * time.Second // until a series has shown its own
	maxInterval     = 5 * time.Minute
)

// Feed holds each partition's latest samples from the metrics feed.
type Feed map[string][]heldSeries

type heldSeries struct {
	ID       uint64        `json:"id"`
	Kind     series.Kind   `json:"kind"`
	Value    float64       `json:"value"`
	At       int64         `json:"at"`
	Interval time.Duration `json:"interval"`
}

// Gauges are what the feed says of one partition at one time.
type Gauges struct {
	Value [series.NumKinds]float64
	Known [series.NumKinds]bool
	Since [series.NumKinds]int64 // the start of the time that the samples cover
	At    [series.NumKinds]int64 // when the latest was taken
}

// Hold takes a sample, unless there is no room for its series.
func (f Feed) Hold(sample series.Sample) (fits bool) {
	if !(sample.Value >= 0 && sample.Value < math.MaxInt64) {
		return true
	}
	name, _ := phrase.SpellKey(sample.Partition)
	all := f[name]
	i := slices.IndexFunc(all, func(s heldSeries) bool { return s.ID == sample.Series && s.Kind == sample.Kind })
	if i >= 0 {
		all[i].update(sample)
		return true
	}
	room := min(maxSeriesPerPartition, sharedSeries/max(len(f), 1))
	if len(all) >= room {
		all = slices.DeleteFunc(all, func(s heldSeries) bool { return !s.holds(sample.UnixNano) })
		f[name] = all
	}
	if len(all) >= room || (all == nil && len(f) >= summary.MaxPartitions) {
		return false
	}
	f[name] = append(all, heldSeries{sample.Series, sample.Kind, sample.Value, sample.UnixNano, assumedInterval})
	return true
}

func (s *heldSeries) update(sample series.Sample) {
	gap := time.Duration(sample.UnixNano - s.At)
	if gap < 0 {
		return
	}
	if gap > 0 {
		// One long gap is an outage, or a series that is sent only when it is not zero.
		s.Interval = min(gap, heldIntervals*max(s.Interval, time.Second), maxInterval)
	}
	s.Value, s.At = sample.Value, sample.UnixNano
}

func (s *heldSeries) holds(at int64) bool { return at-s.At < int64(heldIntervals*s.Interval) }

// gauges joins a partition's series over a window.
func (f Feed) gauges(name string, w Window) (g Gauges) {
	for _, s := range f[name] {
		if !s.holds(w.Start) || s.At >= w.End {
			continue
		}
		g.Since[s.Kind] = max(g.Since[s.Kind], s.At-int64(s.Interval))
		g.At[s.Kind] = max(g.At[s.Kind], s.At)
		g.Known[s.Kind] = true
		if s.Kind == series.Throttles || s.Kind == series.NetBytes {
			g.Value[s.Kind] += s.Value
		} else {
			g.Value[s.Kind] = max(g.Value[s.Kind], s.Value)
		}
	}
	return g
}

// Forget drops the partitions whose samples had all lapsed by then.
func (f Feed) Forget(at int64) {
	maps.DeleteFunc(f, func(_ string, all []heldSeries) bool {
		return !slices.ContainsFunc(all, func(s heldSeries) bool { return at-s.At < int64(heldIntervals*maxInterval) })
	})
}
