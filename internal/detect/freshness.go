package detect

import (
	"time"

	"github.com/keyheat/keyheat/internal/detect/incident"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// freshness says how old and how complete the data behind a window's updates is.
func (d *Detector) freshness(w *openWindow, basis reading.Basis) incident.Freshness {
	fresh := incident.Freshness{Backfill: d.backfill(w.end), Completeness: 1, LateShare: d.state.Supply.lateShare()}
	fresh.Short = basis == reading.Partial && d.state.Volume.counted(w.start)
	if basis != reading.Whole {
		fresh.WaitingFor, fresh.Completeness = d.state.Clock.waitingFor(w, d.lateness())
	}
	if !d.options.Replay {
		fresh.Age = max(time.Duration(d.state.Clock.Now-w.end), 0)
	}
	return fresh
}

// A key that was hot this long before the logs of the moment may well have cooled.
const staleAfter = 20 * time.Second

// stale reports a window that is older, at some time, than any ordinary wait would make it.
func (d *Detector) stale(end, now int64) bool {
	return time.Duration(now-end) > d.source.Lateness+d.state.Clock.Span+d.limits.PartialAfter+staleAfter
}

// backfill reports a window from old logs, while newer ones are on their way. Logs that
// are merely behind, and stay so, are the newest that there are.
func (d *Detector) backfill(end int64) bool {
	c := &d.state.Clock
	if d.options.Replay || !d.stale(end, c.Now) {
		return false
	}
	pastHorizon := time.Duration(c.Now-end) > d.source.Lateness+d.source.Horizon+time.Minute
	return d.gaining() || c.justLeapt() || (pastHorizon && c.backlogged())
}

// gaining reports that event time is catching up with the wall clock, by more than one batch of logs would.
func (d *Detector) gaining() bool { return d.state.Clock.Gain > d.longestBatch() }

// gain notes event time that the Kafka partitions have passed. Little is carried over, so that gaining ends with the backlog.
func (d *Detector) gain(passed time.Duration) {
	const carriedOver = 10 * time.Second
	c := &d.state.Clock
	c.Gain = min(c.Gain+passed, d.longestBatch()+carriedOver)
}

func (d *Detector) longestBatch() time.Duration {
	return d.source.Lateness + d.state.Clock.Span + d.limits.Window
}

// overtaken reports a window in a backlog that some Kafka partition has left far behind.
func (d *Detector) overtaken(end int64) bool {
	c := &d.state.Clock
	return c.backlogged() && d.stale(end, c.reached())
}
