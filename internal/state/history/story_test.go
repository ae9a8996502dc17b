package history

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/stored"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/golden"
)

// A storySite stands for a detector's owner, with the topics that it writes and its replica reads.
type storySite struct {
	*testing.T
	History
	recorder *StoryRecorder
	latest   alert.Incident
	// The topics, as compaction leaves them.
	records map[string]Record
	written map[string]time.Time
}

func newStorySite(t *testing.T) *storySite {
	s := &storySite{T: t, History: New(), records: map[string]Record{}, written: map[string]time.Time{}}
	s.recorder = NewStoryRecorder("shop", s.History)
	return s
}

func (s *storySite) update(at time.Duration, change func(*alert.Incident)) {
	in := updateAt("a", "cart:1", s.latest.Seq+1, alert.Firing, after(at))
	in.StartedAt, in.Changes[0].At, in.Summary = after(0), after(-time.Minute), fmt.Sprint("update ", in.Seq)
	change(&in)
	s.latest = in
	s.Incidents.Add(in, in.At)
}

func (s *storySite) window(at time.Duration, failing float64, changes ...correlate.Change) {
	reading := status.Reading{From: after(at - time.Second), To: after(at), Signal: alert.SignalErrors, Harm: failing, Of: "cart:1", Unit: "writes", Load: 900}
	s.recorder.Add(&status.Snapshot{Incidents: []alert.Incident{s.latest}, Readings: map[string]status.Reading{"a": reading}, Changes: changes})
	s.store(at)
}

func (s *storySite) store(at time.Duration) (count int) {
	records, err := s.recorder.Due(after(at))
	testkit.Must(s.T, err)
	for _, r := range records {
		testkit.Must(s.T, s.Put(r, after(at)))
		s.records[r.Key], s.written[r.Key] = r, after(at)
	}
	return len(records)
}

// restart reads what the topics still have: the last update, and the records of the last 8 days.
func (s *storySite) restart(at time.Duration) {
	s.History = New()
	s.Incidents.Add(s.latest, s.latest.At)
	for key, r := range s.records {
		if after(at).Sub(s.written[key]) < 8*day {
			testkit.Must(s.T, s.Put(r, after(at)))
		}
	}
	s.recorder = NewStoryRecorder("shop", s.History)
}

func (s *storySite) story(at time.Duration) Story {
	return s.Stories.Of("a", s.Incidents.Updates("a", after(at)))
}

func failing(share float64) func(*alert.Incident) {
	return func(in *alert.Incident) { in.Harm = &alert.Harm{Signal: alert.SignalErrors, Now: share, Share: share} }
}

func recovering(in *alert.Incident) {
	in.Kind, in.Key, in.Harm = alert.Overload, "", &alert.Harm{Signal: alert.SignalLatency, Now: 40, Share: 1}
}

// outage fails 20% of the requests, and from its tenth minute 90%, with one second of 97%. Its last verdict is only of latency.
func (s *storySite) outage() {
	rollBack := correlate.Change{ID: "r", Kind: "deploy", Title: "polls v6", At: after(19 * time.Minute)}
	for at := time.Second; at <= 20*time.Minute; at += time.Second {
		share := 0.2
		if at > 10*time.Minute {
			share = 0.9
		}
		if at%time.Minute == time.Second {
			s.update(at, failing(share))
		}
		switch at {
		case 12*time.Minute + 30*time.Second:
			share = 0.97
		case 15 * time.Minute:
			s.restart(at)
		}
		s.window(at, share, rollBack)
	}
	s.update(21*time.Minute, recovering)
	s.update(22*time.Minute, func(in *alert.Incident) { recovering(in); in.State = alert.Resolved })
	s.store(22 * time.Minute)
}

func turnsOf(story Story) (seqs []int) {
	for _, turn := range story.Turns {
		seqs = append(seqs, turn.Seq)
	}
	return seqs
}

func TestAStoryOutlastsItsUpdatesAndTheTopicsRetention(t *testing.T) {
	s := newStorySite(t)
	s.outage()
	for at := day; at < 29*day; at += day {
		s.restart(at)
		s.store(at)
	}
	story := s.story(29 * day)
	if want := []int{1, 11, 21, 22}; !slices.Equal(turnsOf(story), want) {
		t.Errorf("its turning points are %v, want %v", turnsOf(story), want)
	}
	if in := story.Gravest; in.Key != "cart:1" || in.Harm.Now != 0.9 {
		t.Errorf("its gravest update is %+v", in)
	}
	readings := story.Course.Readings
	peaks := slices.DeleteFunc(slices.Clone(readings), func(r status.Reading) bool { return r.Harm != 0.97 })
	if len(readings) > maxReadings || len(readings) < maxReadings/2 || len(peaks) != 1 || !readings[0].From.Equal(after(0)) {
		t.Errorf("its course is %+v", story.Course)
	}
	if len(story.Changes) != 2 || story.Changes[0].Link != correlate.Evidence || story.Changes[1].Title != "polls v6" {
		t.Errorf("its changes are %+v", story.Changes)
	}
	if s.store(29*day + time.Hour); s.store(29*day+2*time.Hour) > 0 || s.store(34*day) > 0 {
		t.Error("it is written again with no need")
	}
}

func TestAnIncidentWithNoStoredStoryHasOneFromItsUpdates(t *testing.T) {
	s := newStorySite(t)
	for minute, share := range []float64{0.2, 0.2, 0.97, 0.2, 0.2, 0.2, 0.2, 0.2, 0.2, 0.2} {
		s.update(time.Duration(minute+1)*time.Minute, failing(share))
	}
	story := s.story(time.Hour)
	if story.Gravest.Harm.Now != 0.97 || !slices.Equal(turnsOf(story), []int{1, 3}) || len(story.Course.Readings) == 0 {
		t.Errorf("got %+v", story)
	}
	if s.store(time.Hour) != 1 {
		t.Error("the next owner does not store it")
	}
}

func TestAnEndlessStoryKeepsItsBeginningAndItsEnd(t *testing.T) {
	var story Story
	for seq := 1; seq <= 1000; seq++ {
		in := updateAt("a", fmt.Sprint("cart:", seq), seq, alert.Firing, after(time.Duration(seq)*time.Hour))
		story.Add(in)
	}
	turns := turnsOf(story)
	if len(turns) != maxTurns || turns[0] != 1 || turns[maxTurns-1] != 1000 || story.OmittedTurns != 800 {
		t.Errorf("it has %v, without %d", turns, story.OmittedTurns)
	}
	if len(story.Course.Readings) > maxReadings || len(story.Changes) > 2*maxStoryChanges {
		t.Errorf("it has %d readings and %d changes", len(story.Course.Readings), len(story.Changes))
	}
}

func TestFullStoriesKeepThePagesAndTheNewestNotices(t *testing.T) {
	const room, incidents = 50_000, 300
	all, random := newStories(room), rand.New(rand.NewPCG(1, 1))
	for i := range incidents {
		turn := Turn{Severity: alert.Notice, Summary: fmt.Sprint(random.Perm(100))}
		if i == 0 {
			turn.Severity = alert.Page
		}
		r := storyRecord{Version: storyVersion, Source: "shop", ID: fmt.Sprint(i), Changed: after(time.Duration(i) * time.Minute), Story: &Story{Turns: []Turn{turn}}}
		record, err := r.record()
		testkit.Must(t, errors.Join(err, all.put(record.Value, r.Changed)))
	}
	has := func(i int) bool { return len(all.Of(fmt.Sprint(i), nil).Turns) > 0 }
	if all.bytes > room || !has(0) || has(1) || !has(incidents-1) {
		t.Errorf("in %d bytes it has the page %v, the oldest notice %v and the newest %v", all.bytes, has(0), has(1), has(incidents-1))
	}
}

func storyFixture(t testing.TB) (Record, Story) {
	var story Story
	in := updateAt("a", "cart:1", 1, alert.Firing, after(0))
	in.Apply, in.Harm = []string{"split_key"}, &alert.Harm{Signal: alert.SignalErrors, Now: 0.97, Share: 0.97}
	story.Add(in)
	record, err := (&storyRecord{1, "shop", "a", after(0), after(0), &story}).record()
	testkit.Must(t, err)
	record.Value = golden.Frozen(t, "story.v1", record.Value)
	return record, story
}

func TestAStoryOfVersion1StillOpensAndAnOlderReleasePassesOverIt(t *testing.T) {
	record, want := storyFixture(t)
	h := New()
	testkit.Must(t, h.Put(record, after(0)))
	got := h.Stories.Of("a", nil)
	if got.Gravest.Harm.Now != 0.97 || !reflect.DeepEqual(got.Turns, want.Turns) || !reflect.DeepEqual(got.Course, want.Course) || got.Seq != 1 {
		t.Errorf("it opens as %+v", got)
	}
	if err := h.Loads.Put(record.Value, after(0)); err != nil || h.Loads.bytes > 0 {
		t.Errorf("as a roll-up it takes %d bytes: %v", h.Loads.bytes, err)
	}
	newer, err := stored.Pack(rollUpFormat, &map[string]int{"story_version": storyVersion + 1, "story": 7})
	testkit.Must(t, err)
	if err := h.Put(Record{record.Key, newer}, after(0)); !errors.Is(err, stored.ErrNewer) {
		t.Errorf("a later release's: %v", err)
	}
}

func FuzzStory(f *testing.F) {
	fixture, _ := storyFixture(f)
	body, err := rollUpFormat.Open(fixture.Value)
	testkit.Must(f, err)
	f.Add(body)
	f.Fuzz(func(t *testing.T, body []byte) {
		h := New()
		err := h.Put(Record{fixture.Key, stored.Finish(append(rollUpFormat.Begin(), body...))}, after(0))
		if err != nil && !errors.Is(err, stored.ErrCorrupt) && !errors.Is(err, stored.ErrNewer) {
			t.Fatal(err)
		}
		h.Stories.Of("a", []alert.Incident{updateAt("a", "cart:1", 9, alert.Firing, after(time.Minute))})
	})
}
