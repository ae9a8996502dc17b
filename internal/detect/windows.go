package detect

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/summary"
)

const (
	// Past either of these, the oldest window is judged without waiting.
	maxOpenWindows = 8192
	maxOpenBytes   = 64 << 20
	// Past either of these, a window's parts are merged into one.
	maxLooseParts = 256
	maxLooseBytes = 4 << 20
	// A window that must wait is merged sooner, since hundreds may queue behind it.
	maxWaitingBytes = 128 << 10
)

// An openWindow holds a window's summaries, still encoded, until it is complete.
type openWindow struct {
	start, end  int64
	firstSeen   int64 // by the wall clock
	firstOffset int64
	records     uint64
	parts       []summary.Part
	bytes       int
}

type openWindows struct {
	byStart []*openWindow
	bytes   int
}

func (o *openWindows) len() int { return len(o.byStart) }

func (o *openWindows) search(start int64) (int, bool) {
	return slices.BinarySearchFunc(o.byStart, start, func(w *openWindow, start int64) int { return cmp.Compare(w.start, start) })
}

func (o *openWindows) newestStart() int64 {
	if o.len() == 0 {
		return beforeAllEvents
	}
	return o.byStart[o.len()-1].start
}

func (o *openWindows) remove(i int) *openWindow {
	w := o.byStart[i]
	o.byStart, o.bytes = slices.Delete(o.byStart, i, i+1), o.bytes-w.bytes
	return w
}

func (d *Detector) keep(part summary.Part, flush *summary.Flush, at Span) {
	start := summary.WindowStart(part.Start, d.limits.Window)
	i, found := d.open.search(start)
	if !found {
		w := &openWindow{start: start, end: start + int64(d.limits.Window), firstSeen: flush.Wall, firstOffset: at.First}
		d.open.byStart = slices.Insert(d.open.byStart, i, w)
	}
	w := d.open.byStart[i]
	part.Data = bytes.Clone(part.Data)
	w.parts, w.records, w.firstOffset = append(w.parts, part), w.records+part.Records, min(w.firstOffset, at.First)
	w.bytes += len(part.Data)
	d.open.bytes += len(part.Data)
	if len(w.parts) > maxLooseParts || w.bytes-len(w.parts[0].Data) > maxLooseBytes {
		d.merge(w)
		d.compact(w)
	}
}

// merge decodes all of a window's parts into d.merged.
func (d *Detector) merge(w *openWindow) {
	for i, part := range w.parts {
		into := d.decoded
		if i == 0 {
			into = d.merged
		}
		if into.Decode(part) != nil {
			d.outcome.Corrupt++
			d.state.Clock.DamagedBefore = max(d.state.Clock.DamagedBefore, w.end)
		} else if i > 0 {
			d.merged.Merge(into)
		}
	}
}

// compact puts d.merged in place of the window's parts.
func (d *Detector) compact(w *openWindow) {
	part := d.merged.Seal(w.start)
	d.open.bytes += len(part.Data) - w.bytes
	w.parts, w.bytes = []summary.Part{part}, len(part.Data)
}

func (d *Detector) lateness() time.Duration {
	if d.options.Replay {
		return d.source.Horizon
	}
	return d.source.Lateness
}

// overdue reports that the window has waited that long beyond its lateness.
func (d *Detector) overdue(w *openWindow, wait time.Duration) bool {
	return !d.options.Replay && d.state.Clock.Now >= max(w.end, w.firstSeen)+int64(d.source.Lateness+wait)
}

// stray reports a window of a few records, far ahead of every lane. Closing it
// would make all the records before it late.
func (d *Detector) stray(w *openWindow) bool {
	return w.records < d.limits.MinRecords && w.start > d.state.Clock.reached()+int64(d.source.Horizon)
}

// judgeDue closes the windows that are complete or can wait no longer, and
// takes an early look at those that are overdue.
func (d *Detector) judgeDue() {
	c := &d.state.Clock
	for d.open.len() > 0 {
		oldest, last := d.open.byStart[0], d.open.len()-1
		full := d.open.len() > maxOpenWindows || d.open.bytes > maxOpenBytes
		switch {
		case full && d.stray(d.open.byStart[last]):
			d.reject(ingest.Future, d.open.remove(last).records)
		case d.stray(oldest) && !full:
			return
		case c.complete(oldest, d.lateness()):
			d.closeOldest(true)
		case full:
			d.reachedLimit("open_windows")
			d.closeOldest(d.options.Replay)
		case d.overdue(oldest, d.source.Horizon):
			stalled, _ := c.waitingFor(oldest, d.lateness())
			d.state.Supply.stall(stalled)
			d.closeOldest(false)
		default:
			d.judgeOverdue()
			return
		}
	}
}

func (d *Detector) closeOldest(complete bool) {
	w := d.open.remove(0)
	d.merge(w)
	d.applySamples(w.end)
	basis := abandoned
	if complete && w.start >= d.state.Clock.DamagedBefore {
		basis = whole
	}
	d.judge(w, basis)
	d.state.Clock.Watermark = w.end
	if d.options.Judged != nil {
		d.options.Judged()
	}
}

func (d *Detector) judgeOverdue() {
	next, _ := d.open.search(d.state.Clock.PartialBefore)
	for _, w := range d.open.byStart[next:] {
		if !d.overdue(w, d.limits.PartialAfter) || d.stray(w) {
			return
		}
		d.merge(w)
		d.judge(w, partial)
		if d.state.Clock.PartialBefore = w.end; w.bytes > maxWaitingBytes {
			d.compact(w)
		}
	}
}

// judge reaches verdicts on d.merged, and brings the incidents up to date.
func (d *Detector) judge(w *openWindow, basis basis) {
	r := d.read(w, basis)
	findings := r.findings()
	if basis != partial {
		d.noteGap(r)
	}
	d.track(r, findings)
	if basis == whole {
		d.state.Baselines.learn(r, d.troubled(findings))
	}
	if basis != partial && d.options.Judged != nil {
		d.latest = r.snapshot()
	}
}
