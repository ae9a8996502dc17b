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
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

var slowBatches = remedy{Action: core.BatchWrites, TTL: 5 * time.Second}

// A batchRig is a Counter on virtual time, with a note of each increment that it sends.
type batchRig struct {
	*Counter
	keyheat *keyheattest.Server
	c       *client.Client

	mu      sync.Mutex
	sent    []string // a single add's amount, or a batch's amount#sequence
	failure error
}

func newBatchRig(t *testing.T) *batchRig {
	rig := &batchRig{keyheat: keyheattest.New(t)}
	rig.c = rig.keyheat.NewClient()
	rig.keyheat.SetHotlist(hot("a", "counter", slowBatches))
	rig.Counter = NewCounter(rig.c, answeredClient(t, rig.c, func(_ context.Context, cmd redis.Cmder) error {
		const amount, sequence = 5, 6
		if cmd.Args()[1] == viewScript.Hash() {
			cmd.(*redis.Cmd).SetVal([]any{"", "1", "0", "-1", "0"}) // a counter with no TTL
			return nil
		}
		rig.mu.Lock()
		defer rig.mu.Unlock()
		if cmd.Name() == "incrby" {
			rig.sent = append(rig.sent, fmt.Sprint(cmd.Args()[2]))
		} else {
			rig.sent = append(rig.sent, fmt.Sprint(cmd.Args()[amount], "#", cmd.Args()[sequence]))
		}
		return rig.failure
	}))
	rig.startWatch("a")
	time.Sleep(lookEvery)
	synctest.Wait()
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
	virtualtime.Test(t, func(t *testing.T) {
		rig := newBatchRig(t)
		testkit.Must(t, rig.Add(t.Context(), "a", 3))
		want(t, "early", rig.sentAfter(4*time.Second), "")
		testkit.Must(t, rig.Add(t.Context(), "a", -1))
		want(t, "at the first add's delay", rig.sentAfter(time.Second), "2#1")
		want(t, "keys held", len(rig.batches.byKey), 0)
		records := rig.keyheat.Records()
		want(t, "absorbed", records.Of("a").Absorbed(core.BatchWrites), 2)
		want(t, "load on the key", records.Of("a").Load(), 0)
		const looks = 2 + uint64(5*time.Second/lookEvery)
		want(t, "load on the node", records.Load(), looks+1)
	})
}

func TestABatchIsSentWhenItsRemedyLapses(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		rig := newBatchRig(t)
		testkit.Must(t, rig.Add(t.Context(), "a", 3))
		want(t, "before", rig.sentAfter(time.Second), "")
		rig.keyheat.SetHotlist()
		want(t, "after", rig.sentAfter(lapseCheck), "3#1")
	})
}

func TestAFailedBatchIsSentAgainAsItWas(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		rig := newBatchRig(t)
		rig.failWith(io.EOF)
		testkit.Must(t, rig.Add(t.Context(), "a", 3))
		want(t, "Flush fails", errors.Is(rig.Flush(t.Context()), io.EOF), true)
		want(t, "an add fails too", errors.Is(rig.Add(t.Context(), "a", 4), io.EOF), true)
		want(t, "while it fails", rig.sentAfter(time.Minute), "3#1 4 3#1")
		rig.failWith(nil)
		time.Sleep(2 * flushRetryRest)
		testkit.Must(t, rig.Add(t.Context(), "a", 5))
		want(t, "afterwards", rig.sentAfter(slowBatches.TTL), "3#1 4 3#1 5#2")
	})
}

func TestABatchThatHangsIsOverdue(t *testing.T) {
	due := time.Now()
	for name, b := range map[string]*batch{"waiting": {due: due}, "on its way": {overdueAt: due.Add(sendAllowance)}} {
		want(t, name+", when due", b.isOverdue(due), false)
		want(t, name+", later", b.isOverdue(due.Add(sendAllowance)), true)
	}
}

func TestABatchIsNotSentOnceItsLogMayHaveExpired(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		rig := newBatchRig(t)
		old := &batch{key: "a", sealed: &increment{key: "a", amount: 3}, sealedAt: time.Now().Add(-batchRetryLimit)}
		want(t, "dropped", errors.Is(rig.settle(t.Context(), old), errBatchDropped), true)
		want(t, "sent", rig.sentAfter(0), "")
	})
}

func TestOnlyAnAddThatRedisRefusedIsSentAgain(t *testing.T) {
	for failure, times := range map[error]int{io.EOF: 1, replyError("OOM no room"): 1, replyError("LOADING the dataset"): 4} {
		virtualtime.Test(t, func(t *testing.T) {
			rig := newBatchRig(t)
			rig.failWith(failure)
			want(t, "it fails", errors.Is(rig.Add(t.Context(), "cold", 3), failure), true)
			want(t, "times sent after "+failure.Error(), len(rig.sent), times)
		})
	}
}

func TestCloseRetriesAndSaysWhatItCouldNotSend(t *testing.T) {
	for outage, isLost := range map[time.Duration]bool{time.Second: false, time.Minute: true} {
		virtualtime.Test(t, func(t *testing.T) {
			rig := newBatchRig(t)
			rig.failWith(io.EOF)
			defer time.AfterFunc(outage, func() { rig.failWith(nil) }).Stop()
			testkit.Must(t, rig.Add(t.Context(), "a", 3))
			want(t, "Close fails", rig.c.Close() != nil, isLost)
			rig.failWith(nil)
			testkit.Must(t, rig.Add(t.Context(), "a", 4))
			want(t, "sent", rig.sentAfter(0), "3#1 4")
		})
	}
}

func TestWhatDoesNotFitInABatchIsSentSingly(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		rig := newBatchRig(t)
		testkit.Must(t, rig.Add(t.Context(), "a", math.MaxInt64))
		testkit.Must(t, rig.Add(t.Context(), "a", 1))
		want(t, "an overflow", rig.sentAfter(0), "1")

		rig.failWith(io.EOF) // so that the batches stay
		for i := 1; i < maxBatches; i++ {
			want(t, "has room", rig.addToBatch(fmt.Sprint(i), 1, time.Second, time.Time{}), true)
		}
		want(t, "has room past the limit", rig.addToBatch("one more", 1, time.Second, time.Time{}), false)
		rig.failWith(nil)
	})
}

func TestOnlyCountersAreBatched(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		rig := newBatchRig(t)
		rig.keyheat.SetHotlist(hot("a", "transactional", slowBatches, remedy{Action: core.SplitKey, Shards: 8}))
		testkit.Must(t, rig.Add(t.Context(), "a", 3))
		want(t, "sent", rig.sentAfter(0), "3")
	})
}

func TestErrorsDoNotQuoteRedis(t *testing.T) {
	cause := replyError("NOPERM User alice has no permissions to access the 'secret' key")
	err := whileDoing("add to a counter", cause)
	want(t, "text", err.Error(), "keyheat: add to a counter: Redis answered NOPERM")
	want(t, "cause", errors.Is(err, cause), true)
}
