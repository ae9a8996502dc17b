package detect

import (
	"time"

	"github.com/keyheat/keyheat/internal/detect/harm"
	"github.com/keyheat/keyheat/internal/detect/incident"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// judgeOverdue takes an early look, in order, at the windows that have waited too long for a Kafka partition.
func (d *Detector) judgeOverdue() {
	c := &d.state.Clock
	next, _ := d.open.search(c.PartialBefore)
	windows, count, reached := d.open.byStart[next:], 0, c.reached()
	for i, w := range windows {
		// A window that only a lagging Kafka partition has opened does not hold up those that the others have reached.
		nextInLine := i == count && !d.stray(w) && !d.unheard(w)
		if d.overdue(w, d.earlyAfter()) && (w.start <= reached || nextInLine) {
			count = i + 1
		}
	}
	for _, w := range windows[:count] {
		d.judgeEarly(w)
	}
}

// earlyAfter does not wait out a collector's overdue poll, since its probes show the harm meanwhile.
func (d *Detector) earlyAfter() time.Duration {
	const longestPoll = 3 * time.Second
	if d.source.Collected() {
		return min(d.limits.PartialAfter, longestPoll-d.state.Clock.Span)
	}
	return d.limits.PartialAfter
}

// judgeEarly looks at what has come of a window. Old logs from a backlog get no look:
// it would open incidents that cannot resolve until all of the backlog has been read.
func (d *Detector) judgeEarly(w *openWindow) {
	s := &d.state
	if w.start < s.Clock.PartialBefore {
		return
	}
	if !d.backfill(w.end) && !d.overtaken(w.end) {
		if s.Early == nil {
			s.Early = s.clone()
		}
		d.survive(w, func() { d.track(d.readEarly(w, s.Early), w, s.Early, incident.NoDearth) })
	}
	s.Clock.PartialBefore = w.end
}

// unwell reports a sign of harm in what has come of a window.
func (d *Detector) unwell(w *openWindow) (unwell bool) {
	d.survive(w, func() { unwell = harm.Unwell(d.readEarly(w, &recentHarm{}), &d.state.Usual) })
	return unwell
}

func (d *Detector) readEarly(w *openWindow, recent *recentHarm) *reading.Reading {
	// The feed cannot go back, so it waits for the Kafka partitions.
	fed := d.state.Volume.counted(w.start)
	if fed {
		d.applySamples(w.end)
	}
	d.merge(w)
	return d.read(w, reading.Partial, fed, recent)
}
