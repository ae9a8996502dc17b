package core

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/keyheat/keyheat/sketch"
)

const (
	maxStripes = 32

	// These hold for one stripe in one span.
	maxGroups    = 1024 // past it, a request counts under no partition
	maxHotSeries = 4096 // past it, a hot key competes with the others
	maxSketched  = 1024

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

// counts are one stripe's, by series id. Every request is in groups. It is also
// in at most one of hot and heavy, which therefore never overstate a key.
type counts struct {
	groups sumsByID
	hot    sumsByID
	heavy  *sketch.Multi[sums]
	id     []byte
}

type sumsByID map[string]*sums

// add adds to id's sums, unless id is new and limit others are there.
func (m sumsByID) add(id []byte, amounts *sums, limit int) bool {
	total := m[string(id)]
	if total == nil {
		if len(m) >= limit {
			return false
		}
		total = new(sums)
		m[string(id)] = total
	}
	total.add(amounts)
	return true
}

func (m sumsByID) merge(id string, amounts *sums) {
	if m[id] == nil {
		m[id] = new(sums)
	}
	m[id].add(amounts)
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

func newCounts() *counts {
	return &counts{groups: sumsByID{}, hot: sumsByID{}, heavy: sketch.NewMulti[sums](maxSketched, measures)}
}

func (t *tally) add(s series, amounts sums, hot bool) {
	stripe, _ := t.nearest.Get().(*stripe)
	if stripe == nil || !stripe.mu.TryLock() {
		// Another processor has this one, so move on.
		stripe = &t.stripes[t.dealt.Add(1)%uint32(len(t.stripes))]
		stripe.mu.Lock()
	}
	stripe.counts.add(&s, &amounts, hot)
	stripe.mu.Unlock()
	t.nearest.Put(stripe)
}

func (c *counts) add(s *series, amounts *sums, hot bool) {
	if len(s.partition) > maxLabelBytes {
		s.partition = ""
	}
	c.id = s.appendGroupID(c.id[:0])
	if !c.groups.add(c.id, amounts, maxGroups) {
		// There are few groups with no partition: one for each outcome and remedy.
		s.partition = ""
		c.id = s.appendGroupID(c.id[:0])
		c.groups.merge(string(c.id), amounts)
	}
	if s.key == "" || len(s.key) > MaxKeyBytes {
		return
	}
	c.id = append(c.id, s.key...)
	if hot && c.hot.add(c.id, amounts, maxHotSeries) {
		return
	}
	listed, _ := c.heavy.Add(c.id, amounts[:])
	if listed != nil {
		listed.add(amounts)
	}
}

// drain empties the tally into a record for each named series, and one with no
// key for the rest of each group. Only one may run at a time.
func (t *tally) drain() []record {
	groups, named := sumsByID{}, sumsByID{}
	for i := range t.stripes {
		counts := t.stripes[i].swap(t.spare)
		for id, amounts := range counts.groups {
			groups.merge(id, amounts)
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

func (c *counts) reset() {
	clear(c.groups)
	clear(c.hot)
	c.heavy.Reset()
}
