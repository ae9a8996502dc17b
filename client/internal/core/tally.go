package core

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/keyheat/keyheat/sketch"
)

const (
	maxStripes      = 32
	namedPerMeasure = 100
)

// A tally sums requests in bounded memory. Each processor tends to keep to one
// stripe, so that one hot key does not make the cores queue for a lock.
type tally struct {
	stripes []stripe
	nearest sync.Pool // of *stripe; a pool is the runtime's only per-processor storage
	dealt   atomic.Uint32

	// Only drain uses these.
	spare  *counts
	merged *sketch.Multi[sums]
}

type stripe struct {
	mu     sync.Mutex
	counts *counts
	_      [112]byte // keeps each lock on its own cache line
}

func newTally() *tally {
	t := &tally{
		stripes: make([]stripe, min(runtime.GOMAXPROCS(0), maxStripes)),
		spare:   newCounts(),
		merged:  sketch.NewMulti[sums](maxSketched, measures),
	}
	for i := range t.stripes {
		t.stripes[i].counts = newCounts()
	}
	return t
}

func (t *tally) add(key string, g group, amounts *sums, hot bool) {
	stripe, _ := t.nearest.Get().(*stripe)
	if stripe == nil || !stripe.mu.TryLock() {
		// Another processor has this one, so move on.
		stripe = &t.stripes[t.dealt.Add(1)%uint32(len(t.stripes))]
		stripe.mu.Lock()
	}
	stripe.counts.add(key, g, amounts, hot)
	stripe.mu.Unlock()
	t.nearest.Put(stripe)
}

// drain empties the tally into a record for each named series, and one with no
// key for the rest of each group. Only one may run at a time.
func (t *tally) drain() []record {
	groups, named := sumsByID{}, sumsByID{}
	for i := range t.stripes {
		counts := t.stripes[i].swap(t.spare)
		for _, total := range counts.groups {
			groups.merge(total.id, &total.sums)
		}
		for id, amounts := range counts.hot {
			named.merge(id, amounts)
		}
		t.merged.Merge(counts.heavy, (*sums).add)
		counts.reset()
		t.spare = counts
	}
	t.merged.Trim(namedPerMeasure)
	for i := range t.merged.Len() {
		named.merge(string(t.merged.Key(i)), t.merged.Detail(i))
	}
	t.merged.Reset()

	records := make([]record, 0, len(named)+len(groups))
	for id, amounts := range named {
		groups[groupID(id)].subtract(amounts)
		records = append(records, record{parseID(id), *amounts})
	}
	for id, rest := range groups {
		if rest[requests] > 0 {
			records = append(records, record{parseID(id), *rest})
		}
	}
	return records
}

func (s *stripe) swap(empty *counts) *counts {
	s.mu.Lock()
	defer s.mu.Unlock()
	full := s.counts
	s.counts = empty
	return full
}
