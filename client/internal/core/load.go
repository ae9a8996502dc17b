package core

import (
	"context"
	"sync/atomic"
)

// A Load is the context of a cache's loader. Through it the cache and the hooks
// agree on who counts the request, and on who charges it to the limit.
type Load struct {
	context.Context
	client  *Client
	cache   Cache
	key     string
	outer   *Load // the load whose loader began this one, if any
	counted atomic.Bool
}

type loadKey struct{ client *Client }

// BeginLoad returns the context for a load of key that cache has let through.
func (c *Client) BeginLoad(ctx context.Context, cache Cache, key string) *Load {
	return &Load{Context: ctx, client: c, cache: cache, key: key, outer: c.loadOf(ctx)}
}

// IsLoading reports whether ctx is within cache's own load of key.
func (c *Client) IsLoading(ctx context.Context, cache Cache, key string) bool {
	for l := c.loadOf(ctx); l != nil; l = l.outer {
		if l.cache == cache && l.key == key {
			return true
		}
	}
	return false
}

// Value implements context.Context.
func (l *Load) Value(key any) any {
	if asked, ok := key.(loadKey); ok && asked.client == l.client {
		return l
	}
	return l.Context.Value(key)
}

// Counted reports whether a request was reported or refused under this context.
func (l *Load) Counted() bool { return l.counted.Load() }

func (c *Client) loadOf(ctx context.Context) *Load {
	load, _ := ctx.Value(loadKey{c}).(*Load)
	return load
}

func (l *Load) markCounted() {
	for ; l != nil; l = l.outer {
		l.counted.Store(true)
	}
}

func (l *Load) isOf(key string) bool {
	for ; l != nil; l = l.outer {
		if l.key == key {
			return true
		}
	}
	return false
}
