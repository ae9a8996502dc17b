package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/glob"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/policy/place"
)

// A Query chooses incidents. Its empty fields choose all.
type Query struct {
	Since time.Time // they were going on then or later
	Until time.Time // they had begun by then
	State alert.State
	// Keys has an entry for each source that is wanted: a key as that source's
	// incidents show it, in which * matches any run of characters, or nothing.
	Keys  map[string]string
	Exact bool // a * is only itself
	Limit int
}

// Find returns the latest update of each chosen incident, the last to start first, and how many the limit left out.
func (all *Incidents) Find(q Query, now time.Time) (found []alert.Incident, omitted int) {
	all.mutex.RLock()
	defer all.mutex.RUnlock()
	var chosen []*incident
	for _, kept := range all.byID {
		if q.chooses(kept, now) {
			chosen = append(chosen, kept)
		}
	}
	slices.SortFunc(chosen, func(x, y *incident) int { return cmp.Or(y.startedAt.Compare(x.startedAt), strings.Compare(x.id, y.id)) })
	if q.Limit > 0 {
		omitted = max(len(chosen)-q.Limit, 0)
	}
	found = []alert.Incident{}
	for _, kept := range chosen[:len(chosen)-omitted] {
		found = append(found, kept.last().unpack())
	}
	return found, omitted
}

// Sources names those that have a chosen incident.
func (all *Incidents) Sources(q Query, now time.Time) (names []string) {
	all.mutex.RLock()
	defer all.mutex.RUnlock()
	for _, kept := range all.byID {
		if q.chooses(kept, now) && !slices.Contains(names, kept.source) {
			names = append(names, kept.source)
		}
	}
	return names
}

func (q Query) chooses(kept *incident, now time.Time) bool {
	key, wanted := q.Keys[kept.source]
	switch {
	case q.Keys != nil && !wanted, q.State != "" && q.State != kept.state, !q.Until.IsZero() && kept.startedAt.After(q.Until):
		return false
	case kept.state == alert.Resolved && kept.lastSeen.Before(q.Since):
		return false
	}
	return slices.ContainsFunc(kept.current(now), func(u update) bool {
		return key == "" || u.subject == key || (!q.Exact && u.subject != "" && glob.Match(key, u.subject))
	})
}

// KeysOf returns a query's Keys for a source's name and a pattern as someone has typed it. Either may be empty.
func KeysOf(p *policy.Policy, name, pattern string) (map[string]string, error) {
	if name == "" && pattern == "" {
		return nil, nil //nolint:nilnil // which chooses all
	}
	sources := p.Sources
	if name != "" {
		source, err := p.Source(name)
		if err != nil {
			return nil, err
		}
		sources = []*policy.Source{source}
	}
	keys := map[string]string{}
	for _, source := range sources {
		if pattern == "" {
			keys[source.Name] = ""
			continue
		}
		stored, err := place.Pattern(source, p.Secret(), pattern)
		if err != nil {
			return nil, fmt.Errorf("source %s: %w", source.Name, err)
		}
		keys[source.Name], _ = phrase.SpellKey(stored)
	}
	return keys, nil
}
