package history

import (
	"time"

	"github.com/keyheat/keyheat/internal/state/status"
)

// RolledUpWithin is how far back the latest window answers for the moments that are still being rolled up.
const RolledUpWithin = 12 * time.Second

// A Moment is what is known of a source at one time. Each figure is the highest of any window between From and To.
type Moment struct {
	status.Snapshot
	From, To time.Time
}

// MomentOf returns the step that holds a time: the finest on record, of those no finer than one.
func (l *Loads) MomentOf(s status.Source, at time.Time, finest time.Duration, now time.Time) (Moment, bool) {
	if s.State == status.Live && s.At.Sub(at) < RolledUpWithin && at.After(l.Through(s.Source, now)) {
		return Moment{s.Snapshot, s.At, s.At}, true
	}
	r := l.StepAt(s.Source, at, finest, now)
	if r == nil { // coarse steps are stored later
		r = l.At(s.Source, at, now)
	}
	if r == nil {
		return Moment{}, false
	}
	return Moment{r.Peak, r.Start(), r.End()}, true
}
