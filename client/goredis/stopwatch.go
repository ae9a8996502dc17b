package goredis

import (
	"context"
	"sync/atomic"
	"time"
)

// epoch lets a hook read only the monotonic clock, which takes half the time of time.Now.
var epoch = time.Now()

func clock() time.Duration { return time.Since(epoch) }

// A stopwatch tells the store's time in one round trip from the service's own waits.
//
// go-redis tells a hook nothing of those, but it does consult the context. It calls Done before it waits for
// the pool, a dial or a retry, and Err once it has its turn in the pool. If a later hook replaces the context,
// no wait is seen, and all of the time is the store's.
type stopwatch struct {
	began atomic.Int64
	spare []watchedContext

	phase    atomic.Uint32
	pausedAt atomic.Int64 // since began
	waited   atomic.Int64
	queued   atomic.Int64 // the part of waited that was before the first turn
}

// A stopwatch's phases. The usual command goes from unseen by asking to running, and never reads the clock for it.
const (
	unseen  uint32 = iota
	checked        // Err came first, as it does in the client-side cache
	asking         // for a turn in the pool
	queueing
	gaveUp // its context ended in the queue
	running
	paused // after a turn
)

// A watchedContext tells a stopwatch what it is asked. None is used twice, since a later hook may keep it.
type watchedContext struct {
	context.Context
	watch atomic.Pointer[stopwatch] // nil once its round trip has ended
}

// contextsAtOnce spreads the cost of one allocation.
const contextsAtOnce = 21 // which fill 512 bytes

func (w *stopwatch) start(ctx context.Context) *watchedContext {
	if len(w.spare) == 0 {
		w.spare = make([]watchedContext, contextsAtOnce)
	}
	watched := &w.spare[0]
	w.spare = w.spare[1:]
	if w.pausedAt.Load() != 0 { // it has seen a wait
		w.pausedAt.Store(0)
		w.waited.Store(0)
		w.queued.Store(0)
	}
	w.phase.Store(unseen)
	w.began.Store(int64(clock()))
	watched.Context = ctx
	watched.watch.Store(w)
	return watched
}

func (c *watchedContext) Done() <-chan struct{} {
	if w := c.watch.Load(); w != nil {
		w.noteDone()
	}
	return c.Context.Done()
}

func (c *watchedContext) Err() error {
	err := c.Context.Err()
	if w := c.watch.Load(); w != nil {
		w.noteErr(err)
	}
	return err
}

type watchedKey struct{}

func (c *watchedContext) Value(key any) any {
	if key == (watchedKey{}) {
		return c
	}
	return c.Context.Value(key)
}

func (w *stopwatch) noteDone() {
	switch w.phase.Load() {
	case unseen, checked:
		w.phase.Store(asking)
	case asking:
		w.phase.Store(queueing)
	case running:
		w.pause()
	}
}

func (w *stopwatch) noteErr(err error) {
	switch phase := w.phase.Load(); {
	case phase == unseen:
		w.phase.Store(checked)
	case phase == paused:
		w.resume()
	case phase != asking && phase != queueing:
	case err != nil:
		w.phase.Store(gaveUp)
	case phase == queueing:
		w.resume()
		w.queued.Store(w.waited.Load())
	default:
		w.phase.Store(running)
	}
}

func (w *stopwatch) pause() {
	if w.phase.CompareAndSwap(running, paused) {
		w.pausedAt.Store(int64(w.elapsed()))
	}
}

func (w *stopwatch) resume() {
	now := int64(w.elapsed())
	w.waited.Add(now - w.pausedAt.Swap(now))
	w.phase.Store(running)
}

func (w *stopwatch) elapsed() time.Duration { return clock() - time.Duration(w.began.Load()) }

// storeTime is that of all attempts, so a timeout shows even if its retry succeeds.
func (w *stopwatch) storeTime() time.Duration { return w.elapsed() - time.Duration(w.waited.Load()) }

func (w *stopwatch) hadTurn() bool { return w.phase.Load() >= running }

func (w *stopwatch) mostlyQueued() bool { return 2*time.Duration(w.queued.Load()) > w.elapsed() }

// offTheClock sends commands that have no keys. Within a round trip they are a new connection's handshake, which ends its dial.
func offTheClock(ctx context.Context, send func() error) error {
	for { // each keyheat client has a context of its own
		watched, ok := ctx.Value(watchedKey{}).(*watchedContext)
		if !ok {
			return send()
		}
		if w := watched.watch.Load(); w != nil {
			w.pause()
			defer w.resume()
		}
		ctx = watched.Context
	}
}

// A storeAccount sums what the hooks saw of the round trips that were made under one note.
type storeAccount struct {
	isKept atomic.Bool
	took   atomic.Int64
	failed atomic.Bool
}

func (a *storeAccount) add(took time.Duration, hasFailed bool) {
	a.isKept.Store(true)
	a.took.Add(int64(took))
	if hasFailed {
		a.failed.Store(true)
	}
}

// settle returns the store's time, and whether it failed. Where no hook saw a command, it goes by what the caller saw.
func (a *storeAccount) settle(elapsed time.Duration, err error) (took time.Duration, hasFailed bool) {
	if a.isKept.Load() {
		return time.Duration(a.took.Load()), err != nil && a.failed.Load()
	}
	result := outcomeOfError(err)
	if !result.isTimed() {
		return 0, false
	}
	return elapsed, result == failed
}
