package goredis

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"math/big"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
)

// ErrCounterLost is what [Counter.Total] fails with, until [Counter.Reset], if a part of a split counter was evicted or
// deleted. Adds still reach the key meanwhile, and GET shows what is left.
var ErrCounterLost = errors.New("a part of it was evicted or deleted while it was split")

// A Counter adds to 64-bit integers in Redis. No retry applies an add twice. It is safe for concurrent use.
//
// With no remedy, an add is one INCRBY of the key. While the hotlist allows them for the key, it applies:
//
//   - batch_writes: adds are summed in the process, and sent when the remedy's delay (at most 5 seconds) has passed, when
//     it lapses, at [Counter.Flush], and at [client.Client.Close]. A process that crashes loses what it holds. While a
//     batch is overdue, or its key is about to expire, adds are sent singly, and fail as they would with no remedy.
//   - split_key: adds go to up to 256 shards in different slots, which are folded into the key twice a second, and for
//     the last time when the remedy ends. If every process that split it dies, any other Counter on that Redis folds it
//     within 6 seconds. A key is not split on one node, under batch_writes, or if it has a TTL.
//
// Either begins about half a second after the key is found to exist and to hold an integer, for up to 1,024 keys at once.
//
// An add that waits in a batch or a shard reaches the key late, and so may follow a SET, a DEL or an expiry that came
// after it. [Counter.Reset] is exact for shards. If a split key is found missing while its shards hold adds, they cannot
// be placed before or after its end, and the counter is lost: see [ErrCounterLost].
//
// A batch that fails is sent again, until it has failed for 12 hours. It is dropped at once if the key does not hold an
// integer, if the sum overflows, or if rdb is closed. A log in Redis, which lasts a day unless it is evicted, keeps it
// from counting twice. Failures in the background go to Config.OnError.
type Counter struct {
	client    *core.Client
	redis     redis.UniversalClient
	maySplit  bool
	lookEvery time.Duration
	writer    string
	sequence  atomic.Uint64
	watches   watches
	batches   batches

	running context.Context // until the client closes
	stop    context.CancelFunc
}

// NewCounter returns a Counter for any number of keys. Make one for each rdb, since c holds it until it is closed, and
// close c before rdb. Pass rdb to [Instrument] too, or keyheat sees neither the nodes nor the remedies' own load.
// On a cluster or a ring, it reads the list of splits every 3 seconds.
func NewCounter(c *client.Client, rdb redis.UniversalClient) *Counter {
	return newCounter(c, rdb, lookEvery)
}

func newCounter(c *client.Client, rdb redis.UniversalClient, lookEvery time.Duration) *Counter {
	counter := &Counter{
		client:    (*core.Client)(c),
		redis:     rdb,
		maySplit:  canHaveSeveralNodes(rdb),
		lookEvery: lookEvery,
		writer:    cryptorand.Text(),
		watches:   watches{byKey: map[string]*watch{}},
		batches:   batches{byKey: map[string]*batch{}},
	}
	counter.running, counter.stop = context.WithCancel(context.Background())
	counter.client.OnClose(counter.close)
	if counter.maySplit {
		go counter.sweep()
	}
	return counter
}

// Add adds n, which may be negative. A nil error means that it is in Redis, or in a batch.
//
// An add whose reply is lost is not sent again. So if Add fails with a network error or the end of ctx, it has been
// counted once or not at all. Under limit_key, an add that is neither split nor batched may fail with a [*client.LimitError].
func (c *Counter) Add(ctx context.Context, key string, n int64) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c.client.Invalidate(key)
	if isTaken, err := c.addByRemedy(ctx, key, n); isTaken || err != nil {
		return whileDoing("add to a counter", err)
	}
	if err := c.client.Allow(ctx, key, true); err != nil {
		return err
	}
	err := reportWrite(ctx, c.client, key, 0, func(ctx context.Context) error {
		_, err := sendOnce(ctx, c.redis, "incrby", key, n)
		return err
	})
	return whileDoing("add to a counter", err)
}

// addByRemedy reports false, with no error, if the add has to go to the key.
func (c *Counter) addByRemedy(ctx context.Context, key string, n int64) (isTaken bool, err error) {
	remedies := c.client.Remedies(key)
	delay := remedies.BatchDelay
	if delay == 0 && c.wantedShards(remedies) == 0 {
		return false, nil
	}
	switch g := c.grantFor(key); {
	case g == nil || c.running.Err() != nil:
	case delay > 0:
		if isTaken = g.allowsBatch(delay) && c.addToBatch(key, n, delay, g.expiresAt); isTaken {
			c.client.Absorb(key, core.BatchWrites, true)
		}
	case len(g.shards) > 0:
		if isTaken, err = c.addToShard(ctx, g.shards[rand.IntN(len(g.shards))], n); isTaken || err != nil {
			c.client.Invalidate(key)
			c.client.Absorb(key, core.SplitKey, true)
		}
	}
	return isTaken, err
}

// Total returns the counter's value, read from primaries, or 0 for a key that does not exist. It includes every add
// that reached Redis before the call, and none that is still in a batch, even of this process. Adds made during the
// call may or may not be in it. It takes one round trip, and two while the key is split.
//
// It also folds a counter that an earlier version of this package has left split.
func (c *Counter) Total(ctx context.Context, key string) (total int64, err error) {
	if err := c.client.Allow(ctx, key, false); err != nil {
		return 0, err
	}
	var request client.Request
	err = untilSettled(func() (err error) {
		var v view
		seen := c.watches.lastSeen(key)
		request, err = measure(ctx, c.client, func(ctx context.Context) (err error) {
			v, err = c.readView(ctx, key, false)
			return err
		})
		if err == nil {
			total, err = c.totalOf(withNote(ctx, c.client, bookkeeping), v, seen)
		}
		return err
	})
	request.Key = key
	report(ctx, c.client, request)
	return total, whileDoing("read a counter", err)
}

func (c *Counter) totalOf(ctx context.Context, v view, seen sighting) (int64, error) {
	if err := c.audit(ctx, v, seen); err != nil {
		return 0, err
	}
	if v.Phase != ended {
		c.startWatch(v.key)
	}
	if v.IsLost {
		return 0, ErrCounterLost
	}
	var total big.Int
	if v.exists {
		value, err := strconv.ParseInt(v.value, 10, 64)
		if err != nil {
			return 0, errNotInteger // ParseInt's error quotes the value
		}
		total.SetInt64(value)
	}
	if v.holdsAdds() {
		t, err := c.tally(ctx, v, readShardSource)
		if err != nil {
			return 0, err
		}
		if t.isLost {
			return 0, c.recordLoss(ctx, v)
		}
		total.Add(&total, &t.unfolded)
	}
	if v.Phase == inherited && v.Version != headVersion {
		// A process may read a counter and exit, so the first fold is not left to the watch.
		if err := c.foldInherited(ctx, v); err != nil && !errors.Is(err, errHeadMoved) {
			c.complain("fold a counter", err)
		}
	}
	if !total.IsInt64() {
		return 0, errOverflow
	}
	return total.Int64(), nil
}

// Reset deletes the counter, with its shards and this Counter's batch, and ends an [ErrCounterLost]. Adds that are
// still in other processes' batches arrive after it. If it fails, it has happened whole or not at all.
func (c *Counter) Reset(ctx context.Context, key string) error {
	if err := c.client.Allow(ctx, key, true); err != nil {
		return err
	}
	if err := c.flushKey(ctx, key); err != nil && !errors.Is(err, errBatchDropped) {
		return err
	}
	defer c.watches.revoke(key) // so that the next add makes the key, for an EXPIRE to find
	err := reportWrite(ctx, c.client, key, 0, func(ctx context.Context) error {
		return untilSettled(func() error {
			seen := c.watches.lastSeen(key)
			v, err := c.readView(ctx, key, false)
			if err != nil {
				return err
			}
			if err := c.audit(ctx, v, seen); err != nil {
				return err
			}
			return c.discard(ctx, v)
		})
	})
	return whileDoing("reset a counter", err)
}

// rest reports false once the client is closing.
func (c *Counter) rest(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-c.running.Done():
		return false
	}
}

// close sends the batches first, because they are in no other place.
func (c *Counter) close(ctx context.Context) error {
	c.stop()
	err := c.closeBatches(ctx)
	c.closeWatches(ctx)
	return err
}
