package goredis

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/client/internal/core"
)

const (
	// maxSearchWait is how long Instrument waits for a cluster to list its nodes.
	maxSearchWait = 2 * time.Second
	searchTimeout = 10 * time.Second
	searchRest    = time.Second
)

// A routerHook is the hook of a cluster or a ring, whose nodes each have a nodeHook.
// It applies the limit before go-redis splits a command among nodes or retries it.
type routerHook struct {
	client *core.Client
	// hookNodes instruments the nodes that exist, and reports whether it reached them all.
	hookNodes   func(context.Context) bool
	needsSearch atomic.Bool
}

// search looks for nodes in the background. If some may have been missed, a later command starts another search.
func (h *routerHook) search() (done <-chan struct{}) {
	searched := make(chan struct{})
	go func() {
		defer close(searched)
		ctx, cancel := context.WithTimeout(context.Background(), searchTimeout)
		defer cancel()
		if !h.hookNodes(ctx) {
			time.AfterFunc(searchRest, func() { h.needsSearch.Store(true) })
		}
	}()
	return searched
}

func (h *routerHook) searchIfNeeded() {
	if h.needsSearch.Load() && h.needsSearch.Swap(false) {
		h.search()
	}
}

func (h *routerHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (h *routerHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		h.searchIfNeeded()
		keys := findKeys(cmd)
		defer keys.release()
		if !h.mustAdmit(ctx, keys.accesses) {
			return next(ctx, cmd)
		}
		if err := allow(ctx, h.client, keys.accesses); err != nil {
			return err
		}
		return next(withNote(ctx, h.client, admitted), cmd)
	}
}

// mustAdmit spares the usual command a note. Should a limit begin meanwhile, its node can refuse it whole.
func (h *routerHook) mustAdmit(ctx context.Context, accesses []access) bool {
	hasLimit := func(a access) bool { return isLimited(h.client, a.key) }
	maySplit := len(accesses) > 1
	return (maySplit || slices.ContainsFunc(accesses, hasLimit)) && noteOf(ctx, h.client) == nil
}

func (h *routerHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		h.searchIfNeeded()
		if noteOf(ctx, h.client) != nil {
			return next(ctx, cmds)
		}
		keys := findKeys(cmds...)
		defer keys.release()
		allowed, refusal := allowPipeline(ctx, h.client, cmds, keys.accesses)
		ctx = withNote(ctx, h.client, admitted)
		if refusal != nil {
			return sendRest(ctx, next, allowed, refusal)
		}
		return next(ctx, cmds)
	}
}
