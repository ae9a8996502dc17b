package web

import (
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
)

// storeOutage leaves what a replica reads days later: the story, and the last update, which blames no key.
// It is a notice for 5 minutes and a page for 5, is calm for 10, and comes back for 5.
func storeOutage(t *testing.T, past history.History, id string, began time.Time) {
	t.Helper()
	owner, in := history.New(), statustest.Hot("shop", began, began, "votes:77", 900).Incidents[0]
	in.ID, in.Seq, in.StartedAt = id, 0, began
	update := func(minutes time.Duration, state alert.State, severity alert.Severity) {
		in.Seq, in.At, in.State, in.Severity, in.EndedAt = in.Seq+1, began.Add(minutes*time.Minute), state, severity, time.Time{}
		if state == alert.Resolved {
			in.EndedAt = in.At.Add(-time.Minute)
		}
		owner.Incidents.Add(in, in.At)
	}
	update(0, alert.Firing, alert.Notice)
	update(5, alert.Firing, alert.Page)
	update(11, alert.Resolved, alert.Page)
	in.ReopenedAt, in.Kind, in.Key, in.Family, in.Harm = began.Add(20*time.Minute), alert.Overload, "", "", nil
	update(20, alert.Firing, alert.Page)
	update(26, alert.Resolved, alert.Page)

	records, err := history.NewStoryRecorder("shop", owner).Rest(in.At)
	testkit.Must(t, err)
	testkit.Must(t, past.Put(records[0], in.At))
	past.Incidents.Add(in, in.At)
}

func TestDaysLaterAnIncidentIsStillKnownByItsCulprit(t *testing.T) {
	o, began := options(statustest.Calm("shop", time.Now())), time.Now().UTC().Add(-72*time.Hour).Truncate(time.Second)
	storeOutage(t, o.History, "first", began)
	storeOutage(t, o.History, "second", began.Add(7*time.Hour))
	handler := routes(o)
	at := func(minutes time.Duration) string {
		return "/?at=" + began.Add(minutes*time.Minute).Format(time.RFC3339)
	}

	wantPage(t, handler, at(2), 200, "1 notice at", "votes:77", "shown at its gravest")
	wantPage(t, handler, at(7), 200, "1 incident at", "votes:77")
	wantPage(t, handler, at(15), 404, "Nothing is on record at")
	wantPage(t, handler, at(22), 200, "1 incident at")
	wantPage(t, handler, "/keys?key=votes:77", 200, "incidents/first", "incidents/second")
	wantPage(t, handler, "/search?q=votes:7", 200, "votes:77", "2 incidents")
	wantPage(t, handler, "/review", 200, "key=votes%3A77", "2 incidents, of which 2 paged")
}
