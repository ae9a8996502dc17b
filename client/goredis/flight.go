package goredis

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/keyheat/keyheat/client/internal/core"
)

// maxFlights bounds the keys whose waiters share a poll. The waiters for others each poll for themselves.
const maxFlights = 4096

// A flight is the one read of a key that deals with its lease, on behalf of all in the process that have missed it.
type flight struct {
	leaderGone <-chan struct{}
	landed     chan struct{}
	answer     answer // set before it lands, unless its leader panicked or left
}

type flights struct {
	mu    sync.Mutex
	byKey map[string]*flight
}

func (f *flights) join(ctx context.Context, key string) (joined *flight, leads bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if joined = f.byKey[key]; joined != nil {
		return joined, false
	}
	joined = &flight{leaderGone: ctx.Done(), landed: make(chan struct{})}
	if len(f.byKey) < maxFlights {
		f.byKey[key] = joined
	}
	return joined, true
}

func (f *flights) remove(key string, ended *flight) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.byKey[key] == ended {
		delete(f.byKey, key)
	}
}

// fillTogether leads the key's flight, or follows it.
func (r *read) fillTogether(ctx context.Context) ([]byte, error) {
	giveUp := time.Now().Add(r.wait)
	patience := time.NewTimer(r.wait)
	defer patience.Stop()
	for ctx.Err() == nil {
		f, leads := r.flights.join(ctx, r.key)
		if leads {
			return r.lead(ctx, f, giveUp)
		}
		select {
		case <-f.landed:
		case <-f.leaderGone:
			r.flights.remove(r.key, f) // its fetch may take no notice
			continue
		case <-patience.C:
			return r.fetch(ctx)
		case <-ctx.Done():
			continue
		}
		// An older answer may be from before a write that this read must see.
		if !f.answer.asOf.Before(r.began) {
			r.countAsAbsorbed(ctx, core.Lease)
			return bytes.Clone(f.answer.value), f.answer.err
		}
	}
	return nil, ctx.Err()
}

func (r *read) lead(ctx context.Context, f *flight, giveUp time.Time) ([]byte, error) {
	defer close(f.landed)
	defer r.flights.remove(r.key, f)
	a := r.fillUnderLease(ctx, giveUp)
	isOwnFault := a.err != nil && core.HasEnded(ctx)
	if !isOwnFault {
		f.answer = answer{value: bytes.Clone(a.value), err: a.err, asOf: a.asOf}
	}
	return a.value, a.err
}
