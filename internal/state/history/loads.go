package history

import (
	"iter"
	"slices"
	"sync"
	"time"
)

const (
	rollUpOverhead = 128 // in a slice that may be half empty
	sourceOverhead = 512
)

// Loads holds each source's roll-ups of the last 7 days.
type Loads struct {
	mutex    sync.RWMutex
	bySource map[string]*[len(tiers)]series
	bytes    int
	maxBytes int
}

// A series is one tier of one source, oldest first.
type series []packedRollUp

type packedRollUp struct {
	end   time.Time
	value []byte
}

func (p packedRollUp) size() int { return rollUpOverhead + cap(p.value) }

func (p packedRollUp) unpack() *RollUp {
	r, _ := decode(p.value) // Put has done it before
	return r
}

func (s series) search(end time.Time) (int, bool) {
	return slices.BinarySearchFunc(s, end, func(p packedRollUp, end time.Time) int { return p.end.Compare(end) })
}

func newLoads(maxBytes int) *Loads {
	return &Loads{bySource: map[string]*[len(tiers)]series{}, maxBytes: maxBytes}
}

// Put takes a record's value, in place of any of the same step. Its error wraps stored.ErrCorrupt or stored.ErrNewer.
func (l *Loads) Put(value []byte, now time.Time) error {
	r, err := decode(value)
	if err != nil || r.tier() < 0 { // a later release may have other tiers
		return err
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.bySource[r.Peak.Source] == nil {
		l.bySource[r.Peak.Source] = new([len(tiers)]series)
		l.bytes += sourceOverhead
	}
	s, packed := &l.bySource[r.Peak.Source][r.tier()], packedRollUp{r.End(), tight(value)}
	i, found := s.search(packed.end)
	if found {
		l.bytes -= (*s)[i].size()
		(*s)[i] = packed
	} else {
		*s = slices.Insert(*s, i, packed)
	}
	l.bytes += packed.size()
	for l.dropOne(now) {
	}
	return nil
}

// dropOne forgets a roll-up that has expired or, if there is no room, the one that is the most steps
// old. So all tiers shorten together. The coarsest, which then still covers the week, goes last.
func (l *Loads) dropOne(now time.Time) (dropped bool) {
	var (
		from   string
		tier   int
		excess = -1.0
	)
	for source, all := range l.bySource {
		for i, s := range all {
			if len(s) == 0 {
				continue
			}
			if tiers[i].expired(s[0].end, now) {
				l.dropOldest(source, i)
				return true
			}
			steps := max(float64(now.Sub(s[0].end)/tiers[i].step), 0)
			if i == len(tiers)-1 {
				steps /= float64(tiers[i].span / tiers[i].step)
			}
			if steps > excess || (steps == excess && source < from) {
				from, tier, excess = source, i, steps
			}
		}
	}
	if l.bytes <= l.maxBytes {
		return false
	}
	l.dropOldest(from, tier)
	return true
}

func (l *Loads) dropOldest(source string, tier int) {
	all := l.bySource[source]
	l.bytes -= all[tier][0].size()
	all[tier] = slices.Delete(all[tier], 0, 1)
	if len(all[tier]) < cap(all[tier])/2 {
		all[tier] = slices.Clone(all[tier])
	}
	if !slices.ContainsFunc(all[:], func(s series) bool { return len(s) > 0 }) {
		delete(l.bySource, source)
		l.bytes -= sourceOverhead
	}
}

// of returns a copy of a source's series, without what has expired.
func (l *Loads) of(source string, now time.Time) (all [len(tiers)]series) {
	l.mutex.RLock()
	defer l.mutex.RUnlock()
	if kept := l.bySource[source]; kept != nil {
		for i, s := range kept {
			first, _ := s.search(now.Add(-tiers[i].span))
			all[i] = slices.Clone(s[first:])
		}
	}
	return all
}

// from leaves out the tiers that are finer than a step.
func (l *Loads) from(source string, finest time.Duration, now time.Time) [len(tiers)]series {
	all := l.of(source, now)
	for i, t := range tiers {
		if t.step < finest {
			all[i] = nil
		}
	}
	return all
}

// At returns the finest roll-up that covers a time, or nil.
func (l *Loads) At(source string, at, now time.Time) *RollUp { return l.StepAt(source, at, 0, now) }

// StepAt is At for steps that are no finer than one.
func (l *Loads) StepAt(source string, at time.Time, finest time.Duration, now time.Time) *RollUp {
	const slack = 5 * time.Minute // the longest window
	for i, s := range l.from(source, finest, now) {
		index, found := s.search(endOf(at, tiers[i].step))
		if !found {
			if 0 < index && index < len(s) && at.Sub(s[index-1].end) > slack && s[index].end.Sub(at) > slack+tiers[i].step {
				return nil // it lies in a gap, which a coarser step would hide
			}
			continue
		}
		r := s[index].unpack()
		if at.After(r.First.Add(-slack)) && at.Before(r.Peak.At.Add(slack)) {
			return r
		}
	}
	return nil
}

// Through returns the end of the last window on record, which is zero if there is none.
func (l *Loads) Through(source string, now time.Time) time.Time {
	for _, s := range l.of(source, now) {
		if len(s) > 0 {
			return s[len(s)-1].unpack().Peak.At
		}
	}
	return time.Time{}
}

// Since returns roll-ups that cover all that is known from a time on, without overlap, each as fine as can be. The newest is first.
func (l *Loads) Since(source string, since, now time.Time) iter.Seq[*RollUp] {
	return l.Between(source, since, time.Time{}, 0, now)
}

// Between is Since up to a time, unless that is zero, for steps that are no finer than one.
func (l *Loads) Between(source string, since, until time.Time, finest time.Duration, now time.Time) iter.Seq[*RollUp] {
	return func(yield func(*RollUp) bool) {
		all := l.from(source, finest, now)
		var covered time.Time // from then on, by finer tiers
		for i, s := range all {
			handOver := handOverOf(all[i:], tiers[i:])
			for _, packed := range slices.Backward(s) {
				switch {
				case !covered.IsZero() && packed.end.After(covered):
				case !until.IsZero() && !packed.end.Add(-tiers[i].step).Before(until):
				case packed.end.Before(since), !packed.end.After(handOver):
				case !yield(packed.unpack()):
					return
				}
			}
			if len(s) > 0 && (covered.IsZero() || handOver.Before(covered)) {
				covered = handOver
			}
		}
	}
}

// handOverOf returns the time up to which the next tier must speak for the first.
// That is the end of the step in which the first begins, if the next knows more of that step.
func handOverOf(all []series, tiers []tier) time.Time {
	if len(all[0]) == 0 {
		return time.Time{}
	}
	oldest := all[0][0].end
	for i := 1; i < len(all); i++ {
		end := endOf(oldest, tiers[i].step)
		index, found := all[i].search(end)
		if found && !all[i][index].unpack().First.After(oldest.Add(-tiers[0].step)) {
			return end
		}
	}
	return oldest.Add(-tiers[0].step)
}
