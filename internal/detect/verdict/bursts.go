package verdict

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const maxBursts = 16 // of one scope

// Bursts holds each scope's recent runs of bad windows.
type Bursts map[Place]bursts

type bursts []burst // oldest first

type burst struct {
	Start int64         `json:"start"`
	End   int64         `json:"end"`
	Bad   time.Duration `json:"bad"` // windows under a second may leave gaps in it
	// Hurt is in seconds of the usual traffic. What a stalled server logs at once may be more than its window.
	Hurt     float64  `json:"hurt"`
	Outcomes outcomes `json:"outcomes"`
	Reported bool     `json:"reported,omitempty"` // it was part of a finding, and teaches nothing
}

func (b bursts) add(start, end int64, share float64, o outcomes) bursts {
	if len(b) == 0 || start-b[len(b)-1].End >= int64(time.Second) {
		b = append(b[max(len(b)-maxBursts+1, 0):], burst{Start: start})
	}
	last := &b[len(b)-1]
	last.End = end
	last.Bad += time.Duration(end - start)
	last.Hurt += share * seconds(end-start)
	last.Outcomes.add(o, 1)
	return b
}

// badSince is the time in bad windows from a moment on.
func (b bursts) badSince(from int64) (bad time.Duration) {
	for _, one := range b {
		bad += min(one.Bad, time.Duration(max(one.End-from, 0)))
	}
	return bad
}

// substantial leaves out the bursts that are slight beside the worst, so that noise adds nothing to a single pause.
func (b bursts) substantial() bursts {
	const slight, longestPause = 0.2, 2
	worst := slices.MaxFunc(b, func(x, y burst) int { return cmp.Compare(x.Hurt, y.Hurt) })
	return slices.DeleteFunc(slices.Clone(b), func(one burst) bool { return one.Hurt < slight*min(worst.Hurt, longestPause) })
}

// examined returns where the latest so much bad time begins, and where the burst that it begins in ends.
func (b bursts) examined(bad time.Duration) (from, firstEnd int64) {
	for _, one := range slices.Backward(b) {
		if one.Bad >= bad {
			return max(one.Start, one.End-int64(bad)), one.End
		}
		bad -= one.Bad
	}
	return b[0].Start, b[0].End
}

// trials is how many chances to be calm the burst has missed. That is one a
// second, but a long window counts for less: a short pause is enough to spoil it.
func (b *burst) trials(window time.Duration) float64 {
	const mostOfOneWindow = 3
	windows := float64(b.Bad) / float64(window)
	return min(b.Bad.Seconds(), windows+b.Hurt/2, mostOfOneWindow*windows)
}

// lookbackOf is how long a burst is remembered.
func lookbackOf(fireAfter, window time.Duration) time.Duration {
	return max(lookback, 3*fireAfter, 6*window)
}

// Age marks the bursts that are part of some trouble, and forgets the old ones.
// One that came to nothing is learnt only now, so that it did not hide what followed it.
func (all Bursts) Age(r *Reading, troubled Trouble) {
	oldest := r.End - int64(lookbackOf(r.limits.FireAfter, r.limits.Window))
	for place, recent := range all {
		if troubled.covers(place) {
			for i := range recent {
				recent[i].Reported = true
			}
		}
		usual := r.past.Baselines.healthOf(place)
		for ; len(recent) > 0 && recent[0].End < oldest; recent = recent[1:] {
			if usual != nil && !recent[0].Reported && r.Basis != Partial {
				usual.excuse(&recent[0], r.limits.Window)
			}
		}
		all[place] = recent
	}
	maps.DeleteFunc(all, func(_ Place, recent bursts) bool { return len(recent) == 0 })
}

// Clone returns a copy that shares nothing.
func (all Bursts) Clone() Bursts {
	clone := Bursts{}
	for place, recent := range all {
		clone[place] = slices.Clone(recent)
	}
	return clone
}

// Usable reports that stored bursts are as Age leaves them.
func (all Bursts) Usable() bool {
	for _, recent := range all {
		if len(recent) == 0 || slices.ContainsFunc(recent, func(b burst) bool { return b.Bad <= 0 || b.End <= b.Start || b.Hurt < 0 }) {
			return false
		}
	}
	return all != nil
}
