package detect

import (
	"maps"
	"math"
	"slices"

	"github.com/keyheat/keyheat/internal/base/stored"
	"github.com/keyheat/keyheat/internal/detect/baseline"
)

// The checkpoint is JSON, so a new field needs no new version. Version 3 has baselines of another kind.
var checkpointFormat = stored.Format{Name: "checkpoint", Letter: 'C', Version: 3}

// Checkpoint returns all that another detector needs to carry on. Store it
// together with the updates that Take has returned. unread is the first offset
// of the summaries that Apply has not yet been given.
func (d *Detector) Checkpoint(unread int64) ([]byte, error) {
	d.state.Refold = min(unread, d.oldestOffset())
	return stored.Pack(checkpointFormat, &d.state)
}

// oldestOffset is that of the first flush with a part or a metric that is still needed.
func (d *Detector) oldestOffset() int64 {
	oldest := int64(math.MaxInt64)
	for _, w := range d.open.byStart {
		oldest = min(oldest, w.firstOffset)
	}
	for _, sample := range d.pending.samples {
		oldest = min(oldest, sample.offset)
	}
	for _, h := range d.state.recentHarms() {
		for _, w := range h.Sampled {
			oldest = min(oldest, w.FirstOffset)
		}
	}
	return oldest
}

// Restore puts a checkpoint into a new detector, and returns the offset from
// which to give it the summaries again. After an error the detector is still new.
func (d *Detector) Restore(checkpoint []byte) (from int64, err error) {
	restored := newState()
	if err := stored.Unpack(checkpointFormat, checkpoint, &restored); err != nil {
		return 0, err
	}
	if stored.VersionOf(checkpoint) < 3 {
		var old struct{ Baselines baseline.Version2 }
		if err := stored.Unpack(checkpointFormat, checkpoint, &old); err != nil {
			return 0, err
		}
		if slices.Contains(restored.Ledger.Open, nil) {
			return 0, checkpointFormat.Corrupt()
		}
		source, limits := d.timed(restored.Format.Name)
		restored.Usual = old.Baselines.Migrate(source, &limits, restored.Ledger.Paging())
	}
	if !restored.usable() {
		return 0, checkpointFormat.Corrupt()
	}
	d.state = restored
	d.use(d.timed(restored.Format.Name))
	return restored.Refold, nil
}

// Applied returns the offset of the last flush that took effect, or -1.
func (d *Detector) Applied() int64 { return d.state.Applied }

// ForgetOffsets is for a summaries topic that has been made anew, whose offsets start again.
func (d *Detector) ForgetOffsets() {
	d.state.Applied, d.state.Evictions = -1, nil
	d.dropSamples()
}

// usable reports that no null stands where the detector expects a value, and that baselines fade rather than grow.
func (s *state) usable() bool {
	topics := s.Clock.Topics != nil && !slices.Contains(slices.Collect(maps.Values(s.Clock.Topics)), nil)
	incidents := s.Ledger.Flares != nil && !slices.Contains(s.Ledger.Open, nil) && !slices.Contains(s.Ledger.Closed, nil)
	return topics && incidents && s.Feed != nil && s.Usual.Usable()
}
