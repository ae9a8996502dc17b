package history

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/state/status"
)

const (
	// The finest tier is written once a step, and the others this often.
	writeCoarseEvery = time.Minute
	// Steps that wait for the stored ones to be read. Past this, they keep only their coarser tiers.
	maxWaitingSteps = 360
)

// A Recorder rolls one source's windows up. It is not safe for concurrent use.
type Recorder struct {
	source string
	loads  *Loads

	open    map[step]*draft
	last    time.Time          // the end of the latest window
	changes []correlate.Change // those in force by then, which are in a roll-up already
	resumed bool
}

type step struct {
	tier int
	end  int64
}

// A draft is a roll-up that may still grow.
type draft struct {
	*RollUp
	unwritten time.Time // since when it has news; zero if it has none
}

// NewRecorder returns a recorder that builds on what the loads hold. It does not add to them: their reader does.
func NewRecorder(source string, loads *Loads) *Recorder {
	return &Recorder{source: source, loads: loads, open: map[step]*draft{}}
}

// Add takes a window. To take one again changes nothing.
func (rec *Recorder) Add(s *status.Snapshot, now time.Time) {
	if s.At.IsZero() {
		return
	}
	rec.last = s.At
	r := rollUpOf(s)
	r.Peak.Changes = rec.newChanges(s)
	for i, t := range tiers {
		if i == 0 || t.size.keys > tiers[i-1].size.keys { // the others get all that they list from the tier before
			rec.spread(r, i, now)
		}
	}
}

func (rec *Recorder) newChanges(s *status.Snapshot) (fresh []correlate.Change) {
	var inForce []correlate.Change
	for _, c := range s.Changes {
		if c.At.After(s.At) {
			continue
		}
		inForce = append(inForce, c)
		if !slices.ContainsFunc(rec.changes, func(old correlate.Change) bool { return status.CompareChanges(old, c) == 0 }) {
			fresh = append(fresh, c)
		}
	}
	rec.changes = inForce
	return fresh
}

// spread merges a roll-up into its step of a tier, or of the finest that keeps so old a step.
func (rec *Recorder) spread(r *RollUp, from int, now time.Time) {
	for i := from; i < len(tiers); i++ {
		end := endOf(r.Peak.At, tiers[i].step)
		at := step{i, end.Unix()}
		full := rec.open[at] == nil && len(rec.open) >= maxWaitingSteps && i < len(tiers)-1
		if tiers[i].expired(end, now) || full {
			continue
		}
		if rec.open[at] == nil {
			rec.open[at] = &draft{RollUp: &RollUp{Step: tiers[i].step, First: r.First, Peak: status.Snapshot{Source: rec.source}}}
		}
		d := rec.open[at]
		d.merge(r)
		d.unwritten = cmp.Or(d.unwritten, now)
		return
	}
}

// Due returns the records to store now: those of steps that are over, and those whose
// news has waited long enough. It must not be called until the loads have been read.
func (rec *Recorder) Due(now time.Time) ([]Record, error) {
	return rec.take(now, func(d *draft) bool {
		wait := min(d.Step, writeCoarseEvery)
		return rec.over(d) || now.Sub(d.unwritten) >= wait
	})
}

// Rest returns all that has not been stored.
func (rec *Recorder) Rest(now time.Time) ([]Record, error) {
	return rec.take(now, func(*draft) bool { return true })
}

func (rec *Recorder) over(d *draft) bool { return !d.End().Equal(endOf(rec.last, d.Step)) }

func (rec *Recorder) take(now time.Time, due func(*draft) bool) (records []Record, err error) {
	if len(rec.open) == 0 {
		return nil, nil
	}
	if !rec.resumed {
		rec.resume(now)
	}
	for tier := range tiers {
		for _, at := range slices.SortedFunc(maps.Keys(rec.open), func(x, y step) int { return cmp.Compare(x.end, y.end) }) {
			d := rec.open[at]
			if at.tier != tier {
				continue
			}
			if !d.unwritten.IsZero() && due(d) {
				record, failure := rec.write(d, now)
				records, err = append(records, record), errors.Join(err, failure)
			}
			if rec.over(d) {
				delete(rec.open, at)
			}
		}
	}
	if err != nil {
		return nil, err
	}
	return records, nil
}

// resume makes up for what the last owner had in one tier and not yet in the next.
func (rec *Recorder) resume(now time.Time) {
	const latest = 8 // steps, which outlast the wait for a write
	rec.resumed = true
	for tier, s := range rec.loads.of(rec.source, now) {
		for _, packed := range s[max(len(s)-latest, 0):] {
			rec.spread(packed.unpack(), tier+1, now)
		}
	}
}

func (rec *Recorder) write(d *draft, now time.Time) (Record, error) {
	stored := rec.loads.of(rec.source, now)[d.tier()]
	if i, found := stored.search(d.End()); found {
		d.merge(stored[i].unpack())
	}
	since := d.unwritten
	d.unwritten = time.Time{}
	rec.spread(d.RollUp, d.tier()+1, since)
	return d.record()
}
