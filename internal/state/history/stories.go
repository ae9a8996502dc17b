package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/stored"
)

const (
	// storyVersion need not rise for a new field.
	storyVersion  = 1
	storyKeyMark  = "#story#"
	storyOverhead = 256
)

// A storyRecord has the roll-ups' frame and no step, for the reason that a spellRecord does.
type storyRecord struct {
	Version int       `json:"story_version"`
	Source  string    `json:"source"`
	ID      string    `json:"id"`
	Changed time.Time `json:"changed"` // when it last had news
	Written time.Time `json:"written"`
	Story   *Story    `json:"story"`
}

func (r *storyRecord) record() (Record, error) {
	value, err := stored.Pack(rollUpFormat, r)
	return Record{r.Source + storyKeyMark + r.ID, value}, err
}

// decodeStory's error wraps stored.ErrCorrupt or stored.ErrNewer.
func decodeStory(value []byte) (r storyRecord, err error) {
	if err := checkVersion(value, "story", storyVersion); err != nil {
		return r, err
	}
	if stored.Unpack(rollUpFormat, value, &r) != nil || r.Story == nil {
		return r, fmt.Errorf("story: %w", stored.ErrCorrupt)
	}
	return r, nil
}

// Stories holds the stored stories of the last 30 days' incidents.
type Stories struct {
	mutex    sync.RWMutex
	byID     map[string]packedStory
	bytes    int
	maxBytes int
}

type packedStory struct {
	source           string
	seq              int
	paged            bool
	named            named // by its gravest update
	changed, written time.Time
	value            []byte
}

func (p packedStory) size() int { return storyOverhead + len(p.source) + p.named.size() + cap(p.value) }

func (p packedStory) expired(now time.Time) bool { return now.Sub(p.changed) > incidentsKept }

func (p packedStory) unpack() storyRecord {
	r, _ := decodeStory(p.value) // put has done it before
	return r
}

func newStories(maxBytes int) *Stories {
	return &Stories{byID: map[string]packedStory{}, maxBytes: maxBytes}
}

// put takes a record's value, in place of any of the same incident. Its error wraps stored.ErrCorrupt or stored.ErrNewer.
func (all *Stories) put(value []byte, now time.Time) error {
	r, err := decodeStory(value)
	if err != nil {
		return err
	}
	paged := slices.ContainsFunc(r.Story.Turns, func(t Turn) bool { return t.Severity == alert.Page })
	var blamed named
	if r.Story.Gravest != nil {
		blamed = blamed.with(r.Story.Gravest)
	}
	all.mutex.Lock()
	defer all.mutex.Unlock()
	all.drop(r.ID)
	all.byID[r.ID] = packedStory{r.Source, r.Story.Seq, paged, blamed, r.Changed, r.Written, tight(value)}
	if all.bytes += all.byID[r.ID].size(); all.bytes > all.maxBytes {
		all.makeRoom(now)
	}
	return nil
}

func (all *Stories) drop(id string) {
	if kept, found := all.byID[id]; found {
		all.bytes -= kept.size()
		delete(all.byID, id)
	}
}

// makeRoom frees a tenth of the room. Notices go before pages, and the oldest first.
func (all *Stories) makeRoom(now time.Time) {
	need := func(id string) int {
		switch kept := all.byID[id]; {
		case kept.expired(now):
			return 0
		case !kept.paged:
			return 1
		}
		return 2
	}
	for _, id := range slices.SortedFunc(maps.Keys(all.byID), func(x, y string) int {
		return cmp.Or(need(x)-need(y), all.byID[x].changed.Compare(all.byID[y].changed), strings.Compare(x, y))
	}) {
		if all.bytes > all.maxBytes-all.maxBytes/10 {
			all.drop(id)
		}
	}
}

func (all *Stories) get(id string) (packedStory, bool) {
	all.mutex.RLock()
	defer all.mutex.RUnlock()
	kept, found := all.byID[id]
	return kept, found
}

// Of returns an incident's story: what is stored of it, and then those of these updates that came later. The oldest is first.
func (all *Stories) Of(id string, updates []alert.Incident) Story {
	var story Story
	if kept, found := all.get(id); found {
		story = *kept.unpack().Story
	}
	for _, in := range updates {
		story.Add(in)
	}
	return story
}

// writtenBefore returns a source's stories that are still wanted, and were last written before some time.
func (all *Stories) writtenBefore(source string, before, now time.Time) map[string]packedStory {
	all.mutex.RLock()
	defer all.mutex.RUnlock()
	old := map[string]packedStory{}
	for id, kept := range all.byID {
		if kept.source == source && kept.written.Before(before) && !kept.expired(now) {
			old[id] = kept
		}
	}
	return old
}
