package watch

import (
	"cmp"
	"context"
	"log/slog"
	"sync"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/detect/instrument"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/telemetry"
)

// A Set has a watcher for each of a policy's sources. Its methods serve any goroutine, and take no other source's name.
type Set struct{ watchers map[string]*Watcher }

// NewSet gives each watcher a reporter of its own, and the rest of the setup to share. Emit still gets one update at a time.
func NewSet(p *policy.Policy, metrics *telemetry.Metrics, log *slog.Logger, shared Setup) *Set {
	var emitting sync.Mutex
	setup := shared
	setup.Emit = func(in alert.Incident) error {
		emitting.Lock()
		defer emitting.Unlock()
		return shared.Emit(in)
	}
	s := &Set{watchers: map[string]*Watcher{}}
	for _, source := range p.Sources {
		setup.Reporter = instrument.NewSource(metrics, source.Name, log)
		s.watchers[source.Name] = New(p, source, setup)
	}
	return s
}

// Of returns a source's watcher.
func (s *Set) Of(source string) *Watcher { return s.watchers[source] }

// Post takes a source's messages.
func (s *Set) Post(_ context.Context, source string, messages [][]byte) error {
	return s.Of(source).Post(messages)
}

// AddChange offers a change to every source, even if one has no room for it.
func (s *Set) AddChange(ctx context.Context, change correlate.Change) (err error) {
	for _, w := range s.watchers {
		err = cmp.Or(w.AddChange(ctx, change), err)
	}
	return err
}

// Retune takes up another policy with the same sources.
func (s *Set) Retune(p *policy.Policy) {
	for _, source := range p.Sources {
		s.Of(source.Name).Retune(p, source)
	}
}
