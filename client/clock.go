package client

import (
	"sync/atomic"
	"time"
)

// An instant is the time since a clock started.
type instant = time.Duration

// clock is a cache's monotonic time. otter expires copies by it.
type clock struct{ start time.Time }

func (c *clock) now() instant { return time.Since(c.start) }

// NowNano implements otter.Clock.
func (c *clock) NowNano() int64 { return int64(c.now()) }

// Tick implements otter.Clock. With no ticks otter keeps no goroutine: the client tidies the cache.
func (c *clock) Tick(time.Duration) <-chan time.Time { return nil }

// An alarm tells that a time has passed, for less than a reading of the clock. It
// may ring late, so nothing expires by it. A nil alarm never rings.
type alarm struct {
	rung  atomic.Bool
	timer *time.Timer
}

func newAlarm(after time.Duration) *alarm {
	a := new(alarm)
	a.rung.Store(after <= 0)
	a.timer = time.AfterFunc(after, func() { a.rung.Store(true) })
	return a
}

func (a *alarm) hasRung() bool { return a != nil && a.rung.Load() }

func (a *alarm) stop() {
	if a != nil {
		a.timer.Stop()
	}
}
