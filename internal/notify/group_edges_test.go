package notify_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/slacktest"
)

func (r *rig) story() string {
	var b strings.Builder
	for _, e := range r.pager.Events() {
		fmt.Fprintf(&b, "%v %s %s@%.2s wakes=%v %d %s\n", e.At.Sub(r.began), e.Action, e.DedupKey, e.RoutingKey, e.Wakes, e.Status, e.Payload.Summary)
	}
	for _, q := range r.slack.Requests() {
		fmt.Fprintf(&b, "%v %s #%s thread=%v broadcast=%v %s %.330q\n", q.At.Sub(r.began), q.Method, q.Channel, q.Thread != "", q.Broadcast, q.Answer, q.Body())
	}
	return b.String()
}

func (r *rig) expectStory(parts ...string) {
	r.Helper()
	testkit.ExpectParts(r, r.story(), parts...)
}

func rollsBack(in *alert.Incident) {
	deployed(in)
	in.Changes[0].At = in.StartedAt.Add(-5 * time.Second)
	in.Remedies = []alert.Remedy{{Action: "roll_back", Now: true, Text: `Roll back the deploy "till v9".`}}
}

func TestANoticeThatEndsWithItsPageIsNotCalledFiring(t *testing.T) {
	onVirtualTime(t, viaBot, func(r *rig) {
		r.offer("key", 1, r.at(0))
		r.offer("n", 1, r.at(0), notice)
		r.run(time.Minute)
		r.offer("key", 2, r.at(0), resolved)
		r.offer("n", 2, r.at(0), notice, resolved)
		r.run(time.Minute)
		r.expectStory("Now over: Newly")
	})
}

func TestAnAckMadeBeforeAPageJoinsDoesNotCoverIt(t *testing.T) {
	onVirtualTime(t, viaPager, func(r *rig) {
		r.offer("key", 1)
		r.run(time.Minute)
		r.acknowledge("key", "")
		r.offer("users", 1, failing(0.97)) // before the dispatcher's next turn
		r.run(time.Hour)
		if r.decisions.Annotate(r.latest["users"], time.Now()).Acknowledged == nil && strings.Count(r.story(), "wakes=true") < 2 {
			t.Errorf("users is unacknowledged and woke nobody:\n%s", r.story())
		}
	})
}

func TestAnAckStaysWithinItsAlert(t *testing.T) {
	onVirtualTime(t, viaPager, func(r *rig) {
		r.offer("a", 1, r.at(0))
		r.run(110 * time.Second)
		r.offer("c", 1, from("search"), r.at(100*time.Second))
		r.run(5 * time.Second)
		r.offer("b", 1, r.at(50*time.Second))
		r.run(5 * time.Second)
		r.acknowledge("a", "")
		r.run(time.Minute)
		r.expectStory("!acknowledge c")
	})
}

func TestALateCauseAtAnotherTeamIsTold(t *testing.T) {
	hooks := `{slack: {webhook_url: "${ops}", routes: [{sources: edge, webhook_url: "${web}"}]}}`
	for _, section := range []string{twoTeams, hooks} {
		each(t, section, func(r *rig) {
			r.offer("users", 1, failing(0.97))
			r.run(8 * time.Second)
			r.offer("key", 1)
			r.run(time.Minute)
			r.offer("users", 2, failing(0.97))
			r.run(time.Hour)
			r.expectStory("Likely cause")
		})
	}
}

func TestAnOldNoticeIsNoLikelyCause(t *testing.T) {
	onVirtualTime(t, viaPager, func(r *rig) {
		r.offer("n", 1, r.at(0), notice)
		r.run(3 * time.Hour)
		r.offer("users", 1, r.at(3*time.Hour), failing(0.97), rollsBack)
		r.run(time.Minute)
		r.expectStory("Roll back", "!Likely cause")
	})
}

func TestANoticeDoesNotGiveThePageItsStep(t *testing.T) {
	onVirtualTime(t, viaBot, func(r *rig) {
		r.offer("key", 1, r.at(0), func(in *alert.Incident) { in.Remedies = []alert.Remedy{{Now: true, Text: "End its client."}} })
		r.run(30 * time.Second)
		r.offer("n", 1, r.at(25*time.Second), from("search"), notice, rollsBack)
		r.run(time.Minute)
		testkit.ExpectParts(r, r.slack.Messages()[0].Body(), "End its client.", "!Roll back")
	})
}

func TestAnUnrelatedPageDoesNotTakeOverTheStep(t *testing.T) {
	onVirtualTime(t, viaPager, func(r *rig) {
		r.offer("key", 1, r.at(0), func(in *alert.Incident) { in.Remedies = []alert.Remedy{{Now: true, Text: "End its client."}} })
		r.offer("other", 1, r.at(50*time.Second), from("search"), rollsBack)
		r.run(time.Minute)
		r.expectStory("!Hot key key on carts. The load is 1 write/s. Began 00:00:50")
	})
}

func TestADeployFoundOnAnyMemberIsNews(t *testing.T) {
	for _, section := range []string{viaPager, viaHook} {
		each(t, section, func(r *rig) {
			r.offer("key", 1)
			r.offer("users", 1, failing(0.97))
			r.run(time.Minute)
			r.offer("users", 2, failing(0.97), rollsBack)
			r.run(time.Hour)
			r.expectStory("till v9")
		})
	}
}

func TestNewsGoesOnAfterTheLeadEnds(t *testing.T) {
	for _, section := range []string{viaPager, viaHook} {
		each(t, section, func(r *rig) {
			r.offer("key", 1)
			r.offer("users", 1, failing(0.97))
			r.run(time.Minute)
			r.offer("key", 2, resolved)
			r.run(10 * time.Minute)
			r.offer("users", 2, failing(0.97), rollsBack, func(in *alert.Incident) { in.Kind, in.Key = alert.HotKey, "/checkout" })
			r.run(time.Hour)
			r.expectStory("till v9", "/checkout")
		})
	}
}

func TestMuchWorseIsNotSwallowed(t *testing.T) {
	for name, next := range map[string][]change{"verdict": {failing(1), func(in *alert.Incident) { in.Kind = alert.HotPartition; in.Partition = "p1" }}, "culprit": {failing(1), func(in *alert.Incident) { in.Kind, in.Key = alert.HotKey, "k" }}} {
		each(t, viaBot, func(r *rig) {
			r.Log(name)
			r.offer("users", 1, failing(0.04))
			r.run(10 * time.Minute)
			r.offer("users", 2, next...)
			r.run(time.Hour)
			r.expectStory("broadcast=true")
		})
	}
}

func TestAWebhookNamesThePageThatJoins(t *testing.T) {
	onVirtualTime(t, viaHook, func(r *rig) {
		r.offer("key", 1)
		r.run(time.Minute)
		r.offer("users", 1, failing(0.97))
		r.run(time.Minute)
		r.same(r.titles()[1:], "🔴 Also firing: Failing requests on edge")
	})
}

func TestAResolvedMemberIsNoLongerBlamed(t *testing.T) {
	onVirtualTime(t, viaPager, func(r *rig) {
		r.offer("a", 1, r.at(0), rollsBack)
		r.offer("b", 1, r.at(0), from("search"), func(in *alert.Incident) { in.Remedies = []alert.Remedy{{Now: true, Text: "Block b."}} })
		r.run(time.Minute)
		r.offer("a", 2, r.at(0), rollsBack, resolved)
		r.run(time.Minute)
		r.offer("c", 1, r.at(30*time.Second), from("search"))
		r.run(time.Hour)
		events := r.pager.Events()
		testkit.ExpectParts(r, events[len(events)-1].Payload.Summary, "!Roll back", "Block b.")
	})
}

func each(t *testing.T, section string, test func(*rig)) {
	t.Run("", func(t *testing.T) { onVirtualTime(t, section, test) })
}

func TestAMessageIsClosedWhenItsIncidentComesBackInAGroup(t *testing.T) {
	onVirtualTime(t, viaBot, func(r *rig) {
		r.offer("b", 1, r.at(0))
		r.run(2 * time.Minute)
		r.offer("a", 1, from("search"), r.at(2*time.Minute))
		r.run(10 * time.Second)
		r.slack.Inject(slacktest.Fault{Method: slacktest.Update, Status: 503})
		r.offer("b", 2, r.at(0), resolved)
		r.run(20 * time.Second)
		r.offer("b", 3, r.at(0), func(in *alert.Incident) { in.ReopenedAt = in.At })
		r.slack.Heal()
		r.run(time.Minute)
		r.offer("a", 2, from("search"), r.at(2*time.Minute), resolved)
		r.offer("b", 4, r.at(0), resolved)
		r.run(24 * time.Hour)
		testkit.ExpectParts(r, r.titles()[0], "!🔴")
	})
}

func TestStateIsReadableWhenANoticeEndsBehindItsPage(t *testing.T) {
	onVirtualTime(t, viaBot, func(r *rig) {
		r.offer("key", 1, r.at(0))
		r.offer("n", 1, r.at(0), notice)
		r.run(time.Minute)
		r.slack.Inject(slacktest.Fault{Status: 503})
		r.offer("key", 2, r.at(0), resolved)
		r.run(30 * time.Second)
		r.offer("n", 2, r.at(0), notice, resolved)
		r.run(time.Hour)
		r.newOwner()
	})
}

func TestSilencingOnePageLeavesAnotherAlertAlone(t *testing.T) {
	onVirtualTime(t, viaPager, func(r *rig) {
		r.offer("k1", 1, r.at(0))
		r.run(10 * time.Minute)
		r.offer("k2", 1, r.at(10*time.Minute))
		r.run(5 * time.Second)
		r.offer("users", 1, r.at(10*time.Minute-2*time.Second), failing(0.97))
		r.run(time.Minute)
		r.must(r.actions().SilencePage(r.Context(), []string{"k1"}, "rota", "known", time.Hour, time.Now()))
		r.run(time.Minute)
		r.expectStory("!acknowledge k2")
	})
}

func TestAnEffectJoinsThePageThatBeganWithIt(t *testing.T) {
	onVirtualTime(t, viaPager, func(r *rig) {
		r.offer("old", 1, r.at(0))
		r.run(time.Minute)
		r.acknowledge("old", "")
		r.run(3 * time.Hour)
		now := r.at(3*time.Hour + time.Minute)
		r.offer("key", 1, now)
		r.run(2 * time.Second)
		r.offer("users", 1, now, failing(0.97))
		r.run(time.Minute)
		r.expectStory("!resolve old")
	})
}

func TestMembersThatDoNotFitASummaryAreCountedAndLinked(t *testing.T) {
	onVirtualTime(t, viaPager, func(r *rig) {
		for i := range 8 {
			r.offer(fmt.Sprint("k", i), 1, r.at(0), func(in *alert.Incident) {
				in.Key = fmt.Sprintf("k%d/api/v2/organisations/northwind/projects/atlas/environments/production/settings", i)
				in.Harm = &alert.Harm{Signal: alert.SignalErrors, Now: 0.5, Share: 0.5}
				in.Evidence = alert.Evidence{Scope: alert.ScopeSource, Hurts: alert.HurtsOthers}
			})
		}
		r.run(time.Minute)
		r.expectStory("more incident")
		if links := r.pager.Events()[0].Links; !strings.HasSuffix(links[7].Href, "/k7") {
			t.Errorf("the links are %v", links)
		}
	})
}

func TestAckOfTheLeadCoversItsAlert(t *testing.T) {
	onVirtualTime(t, viaPager, func(r *rig) {
		r.offer("a", 1, r.at(0), notice)
		r.run(70 * time.Second)
		r.offer("b", 1, r.at(70*time.Second))
		r.offer("users", 1, r.at(71*time.Second), failing(0.97))
		r.run(time.Minute)
		r.offer("a", 2, r.at(0))
		r.run(time.Minute)
		r.acknowledge("b", "")
		r.run(time.Minute)
		if r.decisions.Annotate(r.latest["users"], time.Now()).Acknowledged == nil {
			t.Errorf("users is not acknowledged:\n%s", r.story())
		}
	})
}
