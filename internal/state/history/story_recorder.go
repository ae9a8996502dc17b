package history

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/state/status"
)

const (
	lookForNewsEvery = 2 * time.Second
	// The history topic forgets a record after 8 days, and an incident is kept for 30.
	rewriteStoryAfter = 3 * day
	// So that stories leave room in the publisher's queue.
	maxStoriesAtOnce = 50
	// Twice the incidents that can be open. Past this, the readings of those that have ended are dropped.
	maxWaitingStories = 500
)

// A StoryRecorder turns one source's incidents into stories to store. It is not safe for concurrent use.
type StoryRecorder struct {
	source  string
	history History
	looked  time.Time
	// seen has what the windows have shown of an incident, and its updates do not: the course and the changes.
	seen map[string]*sighting
	// written does not wait for a record to come back from the topic, and outlasts a story that there was no room for.
	written map[string]writing
}

type sighting struct {
	Story
	unwritten bool
}

type writing struct {
	seq int
	at  time.Time
}

// NewStoryRecorder returns a recorder that builds on the history's updates and stories. It does not add to them: their reader does.
func NewStoryRecorder(source string, h History) *StoryRecorder {
	return &StoryRecorder{source: source, history: h, seen: map[string]*sighting{}, written: map[string]writing{}}
}

// Add takes a window. To take one again changes nothing.
func (rec *StoryRecorder) Add(s *status.Snapshot) {
	if len(rec.seen) >= maxWaitingStories {
		maps.DeleteFunc(rec.seen, func(id string, _ *sighting) bool { return s.Readings[id].To.IsZero() })
	}
	for i := range s.Incidents {
		in := &s.Incidents[i]
		reading, found := s.Readings[in.ID]
		if !found {
			continue
		}
		if rec.seen[in.ID] == nil {
			rec.seen[in.ID] = &sighting{}
		}
		seen := rec.seen[in.ID]
		seen.Seq, seen.unwritten = in.Seq, true
		seen.Course.add(reading)
		for _, c := range slices.Backward(s.Changes) {
			if !c.At.Before(in.StartedAt) && !c.At.After(reading.To) {
				seen.addChanges(correlate.Suspect{ID: c.ID, Kind: c.Kind, Title: c.Title, At: c.At, URL: c.URL})
			}
		}
	}
}

// Due returns the records to store now. It must not be called until the stored stories have been read.
func (rec *StoryRecorder) Due(now time.Time) ([]Record, error) {
	if now.Sub(rec.looked) < lookForNewsEvery {
		return nil, nil
	}
	return rec.take(now, func(seen *sighting, last writing) bool { return now.Sub(last.at) >= seen.Course.Step })
}

// Rest is Due for an owner that is about to stop.
func (rec *StoryRecorder) Rest(now time.Time) ([]Record, error) {
	return rec.take(now, func(*sighting, writing) bool { return true })
}

func (rec *StoryRecorder) take(now time.Time, readingsDue func(*sighting, writing) bool) (records []Record, err error) {
	rec.looked = now
	maps.DeleteFunc(rec.written, func(_ string, last writing) bool { return now.Sub(last.at) > updatesKept })
	write := func(r storyRecord) {
		r.Version, r.Written, rec.written[r.ID] = storyVersion, now, writing{r.Story.Seq, now}
		record, failure := r.record()
		if err = errors.Join(err, failure); failure == nil {
			records = append(records, record)
		}
	}
	latest := rec.history.Incidents.recentSeqs(rec.source, now)
	longestWaiting := func(x, y string) int { return rec.written[x].at.Compare(rec.written[y].at) }
	for _, id := range slices.SortedFunc(maps.Keys(latest), longestWaiting) {
		kept, _ := rec.history.Stories.get(id)
		last, seen := rec.written[id], rec.seen[id]
		news := latest[id] > max(kept.seq, last.seq) || seen != nil && seen.unwritten && readingsDue(seen, last)
		if news && len(records) < maxStoriesAtOnce {
			write(storyRecord{Source: rec.source, ID: id, Changed: now, Story: rec.storyOf(id, now)})
		}
	}
	for id, kept := range rec.history.Stories.writtenBefore(rec.source, now.Add(-rewriteStoryAfter), now) {
		if _, lately := rec.written[id]; !lately && len(records) < maxStoriesAtOnce {
			write(kept.unpack())
		}
	}
	return records, err
}

func (rec *StoryRecorder) storyOf(id string, now time.Time) *Story {
	updates := rec.history.Incidents.Updates(id, now)
	story := rec.history.Stories.Of(id, updates)
	seen := rec.seen[id]
	if seen == nil {
		return &story
	}
	story.Course.merge(seen.Course)
	story.addChanges(seen.Changes...)
	seen.unwritten = false
	if n := len(updates); n > 0 && updates[n-1].State == alert.Resolved && updates[n-1].Seq > seen.Seq {
		delete(rec.seen, id)
	}
	return &story
}
