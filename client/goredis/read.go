package goredis

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
)

// A waiting process polls at these gaps, which double.
const firstPoll, slowestPoll = 5 * time.Millisecond, 100 * time.Millisecond

// A read is one call of Shared.Get.
type read struct {
	*Shared
	key      string
	remedies core.Remedies
	began    time.Time
	// first is its look-up, which is held back until it is known whether a remedy answers the read.
	first     client.Request
	isCounted bool
}

// lookUp also returns how long the value has left, if early_refresh needs to know.
func (r *read) lookUp(ctx context.Context) (value []byte, left time.Duration, err error) {
	r.first, err = measure(ctx, r.client, func(ctx context.Context) (err error) {
		if !r.remedies.EarlyRefresh {
			value, err = r.redis.Get(ctx, r.key).Bytes()
			return err
		}
		pipeline := r.redis.Pipeline()
		get, pttl := pipeline.Get(ctx, r.key), pipeline.PTTL(ctx, r.key)
		cmds, err := pipeline.Exec(ctx)
		value, _ = get.Bytes()
		left = pttl.Val()
		return cmp.Or(get.Err(), failureOfAll(cmds, err))
	})
	r.first.Key, r.first.Bytes = r.key, len(value)
	r.first.Hit, r.first.Miss = err == nil, errors.Is(err, redis.Nil)
	return value, left, err
}

func (r *read) countAsLoad(ctx context.Context) {
	if !r.isCounted {
		r.isCounted = true
		report(ctx, r.client, r.first)
	}
}

// countAsAbsorbed keeps the look-up as load on its node, but not as a miss, since the origin was spared.
func (r *read) countAsAbsorbed(ctx context.Context, remedy core.Action) {
	r.first.Key, r.first.Miss = "", false
	r.countAsLoad(ctx)
	r.client.Absorb(r.key, remedy, false)
}

func (r *read) fetch(ctx context.Context) ([]byte, error) {
	r.countAsLoad(ctx)
	began := time.Now()
	value, err := r.origin(r.contexts.Begin(ctx, r.key), r.key)
	switch {
	case err == nil:
		r.fetchTime.observe(time.Since(began))
		return value, nil
	case errors.Is(err, client.ErrNotFound), errors.Is(err, redis.Nil):
		return nil, client.ErrNotFound // all that cache_absent can tell another process
	}
	return nil, err
}

// fill answers a read that has missed.
func (r *read) fill(ctx context.Context) ([]byte, error) {
	defer r.countAsLoad(ctx) // unless it has been counted by then
	switch {
	case r.remedies.Lease:
		return r.fillTogether(ctx)
	case r.remedies.AbsentTTL > 0:
		a := r.fillUnderLease(ctx, time.Time{})
		return a.value, a.err
	}
	value, err := r.fetch(ctx)
	if err != nil {
		return nil, err
	}
	err = reportWrite(ctx, r.client, r.key, len(value), func(ctx context.Context) error {
		return r.redis.SetNX(ctx, r.key, value, r.valueTTL()).Err()
	})
	if err != nil && ctx.Err() == nil {
		r.client.Problem(whileDoing("fill a shared cache", err))
	}
	return value, nil
}

// An answer was true at asOf, so it will do for any read that had begun by then.
type answer struct {
	value []byte
	err   error
	asOf  time.Time
}

// fillUnderLease polls until the value is there, the lease is free, or it is time to give up.
func (r *read) fillUnderLease(ctx context.Context, giveUp time.Time) answer {
	lease := r.newLease(r.key)
	for gap := firstPoll; ; gap = min(2*gap, slowestPoll) {
		asked := time.Now()
		state, value := lease.claim(ctx, r.remedies.AbsentTTL > 0)
		switch {
		case state == found && r.remedies.Lease:
			r.countAsAbsorbed(ctx, core.Lease)
			return answer{value: []byte(value), asOf: asked}
		case state == found:
			return answer{value: []byte(value), asOf: asked}
		case state == absent:
			r.countAsAbsorbed(ctx, core.CacheAbsent)
			return answer{err: client.ErrNotFound, asOf: asked}
		case state == granted:
			return r.fetchAsHolder(ctx, lease)
		case ctx.Err() != nil:
			return answer{err: ctx.Err()}
		case state == unknown, asked.After(giveUp):
			return r.fetchAlone(ctx)
		}
		select {
		case <-time.After(gap/2 + rand.N(gap/2)):
		case <-ctx.Done():
			return answer{err: ctx.Err()}
		}
	}
}

// fetchAlone stores nothing, since it has no lease to show that its value is still true.
func (r *read) fetchAlone(ctx context.Context) answer {
	a := answer{asOf: time.Now()}
	a.value, a.err = r.fetch(ctx)
	return a
}

func (r *read) fetchAsHolder(ctx context.Context, lease *lease) answer {
	stopRenewing := lease.keep(ctx)
	defer stopRenewing()
	hasReturned := false
	defer func() {
		if !hasReturned {
			lease.release(ctx)
		}
	}()
	a := r.fetchAlone(ctx)
	hasReturned = true
	fetched := time.Now()
	if r.store(ctx, lease, a) {
		a.asOf = fetched // nothing had invalidated it by then
	}
	return a
}

// store ends the lease, and reports whether it had held.
func (r *read) store(ctx context.Context, lease *lease, a answer) (held bool) {
	if errors.Is(a.err, client.ErrNotFound) {
		return lease.settleAbsent(ctx, r.remedies.AbsentTTL)
	}
	if a.err != nil {
		return lease.release(ctx)
	}
	// The lease has told OnError of any failure.
	_ = reportWrite(context.WithoutCancel(ctx), r.client, r.key, len(a.value), func(ctx context.Context) (err error) {
		held, err = lease.settle(ctx, found, a.value, r.valueTTL())
		return err
	})
	return held
}

// valueTTL is at least the millisecond that Redis counts in.
func (r *read) valueTTL() time.Duration { return max(r.remedies.Jittered(r.ttl), time.Millisecond) }
