package history

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/keyheat/keyheat/internal/base/decision"
)

const (
	harmKept     = 7 * day
	harmOverhead = 192 // for each spell, in a slice that may be half empty
)

// Harm holds each source's spells of harm that have ended in the last 7 days.
type Harm struct {
	mutex    sync.RWMutex
	bySource map[string]*sourceHarm
	bytes    int
	maxBytes int
}

type sourceHarm struct {
	spells []packedSpell // by their start
	bytes  int
}

type packedSpell struct {
	began, until time.Time
	place        uint64
	value        []byte
}

func (p packedSpell) size() int { return harmOverhead + cap(p.value) }

func (p packedSpell) compare(other packedSpell) int {
	return cmp.Or(p.began.Compare(other.began), cmp.Compare(p.place, other.place))
}

func newHarm(maxBytes int) *Harm {
	return &Harm{bySource: map[string]*sourceHarm{}, maxBytes: maxBytes}
}

// put takes a record's value, in place of any of the same spell. Its error wraps stored.ErrCorrupt or stored.ErrNewer.
func (h *Harm) put(value []byte, now time.Time) error {
	r, err := decodeSpell(value)
	if err != nil {
		return err
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	kept := h.bySource[r.Source]
	if kept == nil {
		kept = &sourceHarm{}
		h.bySource[r.Source] = kept
		h.bytes += sourceOverhead
	}
	packed := packedSpell{r.Spell.Began, r.Spell.Until, placeOf(r.Spell), tight(value)}
	i, found := slices.BinarySearchFunc(kept.spells, packed, packedSpell.compare)
	if found {
		h.drop(kept, i)
	}
	kept.spells = slices.Insert(kept.spells, i, packed)
	kept.bytes, h.bytes = kept.bytes+packed.size(), h.bytes+packed.size()
	for h.dropOne(now) {
	}
	return nil
}

// dropOne forgets a spell that has expired or, if there is no room, the oldest of the source that has the most.
func (h *Harm) dropOne(now time.Time) (dropped bool) {
	var from string
	most := -1
	for source, kept := range h.bySource {
		if now.Sub(kept.spells[0].until) > harmKept {
			h.dropOldest(source)
			return true
		}
		if kept.bytes > most || kept.bytes == most && source < from {
			from, most = source, kept.bytes
		}
	}
	if h.bytes <= h.maxBytes {
		return false
	}
	h.dropOldest(from)
	return true
}

func (h *Harm) dropOldest(source string) {
	kept := h.bySource[source]
	h.drop(kept, 0)
	switch {
	case len(kept.spells) == 0:
		delete(h.bySource, source)
		h.bytes -= sourceOverhead
	case len(kept.spells) < cap(kept.spells)/2:
		kept.spells = slices.Clone(kept.spells)
	}
}

func (h *Harm) drop(kept *sourceHarm, i int) {
	size := kept.spells[i].size()
	kept.bytes, h.bytes = kept.bytes-size, h.bytes-size
	kept.spells = slices.Delete(kept.spells, i, i+1)
}

// Near returns the spells that were going on within reach of a time, oldest first. Past the limit, it omits the furthest.
func (h *Harm) Near(source string, at time.Time, reach time.Duration, limit int, now time.Time) (spells []decision.Spell, omitted int) {
	distance := func(p packedSpell) time.Duration { return max(p.began.Sub(at), at.Sub(p.until), 0) }
	var near []packedSpell
	h.mutex.RLock()
	if kept := h.bySource[source]; kept != nil {
		for _, p := range kept.spells {
			if distance(p) <= reach && now.Sub(p.until) <= harmKept {
				near = append(near, p)
			}
		}
	}
	h.mutex.RUnlock()
	slices.SortStableFunc(near, func(x, y packedSpell) int { return cmp.Compare(distance(x), distance(y)) })
	omitted = max(len(near)-limit, 0)
	for _, p := range slices.SortedFunc(slices.Values(near[:len(near)-omitted]), packedSpell.compare) {
		r, _ := decodeSpell(p.value) // put has done it before
		spells = append(spells, *r.Spell)
	}
	return spells, omitted
}
