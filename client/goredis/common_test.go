package goredis

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
	"github.com/keyheat/keyheat/client/internal/keyheattest"
	"github.com/keyheat/keyheat/internal/testkit"
)

type (
	record = keyheattest.Record
	remedy = keyheattest.Remedy
)

func hot(key, class string, remedies ...remedy) keyheattest.Entry {
	return keyheattest.Entry{Key: key, Class: class, Apply: remedies}
}

// oneEver is a limit that lets one request through in the life of a test.
var oneEver = remedy{Action: core.LimitKey, Rate: 0.001}

var localCache = remedy{Action: core.LocalCache, TTL: time.Hour}

func useUpLimit(t *testing.T, c *client.Client, key string) {
	t.Helper()
	testkit.Must(t, c.Allow(t.Context(), key))
}

func isRefusal(err error) bool {
	var refusal *client.LimitError
	return errors.As(err, &refusal)
}

func want[T comparable](t testing.TB, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s: got %v, want %v", what, got, wanted)
	}
}

func await[T comparable](t testing.TB, what string, get func() T, wanted T) {
	t.Helper()
	testkit.Eventually(t, testkit.Patience, func() error {
		if got := get(); got != wanted {
			return fmt.Errorf("%s: got %v, want %v", what, got, wanted)
		}
		return nil
	})
}

// answerer stands in for the server, as a client's innermost hook.
type answerer func(context.Context, redis.Cmder) error

func (a answerer) DialHook(next redis.DialHook) redis.DialHook { return next }

func (a answerer) ProcessHook(redis.ProcessHook) redis.ProcessHook { return redis.ProcessHook(a) }

func (a answerer) ProcessPipelineHook(redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) (first error) {
		for _, cmd := range cmds {
			cmd.SetErr(a(ctx, cmd))
			if first == nil {
				first = cmd.Err()
			}
		}
		return first
	}
}

// replyError is an error as Redis would send it.
type replyError string

func (e replyError) Error() string { return string(e) }
func (replyError) RedisError()     {}

// neverDialled is the address of a client whose answerer takes every command.
const neverDialled = "127.0.0.1:1"

func answeredClient(t testing.TB, c *client.Client, answer answerer) *redis.Client {
	rdb := redis.NewClient(&redis.Options{Addr: neverDialled})
	t.Cleanup(func() { _ = rdb.Close() })
	if c != nil {
		Instrument(c, rdb)
	}
	rdb.AddHook(answer)
	return rdb
}

func succeed(context.Context, redis.Cmder) error { return nil }
