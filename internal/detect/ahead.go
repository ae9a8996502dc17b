package detect

import (
	"github.com/keyheat/keyheat/internal/detect/harm"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// Each window that is looked ahead to is decoded once more.
const maxWindowsAhead = 16

// lookAhead gives the keys so far of the nth window after one, which is decoded only if it is asked for.
// A file has no hurry, and nor has a backlog.
func (d *Detector) lookAhead(w *openWindow, basis reading.Basis) harm.Ahead {
	if d.options.Replay || basis != reading.Whole || d.backfill(w.end) {
		return func(int) []summary.Key { return nil }
	}
	decoded := map[int][]summary.Key{}
	return func(nth int) []summary.Key {
		i, open := d.open.search(w.start + int64(nth)*int64(d.limits.Window))
		if open && nth <= maxWindowsAhead && decoded[nth] == nil {
			merged := summary.NewWindow()
			d.decodeInto(merged, d.open.byStart[i])
			decoded[nth] = merged.Keys()
		}
		return decoded[nth]
	}
}
