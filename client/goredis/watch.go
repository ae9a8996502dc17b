package goredis

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/client/internal/core"
)

const (
	// lookEvery is how often a Counter reads a key that has a remedy, and how often the fleet folds a split.
	lookEvery = 500 * time.Millisecond
	// trustedLooks is for how many of those periods adds go by what a look found.
	trustedLooks = 3
	// idleLooks is after how many a split that nobody folds is ended, and how often the list of splits is read.
	idleLooks   = 6
	lookTimeout = 15 * time.Second
	// maxWatches bounds the keys that a Counter looks after at once. Each has a goroutine.
	maxWatches = 1024
)

var errExpires = errors.New("it has a TTL, which its shards would outlive")

// A grant is what adds may do, going by the last look at their key.
type grant struct {
	until     time.Time
	expiresAt time.Time // of the key, or zero if it has no TTL
	shards    []string  // none unless the key is split
}

// allowsBatch is false if the batch could arrive after the key has expired, and make it anew with no TTL.
func (g *grant) allowsBatch(delay time.Duration) bool {
	const margin = time.Second
	return g.expiresAt.IsZero() || time.Until(g.expiresAt) > delay+margin
}

// A watch looks after one key while it has a remedy or a split.
type watch struct {
	key   string
	grant atomic.Pointer[grant]
	seen  atomic.Pointer[sighting]

	// These belong to its goroutine.
	wasPermanent bool // at the last look
	hasHadTTL    bool
	wantedSplit  bool
	isStuck      bool // the split's last step failed, so a shard may be out of reach
}

type watches struct {
	mu    sync.RWMutex
	byKey map[string]*watch
}

func (ws *watches) find(key string) *watch {
	ws.mu.RLock()
	defer ws.mu.RUnlock()
	return ws.byKey[key]
}

// lastSeen returns the split that this process last saw open, if it has yet to see how that ended.
func (ws *watches) lastSeen(key string) sighting {
	if w := ws.find(key); w != nil {
		if seen := w.seen.Load(); seen != nil {
			return *seen
		}
	}
	return sighting{}
}

// revoke sends adds to the key until a look that begins later.
func (ws *watches) revoke(key string) {
	if w := ws.find(key); w != nil {
		w.grant.Store(new(grant))
	}
}

// wantedShards is 0 where a split would not help. Batches leave a key one write a process in each delay.
func (c *Counter) wantedShards(remedies core.Remedies) int {
	if remedies.BatchDelay > 0 || !c.maySplit {
		return 0
	}
	return min(remedies.Shards, maxShards)
}

// grantFor returns nil while adds must go straight to the key. It never waits for Redis.
func (c *Counter) grantFor(key string) *grant {
	w := c.watches.find(key)
	if w == nil {
		c.startWatch(key)
		return nil
	}
	if g := w.grant.Load(); g != nil && time.Now().Before(g.until) {
		return g
	}
	return nil
}

func (c *Counter) startWatch(key string) {
	c.watches.mu.Lock()
	defer c.watches.mu.Unlock()
	if c.watches.byKey[key] != nil || len(c.watches.byKey) >= maxWatches || c.running.Err() != nil {
		return
	}
	w := &watch{key: key}
	c.watches.byKey[key] = w
	go c.keepWatch(w)
}

func (c *Counter) keepWatch(w *watch) {
	hasFailed := false
	for {
		ctx, cancel := context.WithTimeout(c.running, lookTimeout)
		var isDone bool
		err := untilSettled(func() (err error) {
			isDone, err = c.look(withNote(ctx, c.client, bookkeeping), w)
			return err
		})
		cancel()
		if c.running.Err() != nil {
			return // closeWatches still needs what it saw
		}
		if err != nil {
			w.grant.Store(nil)
		}
		if !hasFailed {
			c.complain("look after a counter", err)
		}
		hasFailed = err != nil
		willRecur := errors.Is(err, errBadHead) || outcomeOfError(err) == rejected
		isHopeless := errors.Is(err, redis.ErrClosed) || (willRecur && !c.hasRemedy(w.key))
		if isDone || isHopeless {
			c.watches.mu.Lock()
			defer c.watches.mu.Unlock()
			delete(c.watches.byKey, w.key)
			return
		}
		if !c.rest(c.lookEvery) {
			return
		}
	}
}

func (c *Counter) hasRemedy(key string) bool {
	remedies := c.client.Remedies(key)
	return remedies.BatchDelay > 0 || c.wantedShards(remedies) > 0
}

// look reads the key, says what adds may do, and takes its split's next step. It reports whether the watch is over.
func (c *Counter) look(ctx context.Context, w *watch) (isDone bool, err error) {
	began, earlier := time.Now(), w.grant.Load()
	v, err := c.readView(ctx, w.key, true)
	if err != nil {
		return false, err
	}
	if err := c.audit(ctx, v, c.watches.lastSeen(w.key)); err != nil {
		return false, err
	}
	if v.Phase == open {
		w.seen.Store(&sighting{shardSet: v.shards(), openAt: began})
	} else {
		w.seen.Store(nil)
	}
	wanted := c.wantedShards(c.client.Remedies(w.key))
	if v.exists && v.ttl >= 0 && !w.hasHadTTL {
		w.hasHadTTL = true
		if wanted > 0 {
			c.client.Problem(whileDoing("split a counter", errExpires))
		}
	}
	// A key lacks its TTL between the add that makes it and the EXPIRE that follows, so one look proves nothing.
	_, notInteger := strconv.ParseInt(v.value, 10, 64)
	isCounter := notInteger == nil
	lasts := isCounter && v.isPermanent() && w.wasPermanent && !w.hasHadTTL
	g := &grant{until: began.Add(trustedLooks * c.lookEvery)}
	switch {
	case isCounter && v.ttl >= 0:
		g.expiresAt = began.Add(v.ttl)
	case !lasts:
		g = nil
	case v.Phase == open && !v.IsLost && !w.isStuck:
		for shard := range v.Folded {
			g.shards = append(g.shards, v.shards().name(shard))
		}
	}
	w.grant.CompareAndSwap(earlier, g) // unless it was revoked meanwhile

	err = c.steer(ctx, w, v, wanted, lasts)
	if !errors.Is(err, errHeadMoved) { // else the next look comes at once
		w.wasPermanent, w.isStuck = v.isPermanent(), err != nil
	}
	return err == nil && v.Phase == ended && !c.hasRemedy(w.key), err
}

// steer opens, folds or ends the key's split.
func (c *Counter) steer(ctx context.Context, w *watch, v view, wanted int, lasts bool) error {
	if hasActed, err := c.tidy(ctx, v); hasActed {
		return err
	}
	hasLapsed := w.wantedSplit && wanted == 0
	if v.Phase == open && (hasLapsed || wanted > len(v.Folded)) {
		return c.endSplit(ctx, v)
	}
	w.wantedSplit = wanted > 0
	switch {
	case wanted == 0 || !lasts || v.IsLost:
	case v.Phase == open && v.age() >= c.lookEvery/2: // else another process has just folded it
		return c.renewSplit(ctx, v)
	case v.Phase == ended:
		if isWorthIt, err := hasSeveralNodes(ctx, c.redis); err != nil || !isWorthIt {
			return err
		}
		if err := c.openSplit(ctx, v, wanted); err != nil {
			return err
		}
		return errHeadMoved // so that the next look, which grants the shards, comes at once
	}
	return nil
}

// sweep ends the splits whose processes have died.
func (c *Counter) sweep() {
	var cursor uint64
	hasFailed := false
	for c.rest(idleLooks * c.lookEvery) {
		ctx, cancel := context.WithTimeout(c.running, lookTimeout)
		own := withNote(ctx, c.client, bookkeeping)
		splits, next, err := c.listedSplits(own, cursor)
		cursor = next
		for _, s := range splits {
			if c.watches.lastSeen(s.key).id == s.id {
				continue
			}
			if failure := untilSettled(func() error { return c.sweepOne(own, s) }); failure != nil {
				err = failure
			}
		}
		cancel()
		if errors.Is(err, redis.ErrClosed) || c.running.Err() != nil {
			return
		}
		if !hasFailed {
			c.complain("fold a counter", err)
		}
		hasFailed = err != nil
	}
}

func (c *Counter) sweepOne(ctx context.Context, s shardSet) error {
	v, err := c.readView(ctx, s.key, true)
	if err != nil {
		return err
	}
	if err := c.audit(ctx, v, sighting{shardSet: s}); err != nil {
		return err
	}
	_, err = c.tidy(ctx, v)
	return err
}

// closeWatches folds each split and leaves it open, for the rest of the fleet. What it cannot fold is safe in Redis.
func (c *Counter) closeWatches(ctx context.Context) {
	c.watches.mu.RLock()
	all := slices.Collect(maps.Values(c.watches.byKey))
	c.watches.mu.RUnlock()
	ctx = withNote(ctx, c.client, bookkeeping)
	for _, w := range all {
		if w.seen.Load() == nil {
			continue
		}
		c.complain("fold a counter", untilSettled(func() error {
			v, err := c.readView(ctx, w.key, true)
			if err != nil || v.Phase != open {
				return err
			}
			return c.renewSplit(ctx, v)
		}))
	}
}

func (c *Counter) complain(doing string, err error) {
	if err != nil {
		c.client.Problem(whileDoing(doing, err))
	}
}
