package client

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/keyheat/keyheat/client/internal/core"
)

// A load that has run for this long may be stuck, so nobody but its leader relies on it any more.
const flightPatience = 30 * time.Second

// A flight is a load that runs on its own goroutine, so that callers can share it
// and leave it. Its result is kept only if it is still in cacheState.flights when
// it lands. otter's own shared loads will not do: they load again after each
// write, so the readers of a key that is often written could wait for ever.
type flight[K comparable, V any] struct {
	key           K
	storeKey      string
	remedies      core.Remedies
	began         instant
	joinableUntil instant
	refresh       bool // it was begun for no caller, and goes on without one
	cancel        context.CancelFunc
	waiters       int // under cacheState.mu

	landed chan struct{} // closed once the fields below are set
	value  V
	err    error
	bytes  int64
	crash  *crash
	// It crashed or ran out of time, which says nothing of the key, so its followers load again.
	inconclusive bool
}

// A crash is a loader's panic, or its call of runtime.Goexit if value is nil.
type crash struct {
	value any
	stack []byte
}

// Error leaves out the panic's value, which may hold a key.
func (c *crash) Error() string {
	return fmt.Sprintf("keyheat: a cache's loader panicked with a %T\n%s", c.value, c.stack)
}

func (c *crash) resume() {
	if c.value == nil {
		runtime.Goexit()
	}
	panic(c.value)
}

func sharesLoads(r core.Remedies) bool { return r.Coalesce || r.LocalTTL > 0 || r.StaleFor > 0 }

func needsFlight(r core.Remedies) bool { return sharesLoads(r) || r.AbsentTTL > 0 }

// sharingAction is the remedy to credit with a read that shared another's load.
func sharingAction(r core.Remedies) core.Action {
	switch {
	case r.Coalesce:
		return core.Coalesce
	case r.LocalTTL > 0:
		return core.LocalCache
	}
	return core.StaleWhileRevalidate
}

// A plan is how a read that missed will be answered. If it is empty, the read loads alone.
type plan[K comparable, V any] struct {
	held    *localCopy[K, V] // which arrived meanwhile
	refusal error
	lead    *flight[K, V]
	follow  *flight[K, V]
}

func (s *cacheState[K, V]) loadInFlight(ctx context.Context, key K, storeKey string) (V, error) {
	var none V
	key, storeKey = ownKey(key), strings.Clone(storeKey)
	// This runs the service's code, so not under the lock. At most one flight gets it.
	loading := s.contexts.Begin(ctx, storeKey)
	for ctx.Err() == nil {
		p := s.plan(ctx, loading, key, storeKey)
		switch {
		case p.held != nil:
			p.held.countRead(s.clock.now())
			return s.values.shared(p.held.value, p.held.err)
		case p.refusal != nil:
			return none, p.refusal
		case p.lead != nil:
			return s.lead(ctx, p.lead)
		case p.follow == nil:
			return s.loadAlone(ctx, key, storeKey)
		}
		landed := s.await(ctx, p.follow, time.After(flightPatience))
		switch {
		case landed && p.follow.inconclusive:
			continue
		case !landed && ctx.Err() == nil:
			return s.loadAlone(ctx, key, storeKey)
		}
		s.client.Absorb(storeKey, sharingAction(p.follow.remedies), false)
		if landed {
			return s.values.shared(p.follow.value, p.follow.err)
		}
	}
	return none, ctx.Err()
}

func (s *cacheState[K, V]) plan(ctx context.Context, loading *core.Load, key K, storeKey string) plan[K, V] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if held, ok := s.held(key); ok {
		return plan[K, V]{held: held}
	}
	// Read under the lock, so that a remedy that switches off later finds the flight.
	remedies := s.remedies(storeKey)
	current := s.flights[storeKey][key]
	switch {
	case !needsFlight(remedies):
		return plan[K, V]{}
	case current != nil && s.clock.now() < current.joinableUntil:
		if !sharesLoads(current.remedies) {
			return plan[K, V]{}
		}
		current.waiters++
		return plan[K, V]{follow: current}
	case s.flying >= s.settings.maxEntries:
		return plan[K, V]{}
	}
	if err := s.client.Allow(ctx, storeKey, false); err != nil {
		return plan[K, V]{refusal: err}
	}
	f := s.newFlight(key, storeKey, remedies)
	f.waiters = 1
	// A load that outlasts its leader's deadline may be stuck, so later callers try afresh.
	if deadline, ok := ctx.Deadline(); ok {
		f.joinableUntil = min(f.joinableUntil, deadline.Sub(s.clock.start))
	}
	s.launch(loading, f)
	return plan[K, V]{lead: f}
}

func (s *cacheState[K, V]) newFlight(key K, storeKey string, remedies core.Remedies) *flight[K, V] {
	now := s.clock.now()
	return &flight[K, V]{
		key:           key,
		storeKey:      storeKey,
		remedies:      remedies,
		began:         now,
		joinableUntil: now + joinableFor(remedies),
		landed:        make(chan struct{}),
	}
}

// joinableFor keeps a slow load from giving a later caller a value that is older than its remedies allow.
func joinableFor(r core.Remedies) time.Duration {
	if maxAge := r.LocalTTL + r.StaleFor; maxAge > 0 && !r.Coalesce {
		return min(maxAge, flightPatience)
	}
	return flightPatience
}

// lifetimeOf gives a flight no less time than its leader would have had alone, and enough for its followers.
func lifetimeOf(leader context.Context, isRefresh bool) (context.Context, context.CancelFunc) {
	deadline, hasDeadline := leader.Deadline()
	switch {
	case isRefresh:
		return context.WithTimeout(context.Background(), flightPatience)
	case hasDeadline:
		return context.WithTimeout(context.Background(), max(time.Until(deadline), flightPatience))
	}
	return context.WithCancel(context.Background())
}

// launch starts f, whose context until now ends with its leader's. The caller holds s.mu.
func (s *cacheState[K, V]) launch(loading *core.Load, f *flight[K, V]) {
	lifetime, cancel := lifetimeOf(loading, f.refresh)
	loading.EndWith(lifetime)
	f.cancel = cancel
	s.flights.put(f.storeKey, f.key, f)
	s.flying++
	go func() {
		returned := false
		defer func() {
			if !returned {
				f.crash = &crash{value: recover(), stack: debug.Stack()}
				s.client.Problem(f.crash)
			}
			f.inconclusive = !returned || (!isAnswer(f.err) && core.HasEnded(lifetime))
			s.land(f)
		}()
		value, err := s.loadAndCount(loading, loading, f.key, f.storeKey)
		if f.err = err; err == nil {
			f.value = value
		}
		if isAnswer(err) {
			f.bytes = s.measure(f)
		}
		returned = true
	}()
}

func (s *cacheState[K, V]) land(f *flight[K, V]) {
	defer f.cancel()
	defer close(f.landed)
	answered := f.crash == nil && isAnswer(f.err)
	if f.refresh && f.crash == nil && !answered {
		s.client.Problem(refreshError{f.err})
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.flying--
	if f.refresh {
		s.refreshing--
	}
	if !s.flights.remove(f.storeKey, f.key, f) || !answered {
		return
	}
	if held := s.copyOf(f); held != nil {
		s.copies.put(held)
	} else {
		s.copies.drop(s.idOf(f.key))
	}
}

// lead waits for the flight that this caller began.
func (s *cacheState[K, V]) lead(ctx context.Context, f *flight[K, V]) (V, error) {
	var none V
	if !s.await(ctx, f, nil) {
		return none, ctx.Err()
	}
	if f.crash != nil {
		f.crash.resume()
	}
	return s.values.shared(f.value, f.err)
}

// await reports whether f landed before ctx or patience ended. The last caller to leave cancels it.
func (s *cacheState[K, V]) await(ctx context.Context, f *flight[K, V], patience <-chan time.Time) bool {
	select {
	case <-f.landed:
		return true
	case <-ctx.Done():
	case <-patience:
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	f.waiters--
	if f.waiters == 0 && !f.refresh {
		f.cancel()
		s.flights.remove(f.storeKey, f.key, f)
	}
	return false
}
