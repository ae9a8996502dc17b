// Package reload puts a changed policy file in force, and keeps the old policy if the new one is bad.
package reload

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/telemetry"
)

const (
	lookEvery = 500 * time.Millisecond
	// A policy that Vet refuses may only be waiting for a topic or an ACL.
	vetAgainAfter = 30 * time.Second
	maxNamedKeys  = 20
)

// Options say what a Reloader reloads. Only Vet may be nil.
type Options struct {
	Path   string
	Policy *policy.Current
	// Load reads and validates the file.
	Load func() (*policy.Policy, error)
	// Vet refuses a valid policy that would not work.
	Vet func(context.Context, *policy.Policy) error
	// Fixed lists the keys, with all below them, that the process reads only as it starts.
	Fixed []string
	// FixedSources says that the process can neither start nor stop a source. A new one waits for a restart, and a file that lacks one is refused.
	FixedSources bool
	Metrics      *telemetry.Metrics
	Log          *slog.Logger
}

// A Reloader follows one file.
type Reloader struct {
	options Options
	started policy.Settings

	mutex  sync.Mutex
	status policy.ReloadStatus
}

// New begins with the policy in force.
func New(o Options) *Reloader {
	p := o.Policy.Get()
	r := &Reloader{options: o, started: p.Settings()}
	o.Metrics.Reloads.WithLabelValues("accepted")
	o.Metrics.Reloads.WithLabelValues("refused")
	r.set(policy.ReloadStatus{Hash: p.Hash, LoadedAt: time.Now().UTC()})
	return r
}

// Status is safe for concurrent use.
func (r *Reloader) Status() policy.ReloadStatus {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.status
}

func (r *Reloader) set(s policy.ReloadStatus) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.status = s
	r.options.Metrics.SetPolicy(s.Hash, s.Error == "", len(s.NeedsRestart))
}

// Run reloads at each hangup, and once a changed file has stopped changing, until ctx ends.
func (r *Reloader) Run(ctx context.Context, hangups <-chan os.Signal) {
	var (
		last, loaded stamps // no stamps are loaded at first, since the file may have changed since it was read
		vetAgain     <-chan time.Time
	)
	looks := time.Tick(lookEvery)
	for {
		asked := false
		select {
		case <-ctx.Done():
			return
		case <-hangups:
			asked = true
		case <-vetAgain:
		case <-looks:
			before := last
			last = stampsOf(r.files())
			if last.isPipe() || !last.equal(before) || last.equal(loaded) {
				continue
			}
		}
		loaded = stampsOf(r.files())
		vetAgain = nil
		if vetoed := r.reload(ctx, loaded, asked); vetoed {
			vetAgain = time.After(vetAgainAfter)
		}
	}
}

func (r *Reloader) files() []string {
	files := []string{r.options.Path}
	for _, source := range r.options.Policy.Get().Sources {
		if source.NodesFile != "" {
			files = append(files, string(source.NodesFile))
		}
	}
	return files
}

func (r *Reloader) reload(ctx context.Context, files stamps, asked bool) (vetoed bool) {
	if files.isPipe() {
		r.refuse(fmt.Errorf("%s is not a regular file, so it cannot be read again", r.options.Path), asked)
		return false
	}
	p, err := r.options.Load()
	var added []string
	if err == nil && r.options.FixedSources {
		added, err = keepSources(p, r.options.Policy.Get())
	}
	switch {
	case err != nil:
		r.refuse(err, asked)
		return false
	case p.Hash == r.options.Policy.Get().Hash:
		r.keep(asked)
		return false
	case r.options.Vet != nil:
		err = r.options.Vet(ctx, p)
	}
	if err != nil {
		r.refuse(err, asked)
		return true
	}
	r.accept(p, added)
	return false
}

// keepSources takes the sources that are not running out of a policy, and returns their paths.
// It refuses one that lacks a running source, whose alerts would lose their routes.
func keepSources(p, running *policy.Policy) (added []string, err error) {
	var kept []*policy.Source
	for _, source := range p.Sources {
		if _, err := running.Source(source.Name); err == nil {
			kept = append(kept, source)
		} else if len(added) < maxNamedKeys {
			added = append(added, policy.SourcePath(source.Name))
		}
	}
	p.Sources = kept
	for _, source := range running.Sources {
		if _, err := p.Source(source.Name); err != nil {
			return nil, fmt.Errorf("source %s is being watched, and removing it needs a restart", source.Name)
		}
	}
	return added, nil
}

func (r *Reloader) refuse(err error, asked bool) {
	s := r.Status()
	if !asked && s.Error == err.Error() {
		return
	}
	s.Error = err.Error()
	r.options.Metrics.Reloads.WithLabelValues("refused").Inc()
	r.set(s)
	r.options.Log.Error("the policy file is refused, and the last good policy stays in force", "hash", s.Hash, "error", s.Error)
}

func (r *Reloader) keep(asked bool) {
	s := r.Status()
	if asked || s.Error != "" {
		r.options.Log.Info("the policy file holds the policy in force", "hash", s.Hash)
	}
	s.Error = ""
	r.set(s)
}

func (r *Reloader) accept(p *policy.Policy, addedSources []string) {
	settings := p.Settings()
	var changed []string
	for _, d := range settings.Since(r.options.Policy.Get().Settings()) {
		changed = append(changed, d.String())
	}
	s := policy.ReloadStatus{Hash: p.Hash, LoadedAt: time.Now().UTC(), NeedsRestart: r.needsRestart(settings, addedSources)}
	r.options.Policy.Set(p)
	r.options.Metrics.Reloads.WithLabelValues("accepted").Inc()
	r.set(s)
	r.options.Log.Info("reloaded the policy", "hash", p.Hash, "changed", changed[:min(len(changed), maxNamedKeys)])
	if len(s.NeedsRestart) > 0 {
		r.options.Log.Warn("some keys of the policy need a restart", "keys", s.NeedsRestart)
	}
}

func (r *Reloader) needsRestart(settings policy.Settings, keys []string) []string {
	for _, d := range settings.Since(r.started) {
		fixed := slices.ContainsFunc(r.options.Fixed, func(key string) bool { return d.Path == key || strings.HasPrefix(d.Path, key+".") })
		if fixed && len(keys) < maxNamedKeys {
			keys = append(keys, d.Path)
		}
	}
	return keys
}
