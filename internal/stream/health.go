package stream

import (
	"errors"
	"fmt"
	"sync"
	"time"
)

// A replica that has committed nothing for this long is not ready.
const readyFor = 10 * time.Second

// health is what /readyz reports.
type health struct {
	mutex     sync.Mutex
	problem   error // with the cluster or its topics
	joined    bool
	lastFlush time.Time
}

func (h *health) update(change func()) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	change()
}

func (h *health) set(problem error) { h.update(func() { h.problem = problem }) }
func (h *health) join()             { h.update(func() { h.joined = true }) }
func (h *health) leave()            { h.update(func() { h.joined = false }) }
func (h *health) flushed()          { h.update(func() { h.lastFlush = time.Now() }) }

// Ready says why the replica is not doing its work, or returns nil.
func (r *Replica) Ready() error {
	h := &r.health
	h.mutex.Lock()
	defer h.mutex.Unlock()
	switch {
	case h.problem != nil:
		return h.problem
	case !h.joined || h.lastFlush.IsZero():
		return errors.New("joining the consumer group")
	case time.Since(h.lastFlush) > readyFor:
		return fmt.Errorf("no summary has been committed for %v", time.Since(h.lastFlush).Round(time.Second))
	}
	return nil
}
