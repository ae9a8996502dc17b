package oncall

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/glob"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

// Past these limits, the oldest tenth is forgotten.
const (
	maxSilences = 2 * maxActiveSilences
	maxAcks     = 5000
	maxPolicies = 100
)

// Decisions holds the entries so far. It is safe for concurrent use.
type Decisions struct {
	mutex    sync.RWMutex
	silences map[string]alert.Silence
	acks     map[string]alert.Acknowledgement // by incident
	policies []Accepted                       // oldest first
	changed  chan struct{}
}

// NewDecisions returns one with no entry.
func NewDecisions() *Decisions {
	return &Decisions{silences: map[string]alert.Silence{}, acks: map[string]alert.Acknowledgement{}, changed: make(chan struct{})}
}

// Changed returns a channel that closes at the next entry.
func (b *Decisions) Changed() <-chan struct{} {
	b.mutex.RLock()
	defer b.mutex.RUnlock()
	return b.changed
}

// Add takes an entry, which it may have had before.
func (b *Decisions) Add(e Entry) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	switch {
	case e.Silence != nil && b.silences[e.Silence.ID].ExpiredBy == "":
		b.silences[e.Silence.ID] = *e.Silence
		trim(b.silences, maxSilences, func(s alert.Silence) time.Time { return s.ExpiresAt })
	case e.Ack != nil && !repeats(e.Ack, new(b.acks[e.Ack.Incident])): // two taps may reach two replicas
		b.acks[e.Ack.Incident] = *e.Ack
		trim(b.acks, maxAcks, func(ack alert.Acknowledgement) time.Time { return ack.At })
	case e.Policy != nil:
		b.addPolicy(*e.Policy)
	}
	b.announce()
}

// Clear forgets every entry.
func (b *Decisions) Clear() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	clear(b.silences)
	clear(b.acks)
	b.policies = nil
	b.announce()
}

func (b *Decisions) announce() {
	close(b.changed)
	b.changed = make(chan struct{})
}

func trim[T any](entries map[string]T, most int, when func(T) time.Time) {
	if len(entries) <= most {
		return
	}
	byAge := slices.SortedFunc(maps.Keys(entries), func(x, y string) int {
		return cmp.Or(when(entries[x]).Compare(when(entries[y])), cmp.Compare(x, y))
	})
	for _, id := range byAge[:most/10] {
		delete(entries, id)
	}
}

// Active reports whether a silence holds. It does not wait for its start, which another clock has dated.
func Active(s *alert.Silence, now time.Time) bool {
	return s.ExpiredBy == "" && now.Before(s.ExpiresAt)
}

func covers(s *alert.Silence, in *alert.Incident) bool {
	name := alertinfo.KeyOrFamily(in)
	switch {
	case s.Source != in.Source:
		return false
	case s.Incident != "":
		return s.Incident == in.ID
	case s.Key == "":
		return true
	case s.Exact:
		return s.Key == name
	}
	return name != "" && glob.Match(s.Key, name)
}

// Silences returns those that are wanted, the last to expire first.
func (b *Decisions) Silences(wanted func(*alert.Silence) bool) []alert.Silence {
	b.mutex.RLock()
	defer b.mutex.RUnlock()
	found := []alert.Silence{}
	for _, s := range b.silences {
		if wanted(&s) {
			found = append(found, s)
		}
	}
	slices.SortFunc(found, func(x, y alert.Silence) int { return cmp.Or(y.ExpiresAt.Compare(x.ExpiresAt), cmp.Compare(x.ID, y.ID)) })
	return found
}

// During returns the silences that covered an incident at some moment between two times.
func (b *Decisions) During(in *alert.Incident, from, to time.Time) []alert.Silence {
	return b.Silences(func(s *alert.Silence) bool { return s.ExpiresAt.After(from) && !s.CreatedAt.After(to) && covers(s, in) })
}

// Annotate returns an incident with its acknowledgement, and with the longest silence
// that holds now or, once it has resolved, that held during it.
func (b *Decisions) Annotate(in alert.Incident, now time.Time) alert.Incident {
	in.Silenced, in.Acknowledged = nil, b.ackOf(&in)
	var silences []alert.Silence
	if in.State == alert.Resolved {
		silences = b.During(&in, in.StartedAt, in.At)
	} else {
		silences = b.Silences(func(s *alert.Silence) bool { return Active(s, now) && covers(s, &in) })
	}
	if len(silences) > 0 {
		in.Silenced = new(silences[0])
	}
	return in
}

// AnnotateAll returns a copy of a list, with each incident annotated.
func (b *Decisions) AnnotateAll(incidents []alert.Incident, now time.Time) []alert.Incident {
	annotated := make([]alert.Incident, len(incidents))
	for i, in := range incidents {
		annotated[i] = b.Annotate(in, now)
	}
	return annotated
}

func (b *Decisions) ackOf(in *alert.Incident) *alert.Acknowledgement {
	b.mutex.RLock()
	defer b.mutex.RUnlock()
	ack, found := b.acks[in.ID]
	escalated := ack.Severity == alert.Notice && in.Severity == alert.Page
	cameBack := in.ReopenedAt.After(ack.ReopenedAt) // both are event time, which ack.At is not
	if !found || escalated || cameBack {
		return nil
	}
	return &ack
}
