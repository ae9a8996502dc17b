package core

import (
	"github.com/zeebo/xxh3"

	"github.com/keyheat/keyheat/sketch"
)

// These hold for one stripe in one span.
const (
	maxGroups    = 1024 // past it, a request counts under no partition
	maxOpGroups  = 1024 // beside those; past it, a request counts under no op
	maxHotSeries = 4096 // past it, a hot key competes with the others
	maxSketched  = 1024
)

// counts are one stripe's sums. Every request is in groups. It is also in at most
// one of hot and heavy, which therefore never overstate a key.
type counts struct {
	groups map[group]*groupTotal
	withOp int               // how many of the groups
	recent [1024]*groupTotal // by hash, to spare most requests the map
	hot    sumsByID
	heavy  *sketch.Multi[sums]
	id     []byte // of the request in hand
}

type groupTotal struct {
	group
	id   string
	sums sums
}

func newCounts() *counts {
	return &counts{
		groups: map[group]*groupTotal{},
		hot:    sumsByID{},
		heavy:  sketch.NewMulti[sums](maxSketched, measures),
	}
}

func (c *counts) add(key string, g group, amounts *sums, hot bool) {
	total := c.totalOf(g)
	total.sums.add(amounts)
	if key == "" || len(key) > MaxKeyBytes {
		return
	}
	c.id = append(c.id[:0], total.id...)
	c.id = append(c.id, key...)
	if hot && c.hot.add(c.id, amounts, maxHotSeries) {
		return
	}
	listed, _ := c.heavy.Add(c.id, amounts[:])
	if listed != nil {
		listed.add(amounts)
	}
}

func (c *counts) totalOf(g group) *groupTotal {
	hash := xxh3.HashString(g.partition) + xxh3.HashString(g.op)<<1 + uint64(g.outcome) + uint64(g.remedy)<<7
	recent := &c.recent[hash%uint64(len(c.recent))]
	if *recent == nil || (*recent).group != g {
		*recent = c.findOrAdd(g)
	}
	return *recent
}

func (c *counts) findOrAdd(g group) *groupTotal {
	if total := c.groups[g]; total != nil {
		return total
	}
	switch {
	case g.op != "" && (c.withOp >= maxOpGroups || len(g.op) > maxOpBytes):
		g.op = ""
		return c.findOrAdd(g)
	// Groups with no partition and no op are few: one for each outcome and remedy.
	case len(g.partition) > maxLabelBytes, g.partition != "" && g.op == "" && len(c.groups)-c.withOp >= maxGroups:
		g.partition = ""
		return c.findOrAdd(g)
	case g.op != "":
		c.withOp++
	}
	id := g.id()
	total := &groupTotal{group: parseID(id).group, id: id} // which keeps no string of the caller's
	c.groups[total.group] = total
	return total
}

func (c *counts) reset() {
	clear(c.groups)
	c.withOp = 0
	clear(c.recent[:])
	clear(c.hot)
	c.heavy.Reset()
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
