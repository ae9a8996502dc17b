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

// An incident keeps its first acknowledgement and its latest, up to this many.
const maxAcksOfOne = 20

// Decisions holds the entries so far. It is safe for concurrent use.
type Decisions struct {
	mutex    sync.RWMutex
	silences map[string]alert.Silence
	acks     map[string][]alert.Acknowledgement // by incident, in the order that they came
	ackCount int
	policies []Accepted // oldest first
	changed  chan struct{}
}

// NewDecisions returns one with no entry.
func NewDecisions() *Decisions {
	return &Decisions{silences: map[string]alert.Silence{}, acks: map[string][]alert.Acknowledgement{}, changed: make(chan struct{})}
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
		if len(b.silences) > maxSilences {
			dropOldestTenth(b.silences, func(s alert.Silence) time.Time { return s.ExpiresAt })
		}
	case e.Ack != nil:
		b.addAck(*e.Ack)
	case e.Policy != nil:
		b.addPolicy(*e.Policy)
	}
	b.announce()
}

func (b *Decisions) addAck(ack alert.Acknowledgement) {
	acks := b.acks[ack.Incident]
	if slices.ContainsFunc(acks, func(kept alert.Acknowledgement) bool { return repeats(&ack, &kept) }) { // two taps may reach two replicas
		return
	}
	if len(acks) == maxAcksOfOne {
		acks = slices.Delete(acks, 1, 2)
		b.ackCount--
	}
	b.acks[ack.Incident] = append(acks, ack)
	if b.ackCount++; b.ackCount <= maxAcks {
		return
	}
	dropOldestTenth(b.acks, func(acks []alert.Acknowledgement) time.Time { return acks[len(acks)-1].At })
	b.ackCount = 0
	for _, acks := range b.acks {
		b.ackCount += len(acks)
	}
}

// Clear forgets every entry.
func (b *Decisions) Clear() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	clear(b.silences)
	clear(b.acks)
	b.ackCount, b.policies = 0, nil
	b.announce()
}

func (b *Decisions) announce() {
	close(b.changed)
	b.changed = make(chan struct{})
}

func dropOldestTenth[T any](entries map[string]T, when func(T) time.Time) {
	byAge := slices.SortedFunc(maps.Keys(entries), func(x, y string) int {
		return cmp.Or(when(entries[x]).Compare(when(entries[y])), cmp.Compare(x, y))
	})
	for _, id := range byAge[:len(byAge)/10] {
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

func (b *Decisions) silence(id string) (alert.Silence, bool) {
	b.mutex.RLock()
	defer b.mutex.RUnlock()
	s, found := b.silences[id]
	return s, found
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

// Annotate returns an incident with its latest acknowledgement, and with the longest silence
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

// Acknowledgements returns all that an incident has had, oldest first. Some may have lapsed.
func (b *Decisions) Acknowledgements(id string) []alert.Acknowledgement {
	b.mutex.RLock()
	defer b.mutex.RUnlock()
	return slices.Clone(b.acks[id])
}

// InForce returns those of an incident's acknowledgements that have not lapsed, oldest first.
func (b *Decisions) InForce(in *alert.Incident) []alert.Acknowledgement {
	return slices.DeleteFunc(b.Acknowledgements(in.ID), func(ack alert.Acknowledgement) bool {
		escalated := ack.Severity == alert.Notice && in.Severity == alert.Page
		cameBack := in.ReopenedAt.After(ack.ReopenedAt) // both are event time, which ack.At is not
		return escalated || cameBack
	})
}

func (b *Decisions) ackOf(in *alert.Incident) *alert.Acknowledgement {
	if acks := b.InForce(in); len(acks) > 0 {
		return &acks[len(acks)-1]
	}
	return nil
}
