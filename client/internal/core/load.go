package core

import (
	"context"
	"sync/atomic"
	"time"
)

// A Loader makes the contexts for the loader of one cache.
type Loader struct {
	client *Client
	choose func(caller context.Context) context.Context
}

// NewLoader returns a Loader whose loads see the values of the context that
// choose returns. If choose is nil, they see none.
func (c *Client) NewLoader(choose func(caller context.Context) context.Context) *Loader {
	return &Loader{client: c, choose: choose}
}

// A Load is the context of a cache's loader. It hides its caller's values, since
// the answer may go to other callers. Through it the cache and the hooks agree on
// who counts the request, and on who charges it to the limit.
type Load struct {
	lifetime context.Context
	values   context.Context // nil if it has none
	loader   *Loader
	key      string
	outer    *Load // the load whose loader began this one, of any client
	counted  atomic.Bool
}

type loadKey struct{}

// Begin returns the context for a load of key that the cache has let through. It ends with caller.
func (l *Loader) Begin(caller context.Context, key string) *Load {
	load := &Load{lifetime: caller, loader: l, key: key, outer: innermostLoad(caller)}
	if l.choose != nil {
		load.values = context.WithoutCancel(l.choose(caller))
	}
	return load
}

// IsLoading reports whether ctx is within this loader's own load of key.
func (l *Loader) IsLoading(ctx context.Context, key string) bool {
	for load := innermostLoad(ctx); load != nil; load = load.outer {
		if load.loader == l && load.key == key {
			return true
		}
	}
	return false
}

// EndWith has a load that is not yet in use end with lifetime, and not with its caller.
func (l *Load) EndWith(lifetime context.Context) { l.lifetime = lifetime }

// Deadline implements context.Context.
func (l *Load) Deadline() (time.Time, bool) { return l.lifetime.Deadline() }

// Done implements context.Context.
func (l *Load) Done() <-chan struct{} { return l.lifetime.Done() }

// Err implements context.Context.
func (l *Load) Err() error { return l.lifetime.Err() }

// AfterFunc spares package context a goroutine for each context that is derived from l.
func (l *Load) AfterFunc(f func()) (stop func() bool) { return context.AfterFunc(l.lifetime, f) }

// Value implements context.Context.
func (l *Load) Value(key any) any {
	if _, ok := key.(loadKey); ok {
		return l
	}
	if l.values == nil {
		return nil
	}
	return l.values.Value(key)
}

// Counted reports whether a request was reported or refused under this context.
func (l *Load) Counted() bool { return l.counted.Load() }

func innermostLoad(ctx context.Context) *Load {
	load, _ := ctx.Value(loadKey{}).(*Load)
	return load
}

func (c *Client) loadOf(ctx context.Context) *Load { return innermostLoad(ctx).nearestOf(c) }

// nearestOf returns the first of l and the loads around it that is c's, or nil.
func (l *Load) nearestOf(c *Client) *Load {
	for l != nil && l.loader.client != c {
		l = l.outer
	}
	return l
}

func (l *Load) markCounted() {
	for ; l != nil; l = l.outer.nearestOf(l.loader.client) {
		l.counted.Store(true)
	}
}

func (l *Load) isOf(key string) bool {
	for ; l != nil; l = l.outer.nearestOf(l.loader.client) {
		if l.key == key {
			return true
		}
	}
	return false
}

// HasEnded reports whether ctx has. It also heeds the deadline, which a socket may notice before the context does.
func HasEnded(ctx context.Context) bool {
	deadline, hasDeadline := ctx.Deadline()
	return ctx.Err() != nil || (hasDeadline && !time.Now().Before(deadline))
}
