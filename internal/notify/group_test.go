package notify_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/golden"
	"github.com/keyheat/keyheat/internal/testkit/pagerdutytest"
	"github.com/keyheat/keyheat/internal/testkit/property"
)

// at has an incident begin so long after the test did.
func (r *rig) at(after time.Duration) change {
	return func(in *alert.Incident) { in.StartedAt = r.began.Add(after) }
}

// failing is an incident on edge, which depends on carts, with no culprit of its own.
func failing(share float64) change {
	return func(in *alert.Incident) {
		in.Source, in.Kind, in.Key, in.Partition = "edge", alert.Overload, "", ""
		in.Harm = &alert.Harm{Signal: alert.SignalErrors, Now: share, Share: share}
		in.Evidence = alert.Evidence{Scope: alert.ScopeSource, Hurts: alert.HurtsOthers, Fault: alert.FaultNode}
		in.Impact = &alert.Impact{Hurt: 900, Failed: 900, Of: 1000}
	}
}

func oneCause(r *rig, section string) {
	r.offer("users", 1, failing(0.97))
	r.run(8 * time.Second)
	r.handOver(section)
	r.offer("key", 1, deployed)
	r.run(55 * time.Second)
	r.handOver(section)
	r.offer("key", 1, deployed) // a repeat
	r.offer("key", 2, deployed, resolved)
	r.run(4 * time.Second)
	r.handOver(section)
	r.offer("users", 2, failing(0.97), resolved)
}

func TestACauseAndItsEffectShareOneAlertAcrossOwners(t *testing.T) {
	onVirtualTime(t, viaPager, func(r *rig) {
		oneCause(r, viaPager)
		r.expectEvents("5s trigger users, wakes", "8s trigger users", "1m7s resolve users")
		rewritten := r.pager.Events()[1]
		testkit.ExpectParts(r, rewritten.Payload.Summary, "Hot key key on carts. 97% of requests on edge fail", `deploy "till v9"`, "!No key or group")
		r.same([]string{rewritten.Links[0].Href, rewritten.Links[1].Href}, "https://keyheat.example/incidents/key", "https://keyheat.example/incidents/users")
		testkit.ExpectParts(r, string(rewritten.Payload.Details), `"related":[{"id":"users","source":"edge","relation":"effect"`)
	})
}

func TestACauseAndItsEffectShareOneThreadAcrossOwners(t *testing.T) {
	onVirtualTime(t, viaBot, func(r *rig) {
		oneCause(r, viaBot)
		r.expect(
			"5s post #ops 🔴 Failing requests on edge",
			"8s reply #ops 🔴 Cause found: Hot key key on carts: 1 write/s",
			"8s edit #ops 🔴 Hot key key on carts",
			"1m3s edit #ops 🔴 Failing requests on edge",
			"1m7s edit #ops ✅ Resolved: Hot key key on carts",
			"1m7s reply #ops ✅ Resolved: Hot key key on carts")
		testkit.ExpectParts(r, r.slack.Requests()[3].Body(), "It came with: Hot key key on carts.", "!No key or group")
		testkit.ExpectParts(r, r.slack.Messages()[0].Body(), "About 900 of 1,000 requests on edge failed.", "Now over: Failing requests on edge.")
	})
}

func TestAPageThatJoinsIsToldWithItsOwnStep(t *testing.T) {
	for _, section := range []string{viaBot, viaHook} {
		onVirtualTime(t, section, func(r *rig) {
			r.offer("a", 1, r.at(0))
			r.run(time.Minute)
			r.offer("b", 1, r.at(time.Minute), func(in *alert.Incident) { in.Remedies = []alert.Remedy{{Now: true, Text: "Block b."}} })
			r.run(time.Minute)
			testkit.ExpectParts(r, r.slack.Messages()[1].Body(), "🔴 Also firing: Hot key b on carts", "Block b.")
		})
	}
}

func TestAnEffectWaitsAMomentForItsCause(t *testing.T) {
	onVirtualTime(t, viaPager, func(r *rig) {
		r.offer("users", 1, failing(0.97))
		r.run(2 * time.Second)
		r.offer("key", 1)
		r.expectEvents("2s trigger users, wakes")
		testkit.ExpectParts(r, r.pager.Events()[0].Payload.Summary, "Hot key key on carts. 97% of requests on edge fail")
	})
}

func TestTheSignedWebhookGetsEachIncidentWithWhatIsRelated(t *testing.T) {
	onVirtualTime(t, viaFeed, func(r *rig) {
		var related []string
		r.feedStatus = func(in alert.Incident) int {
			for _, other := range in.Related {
				related = append(related, fmt.Sprint(in.ID, " has ", other.Relation, " ", other.ID))
			}
			return 200
		}
		r.offer("users", 1, failing(0.97))
		r.offer("key", 1)
		r.run(time.Minute)
		r.same(r.fed, "key/1 firing", "users/1 firing")
		r.same(related, "key has effect users", "users has cause key")
	})
}

func TestOnlyIncidentsThatBeginTogetherAreGroupedWithoutADependency(t *testing.T) {
	onVirtualTime(t, viaPager, func(r *rig) {
		r.offer("a", 1, r.at(0))
		r.run(70 * time.Second)
		r.offer("near", 1, from("search"), r.at(time.Minute))
		r.run(time.Minute)
		r.offer("far", 1, from("search"), r.at(2*time.Minute+time.Second))
		r.run(time.Second)
		r.offer("silent", 1, r.at(0), func(in *alert.Incident) { in.Kind = alert.NoData })
		r.expectEvents("0s trigger a, wakes", "1m10s trigger a", "2m10s trigger far, wakes", "2m11s trigger silent, wakes")
	})
}

const twoTeams = `{pagerduty: {` + service + `, routes: [{sources: edge, routing_key: "` + pagerdutytest.OtherKey + `"}]}}`

func TestTwoTeamsAreBothPagedAndAcknowledgeApart(t *testing.T) {
	onVirtualTime(t, twoTeams, func(r *rig) {
		r.offer("key", 1, func(in *alert.Incident) { in.Summary = "Hot key key on carts" })
		r.run(time.Second)
		r.offer("users", 1, failing(0.97))
		r.run(9 * time.Second)
		r.acknowledge("key", "")
		r.expectEvents("0s trigger key, wakes", "1s trigger users, wakes", "10s acknowledge key")
		testkit.ExpectParts(r, r.pager.Events()[1].Payload.Summary, "Likely cause: Hot key key on carts.", "!No key or group")
	})
}

func TestAGroupIsSplitWhenARouteChanges(t *testing.T) {
	for first, want := range map[string][]string{
		"key":   {"0s trigger key, wakes", "1s trigger key", "1m0s trigger users, wakes", "2m0s resolve key", "3m0s resolve users"},
		"users": {"1s trigger users, wakes", "1m0s trigger users+, wakes", "2m0s resolve users", "3m0s resolve users+"},
	} {
		onVirtualTime(t, viaPager, func(r *rig) {
			changes := map[string][]change{"users": {failing(0.97)}}
			r.offer(first, 1, changes[first]...)
			r.run(time.Second)
			r.offer("key", 1)
			r.offer("users", 1, failing(0.97))
			r.run(59 * time.Second)
			r.reload(twoTeams)
			r.run(time.Minute)
			r.newOwner()
			r.offer("key", 2, resolved)
			r.run(time.Minute)
			r.offer("users", 2, failing(0.97), resolved)
			r.expectEvents(want...)
		})
	}
}

func TestAPageThatJoinsAnOldOrAcknowledgedGroupWakesSomeone(t *testing.T) {
	onVirtualTime(t, viaPager, func(r *rig) {
		r.offer("key", 1)
		r.run(time.Minute)
		r.acknowledge("key", "")
		r.run(time.Minute)
		r.offer("users", 1, failing(0.97))
		r.run(time.Minute)
		r.offer("api", 1, from("api")) // someone has just been woken
		r.run(5 * time.Minute)
		r.handOver(viaPager)
		r.offer("late", 1)
		r.run(time.Minute)
		r.acknowledge("key", "")
		r.expectEvents("0s trigger key, wakes", "1m0s acknowledge key", "2m0s resolve key", "2m2s trigger key, wakes", "3m0s trigger key",
			"8m0s resolve key", "8m2s trigger key, wakes", "9m0s acknowledge key")
		for _, in := range r.latest {
			if r.decisions.Annotate(in, time.Now()).Acknowledged == nil {
				t.Errorf("%s is not acknowledged with its page", in.ID)
			}
		}
	})
	onVirtualTime(t, viaBot, func(r *rig) {
		r.offer("key", 1)
		r.run(6 * time.Minute)
		r.offer("users", 1, failing(0.97))
		r.expect(
			"0s post #ops 🔴 Hot key key on carts",
			"6m0s broadcast #ops 🔴 Also firing: Failing requests on edge: 97% of requests fail",
			"6m0s edit #ops 🔴 Hot key key on carts")
	})
}

func TestASilencedIncidentLeadsNoGroupAndHidesNoOther(t *testing.T) {
	onVirtualTime(t, viaPager, func(r *rig) {
		r.silence("key", 10*time.Minute)
		r.offer("key", 1)
		r.offer("users", 1, failing(0.97))
		r.expectEvents("0s trigger users, wakes", "10m0s resolve users", "10m2s trigger users, wakes")
	})
	onVirtualTime(t, viaPager, func(r *rig) {
		r.offer("key", 1)
		r.run(time.Second)
		r.silence("key", 48*time.Hour)
		r.run(time.Second)
		r.offer("users", 1, failing(0.97))
		r.expectEvents("0s trigger key, wakes", "1s acknowledge key", "2s trigger users, wakes")
	})
	onVirtualTime(t, viaBot, func(r *rig) {
		r.offer("key", 1)
		r.offer("users", 1, failing(0.97))
		r.run(time.Minute)
		r.silence("key", 48*time.Hour)
		r.run(time.Minute)
		r.must(r.actions().SilencePage(r.Context(), []string{"users"}, "rota", "known", 48*time.Hour, time.Now()))
		r.expect(
			"0s post #ops 🔴 Hot key key on carts",
			"1m0s edit #ops 🔴 Failing requests on edge",
			"2m0s reply #ops 🔕 Hot key key on carts",
			"2m0s edit #ops 🔴 Hot key key on carts")
	})
}

func TestANoticeJoinsAThreadButLeadsNone(t *testing.T) {
	onVirtualTime(t, viaBot, func(r *rig) {
		r.offer("before", 1, notice)
		r.run(10 * time.Second)
		r.offer("users", 1, failing(0.97))
		r.run(10 * time.Second)
		r.offer("brief", 1, notice)
		r.offer("long", 1, notice)
		r.run(10 * time.Second)
		r.offer("users", 2, failing(0.97), resolved)
		r.run(10 * time.Second)
		r.offer("brief", 2, notice, resolved)
		r.offer("long", 2, notice)
		r.expect(
			"0s post #ops 🟡 Newly popular key before on carts",
			"15s post #ops 🔴 Failing requests on edge",
			"20s reply #ops 🟡 Also firing: Newly popular key long on carts: 1 write/s",
			"20s edit #ops 🔴 Failing requests on edge",
			"30s edit #ops ✅ Resolved: Failing requests on edge",
			"30s reply #ops ✅ Resolved: Failing requests on edge",
			"40s post #ops 🟡 Newly popular key long on carts")
	})
}

func TestANoticeThatBecomesAPageGoesOnInTheOpenOne(t *testing.T) {
	onVirtualTime(t, viaBot, func(r *rig) {
		r.offer("key", 1, notice)
		r.run(10 * time.Second)
		r.offer("users", 1, failing(0.97))
		r.run(10 * time.Second)
		r.offer("key", 2)
		r.newOwner()
		r.run(10 * time.Second)
		r.offer("key", 3, resolved)
		r.offer("users", 2, failing(0.97), resolved)
		r.run(time.Minute)
		r.same(r.titles(), "➡️ Moved: Hot key key on carts", "✅ Resolved: Hot key key on carts",
			"🔴 Cause found: Hot key key on carts: 2 writes/s", "✅ Resolved: Hot key key on carts")
	})
}

func TestAGroupThatComesBackWakesOnce(t *testing.T) {
	back := func(in *alert.Incident) { in.ReopenedAt = in.At }
	onVirtualTime(t, viaPager, func(r *rig) {
		oneCause(r, viaPager)
		r.run(time.Minute)
		r.offer("key", 3, back)
		r.run(3 * time.Second)
		r.offer("users", 3, failing(0.97), back)
		r.expectEvents("5s trigger users, wakes", "8s trigger users", "1m7s resolve users", "2m7s trigger users, wakes", "2m10s trigger users")
	})
}

func TestAGroupNamesEveryMember(t *testing.T) {
	onVirtualTime(t, viaPager, func(r *rig) {
		for i := range 20 {
			r.offer(fmt.Sprintf("k%02d", i), 1, r.at(0))
		}
		r.expectEvents("0s trigger k00, wakes", "600ms trigger k08, wakes", "1.2s trigger k16, wakes")
		for i := range 20 {
			testkit.ExpectParts(r, r.pager.Events()[i/8].Payload.Summary, fmt.Sprintf("Hot key k%02d", i))
		}
	})
}

func TestHarmThatLeapsIsPostedOnce(t *testing.T) {
	for section, want := range map[string]string{viaBot: "🔴 Much worse: Failing requests on edge: 100% of requests fail", viaHook: "🔴 Much worse: Failing requests on edge"} {
		onVirtualTime(t, section, func(r *rig) {
			r.offer("users", 1, failing(0.04))
			r.run(time.Minute)
			for i, share := range []float64{0.05, 0.23, 0.62, 1} {
				r.offer("users", i+2, failing(share))
				r.run(2 * time.Second)
			}
			r.offer("users", 6, failing(0.5))
			r.offer("users", 7, failing(1))
			r.run(time.Hour)
			r.same(r.titles()[1:], want)
			posted := r.slack.Messages()[1]
			testkit.ExpectParts(r, posted.Body(), "100% of requests on edge fail")
			if at := posted.At.Sub(r.began); at != 67*time.Second || posted.Broadcast != (section == viaBot) {
				t.Errorf("it was posted at %v, and broadcast is %v", at, posted.Broadcast)
			}
		})
	}
}

func TestAdviceGoesToTheThread(t *testing.T) {
	advised := func(in *alert.Incident) {
		in.Remedies = []alert.Remedy{{Now: true, Text: "End its client. It reconnects.", Command: "CLIENT KILL ID 7"}, {Text: "Split the key."}}
	}
	onVirtualTime(t, viaBot, func(r *rig) {
		r.offer("a", 1, advised)
		r.run(time.Minute)
		r.offer("a", 2, advised)
		r.expect("0s post #ops 🔴 Hot key a on carts", "1s reply #ops Evidence and advice: Hot key a on carts", "1m0s edit #ops 🔴 Hot key a on carts")
		testkit.ExpectParts(r, r.slack.Messages()[0].Body(), "End its client.\nCLIENT KILL ID 7\nIt reconnects.", "!Split")
		testkit.ExpectParts(r, r.slack.Messages()[1].Body(), "Split the key.", "!CLIENT KILL")
	})
}

// The fixture has triggered "users", which "key" has joined.
func TestReadsVersion3(t *testing.T) {
	onVirtualTime(t, viaPager, func(r *rig) {
		r.offer("users", 1, failing(0.97))
		r.offer("key", 1)
		r.run(time.Minute)
		state, err := r.State()
		r.must(err)
		r.start(viaPager)
		r.must(r.Restore(golden.Frozen(t, "state-v3.bin", state)))
		r.offer("users", 2, failing(0.97), resolved)
		r.run(time.Minute)
		r.offer("key", 2, resolved)
		r.expectEvents("0s trigger users, wakes", "2m0s resolve users")
	})
}

// Whatever happens in whatever order, a page that nobody has handled is named by an alert that is open
// at its own service, and every alert ends with its incidents.
func TestGroupingNeverHidesAPage(t *testing.T) {
	sources := map[string]string{"a": "carts", "b": "carts", "c": "edge", "d": "api", "e": "search"}
	property.Check(t, func(rt *rapid.T) {
		type step struct {
			id, what string
			pause    time.Duration
		}
		steps := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
			return step{
				rapid.SampledFrom([]string{"a", "b", "c", "d", "e"}).Draw(t, "id"),
				rapid.SampledFrom([]string{"page", "page", "page", "notice", "end", "end", "ack", "silence", "owner", "reload"}).Draw(t, "what"),
				rapid.SampledFrom([]time.Duration{0, time.Second, 30 * time.Second, 6 * time.Minute}).Draw(t, "pause"),
			}
		}), 1, 25).Draw(rt, "steps")
		var problems []string
		onVirtualTime(t, viaPager, func(r *rig) {
			sections := []string{twoTeams, viaPager}
			for _, s := range steps {
				last, known := r.latest[s.id]
				firing := last.State == alert.Firing
				next := func(in *alert.Incident) {
					in.Source, in.StartedAt, in.ReopenedAt = sources[s.id], in.At, last.ReopenedAt
					if known {
						in.StartedAt = last.StartedAt
					}
					if last.State == alert.Resolved {
						in.ReopenedAt = in.At.Add(time.Duration(last.Seq))
					}
					if (s.what == "notice" && last.Severity != alert.Page) || (s.what == "end" && last.Severity == alert.Notice) {
						in.Severity = alert.Notice
					}
				}
				switch {
				case s.what == "page", s.what == "notice":
					r.offer(s.id, last.Seq+1, next)
				case s.what == "end" && firing:
					r.offer(s.id, last.Seq+1, next, resolved)
				case s.what == "ack" && firing:
					r.acknowledge(s.id, "")
				case s.what == "silence" && firing:
					_, err := r.actions().Silence(r.Context(), alert.Silence{Incident: s.id, By: "rota", Reason: "known"}, 4*time.Minute, time.Now())
					r.must(err)
				case s.what == "owner":
					r.newOwner()
				case s.what == "reload":
					r.reload(sections[0])
					slices.Reverse(sections)
				}
				if r.run(s.pause); s.pause >= 30*time.Second {
					problems = append(problems, r.hiddenPages()...)
				}
			}
			for id, last := range r.latest {
				if last.State == alert.Firing {
					r.offer(id, last.Seq+1, func(in *alert.Incident) { last.Seq, last.At = in.Seq, in.At; *in = last }, resolved)
				}
			}
			r.run(time.Hour)
			for name := range r.openAlerts() {
				problems = append(problems, fmt.Sprint(name, " is left open"))
			}
			if problems != nil {
				problems = append(problems, r.pager.Accepted()...)
			}
		})
		if problems != nil {
			rt.Fatal(strings.Join(problems, "\n"))
		}
	})
}

// openAlerts gives the latest summary of each, by routing key and dedup key.
func (r *rig) openAlerts() map[[2]string]string {
	open := map[[2]string]string{}
	for _, e := range r.pager.Events() {
		switch name := [2]string{e.RoutingKey, e.DedupKey}; e.Action {
		case "trigger":
			open[name] += e.Payload.Summary
		case "resolve":
			delete(open, name)
		}
	}
	return open
}

func (r *rig) hiddenPages() (hidden []string) {
	const timeToDeliver = 5 * time.Second
	for id, in := range r.latest {
		handled := r.decisions.Annotate(in, time.Now()).Acknowledged != nil || len(r.decisions.During(&in, time.Now().Add(-timeToDeliver), time.Now())) > 0
		if in.State == alert.Resolved || in.Severity != alert.Page || handled {
			continue
		}
		service, named := pagerdutytest.RoutingKey, false
		if in.Source == "edge" && len(r.policy.Get().Notify.PagerDuty.Routes) > 0 {
			service = pagerdutytest.OtherKey
		}
		for name, summaries := range r.openAlerts() {
			named = named || (name[0] == service && strings.Contains(summaries, "key "+id+" on"))
		}
		if !named {
			hidden = append(hidden, fmt.Sprintf("%s is in no open alert at %v", id, time.Since(r.began)))
		}
	}
	return hidden
}
