package detect

import (
	"slices"
	"time"

	"github.com/keyheat/keyheat/internal/detect/baseline"
	"github.com/keyheat/keyheat/internal/detect/harm"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

const (
	// A source that has gone silent must not hold its summaries back for ever.
	samplesLapse = 10 * time.Minute
	// A second's sample has this many rows while there is any sign of harm, and otherwise a quarter of that.
	harmRows, calmRows = summary.SampleRows / 2, summary.SampleRows / 8
	maxRowsKept        = 20_000 // in all of a source's samples
)

// recentHarm is what the last judgements leave for the next, since harm is told over many windows.
type recentHarm struct {
	Harm    harm.Memory     `json:"harm"`
	Ailing  bool            `json:"ailing,omitempty"` // the last window had a sign of harm
	Sampled []sampledWindow `json:"sampled,omitempty"`
	samples []*reading.Sample
}

// A sampledWindow is a judged window whose sample is still needed. The checkpoint
// holds this in place of the rows, and a refold takes the same sample again.
type sampledWindow struct {
	Start       int64 `json:"start"`
	FirstOffset int64 `json:"first_offset"`
	JudgedAfter int64 `json:"closed_after"` // the offset of a flush
	Rows        int   `json:"rows"`
}

func (h *recentHarm) clone() *recentHarm {
	return &recentHarm{Harm: h.Harm.Clone(), Ailing: h.Ailing, Sampled: slices.Clone(h.Sampled), samples: slices.Clone(h.samples)}
}

// keepSample adds that of the window in d.merged, and drops those that neither the baselines nor an examination can still need.
func (d *Detector) keepSample(h *recentHarm, w *openWindow) {
	perSecond, needed := float64(calmRows), max(baseline.Delay(&d.limits), harm.LargeWindow)
	if h.Ailing {
		perSecond, needed = harmRows, max(needed, harm.LongWindow)
	}
	rows := int(min(max(perSecond*d.limits.Window.Seconds(), calmRows/4), summary.SampleRows))
	h.samples = append(h.samples, reading.TakeSample(w.start, w.end, d.merged, d.source, rows))
	h.Sampled = append(h.Sampled, sampledWindow{w.start, w.firstOffset, d.state.Applied, rows})

	spent, kept := len(h.samples)-1, 0
	for ; spent > 0; spent-- {
		older := h.samples[spent-1]
		unlearnt := older.End > d.state.Usual.Until && time.Duration(h.samples[len(h.samples)-2].End-older.End) <= needed
		if kept += len(older.Rows); kept > maxRowsKept || (time.Duration(w.end-older.End) > needed && !unlearnt) {
			break
		}
	}
	h.samples = slices.Delete(h.samples, 0, spent)
	h.Sampled = slices.DeleteFunc(h.Sampled, func(old sampledWindow) bool { return old.Start < h.samples[0].Start })
}

func (h *recentHarm) dropSamples() { h.samples, h.Sampled = nil, nil }

// unsampled lists the windows whose samples a refold has yet to take again.
func (h *recentHarm) unsampled() []sampledWindow {
	if len(h.samples) == 0 {
		return h.Sampled
	}
	taken := len(h.Sampled)
	for taken > 0 && h.Sampled[taken-1].Start > h.samples[len(h.samples)-1].Start {
		taken--
	}
	return h.Sampled[taken:]
}

func (s *state) recentHarms() []*recentHarm {
	if s.Early == nil {
		return []*recentHarm{&s.recentHarm}
	}
	return []*recentHarm{&s.recentHarm, s.Early}
}

func (d *Detector) dropSamples() {
	for _, h := range d.state.recentHarms() {
		h.dropSamples()
	}
}

// resamples reports that a window's sample is to be taken again, at this offset or later.
func (d *Detector) resamples(start, offset int64) bool {
	awaited := func(s sampledWindow) bool { return s.Start == start && offset <= s.JudgedAfter }
	return slices.ContainsFunc(d.state.recentHarms(), func(h *recentHarm) bool { return slices.ContainsFunc(h.Sampled, awaited) })
}

// resample takes again the samples that had been taken by this flush, and drops the closed windows that held them.
func (d *Detector) resample(at Span) {
	for _, h := range d.state.recentHarms() {
		for _, s := range h.unsampled() {
			i, open := d.open.search(s.Start)
			if open && s.JudgedAfter <= at.Last {
				w := d.open.byStart[i]
				d.decode(w)
				h.samples = append(h.samples, reading.TakeSample(w.start, w.end, d.merged, d.source, s.Rows))
			}
		}
	}
	closed, _ := d.open.search(d.state.Clock.Watermark)
	for i := closed - 1; i >= 0; i-- {
		if !d.resamples(d.open.byStart[i].start, at.Last+1) {
			d.open.remove(i)
		}
	}
}
