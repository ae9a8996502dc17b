package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/state/subject"
)

// An incident whose key keeps changing is found by its first few, and by its latest.
const maxNamed, namedOverhead = 16, 64

// named holds the subjects that an incident's updates have named.
type named []subject.Subject

func (n named) with(in *alert.Incident) named {
	latest := subject.NamedBy(in)
	earlier := n.without(latest)
	return slices.Concat(earlier[:min(len(earlier), maxNamed-len(latest))], latest)
}

func (n named) without(others []subject.Subject) []subject.Subject {
	return slices.DeleteFunc(slices.Clone(n), func(s subject.Subject) bool { return slices.Contains(others, s) })
}

func (n named) size() (bytes int) {
	for _, s := range n {
		bytes += namedOverhead + len(s.Name) + len(s.KeyBase64)
	}
	return bytes
}

// A Mention is what can be known of an incident without unpacking it.
type Mention struct {
	ID       string
	LastSeen time.Time
	Named    []subject.Subject
}

// Mentions lists a source's incidents, the last seen first. Their stories have the culprits that a last update may no longer name.
func (all *Incidents) Mentions(source string, stories *Stories, now time.Time) (mentions []Mention) {
	all.mutex.RLock()
	defer all.mutex.RUnlock()
	for _, kept := range all.byID {
		if kept.source == source && len(kept.current(now)) > 0 {
			story, _ := stories.get(kept.id)
			mentions = append(mentions, Mention{kept.id, kept.lastSeen, slices.Concat(story.named.without(kept.named), kept.named)})
		}
	}
	slices.SortFunc(mentions, func(x, y Mention) int { return cmp.Or(y.LastSeen.Compare(x.LastSeen), cmp.Compare(x.ID, y.ID)) })
	return mentions
}
