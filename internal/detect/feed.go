package detect

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/feed/metric"
	"github.com/keyheat/keyheat/internal/summary"
)

const (
	maxPendingSamples = 250_000
	// The more partitions there are, the fewer series each may add: in the end, one of each kind.
	maxSeriesPerPartition, sharedSeries = 64, int(metric.NumKinds) * summary.MaxPartitions

	heldIntervals   = 3
	assumedInterval = 20 * time.Second // until a series has shown its own
	maxInterval     = 5 * time.Minute
)

// feed holds each partition's latest samples from the metrics feed.
type feed map[string][]series

type series struct {
	ID       uint64        `json:"id"`
	Kind     metric.Kind   `json:"kind"`
	Value    float64       `json:"value"`
	At       int64         `json:"at"`
	Interval time.Duration `json:"interval"`
}

// gauges is what the feed says of one partition at one time.
type gauges struct {
	value [metric.NumKinds]float64
	known [metric.NumKinds]bool
	since [metric.NumKinds]int64 // the start of the time that the samples cover
}

// pendingSamples wait for the windows that they fall in.
type pendingSamples struct {
	samples  []pendingSample
	unsorted bool
}

type pendingSample struct {
	metric.Sample
	offset int64
}

func (p *pendingSamples) push(sample metric.Sample, offset int64) {
	if last := len(p.samples) - 1; last >= 0 && sample.UnixNano < p.samples[last].UnixNano {
		p.unsorted = true
	}
	p.samples = append(p.samples, pendingSample{sample, offset})
}

func (p *pendingSamples) inOrder() []pendingSample {
	if p.unsorted {
		slices.SortStableFunc(p.samples, func(a, b pendingSample) int { return cmp.Compare(a.UnixNano, b.UnixNano) })
		p.unsorted = false
	}
	return p.samples
}

func (d *Detector) queueSamples(samples []metric.Sample, at Span) {
	for _, sample := range samples {
		if sample.UnixNano < d.state.Clock.SampledBefore {
			d.hold(sample) // a feed that runs behind the logs counts from when it comes
		} else {
			d.pending.push(sample, at.First)
		}
	}
	if len(d.pending.samples) > maxPendingSamples {
		d.reachedLimit("pending_samples")
		d.applySamples(d.pending.inOrder()[len(d.pending.samples)-maxPendingSamples/2].UnixNano + 1)
	}
	if len(samples) > 0 && d.open.len() == 0 && !d.state.Clock.backlogged() {
		d.applySamples(d.state.Clock.Now - int64(2*d.source.Horizon)) // no logs are coming to meet them
	}
}

// applySamples lets the samples from before a time take effect.
func (d *Detector) applySamples(before int64) {
	samples := d.pending.inOrder()
	for len(samples) > 0 && samples[0].UnixNano < before {
		d.hold(samples[0].Sample)
		samples = samples[1:]
	}
	d.pending.samples = samples
	d.state.Clock.SampledBefore = max(d.state.Clock.SampledBefore, before)
	maps.DeleteFunc(d.state.Feed, func(_ string, all []series) bool {
		return !slices.ContainsFunc(all, func(s series) bool { return before-s.At < int64(heldIntervals*maxInterval) })
	})
}

func (d *Detector) hold(sample metric.Sample) {
	sample, ok := d.counters.Convert(sample)
	if !ok || !(sample.Value >= 0 && sample.Value < math.MaxInt64) {
		return
	}
	name, _ := alert.SpellKey(sample.Partition)
	all := d.state.Feed[name]
	i := slices.IndexFunc(all, func(s series) bool { return s.ID == sample.Series && s.Kind == sample.Kind })
	if i >= 0 {
		all[i].update(sample)
		return
	}
	room := min(maxSeriesPerPartition, sharedSeries/max(len(d.state.Feed), 1))
	if len(all) >= room {
		all = slices.DeleteFunc(all, func(s series) bool { return !s.holds(sample.UnixNano) })
		d.state.Feed[name] = all
	}
	if len(all) >= room || all == nil && len(d.state.Feed) >= summary.MaxPartitions {
		d.reachedLimit("metric_series")
		return
	}
	d.state.Feed[name] = append(all, series{sample.Series, sample.Kind, sample.Value, sample.UnixNano, assumedInterval})
}

func (s *series) update(sample metric.Sample) {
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

func (s *series) holds(at int64) bool { return at-s.At < int64(heldIntervals*s.Interval) }

// gauges joins a partition's series over a window.
func (f feed) gauges(name string, w *openWindow) (g gauges) {
	for _, s := range f[name] {
		if !s.holds(w.start) || s.At >= w.end {
			continue
		}
		g.since[s.Kind] = max(g.since[s.Kind], s.At-int64(s.Interval))
		if g.known[s.Kind] = true; s.Kind == metric.Throttles || s.Kind == metric.NetBytes {
			g.value[s.Kind] += s.Value
		} else {
			g.value[s.Kind] = max(g.value[s.Kind], s.Value)
		}
	}
	return g
}
