package detect

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/reason"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

const (
	// This much skipped time pages, since keyheat is then blind.
	skippedPages = time.Minute
	// The gap between two skipped windows of a quiet source counts as skipped, up to this long.
	longestSkippedGap = 10 * time.Second
)

// skipped is a run of windows on which the judge has panicked.
type skipped struct {
	Until  int64           `json:"until"` // the end of the latest
	Length time.Duration   `json:"length"`
	Notice *alert.Incident `json:"notice"`
}

// survive does some work on a window, and reports whether it came to its end. A panic must not end the
// process, since each replica in turn would fold the same window again. It changes no incident.
func (d *Detector) survive(w *openWindow, work func()) (ended bool) {
	ledger, updates := d.state.Ledger.Clone(), len(d.outcome.Updates)
	defer func() {
		if ended {
			return
		}
		d.outcome.Panic = describePanic(recover())
		d.state.Ledger, d.outcome.Updates, d.mergedFrom = ledger, d.outcome.Updates[:updates], nil
		d.dropSamples() // or the window's rows would fail the next ones too
		d.noteSkipped(w)
	}()
	work()
	return true
}

// describePanic leaves out any value but the runtime's own, since it may hold a key.
func describePanic(value any) string {
	if _, safe := value.(runtime.Error); !safe {
		value = fmt.Sprintf("a panic with a %T", value)
	}
	return fmt.Sprintf("%v\n%s", value, debug.Stack())
}

func (d *Detector) noteSkipped(w *openWindow) {
	s := &d.state.Skipped
	if s.Notice != nil && w.end <= s.Until {
		return
	}
	s.Length += d.limits.Window
	if s.Notice != nil && s.Until >= d.state.Clock.Watermark { // no window has been judged since the last
		s.Length += min(time.Duration(w.start-s.Until), longestSkippedGap)
	}
	s.Until = w.end
	d.raiseNoData(&s.Notice, reason.Skipped, w.start, w.end, wording.Skipped(s.Length))
	if s.Length >= skippedPages && s.Notice.Severity != alert.Page {
		s.Notice.Severity, s.Notice.At, s.Notice.Details = alert.Page, reading.Moment(w.end), []string{wording.Skipped(s.Length)}
		d.incidents.Publish(s.Notice)
	}
}

// noteJudged ends the run once windows have been judged again for resolve_after.
func (d *Detector) noteJudged(w *openWindow) {
	if s := &d.state.Skipped; s.Notice != nil && time.Duration(w.end-s.Until) >= d.limits.ResolveAfter {
		d.clearNoData(&s.Notice, w.end)
		*s = skipped{}
	}
}
