package detect

import (
	"time"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/eventtime"
	"github.com/keyheat/keyheat/internal/summary/flush"
)

func (d *Detector) refold(f *flush.Flush, at Span) {
	for _, part := range f.Parts {
		sampled := d.limits.Window%f.Window == 0 && d.resamples(summary.WindowStart(part.Start, d.limits.Window), at.Last)
		if sampled || d.unusable(part, f) == "" {
			d.keep(part, f, at)
		}
	}
	for _, sample := range f.Samples {
		if sample.UnixNano >= d.state.Clock.SampledBefore {
			d.pending.push(sample, at.First)
		}
	}
	for _, e := range d.state.Evictions {
		if e.After == at.Last {
			d.open.dropFrom(e.From)
		}
	}
	d.resample(at)
	d.compactWaiting(f)
}

// accept folds a flush's parts into their windows, and returns how many records they held.
func (d *Detector) accept(f *flush.Flush, at Span) (accepted uint64) {
	var backlog uint64
	for _, part := range f.Parts {
		why := d.unusable(part, f)
		if why != "" {
			d.reject(why, part.Records)
			if why == eventtime.Late && part.Records > 0 {
				d.noteLate(part)
			}
			continue
		}
		d.keep(part, f, at)
		accepted += part.Records
		if d.state.Volume.counted(part.Start) {
			backlog += part.Records
		}
	}
	if accepted > 0 {
		d.state.Supply.Heard = d.state.Clock.Now
	}
	d.noteBacklog(backlog, accepted-backlog)
	d.state.Supply.reject(f.RejectedAs, f.Rejected)
	if f.RejectedAs == eventtime.Future {
		d.state.Skew.Future += f.Rejected
	}
	return accepted
}

// noteLate works out the lateness that would have kept a part.
func (d *Detector) noteLate(part flush.Part) {
	c, s := &d.state.Clock, &d.state.Supply
	behind := time.Duration(max(c.reached(), c.Watermark+int64(d.source.Lateness)) - part.Start)
	d.state.Skew.vote(behind, part.Records)
	needed := behind.Truncate(time.Second) + time.Second
	if needed > d.source.Horizon {
		d.outcome.BeyondHorizon = max(d.outcome.BeyondHorizon, needed)
		s.BeyondHorizon += part.Records
		return
	}
	d.outcome.NeededLateness = max(d.outcome.NeededLateness, needed)
	s.NeededLateness = max(s.NeededLateness, needed)
}

// unusable says why a part cannot be folded. One that is lost to a change of
// window leaves a hole, which must not be taken for calm.
func (d *Detector) unusable(part flush.Part, f *flush.Flush) ingest.Reason {
	switch c := &d.state.Clock; {
	case part.Start+int64(f.Window) <= c.Watermark && d.limits.Window%f.Window == 0:
		return eventtime.Late
	case d.limits.Window%f.Window != 0, summary.WindowStart(part.Start, d.limits.Window) < c.Watermark:
		c.damage(part.Start + int64(f.Window))
		return WindowChanged
	}
	return ""
}

func (d *Detector) reject(why ingest.Reason, records uint64) {
	if records == 0 { // the start of a summed record, which counts where it ends
		return
	}
	if d.outcome.Rejected == nil {
		d.outcome.Rejected = map[ingest.Reason]uint64{}
	}
	d.outcome.Rejected[why] += records
	d.state.Supply.reject(why, records)
}
