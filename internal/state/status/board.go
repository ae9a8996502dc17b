package status

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/measure"
)

// maxSources leaves room for two whole policies, during a rolling change.
const maxSources = 200

// A Board keeps each source's latest snapshot and a bounded history.
// It is safe for concurrent use.
type Board struct {
	wholeSpan bool

	mu     sync.RWMutex
	tracks map[string]*track
}

type track struct {
	latest  Snapshot
	history history
	ledger  ledger // on a report's board only
}

// A View is all that a board knows of one source. Its slices are read-only.
type View struct {
	Latest  Snapshot
	History History

	// On a report's board these cover the whole span. Otherwise they come from Latest.
	Incidents        []alert.Incident
	OmittedIncidents int
	Changes          []correlate.Change      // newest first
	KeysAt           [measure.Count]Snapshot // where each measure's heaviest key peaked
	WorkAt           Snapshot                // where the key with the most work peaked
	PartitionsAt     Snapshot                // where the hottest partition peaked
	GroupsAt         Snapshot                // the busiest window, of those with a page if there are any
}

// NewBoard returns a board for live snapshots, with about the last quarter of an hour.
func NewBoard() *Board { return &Board{tracks: map[string]*track{}} }

// NewReportBoard returns a board for a replay. It covers the whole span, however
// long, and keeps incidents as they were at their worst. It ignores Published
// and Expires.
func NewReportBoard() *Board { return &Board{wholeSpan: true, tracks: map[string]*track{}} }

// Put records a snapshot, whose slices must not change afterwards. It ignores one
// published before the latest, unless that has expired: the detector may have
// moved to a replica with a slower clock.
func (b *Board) Put(s Snapshot) {
	b.mu.Lock()
	defer b.mu.Unlock()
	t := b.track(s.Source)
	if b.wholeSpan {
		t.ledger.add(&s, &t.latest)
	} else if s.Published.Before(t.latest.Published) && !t.latest.Expired(time.Now()) {
		return
	}
	t.latest = s
	if !s.At.IsZero() {
		t.history.add(&s, b.wholeSpan)
	}
}

// track finds or makes a source's track, in place of the longest unheard if need be.
func (b *Board) track(source string) *track {
	if t := b.tracks[source]; t != nil {
		return t
	}
	if len(b.tracks) == maxSources {
		oldest := slices.MinFunc(slices.Collect(maps.Values(b.tracks)), func(x, y *track) int {
			return x.latest.Published.Compare(y.latest.Published)
		})
		delete(b.tracks, oldest.latest.Source)
	}
	b.tracks[source] = &track{}
	return b.tracks[source]
}

// Latest returns each source's latest snapshot, expired or not, in order of name.
func (b *Board) Latest() []Snapshot {
	b.mu.RLock()
	defer b.mu.RUnlock()
	snapshots := make([]Snapshot, 0, len(b.tracks))
	for _, t := range b.tracks {
		snapshots = append(snapshots, t.latest)
	}
	slices.SortFunc(snapshots, func(x, y Snapshot) int { return strings.Compare(x.Source, y.Source) })
	return snapshots
}

// LatestOf returns one source's latest snapshot, which is zero if it has none.
func (b *Board) LatestOf(source string) Snapshot {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if t := b.tracks[source]; t != nil {
		return t.latest
	}
	return Snapshot{}
}

// View returns what is known of a source, which may be nothing.
func (b *Board) View(source string) View {
	b.mu.RLock()
	defer b.mu.RUnlock()
	t := b.tracks[source]
	if t == nil {
		return View{}
	}
	v := ViewOf(&t.latest)
	if v.History = t.history.clone(); b.wholeSpan {
		t.ledger.fill(&v)
	}
	return v
}

// ViewOf returns the view of one snapshot, with no history.
func ViewOf(s *Snapshot) View {
	v := View{Latest: *s, Incidents: s.Incidents, Changes: s.Changes, WorkAt: *s, PartitionsAt: *s, GroupsAt: *s}
	for m := range v.KeysAt {
		v.KeysAt[m] = *s
	}
	return v
}
