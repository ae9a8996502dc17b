package detect

import (
	"slices"
	"time"

	"github.com/keyheat/keyheat/internal/summary/eventtime"
)

const (
	// How far ahead of keyheat's clock a sound host's may be.
	clockSlack   = 5 * time.Second
	maxEvictions = 1024
)

// An eviction records that strays were dropped, so that a refold drops them too.
type eviction struct {
	After int64 `json:"after"` // the offset of a flush
	From  int64 `json:"from"`  // the start of the first window dropped
}

func (d *Detector) lateness() time.Duration {
	if d.options.Replay {
		return d.source.Horizon
	}
	return d.source.Lateness
}

// overdue reports that the window has waited that long beyond its lateness.
func (d *Detector) overdue(w *openWindow, wait time.Duration) bool {
	return !d.options.Replay && d.state.Clock.Now >= w.due(d.state.Clock.Span)+int64(d.source.Lateness+wait)
}

// pastHorizon reports that the window has waited for the horizon while keyheat was running.
func (d *Detector) pastHorizon(w *openWindow) bool {
	return d.overdue(w, d.source.Horizon) && d.state.Clock.Now-d.state.Clock.Leapt >= int64(d.source.Horizon)
}

// stray reports a window of a few records, far ahead of every Kafka partition. Closing it
// would make all the records before it late.
func (d *Detector) stray(w *openWindow) bool {
	c := &d.state.Clock
	return w.records < d.limits.MinRecords && w.start > max(c.reached(), c.Watermark)+int64(d.source.Horizon)
}

// unheard reports a window that began after the last record came. All that it
// holds is from clocks that run ahead, so it shows nothing of its own time.
func (d *Detector) unheard(w *openWindow) bool {
	return !d.options.Replay && w.start > d.state.Supply.Heard+int64(clockSlack)
}

// outvoted reports a window that a slow clock has opened behind a complete one, which has far more
// records. Until the first such window closes, that clock would open ever more of them.
func (d *Detector) outvoted(w *openWindow) bool {
	i := slices.IndexFunc(d.open.byStart, func(later *openWindow) bool {
		return later.firstSeen < w.firstSeen && later.records >= max(2*w.records, d.limits.MinRecords)
	})
	return i >= 0 && !d.options.Replay && d.state.Clock.complete(d.open.byStart[i], d.lateness())
}

// judgeDue closes the windows that are complete or can wait no longer, and
// takes an early look at those that are overdue.
func (d *Detector) judgeDue() {
	c := &d.state.Clock
	d.evictStrays()
	for d.open.len() > 0 {
		oldest, full := d.open.byStart[0], d.open.full()
		if d.unheard(oldest) && d.overdue(oldest, 0) {
			c.damage(min(c.Now, d.open.newestStart()+int64(d.limits.Window)))
		}
		switch {
		case !full && (d.stray(oldest) || (d.unheard(oldest) && !d.pastHorizon(oldest))):
			return
		case c.complete(oldest, d.lateness()) || d.outvoted(oldest):
			d.state.Supply.Recovered = true
			if d.awaitsSenders() && !full {
				d.judgeOverdue()
				return
			}
			d.closeOldest(true)
		case full:
			d.reachedLimit("open_windows")
			d.closeOldest(d.options.Replay)
		case d.giveUp(oldest):
			d.closeOldest(false)
		default:
			d.judgeOverdue()
			return
		}
	}
}

// giveUp notes the Kafka partitions that are stalled, and reports that the window has waited for the horizon with none of them on its way.
func (d *Detector) giveUp(w *openWindow) bool {
	c, patience := &d.state.Clock, max(d.limits.NoDataAfter, forgetAfter)
	switch {
	case d.pastHorizon(w):
		d.noteStall(w, d.source.Horizon)
		return !c.catchingUp(w, d.lateness())
	case d.overdue(w, patience) && c.stuck(w, d.lateness(), patience):
		d.noteStall(w, patience)
	}
	return false
}

func (d *Detector) noteStall(w *openWindow, behind time.Duration) {
	s := &d.state.Supply
	s.StalledOn, _ = d.state.Clock.waitingFor(w, d.lateness())
	s.StalledBy, s.SinceStall, s.Recovered = behind, 0, false
}

// evictStrays makes room by rejecting the strays beyond the last real window.
func (d *Detector) evictStrays() {
	first := d.open.len()
	for d.open.full() && first > 0 && d.stray(d.open.byStart[first-1]) {
		first--
	}
	if first == d.open.len() {
		return
	}
	needed := d.oldestOffset()
	d.state.Evictions = slices.DeleteFunc(d.state.Evictions, func(e eviction) bool { return e.After < needed })
	if from := d.open.byStart[first].start; len(d.state.Evictions) < maxEvictions {
		d.state.Evictions = append(d.state.Evictions, eviction{d.state.Applied, from})
		d.reject(eventtime.Future, d.open.dropFrom(from))
	}
}

func (d *Detector) closeOldest(complete bool) {
	w := d.open.remove(0)
	d.applySamples(w.end)
	d.state.Clock.Completed = d.state.Clock.Completed || complete
	d.noteGap(w)
	if d.survive(w, func() { d.judge(w, complete) }) {
		d.noteJudged(w)
	} else {
		d.outcome.Skipped++
	}
	d.state.Clock.Watermark = w.end
	if d.state.Clock.PartialBefore <= w.end {
		d.state.Early = nil
	}
	if d.options.Judged != nil {
		d.options.Judged()
	}
}
