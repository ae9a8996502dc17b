package goredis

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/client/internal/keyheattest"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

// grantEveryLease is a Redis that has no values.
func grantEveryLease(_ context.Context, cmd redis.Cmder) error {
	switch {
	case cmd.Name() == "get":
		return redis.Nil
	case cmd.Args()[1] == claimScript.Hash():
		cmd.(*redis.Cmd).SetVal([]any{string(granted), ""})
	default:
		cmd.(*redis.Cmd).SetVal(int64(1))
	}
	return nil
}

func TestWaitersShareAFailedFetch(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		c := keyheattest.New(t).NewClient()
		down := errors.New("the origin is down")
		var fetches atomic.Int64
		s := NewShared(c, answeredClient(t, c, grantEveryLease), time.Hour, func(context.Context, string) ([]byte, error) {
			fetches.Add(1)
			time.Sleep(time.Second)
			return nil, down
		}, AlwaysLease())
		var reading sync.WaitGroup
		for range 10 {
			reading.Go(func() {
				_, err := s.Get(t.Context(), "a")
				want(t, "error", err, down)
			})
		}
		reading.Wait()
		want(t, "fetches", fetches.Load(), 1)
	})
}

func TestWaitersDoNotShareTheLeadersDeadline(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		c := keyheattest.New(t).NewClient()
		s := NewShared(c, answeredClient(t, c, grantEveryLease), time.Hour, func(ctx context.Context, _ string) ([]byte, error) {
			if _, isLeader := ctx.Deadline(); isLeader {
				<-ctx.Done()
			}
			return []byte("value"), ctx.Err()
		}, AlwaysLease())
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		go func() {
			_, err := s.Get(ctx, "a")
			want(t, "the leader's error", err, context.DeadlineExceeded)
		}()
		synctest.Wait()
		value, err := s.Get(t.Context(), "a")
		want(t, "the follower's error", err, nil)
		want(t, "its value", string(value), "value")
	})
}
