package goredis

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

const (
	// maxBatches bounds the keys that are batched at once. Each has a goroutine.
	maxBatches         = 1024
	maxParallelFlushes = 16
	flushTimeout       = 30 * time.Second
	flushRetryRest     = 500 * time.Millisecond
	closeRetryRest     = 100 * time.Millisecond
	// lapseCheck is how soon a batch is sent after its remedy has lapsed.
	lapseCheck = 100 * time.Millisecond
	// sendAllowance is how long after it falls due a batch may be on its way, before it is overdue.
	sendAllowance = 250 * time.Millisecond
)

var (
	errBatchDropped = errors.New("keyheat: a batch of adds was dropped")
	errBatchTooOld  = errors.New("it has failed for too long to be sent again safely")
)

type batches struct {
	mu       sync.Mutex
	byKey    map[string]*batch
	isClosed bool
}

// A batch is what a Counter owes to one key.
type batch struct {
	key string

	// These are under the lock of batches.
	pending   int64
	due       time.Time // zero while nothing is pending
	expiresAt time.Time // of the key, as of the last add
	overdueAt time.Time // of what is sealed, and zero while nothing is

	// These belong to whoever has the turn.
	turn     chan struct{}
	sealed   *increment // perhaps applied, so it can only be sent again as it is
	sealedAt time.Time
}

// isOverdue needs the lock of batches.
func (b *batch) isOverdue(now time.Time) bool {
	sealedIsLate := !b.overdueAt.IsZero() && !now.Before(b.overdueAt)
	pendingIsLate := !b.due.IsZero() && !now.Before(b.due.Add(sendAllowance))
	return sealedIsLate || pendingIsLate
}

// addToBatch reports false if the add has to be sent singly.
func (c *Counter) addToBatch(key string, n int64, delay time.Duration, expiresAt time.Time) bool {
	c.batches.mu.Lock()
	defer c.batches.mu.Unlock()
	b := c.batches.byKey[key]
	hasRoom := b != nil || len(c.batches.byKey) < maxBatches
	if c.batches.isClosed || !hasRoom {
		return false
	}
	if b == nil {
		b = &batch{key: key, turn: make(chan struct{}, 1)}
		c.batches.byKey[key] = b
		go c.tend(b)
	}
	now, total := time.Now(), b.pending+n
	if overflows := (total < b.pending) != (n < 0); overflows || b.isOverdue(now) {
		return false
	}
	b.pending, b.expiresAt = total, expiresAt
	if b.due.IsZero() {
		b.due = now.Add(delay)
	}
	return true
}

// tend sends a key's batches as they fall due, until it owes nothing or Close takes over.
func (c *Counter) tend(b *batch) {
	for c.awaitDue(b) {
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		err := c.flush(ctx, b)
		cancel()
		if err != nil {
			c.client.Problem(err)
		}
		if c.retire(b) {
			return
		}
		if err != nil && !c.rest(flushRetryRest) {
			return
		}
	}
}

// awaitDue reports false once the client is closing.
func (c *Counter) awaitDue(b *batch) bool {
	for {
		c.batches.mu.Lock()
		left := time.Until(b.due)
		c.batches.mu.Unlock()
		if left <= 0 || c.client.Remedies(b.key).BatchDelay == 0 {
			return true
		}
		if !c.rest(min(left, lapseCheck)) {
			return false
		}
	}
}

// retire forgets a batch that owes nothing.
func (c *Counter) retire(b *batch) bool {
	b.turn <- struct{}{}
	defer func() { <-b.turn }()
	c.batches.mu.Lock()
	defer c.batches.mu.Unlock()
	isSettled := b.sealed == nil && b.due.IsZero()
	if isSettled {
		delete(c.batches.byKey, b.key)
	}
	return isSettled
}

// flush settles the batch that is in doubt, if there is one, and only then sends what has been added since.
func (c *Counter) flush(ctx context.Context, b *batch) error {
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return whileDoing("send a batch", ctx.Err())
	}
	earlier := c.settle(ctx, b)
	if b.sealed != nil {
		return earlier
	}
	c.seal(b)
	return errors.Join(earlier, c.settle(ctx, b))
}

func (c *Counter) seal(b *batch) {
	c.batches.mu.Lock()
	defer c.batches.mu.Unlock()
	if b.due.IsZero() {
		return
	}
	b.sealed = &increment{key: b.key, amount: b.pending, log: batchLogKey(b.key, c.writer), sequence: c.sequence.Add(1), expiresAt: b.expiresAt}
	b.sealedAt, b.overdueAt = time.Now(), b.due.Add(sendAllowance)
	b.pending, b.due = 0, time.Time{}
}

// settle leaves the batch sealed if it should be sent again.
func (c *Counter) settle(ctx context.Context, b *batch) error {
	if b.sealed == nil {
		return nil
	}
	err := errBatchTooOld
	if time.Since(b.sealedAt) < batchRetryLimit {
		c.client.Invalidate(b.key)
		err = b.sealed.send(withNote(ctx, c.client, bookkeeping), c.redis)
		c.client.Invalidate(b.key)
	}
	c.batches.mu.Lock()
	defer c.batches.mu.Unlock()
	switch {
	case err == nil:
		b.sealed, b.overdueAt = nil, time.Time{}
		return nil
	case isPermanent(err):
		b.sealed, b.overdueAt = nil, time.Time{}
		return fmt.Errorf("%w: %w", errBatchDropped, whileDoing("send a batch", err))
	}
	b.overdueAt = time.Now()
	return whileDoing("send a batch", err)
}

func isPermanent(err error) bool {
	return isNotCounter(err) || isOverflow(err) || errors.Is(err, redis.ErrClosed) || errors.Is(err, errBatchTooOld)
}

// Flush sends the batches now. If it returns nil, each add made before the call is in Redis, unless its batch was
// dropped earlier, which Config.OnError is told. A batch that fails here is still sent again in the background.
func (c *Counter) Flush(ctx context.Context) error {
	dropped, unsent := c.flushAll(ctx)
	return errors.Join(dropped, unsent)
}

// flushKey passes over a batch that is dropped, since the key is about to be deleted.
func (c *Counter) flushKey(ctx context.Context, key string) error {
	c.batches.mu.Lock()
	b := c.batches.byKey[key]
	c.batches.mu.Unlock()
	if b == nil {
		return nil
	}
	err := c.flush(ctx, b)
	if errors.Is(err, errBatchDropped) {
		return c.flush(ctx, b) // what was added after it may still be in doubt
	}
	return err
}

// flushAll returns one error of each kind, since there may be a thousand alike.
func (c *Counter) flushAll(ctx context.Context) (dropped, unsent error) {
	c.batches.mu.Lock()
	all := slices.Collect(maps.Values(c.batches.byKey))
	c.batches.mu.Unlock()
	errs := make([]error, len(all))
	var flushes errgroup.Group
	flushes.SetLimit(maxParallelFlushes)
	for i, b := range all {
		flushes.Go(func() error {
			errs[i] = c.flush(ctx, b)
			return nil
		})
	}
	_ = flushes.Wait() // the errors are in errs
	for _, err := range errs {
		if errors.Is(err, errBatchDropped) {
			dropped = err
		} else if err != nil {
			unsent = err
		}
	}
	return dropped, unsent
}

// closeBatches tries until ctx ends, because what it leaves is lost. Later adds are sent singly.
func (c *Counter) closeBatches(ctx context.Context) error {
	c.batches.mu.Lock()
	c.batches.isClosed = true
	c.batches.mu.Unlock()
	var lost error
	for {
		dropped, unsent := c.flushAll(ctx)
		if dropped != nil {
			lost = dropped
		}
		if dropped == nil && unsent == nil {
			return lost
		}
		select {
		case <-time.After(closeRetryRest):
		case <-ctx.Done():
			return errors.Join(lost, unsent)
		}
	}
}
