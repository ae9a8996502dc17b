package client

import (
	"context"
	"fmt"

	"github.com/keyheat/keyheat/client/internal/core"
)

const maxRefreshes = 64 // at once, in one cache

// serveAging answers from a copy that is stale or nearly so, and may refresh it.
func (s *cacheState[K, V]) serveAging(ctx context.Context, held *localCopy[K, V]) (V, error) {
	now := s.clock.now()
	if held.claimRefresh(now) {
		s.refresh(s.contexts.Begin(ctx, held.storeKey), held)
	}
	held.countRead(now)
	return s.values.shared(held.value, held.err)
}

// refresh loads held's key in the background, unless that is needless or over a limit.
func (s *cacheState[K, V]) refresh(loading *core.Load, held *localCopy[K, V]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	current, _ := s.held(held.key)
	needless := current != held || s.flights[held.storeKey][held.key] != nil
	full := s.refreshing >= maxRefreshes || s.flying >= s.settings.maxEntries
	if needless || full || !s.client.AllowRefresh(held.storeKey) {
		return
	}
	f := s.newFlight(held.key, held.storeKey, s.remedies(held.storeKey))
	f.refresh = true
	s.refreshing++
	s.launch(loading, f)
}

// A refreshError wraps a loader's error without its text, which may hold a key.
type refreshError struct{ cause error }

func (e refreshError) Error() string {
	return fmt.Sprintf("keyheat: a cache's background refresh failed with a %T", e.cause)
}

func (e refreshError) Unwrap() error { return e.cause }
