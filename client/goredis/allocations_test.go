//go:build !race

package goredis

import (
	"context"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/client/internal/core"
	"github.com/keyheat/keyheat/client/internal/keyheattest"
)

// The race detector empties a sync.Pool at random, which would allocate.
func TestHooksDoNotAllocate(t *testing.T) {
	ctx, c := t.Context(), (*core.Client)(keyheattest.New(t).NewClient())
	node, router := &nodeHook{client: c, address: neverDialled}, &routerHook{client: c}
	cmds := []redis.Cmder{redis.NewStringCmd(ctx, "get", "a"), redis.NewStatusCmd(ctx, "set", "b", "value")}
	process := router.ProcessHook(node.ProcessHook(succeed))
	pipeline := node.ProcessPipelineHook(func(context.Context, []redis.Cmder) error { return nil })
	want(t, "allocations", testing.AllocsPerRun(10000, func() {
		_ = process(ctx, cmds[0])
		_ = process(ctx, cmds[1])
		_ = pipeline(ctx, cmds)
	}), 0)
}
