package core

import (
	"sync"
	"sync/atomic"
	"unsafe"
)

const (
	maxQueuedMeters = 1 << 16 // past it, a meter counts straight into the tally
	spreadAfter     = 1024    // counts in one span, which show that cores may contend
	meterCellBits   = 5
)

// A Meter counts the reads of one key that one remedy answers. It is Absorb for
// the price of an atomic addition, and needs no closing: a meter with counts is
// queued until the next post takes them.
type Meter struct {
	client *Client
	key    string
	action Action
	count  atomic.Uint64
	cells  atomic.Pointer[[1 << meterCellBits]meterCell]
}

type meterCell struct {
	count atomic.Uint64
	_     [56]byte // fills the cache line
}

// NewMeter returns a meter for the reads of key that action answers.
func (c *Client) NewMeter(key string, action Action) *Meter {
	return &Meter{client: c, key: key, action: action}
}

// Count counts one read.
func (m *Meter) Count() {
	count := &m.count
	cells := m.cells.Load()
	if cells != nil {
		count = &cells[goroutineHash()>>(64-meterCellBits)].count
	}
	n := count.Add(1)
	if n == 1 {
		m.enqueue()
	}
	if n == spreadAfter && cells == nil {
		m.cells.CompareAndSwap(nil, new([1 << meterCellBits]meterCell))
	}
}

func (m *Meter) enqueue() {
	if !m.client.closed.Load() && !m.client.meters.add(m) {
		m.empty()
	}
}

// goroutineHash tends to differ between goroutines, and to stay the same for one.
// It hashes where the stack is, since a sync.Pool would cost a third of a cache hit.
func goroutineHash() uint64 {
	const smallestStackBits, fibonacci = 11, 0x9e3779b97f4a7c15
	var onStack byte
	address := uintptr(unsafe.Pointer(&onStack))
	return uint64(address>>smallestStackBits) * fibonacci
}

// empty moves the meter's counts to the tally.
func (m *Meter) empty() {
	n := m.count.Swap(0)
	if cells := m.cells.Load(); cells != nil {
		for i := range cells {
			n += cells[i].count.Swap(0)
		}
	}
	m.client.absorb(m.key, m.action, false, n)
}

// meterQueue holds the meters that have counted since the last post.
type meterQueue struct {
	mu     sync.Mutex
	meters []*Meter
}

func (q *meterQueue) add(m *Meter) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.meters) >= maxQueuedMeters {
		return false
	}
	q.meters = append(q.meters, m)
	return true
}

func (q *meterQueue) empty() {
	q.mu.Lock()
	meters := q.meters
	q.meters = nil
	q.mu.Unlock()
	for _, m := range meters {
		m.empty()
	}
}
