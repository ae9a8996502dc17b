package client

import "time"

// An instant is the time since a clock started.
type instant = time.Duration

// clock is a cache's monotonic time. otter reads it too, so a hit needs only one reading.
type clock struct{ start time.Time }

func (c *clock) now() instant { return time.Since(c.start) }

// NowNano implements otter.Clock.
func (c *clock) NowNano() int64 { return int64(c.now()) }

// Tick implements otter.Clock. With no ticks otter keeps no goroutine: the client tidies the cache.
func (c *clock) Tick(time.Duration) <-chan time.Time { return nil }
