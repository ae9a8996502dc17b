package history

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
)

func updateAt(id, key string, seq int, state alert.State, at time.Time) alert.Incident {
	in := statustest.Hot("shop", at, at, key, 900).Incidents[0]
	in.ID, in.Seq, in.State = id, seq, state
	return in
}

func TestIncidentsAreFoundByTimeStateAndKey(t *testing.T) {
	all := New().Incidents
	for _, in := range []alert.Incident{
		updateAt("ancient", "cart:1", 2, alert.Resolved, after(0)), updateAt("old", "cart:1", 2, alert.Resolved, after(20*day)),
		updateAt("long", "user:1", 1, alert.Firing, after(25*day)), updateAt("new", "cart:*", 2, alert.Resolved, after(31*day)),
		updateAt("new", "cart:*", 1, alert.Firing, after(31*day)), // a repeat
	} {
		all.Add(in, in.At)
	}
	for want, q := range map[string]Query{
		"new long old": {},
		"new long":     {Since: after(30 * day)},
		"long":         {State: alert.Firing},
		"new old":      {Keys: map[string]string{"shop": "cart:*"}},
		"new":          {Keys: map[string]string{"shop": "cart:*"}, Exact: true},
		"":             {Keys: map[string]string{"cdn": ""}},
	} {
		found, _ := all.Find(q, after(31*day))
		var ids []string
		for _, in := range found {
			ids = append(ids, in.ID)
		}
		if got := strings.Join(ids, " "); got != want {
			t.Errorf("%+v finds %q, want %q", q, got, want)
		}
	}
}

func TestALongIncidentKeepsItsTurningPointsAndLatestUpdates(t *testing.T) {
	all := New().Incidents
	for seq := 1; seq <= 100; seq++ {
		in := updateAt("a", "cart:1", seq, alert.Firing, after(time.Duration(seq)*time.Minute))
		if seq < 40 {
			in.Severity = alert.Notice
		}
		if 50 <= seq && seq < 70 {
			in.Apply, in.Mitigated = []string{"local_cache"}, seq >= 60
		}
		all.Add(in, in.At)
	}
	for now, want := range map[time.Time][]int{after(2 * time.Hour): {1, 40, 50, 60, 70, 96, 97, 98, 99, 100}, after(2 * day): {100}} {
		var got []int
		for _, in := range all.Updates("a", now) {
			got = append(got, in.Seq)
		}
		if !slices.Equal(got, want) {
			t.Errorf("at %v it has %v, want %v", now, got, want)
		}
	}
}

func TestAFullHistoryTakesNoMoreThan32MiB(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	noise := func() (text string) { // which does not compress
		for range 12 {
			text += fmt.Sprintf("%x", random.Uint64())
		}
		return text
	}
	const sources, steps, incidents = 100, 60, 6000
	before, h, now := testkit.LiveHeap(), New(), after(steps*10*time.Second)
	for i := range sources * steps {
		rates := map[string]float64{}
		for range brief.keys {
			rates[noise()+noise()] = 1
		}
		s := window(after(time.Duration(i/sources)*10*time.Second), rates)
		s.Source = fmt.Sprint("source", i%sources)
		record, err := rollUpOf(s).record()
		testkit.Must(t, err)
		testkit.Must(t, h.Loads.Put(record.Value, now))
	}
	for i := range incidents {
		h.Incidents.Add(updateAt(fmt.Sprintf("%05d", i), noise(), 1, alert.Resolved, now), now)
	}
	taken := testkit.LiveHeap() - before
	_, hasFirst := h.Incidents.Latest("00000", now)
	_, hasLast := h.Incidents.Latest(fmt.Sprintf("%05d", incidents-1), now)
	oldest, newest := h.Loads.At("source7", after(0), now), h.Loads.At("source7", now.Add(-10*time.Second), now)
	if hasFirst || !hasLast || oldest != nil || newest == nil || len(newest.Peak.Keys[measure.Requests]) != brief.keys {
		t.Errorf("want the oldest gone and the newest whole, got %v, %v, %v and %v", hasFirst, hasLast, oldest != nil, newest != nil)
	}
	t.Logf("%.1f MiB", float64(taken)/(1<<20))
	if taken > 32<<20 {
		t.Errorf("it takes %d bytes", taken)
	}
}

func TestAReopeningIsKeptThoughItsResolutionWasMissed(t *testing.T) {
	all := New().Incidents
	for seq := 1; seq <= 20; seq++ {
		in := updateAt("a", "cart:1", seq, alert.Firing, after(time.Duration(seq)*time.Minute))
		if seq >= 8 {
			in.ReopenedAt = after(8 * time.Minute)
		}
		all.Add(in, in.At)
	}
	var seqs []int
	for _, in := range all.Updates("a", after(time.Hour)) {
		seqs = append(seqs, in.Seq)
	}
	if want := []int{1, 8, 16, 17, 18, 19, 20}; !slices.Equal(seqs, want) {
		t.Errorf("kept %v, want %v", seqs, want)
	}
}
