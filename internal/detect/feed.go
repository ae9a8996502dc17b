package detect

import (
	"cmp"
	"slices"

	"github.com/keyheat/keyheat/internal/base/series"
)

const maxPendingSamples = 250_000

// pendingSamples wait for the windows that they fall in.
type pendingSamples struct {
	samples  []pendingSample
	weight   int // of those samples
	unsorted bool
}

type pendingSample struct {
	series.Sample
	offset int64
}

func (p *pendingSamples) push(sample series.Sample, offset int64) {
	if last := len(p.samples) - 1; last >= 0 && sample.UnixNano < p.samples[last].UnixNano {
		p.unsorted = true
	}
	p.samples = append(p.samples, pendingSample{sample, offset})
	p.weight += sample.Weight()
}

func (p *pendingSamples) inOrder() []pendingSample {
	if p.unsorted {
		slices.SortStableFunc(p.samples, func(a, b pendingSample) int { return cmp.Compare(a.UnixNano, b.UnixNano) })
		p.unsorted = false
	}
	return p.samples
}

func (d *Detector) queueSamples(samples []series.Sample, at Span) {
	for _, sample := range samples {
		if sample.UnixNano < d.state.Clock.SampledBefore {
			d.hold(sample) // a feed that runs behind the logs counts from when it comes
		} else {
			d.pending.push(sample, at.First)
		}
	}
	for d.pending.weight > maxPendingSamples {
		d.reachedLimit("pending_samples")
		d.applySamples(d.pending.inOrder()[len(d.pending.samples)/2].UnixNano + 1)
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
		d.pending.weight -= samples[0].Weight()
		samples = samples[1:]
	}
	d.pending.samples = samples
	d.state.Clock.SampledBefore = max(d.state.Clock.SampledBefore, before)
	d.state.Feed.Forget(before)
}

func (d *Detector) hold(sample series.Sample) {
	if sample.Kind == series.Unreachable { // it has been noted, and says nothing of the partition's load
		return
	}
	sample, ok := d.counters.Convert(sample)
	if ok && !d.state.Feed.Hold(sample) {
		d.reachedLimit("metric_series")
	}
}
