package page

import (
	"strings"
	"testing"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/explain/postmortem"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/oncall"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
)

func TestEveryPageSaysThatAnIncidentCameBack(t *testing.T) {
	first := statustest.Hot("shop", second(10), second(20), "votes:1", 4000)
	over := statustest.Hot("shop", second(10), second(40), "votes:1", 3)
	over.Incidents[0].State, over.Incidents[0].EndedAt = alert.Resolved, second(25)
	back := statustest.Hot("shop", second(10), second(55), "votes:1", 900)
	back.Incidents[0].ReopenedAt = second(50)

	reads(t, live(t, second(56), "", first, over, back), "1 incident", "came back at 12:00:50", "!Recently resolved")
	reads(t, report(t, first, over, back), "4,000", "came back at 12:00:50", "not resolved when the log ends")

	board, p := status.NewBoard(), policy.Default("shop")
	board.Put(back)
	now := Live{Board: board, Sources: board.Sources(p, second(56)), Policy: p, Decisions: oncall.NewDecisions(), Now: second(56)}
	var story, search strings.Builder
	var told history.Story
	for i, in := range []alert.Incident{first.Incidents[0], over.Incidents[0], back.Incidents[0]} {
		in.Seq = i + 1
		told.Add(in)
	}
	testkit.Must(t, WriteIncident(&story, now, postmortem.Of(back.Incidents[0], told, now.Decisions, now.Now), nil))
	reads(t, story.String(), "is firing", "12:00:55 page Back again:", "12:00:40 resolved")
	testkit.Must(t, WriteSearch(&search, now, Search{Found: back.Incidents}))
	reads(t, search.String(), "came back at 12:00:50")
}
