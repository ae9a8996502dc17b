package notify_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit/pagerdutytest"
	"github.com/keyheat/keyheat/internal/testkit/slacktest"
)

const (
	viaNewPager = `{pagerduty: {routing_key: "` + pagerdutytest.OtherKey + `", api_url: "http://pagerduty.invalid"}}`
	viaBadPager = `{pagerduty: {routing_key: hush, api_url: "http://pagerduty.invalid"}}`
	viaNewBot   = `{slack: {token: "${TOKEN}", api_url: "${API}", channel: "#new"}}`
	viaNewHook  = `{slack: {webhook_url: "${new}"}}`
	byHand      = "by hand"
)

// A switchOver is a way in which a dispatcher comes by another policy while the process knows the old one.
var switchOvers = map[string]func(*rig, string){
	"a reload": (*rig).reload,
	"a new owner, which saw two reloads": func(r *rig, section string) {
		r.reload(viaFeed)
		r.reload(section)
		r.newOwner()
	},
}

// pagerEvents runs for a day more, and names the service of each accepted event.
func (r *rig) pagerEvents() (lines []string) {
	r.run(24 * time.Hour)
	services := map[string]string{pagerdutytest.RoutingKey: "old", pagerdutytest.OtherKey: "new"}
	for _, e := range r.pager.Events() {
		if e.Status == http.StatusAccepted {
			lines = append(lines, fmt.Sprintf("%v %s %s at %s", e.At.Sub(r.began), e.Action, e.DedupKey, services[e.RoutingKey]))
		}
	}
	return lines
}

func (r *rig) expectLogged(text string, times int) {
	r.Helper()
	if got := strings.Count(r.log.String(), text); got != times {
		r.Errorf("the log has %q %d times, want %d:\n%s", text, got, times, &r.log)
	}
}

// moved posts an incident, and a minute later has the policy changed.
func (r *rig) moved(switchOver func(*rig, string), section string) {
	r.offer("a", 1)
	r.run(time.Minute)
	switchOver(r, section)
	r.run(time.Minute)
}

func TestAnAlertOpensAtItsNewDestinationAndThenClosesAtTheOld(t *testing.T) {
	routed := `{pagerduty: {` + service + `, routes: [{sources: carts, routing_key: "` + pagerdutytest.OtherKey + `"}]}}`
	for name, switchOver := range switchOvers {
		t.Run(name, func(t *testing.T) {
			for _, section := range []string{viaNewPager, routed} {
				onVirtualTime(t, viaPager, func(r *rig) {
					r.moved(switchOver, section)
					r.offer("a", 2, resolved)
					r.same(r.pagerEvents(), "0s trigger a at old", "1m0s trigger a at new", "1m0s resolve a at old", "2m0s resolve a at new")
					if events := r.pager.Events(); len(events) < 3 || !strings.HasPrefix(events[2].Payload.Summary, "Moved") {
						r.Error("the old service is not told that it has moved")
					}
					r.expectLogged(byHand, 0)
				})
			}
			onVirtualTime(t, viaBot, func(r *rig) {
				r.moved(switchOver, viaNewBot)
				r.offer("a", 2, resolved)
				r.expect("0s post #ops 🔴 Hot key a on carts", "1m0s post #new 🔴 Hot key a on carts", "1m0s edit #ops ➡️ Moved: Hot key a on carts",
					"2m0s edit #new ✅ Resolved: Hot key a on carts", "2m0s reply #new ✅ Resolved: Hot key a on carts")
				if body := r.slack.Messages()[0].Body(); !strings.Contains(body, "goes on in #new") {
					r.Errorf("the old message reads\n%s", body)
				}
			})
			onVirtualTime(t, viaHook, func(r *rig) {
				r.moved(switchOver, viaNewHook)
				r.offer("a", 2, resolved)
				r.expect("0s post #ops 🔴 Hot key a on carts", "1m0s post #new 🔴 Hot key a on carts", "1m0s post #ops ➡️ Moved: Hot key a on carts",
					"2m0s post #new ✅ Resolved: Hot key a on carts")
			})
		})
	}
}

func TestTheOldAlertStaysOpenUntilAnotherIs(t *testing.T) {
	for name, section := range map[string]string{"the new key is bad": viaBadPager, "the sink is removed": viaHook} {
		t.Run(name, func(t *testing.T) {
			onVirtualTime(t, viaPager, func(r *rig) {
				r.moved((*rig).reload, section)
				r.run(time.Hour)
				if !r.HasOpenAlerts() {
					r.Error("the sink could be given up")
				}
				r.offer("a", 2, resolved)
				r.same(r.pagerEvents(), "0s trigger a at old", "1h2m0s resolve a at old")
				if r.HasOpenAlerts() {
					r.Error("the sink cannot be given up")
				}
			})
		})
	}
	onVirtualTime(t, viaPager, func(r *rig) {
		r.moved((*rig).reload, viaBadPager)
		r.reload(viaPager)
		r.same(r.pagerEvents(), "0s trigger a at old")
	})
	onVirtualTime(t, viaBot, func(r *rig) {
		r.slack.Inject(slacktest.Fault{Channel: "new", Code: "not_in_channel", Times: 1})
		r.moved((*rig).reload, viaNewBot)
		r.expect("0s post #ops 🔴 Hot key a on carts", "1m0s post #new: not_in_channel", "2m0s post #new 🔴 Hot key a on carts", "2m0s edit #ops ➡️ Moved: Hot key a on carts")
	})
}

func TestAMoveWakesNobodyWhoHasDealtWithIt(t *testing.T) {
	onVirtualTime(t, viaPager, func(r *rig) {
		r.offer("a", 1)
		r.run(time.Minute)
		r.acknowledge("a", "on it")
		r.reload(viaNewPager)
		r.run(time.Hour)
		r.expectMetric("undelivered", 0)
		r.offer("a", 2, resolved)
		r.same(r.pagerEvents(), "0s trigger a at old", "1m0s acknowledge a at old", "1h1m0s resolve a at old")
	})
	onVirtualTime(t, viaPager, func(r *rig) {
		r.offer("a", 1)
		r.run(time.Minute)
		r.silence("a", 10*time.Minute)
		r.reload(viaNewPager)
		r.same(r.pagerEvents(), "0s trigger a at old", "1m0s acknowledge a at old", "11m0s trigger a at new", "11m0s resolve a at old")
	})
}

func TestAfterARestartABotStillReachesTheOldChannel(t *testing.T) {
	onVirtualTime(t, viaBot, func(r *rig) {
		r.moved((*rig).handOver, viaNewBot)
		r.expect("0s post #ops 🔴 Hot key a on carts", "1m0s post #new 🔴 Hot key a on carts", "1m0s edit #ops ➡️ Moved: Hot key a on carts")
		r.expectLogged(byHand, 0)
	})
}

func TestAnAlertThatIsOutOfReachIsToBeClosedByHand(t *testing.T) {
	onVirtualTime(t, viaPager, func(r *rig) {
		r.moved((*rig).handOver, viaNewPager)
		r.handOver(viaNewPager)
		r.offer("a", 2, resolved)
		r.same(r.pagerEvents(), "0s trigger a at old", "1m0s trigger a at new", "2m0s resolve a at new")
		if summary := r.pager.Events()[1].Payload.Summary; !strings.Contains(summary, byHand) {
			r.Errorf("the new alert reads %q", summary)
		}
		r.expectLogged(byHand, 1)
	})
	onVirtualTime(t, viaHook, func(r *rig) {
		r.moved((*rig).handOver, viaNewHook)
		if messages := r.slack.Messages(); len(messages) != 2 || !strings.Contains(messages[1].Body(), byHand) {
			r.Errorf("Slack has %q, and no word of the old message", r.titles())
		}
		r.expectLogged(byHand, 1)
	})
	onVirtualTime(t, viaHook, func(r *rig) { // the old webhook is known, but has been revoked
		r.moved(func(r *rig, section string) {
			r.slack.Inject(slacktest.Fault{Channel: "ops", Code: "no_service"})
			r.reload(section)
		}, viaNewBot)
		r.expect("0s post #ops 🔴 Hot key a on carts", "1m0s post #new 🔴 Hot key a on carts", "1m0s post #ops: no_service", "1m0s edit #new 🔴 Hot key a on carts")
		if body := r.slack.Messages()[1].Body(); !strings.Contains(body, byHand) {
			r.Errorf("the new message reads\n%s", body)
		}
		r.expectLogged(byHand, 1)
		r.expectMetric("undelivered", 0)
	})
}

// Replicas do not reload at the same moment, and the sink may pass between them meanwhile.
func TestAnOwnerThatKnowsTheOldKeyClosesWhatAnotherCouldNot(t *testing.T) {
	onVirtualTime(t, viaPager, func(r *rig) {
		r.moved((*rig).handOver, viaNewPager)
		state, err := r.State()
		r.must(err)
		r.start(viaPager)
		r.reload(viaNewPager)
		r.must(r.Restore(state))
		r.same(r.pagerEvents(), "0s trigger a at old", "1m0s trigger a at new", "2m0s resolve a at old")
	})
}

func TestAStormMovesAsADigest(t *testing.T) {
	onVirtualTime(t, viaHook, func(r *rig) {
		for i := range 30 {
			r.offer(fmt.Sprintf("k%02d", i), 1)
		}
		r.run(5 * time.Minute)
		r.reload(viaNewHook)
		r.run(time.Hour)
		titles := r.titles()
		if len(titles) != 18 || !slices.Contains(titles, "Moved to another channel: 25 incidents") {
			r.Errorf("Slack has %q", titles)
		}
		r.expectMetric("undelivered", 0)
	})
}

func TestANewSignedWebhookGetsThePresentStateAndTheOldOneTheEnd(t *testing.T) {
	onVirtualTime(t, viaFeed, func(r *rig) {
		var got []string
		r.other = func(request *http.Request) int {
			var in alert.Incident
			r.must(json.NewDecoder(request.Body).Decode(&in))
			got = append(got, fmt.Sprint(in.Seq, " ", in.State))
			return http.StatusOK
		}
		r.moved((*rig).reload, strings.Replace(viaFeed, "receiver.invalid", "new.other.invalid", 1))
		r.offer("a", 2)
		r.run(time.Minute)
		r.offer("a", 3, resolved)
		r.run(time.Minute)
		r.same(got, "1 firing", "2 firing", "3 resolved")
		r.same(r.fed, "a/1 firing", "a/3 resolved")
	})
}

func viaPeers(names ...string) string {
	return `{alertmanager: {urls: ["http://u:hush@` + strings.Join(names, `.other.invalid", "http://u:hush@`) + `.other.invalid"]}}`
}

// alertmanagers answers for every peer but "dead", and returns what they are told.
func (r *rig) alertmanagers() *[]string {
	var calls []string
	r.other = func(request *http.Request) int {
		var alerts []struct {
			EndsAt      time.Time
			Annotations map[string]string
		}
		r.must(json.NewDecoder(request.Body).Decode(&alerts))
		peer, _, _ := strings.Cut(request.URL.Host, ".")
		state := "firing"
		if !alerts[0].EndsAt.After(time.Now()) {
			state, _, _ = strings.Cut("ended "+alerts[0].Annotations["summary"], ":")
		}
		calls = append(calls, fmt.Sprint(time.Since(r.began), " ", peer, " ", state))
		if peer == "dead" && time.Since(r.began) > 0 {
			return http.StatusBadGateway
		}
		return http.StatusOK
	}
	return &calls
}

func TestAMoveBetweenAlertmanagers(t *testing.T) {
	move := func(r *rig, to string) *[]string {
		calls := r.alertmanagers()
		r.offer("a", 1)
		r.run(10 * time.Second)
		r.reload(to)
		r.run(time.Minute)
		return calls
	}
	// The two addresses may be of one Alertmanager, so the end is followed by a renewal.
	onVirtualTime(t, viaPeers("old"), func(r *rig) {
		r.same(*move(r, viaPeers("new")), "0s old firing", "10s new firing", "10s old ended Moved", "10s new firing", "1m0s new firing")
	})
	// A peer that leaves the list would announce an end for its whole cluster.
	onVirtualTime(t, viaPeers("kept", "old"), func(r *rig) {
		calls := *move(r, viaPeers("kept", "new"))
		slices.Sort(calls)
		r.same(calls, "0s kept firing", "0s old firing", "10s new firing", "1m0s kept firing", "1m0s new firing", "1m0s old firing")
	})
	// One that is gone has forgotten the alert once its lease is over.
	onVirtualTime(t, viaPeers("dead"), func(r *rig) {
		calls := move(r, viaPeers("new"))
		r.expectMetric("undelivered", 0)
		r.run(16 * time.Minute)
		*calls = nil
		r.run(time.Minute)
		r.same(*calls, "18m0s new firing")
		r.expectLogged(byHand, 0)
	})
}

func answered(status int) (*http.Response, error) {
	answer := httptest.NewRecorder()
	answer.WriteHeader(status)
	return answer.Result(), nil
}

func TestWhateverTheReloadsAnIncidentHasAnAlertUntilItEndsAndNoneAfter(t *testing.T) {
	routed := `{pagerduty: {` + service + `, routes: [{sources: carts, routing_key: "` + pagerdutytest.OtherKey + `"}]}}`
	sections := []string{viaPager, viaNewPager, viaBadPager, routed, viaHook}
	for seed := range uint64(40) {
		onVirtualTime(t, viaPager, func(r *rig) {
			random := rand.New(rand.NewPCG(seed, 0))
			r.offer("a", 1)
			r.run(time.Second)
			for seq := range 14 {
				switch random.IntN(5) {
				case 0:
					r.pager.Fail(random.IntN(2) * http.StatusInternalServerError)
				case 1:
					r.newOwner()
				case 2:
					r.offer("a", seq+2)
				default:
					r.reload(sections[random.IntN(len(sections))])
				}
				r.run(time.Duration(random.IntN(4000)) * time.Millisecond)
			}
			r.pager.Fail(0)
			r.run(5 * time.Minute)
			ended := time.Now()
			r.offer("a", 99, resolved)
			r.run(time.Hour)
			open := map[string]bool{}
			for _, e := range r.pager.Events() {
				if e.Status != http.StatusAccepted {
					continue
				}
				if open[e.RoutingKey] = true; e.Action == "resolve" {
					delete(open, e.RoutingKey)
				}
				if len(open) == 0 && e.At.Before(ended) {
					r.Errorf("seed %d: no alert is open at %v", seed, e.At.Sub(r.began))
				}
			}
			if len(open) > 0 {
				r.Errorf("seed %d: %d alerts are left open", seed, len(open))
			}
		})
	}
}

func TestStoppingNamesTheAlertsThatItLeavesOpen(t *testing.T) {
	onVirtualTime(t, viaPager, func(r *rig) {
		r.offer("open", 1)
		r.offer("over", 1)
		r.offer("untold", 1, notice)
		r.run(time.Minute)
		updates := make(chan alert.Incident, 1)
		updates <- update("over", 2, resolved)
		close(updates)
		r.Dispatcher.Run(r.Context(), updates)
		r.expectLogged(byHand, 1)
		r.expectLogged(`by hand" sink=pagerduty incident=open`, 1)
	})
}
