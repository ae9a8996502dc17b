package goredis

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/client/internal/core"
)

// A flushHook drops every local copy around a command that writes a whole database, and so names no key.
type flushHook struct {
	client *core.Client
	// A flush in a transaction that is sent by hand runs at a later EXEC. A hook cannot tell which, so it takes each for that one.
	hasQueuedFlush atomic.Bool
}

func (h *flushHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (h *flushHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if h.mayFlush(cmd) {
			h.client.InvalidateAll()
			defer h.end(cmd)
		}
		return next(ctx, cmd)
	}
}

func (h *flushHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if slices.ContainsFunc(cmds, h.mayFlush) {
			h.client.InvalidateAll()
			defer h.end(cmds...)
		}
		return next(ctx, cmds)
	}
}

func (h *flushHook) mayFlush(cmd redis.Cmder) bool {
	switch cmd.Name() {
	case "flushdb", "flushall", "swapdb":
		return true
	case "exec":
		return h.hasQueuedFlush.Load()
	}
	return false
}

// end drops what was loaded meanwhile, even after an error, since the command may have run.
func (h *flushHook) end(cmds ...redis.Cmder) {
	h.client.InvalidateAll()
	for _, cmd := range cmds {
		if h.mayFlush(cmd) && isQueuedReply(cmd) {
			h.hasQueuedFlush.Store(true)
		}
	}
}

func isQueuedReply(cmd redis.Cmder) bool {
	switch cmd := cmd.(type) {
	case *redis.StatusCmd:
		return cmd.Val() == "QUEUED"
	case *redis.Cmd:
		return cmd.Val() == "QUEUED"
	}
	return false
}
