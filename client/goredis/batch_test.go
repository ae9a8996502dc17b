package goredis

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
	"github.com/keyheat/keyheat/client/internal/keyheattest"
	"github.com/keyheat/keyheat/internal/testkit"
)

var slowBatches = remedy{Action: core.BatchWrites, TTL: 5 * time.Second}

// A batchRig is a Counter on virtual time, with a note of each increment that it sends.
type batchRig struct {
	*Counter
	keyheat *keyheattest.Server
	c       *client.Client

	mu      sync.Mutex
	sent    []string // amount#sequence
	failure error
}

func newBatchRig(t *testing.T) *batchRig {
	rig := &batchRig{keyheat: keyheattest.New(t)}
	rig.c = rig.keyheat.NewClient()
	rig.keyheat.SetHotlist(hot("a", "counter", slowBatches))
	rig.Counter = NewCounter(rig.c, answeredClient(t, rig.c, func(_ context.Context, cmd redis.Cmder) error {
		const amount, sequence = 5, 7
		rig.mu.Lock()
		defer rig.mu.Unlock()
		rig.sent = append(rig.sent, fmt.Sprint(cmd.Args()[amount], "#", cmd.Args()[sequence]))
		return rig.failure
	}))
	return rig
}

func (r *batchRig) failWith(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failure = err
}

// sentAfter lists what has been sent, without repeats in a row.
func (r *batchRig) sentAfter(d time.Duration) string {
	time.Sleep(d)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(slices.Compact(slices.Clone(r.sent)), " ")
}

func TestABatchWaitsNoLongerThanItsDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rig := newBatchRig(t)
		testkit.Must(t, rig.Add(t.Context(), "a", 3))
		want(t, "early", rig.sentAfter(4*time.Second), "")
		testkit.Must(t, rig.Add(t.Context(), "a", -1))
		want(t, "at the first add's delay", rig.sentAfter(time.Second), "2#1")
		want(t, "keys held", len(rig.batches.byKey), 0)
		records := rig.keyheat.Records()
		want(t, "absorbed", records.Of("a").Absorbed(core.BatchWrites), 2)
		want(t, "load on the key", records.Of("a").Load(), 0)
		want(t, "load on the node", records.Load(), 1)
	})
}

func TestABatchIsSentWhenItsRemedyLapses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rig := newBatchRig(t)
		testkit.Must(t, rig.Add(t.Context(), "a", 3))
		want(t, "before", rig.sentAfter(time.Second), "")
		rig.keyheat.SetHotlist()
		want(t, "after", rig.sentAfter(lapseCheck), "3#1")
	})
}

func TestAFailedBatchIsSentAgainAsItWas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rig := newBatchRig(t)
		rig.failWith(io.EOF)
		testkit.Must(t, rig.Add(t.Context(), "a", 3))
		want(t, "Flush fails", errors.Is(rig.Flush(t.Context()), io.EOF), true)
		testkit.Must(t, rig.Add(t.Context(), "a", 4))
		want(t, "while it fails", rig.sentAfter(time.Minute), "3#1")
		rig.failWith(nil)
		want(t, "afterwards", rig.sentAfter(flushRetryRest), "3#1 4#2")
	})
}

func TestABatchIsNotSentOnceItsLogMayHaveExpired(t *testing.T) {
	rig := newBatchRig(t)
	old := &batch{key: "a", sealed: &increment{key: "a", amount: 3}, sealedAt: time.Now().Add(-batchRetryLimit)}
	want(t, "dropped", errors.Is(rig.settle(t.Context(), old), errBatchDropped), true)
	want(t, "sent", len(rig.sent), 0)
}

func TestCloseRetriesAndSaysWhatItCouldNotSend(t *testing.T) {
	for outage, isLost := range map[time.Duration]bool{time.Second: false, time.Minute: true} {
		synctest.Test(t, func(t *testing.T) {
			rig := newBatchRig(t)
			rig.failWith(io.EOF)
			defer time.AfterFunc(outage, func() { rig.failWith(nil) }).Stop()
			testkit.Must(t, rig.Add(t.Context(), "a", 3))
			want(t, "Close fails", rig.c.Close() != nil, isLost)
			rig.failWith(nil)
			testkit.Must(t, rig.Add(t.Context(), "a", 4))
			want(t, "sent", rig.sentAfter(0), "3#1 4#2")
		})
	}
}

func TestWhatDoesNotFitInABatchIsSentSingly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rig := newBatchRig(t)
		testkit.Must(t, rig.Add(t.Context(), "a", math.MaxInt64))
		testkit.Must(t, rig.Add(t.Context(), "a", 1))
		want(t, "an overflow", rig.sentAfter(0), "1#1")

		rig.failWith(io.EOF) // so that the batches stay
		for i := 1; i < maxBatches; i++ {
			want(t, "has room", rig.addToBatch(fmt.Sprint(i), 1, time.Second), true)
		}
		want(t, "has room past the limit", rig.addToBatch("one more", 1, time.Second), false)
		rig.failWith(nil)
	})
}

func TestOnlyCountersAreBatched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rig := newBatchRig(t)
		rig.keyheat.SetHotlist(hot("a", "transactional", slowBatches, remedy{Action: core.SplitKey, Shards: 8}))
		testkit.Must(t, rig.Add(t.Context(), "a", 3))
		want(t, "sent", rig.sentAfter(0), "3#1")
	})
}

func TestASlotHasOnlySoManyLanes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := lanes{bySlot: map[int]*slotLanes{}}
		for wanted := range lanesASlot {
			lane, err := l.take(t.Context(), 7)
			testkit.Must(t, err)
			want(t, "lane", lane, wanted)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := l.take(ctx, 7)
		want(t, "one more", err, context.DeadlineExceeded)
		for lane := range lanesASlot {
			l.giveBack(7, lane)
		}
		want(t, "slots held", len(l.bySlot), 0)
	})
}

func TestErrorsDoNotQuoteRedis(t *testing.T) {
	cause := replyError("NOPERM User alice has no permissions to access the 'secret' key")
	err := whileDoing("add to a counter", cause)
	want(t, "text", err.Error(), "keyheat: add to a counter: Redis answered NOPERM")
	want(t, "cause", errors.Is(err, cause), true)
}

func TestSum(t *testing.T) {
	const most = "9223372036854775807"
	total, err := sum([]string{most, "5", "-6"})
	testkit.Must(t, err)
	want(t, "through an overflow", total, math.MaxInt64-1)
	_, err = sum([]string{most, "1"})
	want(t, "too large", err, errOverflow)
	_, err = sum([]string{"secret"})
	want(t, "no number", err, errNotInteger)
}
