package goredis

import (
	"context"
	"math/big"
	"slices"
	"time"
)

// A split is exact because of four invariants, which hold whichever step a process dies at, and however many take the same step:
//
//  1. The counter is its key, plus each shard's sum, less what the head says has been folded of it.
//  2. The head changes only by compare-and-swap, in one step with the key. So a fold happens once, or not at all.
//  3. Shards are made once, under a new id, before the head is open. They are sealed before the last fold, and deleted
//     after it. So one that is missing under an open head has been lost.
//  4. The head gives up a split only when its shards are gone. So a written shard that no head names has lost its head.

// inheritedWait outlasts the adds of a version 1 process, which trusts its count for 2 seconds and retries for 30.
const inheritedWait = time.Minute

func (c *Counter) openSplit(ctx context.Context, v view, shards int) error {
	v, err := c.swap(ctx, v, newHead(shards, v.now), noEffect)
	if err != nil {
		return err
	}
	if err := c.listSplit(ctx, v.shards()); err != nil {
		return err
	}
	if err := c.makeShards(ctx, v.shards()); err != nil {
		return err
	}
	next := v.head
	next.Phase = open
	_, err = c.swap(ctx, v, next, noEffect)
	return err
}

// A tally is what the shards held, set against a view that was taken before they were read.
type tally struct {
	sums     []int64
	unfolded big.Int
	isSealed bool // at least in part
	isLost   bool // unless the head has changed since the view
}

func (c *Counter) tally(ctx context.Context, v view, source string) (*tally, error) {
	states, err := c.readShards(ctx, v.shards(), source)
	if err != nil {
		return nil, err
	}
	t := &tally{sums: slices.Clone(v.Folded)}
	for shard, state := range states {
		if !state.exists || (!state.isWritten && v.Folded[shard] != 0) {
			t.isLost = true
			continue
		}
		t.sums[shard] = state.sum
		t.unfolded.Add(&t.unfolded, big.NewInt(state.sum)).Sub(&t.unfolded, big.NewInt(v.Folded[shard]))
		t.isSealed = t.isSealed || state.isSealed
	}
	// Nothing says which of these adds came before the key went, and which after. Version 1 split keys that did not exist.
	if !v.exists && v.Phase == open && t.unfolded.Sign() != 0 {
		t.isLost = true
		t.unfolded.SetInt64(0)
	}
	return t, nil
}

// fold adds to the key what the shards have taken since the last fold. The split then has the phase and time of next.
func (c *Counter) fold(ctx context.Context, v view, t *tally, next head) (view, error) {
	if t.isLost && !v.IsLost {
		return v, c.recordLoss(ctx, v)
	}
	next.Folded = t.sums
	switch amount := t.unfolded.Int64(); {
	case !t.unfolded.IsInt64():
		return v, errOverflow
	case amount == 0:
		return c.swap(ctx, v, next, noEffect)
	case v.Phase == inherited:
		return c.swap(ctx, v, next, addOrCreate(amount))
	default:
		return c.swap(ctx, v, next, addIfExists(amount))
	}
}

// renewSplit folds an open split, and leaves it open if it is whole.
func (c *Counter) renewSplit(ctx context.Context, v view) error {
	t, err := c.tally(ctx, v, readShardSource)
	if err != nil {
		return err
	}
	next := v.head
	next.At = v.now.UnixMilli()
	if v, err = c.fold(ctx, v, t, next); err != nil {
		return err
	}
	if t.isSealed {
		return c.endSplit(ctx, v)
	}
	return c.listSplit(ctx, v.shards()) // the list too can be evicted
}

// foldInherited folds version 1's shards, and deletes them once no add can still be on its way to one.
func (c *Counter) foldInherited(ctx context.Context, v view) error {
	t, err := c.tally(ctx, v, readShardSource)
	if err != nil {
		return err
	}
	next := v.head
	if v.age() > inheritedWait {
		next.Phase = folded
	} else if v.Version == headVersion && slices.Equal(t.sums, v.Folded) && (v.IsLost || !t.isLost) {
		return nil
	}
	if v, err = c.fold(ctx, v, t, next); err != nil || v.Phase != folded {
		return err
	}
	return c.endSplit(ctx, v)
}

// endSplit takes a split from opening, open or folded to its end.
func (c *Counter) endSplit(ctx context.Context, v view) (err error) {
	next := v.head
	next.Phase = folded
	switch v.Phase {
	case opening:
		v, err = c.swap(ctx, v, next, noEffect)
	case open:
		var t *tally
		if t, err = c.tally(ctx, v, sealShardSource); err == nil {
			v, err = c.fold(ctx, v, t, next)
		}
	}
	if err != nil {
		return err
	}
	if err := c.deleteShards(ctx, v.shards()); err != nil {
		return err
	}
	_, err = c.swap(ctx, v, head{Phase: ended, IsLost: v.IsLost}, noEffect)
	return err
}

// discard deletes the key and what the shards hold, in one step. They are sealed first, or they would take adds in vain.
func (c *Counter) discard(ctx context.Context, v view) error {
	next := v.head
	next.IsLost = false
	if v.holdsAdds() {
		states, err := c.readShards(ctx, v.shards(), sealShardSource)
		if err != nil {
			return err
		}
		next.Folded = make([]int64, len(states))
		for shard, state := range states {
			next.Folded[shard] = state.sum
		}
	}
	if v.Phase == open || v.Phase == opening {
		next.Phase = folded
	}
	v, err := c.swap(ctx, v, next, deleteKey)
	if err == nil && v.Phase == folded {
		_ = c.endSplit(ctx, v) // the counter is reset, and the sweep tidies up what this leaves
	}
	return err
}

// A sighting is a split that was known before a view was taken.
type sighting struct {
	shardSet
	openAt time.Time // when this process last saw it open, or zero
}

// audit records a loss if a split's head is gone before its time, and deletes the shards that no head names.
// It returns errHeadMoved if v is out of date.
func (c *Counter) audit(ctx context.Context, v view, seen sighting) error {
	if seen.id == "" || seen.id == v.ID {
		return nil
	}
	states, err := c.readShards(ctx, seen.shardSet, sealShardSource)
	if err != nil {
		return err
	}
	isOrphaned := slices.ContainsFunc(states, func(s shardState) bool { return s.isWritten })
	hasVanished := v.stored == "" && v.exists && time.Since(seen.openAt) < endedHeadLife/2
	if (isOrphaned || hasVanished) && !v.IsLost {
		return c.recordLoss(ctx, v)
	}
	return c.deleteShards(ctx, seen.shardSet)
}

// recordLoss returns errHeadMoved if it succeeds too, so that its caller reads the head again.
func (c *Counter) recordLoss(ctx context.Context, v view) error {
	next := v.head
	next.IsLost = true
	if _, err := c.swap(ctx, v, next, noEffect); err != nil {
		return err
	}
	c.client.Problem(whileDoing("fold a counter", ErrCounterLost))
	return errHeadMoved
}

// tidy does for a split what needs no remedy: it folds version 1's, and ends one that cannot go on or that nobody tends.
// It reports false if the split is still in use, or there is none.
func (c *Counter) tidy(ctx context.Context, v view) (hasActed bool, err error) {
	switch {
	case v.Phase == ended:
		return false, nil
	case v.Phase == inherited:
		return true, c.foldInherited(ctx, v)
	case v.Phase == folded, v.IsLost, !v.isPermanent(), v.age().Abs() > idleLooks*c.lookEvery:
		return true, c.endSplit(ctx, v)
	}
	return false, nil
}
