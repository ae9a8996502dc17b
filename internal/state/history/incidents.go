package history

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/stored"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

const (
	// These are the incidents topic's retention and compaction lag.
	incidentsKept = 30 * day
	updatesKept   = day

	// An incident keeps its latest few updates and, before them, its turning points.
	latestUpdates, maxUpdates = 5, 30

	// What the structures take, beside their texts.
	incidentOverhead, updateOverhead = 400, 128
)

// updateFormat is used in memory alone.
var updateFormat = stored.Format{Name: "incident in the history", Letter: 'U', Version: 1}

// Incidents holds the updates of the last 30 days' incidents.
type Incidents struct {
	mutex    sync.RWMutex
	byID     map[string]*incident
	bytes    int
	maxBytes int
	swept    time.Time
}

type incident struct {
	id, source string
	state      alert.State
	severity   alert.Severity
	startedAt  time.Time
	lastSeen   time.Time
	seq        int
	standing   standing
	named      named
	updates    []update // oldest first; never empty
}

type update struct {
	written   time.Time
	subject   string // its KeyOrFamily
	milestone bool
	packed    []byte
}

func newIncidents(maxBytes int) *Incidents {
	return &Incidents{byID: map[string]*incident{}, maxBytes: maxBytes}
}

// Add takes an update, unless it has had that one or a later one. written is when it was first stored.
func (all *Incidents) Add(in alert.Incident, written time.Time) {
	packed, err := stored.Pack(updateFormat, &in)
	if err != nil { // no other part of keyheat can encode it either
		return
	}
	all.mutex.Lock()
	defer all.mutex.Unlock()
	kept := all.byID[in.ID]
	switch {
	case kept == nil:
		kept = &incident{id: in.ID, source: in.Source}
		all.byID[in.ID] = kept
	case in.Seq <= kept.seq:
		return
	default:
		all.bytes -= kept.size()
	}
	kept.add(&in, tight(packed), written)
	all.bytes += kept.size()
	if all.bytes > all.maxBytes || written.Sub(all.swept) > time.Hour {
		all.sweep(written)
	}
}

func (kept *incident) add(in *alert.Incident, packed []byte, written time.Time) {
	kept.updates = append(kept.updates, update{written, alertinfo.KeyOrFamily(in), kept.standing.turn(in), packed})
	kept.state, kept.severity, kept.seq = in.State, in.Severity, in.Seq
	kept.startedAt, kept.lastSeen, kept.named = in.StartedAt, in.At, kept.named.with(in)

	older := len(kept.updates) - latestUpdates - 1
	switch {
	case older >= 0 && !kept.updates[older].milestone:
		kept.updates = slices.Delete(kept.updates, older, older+1)
	case len(kept.updates) > maxUpdates:
		kept.updates = slices.Delete(kept.updates, 1, 2) // the first says how it opened
	}
}

func (kept *incident) size() int {
	bytes := incidentOverhead + len(kept.id) + len(kept.source) + kept.named.size()
	for _, u := range kept.updates {
		bytes += updateOverhead + cap(u.packed) + 2*len(u.subject)
	}
	return bytes
}

func (kept *incident) last() *update { return &kept.updates[len(kept.updates)-1] }

// current returns the updates that the topic still has, which are none if the incident is too old.
func (kept *incident) current(now time.Time) []update {
	if now.Sub(kept.last().written) > incidentsKept {
		return nil
	}
	updates := kept.updates
	for len(updates) > 1 && now.Sub(updates[0].written) > updatesKept {
		updates = updates[1:]
	}
	return updates
}

// sweep lets go of what is too old. If that is not enough, it frees a tenth of the
// room: first the earlier updates and then whole incidents, the least needed first.
func (all *Incidents) sweep(now time.Time) {
	all.swept = now
	for _, kept := range all.byID {
		all.keep(kept, kept.current(now))
	}
	if all.bytes <= all.maxBytes {
		return
	}
	target := all.maxBytes - all.maxBytes/10
	byNeed := slices.SortedFunc(maps.Values(all.byID), func(x, y *incident) int {
		return cmp.Or(x.need(now)-y.need(now), x.last().written.Compare(y.last().written), strings.Compare(x.id, y.id))
	})
	for _, kept := range byNeed {
		if all.bytes > target {
			all.keep(kept, kept.updates[len(kept.updates)-1:])
		}
	}
	for _, kept := range byNeed {
		if all.bytes > target {
			all.keep(kept, nil)
		}
	}
}

// need puts the last day's above the rest, and a page above a notice.
func (kept *incident) need(now time.Time) (need int) {
	if now.Sub(kept.last().written) <= day {
		need += 2
		if kept.state == alert.Firing {
			need += 2
		}
	}
	if kept.severity == alert.Page {
		need++
	}
	return need
}

func (all *Incidents) keep(kept *incident, updates []update) {
	all.bytes -= kept.size()
	if len(updates) == 0 {
		delete(all.byID, kept.id)
		return
	}
	kept.updates = slices.Clone(updates)
	all.bytes += kept.size()
}

// Updates returns what is kept of an incident, oldest first. It is empty for an unknown one.
func (all *Incidents) Updates(id string, now time.Time) (updates []alert.Incident) {
	all.mutex.RLock()
	defer all.mutex.RUnlock()
	if kept := all.byID[id]; kept != nil {
		for _, u := range kept.current(now) {
			updates = append(updates, u.unpack())
		}
	}
	return updates
}

// Latest returns an incident's latest update.
func (all *Incidents) Latest(id string, now time.Time) (alert.Incident, bool) {
	all.mutex.RLock()
	defer all.mutex.RUnlock()
	kept := all.byID[id]
	if kept == nil || len(kept.current(now)) == 0 {
		return alert.Incident{}, false
	}
	return kept.last().unpack(), true
}

// Firing returns the latest update of each incident that has not resolved, in no order.
func (all *Incidents) Firing(now time.Time) (firing []alert.Incident) {
	all.mutex.RLock()
	defer all.mutex.RUnlock()
	for _, kept := range all.byID {
		if kept.state == alert.Firing && len(kept.current(now)) > 0 {
			firing = append(firing, kept.last().unpack())
		}
	}
	return firing
}

// recentSeqs returns the number of the latest update of each of a source's incidents that has had one in the last day.
func (all *Incidents) recentSeqs(source string, now time.Time) map[string]int {
	all.mutex.RLock()
	defer all.mutex.RUnlock()
	seqs := map[string]int{}
	for id, kept := range all.byID {
		if kept.source == source && now.Sub(kept.last().written) <= updatesKept {
			seqs[id] = kept.seq
		}
	}
	return seqs
}

func (u *update) unpack() (in alert.Incident) {
	_ = stored.Unpack(updateFormat, u.packed, &in) // Add has packed it
	return in
}
