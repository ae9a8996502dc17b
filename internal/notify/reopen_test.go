package notify_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit/golden"
	"github.com/keyheat/keyheat/internal/testkit/slacktest"
)

// back says that the incident last reopened this long after the test began.
func (r *rig) back(after time.Duration) change {
	return func(in *alert.Incident) { in.StartedAt, in.ReopenedAt = r.began, r.began.Add(after) }
}

// fireAndResolve takes "a" through its first two updates, a minute each.
func (r *rig) fireAndResolve(changes ...change) {
	r.offer("a", 1, changes...)
	r.run(time.Minute)
	r.offer("a", 2, append(changes, resolved)...)
	r.run(time.Minute)
}

// afterFirstEnd is what a bot has done by the end of fireAndResolve, and then the rest.
func afterFirstEnd(rest ...string) []string {
	return append([]string{
		"0s post #ops 🔴 Hot key a on carts", "1m0s edit #ops ✅ Resolved: Hot key a on carts", "1m0s reply #ops ✅ Resolved: Hot key a on carts",
	}, rest...)
}

func TestABotTurnsItsMessageRedAgainAndTellsTheChannel(t *testing.T) {
	onVirtualTime(t, viaBot, func(r *rig) {
		r.fireAndResolve()
		r.handOver(viaBot)
		r.offer("a", 3, r.back(2*time.Minute))
		r.handOver(viaBot)
		r.run(time.Minute)
		r.handOver(viaBot)
		r.offer("a", 3, r.back(2*time.Minute))
		r.offer("a", 4, r.back(2*time.Minute))
		r.run(time.Minute)
		r.offer("a", 5, r.back(2*time.Minute), resolved)
		r.expect(afterFirstEnd(
			"2m0s broadcast #ops 🔴 Back again: Hot key a on carts: 3 writes/s",
			"2m0s edit #ops 🔴 Back again: Hot key a on carts",
			"3m0s edit #ops 🔴 Back again: Hot key a on carts",
			"4m0s edit #ops ✅ Resolved: Hot key a on carts",
			"4m0s reply #ops ✅ Resolved: Hot key a on carts",
		)...)
		for _, m := range []slacktest.Message{r.slack.Messages()[0], r.slack.Messages()[2]} {
			if !strings.Contains(m.Body(), "First began 00:00:00 UTC. Came back at 00:02:00 UTC") {
				r.Errorf("it does not say when: %s", m.Body())
			}
		}
	})
}

func TestAReopenedNoticeTellsTheChannelAndCanBecomeAPage(t *testing.T) {
	onVirtualTime(t, viaBot, func(r *rig) {
		r.fireAndResolve(notice)
		r.offer("a", 3, notice, r.back(2*time.Minute))
		r.run(time.Minute)
		r.offer("a", 4, r.back(2*time.Minute))
		r.expect(
			"0s post #ops 🟡 Newly popular key a on carts",
			"1m0s edit #ops ✅ Resolved: Newly popular key a on carts", "1m0s reply #ops ✅ Resolved: Newly popular key a on carts",
			"2m0s broadcast #ops 🟡 Back again: Newly popular key a on carts: 3 writes/s", "2m0s edit #ops 🟡 Back again: Newly popular key a on carts",
			"3m0s broadcast #ops 🔴 Now a page: Hot key a on carts: 4 writes/s", "3m0s edit #ops 🔴 Back again: Hot key a on carts",
		)
	})
}

func TestANoticeThatReturnsAsAPageLeavesNoGreenMessageInItsOldChannel(t *testing.T) {
	onVirtualTime(t, viaRoute, func(r *rig) {
		r.fireAndResolve(notice)
		r.offer("a", 3, r.back(2*time.Minute))
		r.expect(
			"0s post #quiet 🟡 Newly popular key a on carts",
			"1m0s edit #quiet ✅ Resolved: Newly popular key a on carts", "1m0s reply #quiet ✅ Resolved: Newly popular key a on carts",
			"2m0s post #ops 🔴 Back again: Hot key a on carts", "2m0s edit #quiet ➡️ Moved: Hot key a on carts",
		)
	})
}

func TestAReopeningWhoseResolutionWasNeverDeliveredWakesSomeone(t *testing.T) {
	for section, expect := range map[string]func(*rig){
		viaBot: func(r *rig) {
			r.expect("0s post #ops 🔴 Hot key a on carts",
				"1m0s broadcast #ops 🔴 Back again: Hot key a on carts: 3 writes/s", "1m0s edit #ops 🔴 Back again: Hot key a on carts")
		},
		viaHook: func(r *rig) {
			r.expect("0s post #ops 🔴 Hot key a on carts", "1m0s post #ops 🔴 Back again: Hot key a on carts")
		},
		viaPager: func(r *rig) { r.expectEvents("0s trigger a, wakes", "1m0s resolve a", "1m2s trigger a, wakes") },
		viaFeed: func(r *rig) {
			r.run(time.Hour)
			r.same(r.fed, "a/1 firing", "a/3 firing")
		},
	} {
		for _, compacted := range []bool{false, true} {
			onVirtualTime(t, section, func(r *rig) {
				r.offer("a", 1)
				r.run(time.Minute)
				if !compacted {
					r.offer("a", 2, resolved)
				}
				r.offer("a", 3, r.back(time.Minute))
				r.run(time.Second)
				r.handOver(section)
				expect(r)
			})
		}
	}
}

func TestANewTriggerKeepsBehindTheResolve(t *testing.T) {
	onVirtualTime(t, viaPager, func(r *rig) {
		r.offer("a", 1)
		r.run(time.Minute)
		r.offer("a", 2, resolved)
		r.run(time.Second)
		r.offer("a", 3, r.back(time.Minute))
		r.run(time.Minute)
		r.offer("a", 4, r.back(time.Minute), resolved)
		r.expectEvents("0s trigger a, wakes", "1m0s resolve a", "1m2s trigger a, wakes", "2m1s resolve a")
		again := r.pager.Events()[2].Payload
		r.same([]string{again.Summary, again.Timestamp.Sub(r.began).String()}, "Back again: Hot key a on carts. The load is 3 writes/s. First began 00:00:00 UTC. Came back at 00:01:00 UTC. No known change matches.", "1m0s")
	})
}

func TestAnAcknowledgementDoesNotQuietenAReopening(t *testing.T) {
	onVirtualTime(t, viaPager, func(r *rig) {
		r.offer("a", 1)
		r.run(time.Minute)
		r.acknowledge("a", "on it")
		r.run(time.Minute)
		r.offer("a", 2, resolved)
		r.offer("a", 3, r.back(2*time.Minute))
		r.expectEvents("0s trigger a, wakes", "1m0s acknowledge a", "2m0s resolve a", "2m2s trigger a, wakes")
	})
}

func TestASilenceOfTheIncidentHoldsWhenItReopens(t *testing.T) {
	reopenInSilence := func(r *rig) {
		r.offer("a", 1)
		r.run(time.Minute)
		_, err := r.actions().Silence(r.Context(), alert.Silence{Incident: "a", By: "rota", Reason: "known"}, 10*time.Minute, time.Now())
		r.must(err)
		r.run(time.Minute)
		r.offer("a", 2, resolved)
		r.run(time.Minute)
		r.offer("a", 3, r.back(3*time.Minute))
		r.run(time.Minute)
	}
	silenced := []string{
		"0s post #ops 🔴 Hot key a on carts", "1m0s reply #ops 🔕 Hot key a on carts", "1m0s edit #ops 🔴 Hot key a on carts",
		"2m0s edit #ops ✅ Resolved: Hot key a on carts", "2m0s reply #ops ✅ Resolved: Hot key a on carts",
		"3m0s edit #ops 🔴 Back again: Hot key a on carts",
	}
	onVirtualTime(t, viaBot, func(r *rig) {
		reopenInSilence(r)
		r.expect(append(silenced, "11m0s broadcast #ops 🔴 Back again: Hot key a on carts: 3 writes/s", "11m0s edit #ops 🔴 Back again: Hot key a on carts")...)
	})
	onVirtualTime(t, viaBot, func(r *rig) {
		reopenInSilence(r)
		r.offer("a", 4, r.back(3*time.Minute), resolved)
		r.expect(append(silenced, "4m0s edit #ops ✅ Resolved: Hot key a on carts")...)
	})
	onVirtualTime(t, viaPager, func(r *rig) {
		reopenInSilence(r)
		r.expectEvents("0s trigger a, wakes", "1m0s acknowledge a", "2m0s resolve a", "11m0s trigger a, wakes")
	})
}

func TestAReopeningInABacklogWaitsForItsEnd(t *testing.T) {
	cameAndWent := func(r *rig) {
		r.fireAndResolve()
		r.offer("a", 3, r.back(2*time.Minute), backfill)
		r.run(10 * time.Second)
		r.offer("a", 4, r.back(2*time.Minute), backfill, resolved)
	}
	onVirtualTime(t, viaPager, func(r *rig) {
		cameAndWent(r)
		r.expectEvents("0s trigger a, wakes", "1m0s resolve a")
	})
	onVirtualTime(t, viaBot, func(r *rig) {
		cameAndWent(r)
		r.expect(afterFirstEnd("2m0s edit #ops 🔴 Back again: Hot key a on carts",
			"2m10s edit #ops ✅ Resolved: Hot key a on carts", "2m10s reply #ops ✅ Came back, and resolved again: Hot key a on carts")...)
	})
}

func TestAnIncidentFromADigestComesBackAsAMessage(t *testing.T) {
	onVirtualTime(t, viaBot, func(r *rig) {
		for i := range 6 {
			r.offer(fmt.Sprint("k", i), 1)
		}
		r.run(2 * time.Minute)
		r.offer("k5", 2, resolved)
		r.offer("k5", 3, r.back(2*time.Minute))
		r.run(time.Hour)
		r.same(r.titles()[5:], "Digest: 1 more page", "🔴 Back again: Hot key k5 on carts")
	})
}

func TestAlertmanagerGetsANewAlertForAReopening(t *testing.T) {
	onVirtualTime(t, viaPeers("one"), func(r *rig) {
		var calls []string
		r.other = func(request *http.Request) int {
			var alerts []struct {
				Labels           map[string]string
				StartsAt, EndsAt time.Time
			}
			r.must(json.NewDecoder(request.Body).Decode(&alerts))
			for _, a := range alerts {
				calls = append(calls, fmt.Sprintf("%v %q firing: %t", time.Since(r.began), a.Labels["reopened_at"], a.EndsAt.After(time.Now())))
			}
			return http.StatusOK
		}
		r.offer("a", 1)
		r.run(10 * time.Second)
		r.offer("a", 2, resolved)
		r.offer("a", 3, r.back(10*time.Second))
		r.run(10 * time.Second)
		r.offer("a", 4, r.back(10*time.Second), resolved)
		r.run(10 * time.Second)
		r.silence("a", 10*time.Second)
		r.offer("a", 5, r.back(30*time.Second))
		r.run(15 * time.Second)
		r.same(calls, `0s "" firing: true`,
			`10s "" firing: false`, `10s "2000-01-01T00:00:10Z" firing: true`, `20s "2000-01-01T00:00:10Z" firing: false`,
			`40s "2000-01-01T00:00:10Z" firing: false`, `40s "2000-01-01T00:00:30Z" firing: true`)
	})
}

// The fixture has seen fireAndResolve.
func TestASavedThreadIsCarriedOn(t *testing.T) {
	onVirtualTime(t, viaBot, func(r *rig) {
		r.fireAndResolve()
		state, err := r.State()
		r.must(err)
		r.must(r.Restore(golden.Frozen(t, "state-v2-thread.bin", state)))
		r.offer("a", 3, r.back(2*time.Minute))
		r.expect(afterFirstEnd("2m0s broadcast #ops 🔴 Back again: Hot key a on carts: 3 writes/s", "2m0s edit #ops 🔴 Back again: Hot key a on carts")...)
	})
}

func TestAReopeningAcrossAnUpgradeIsToldOnce(t *testing.T) {
	// An earlier release keeps nothing of a message once it has resolved.
	onVirtualTime(t, viaBot, func(r *rig) {
		r.must(r.Restore(zip(2, `{"records":{"a":{"id":"a","seq":2,"ended":true,"offered":"2000-01-01T00:00:00Z"}},"lanes":{}}`)))
		r.run(time.Minute)
		r.offer("a", 3, r.back(time.Minute))
		r.expect("1m0s post #ops 🔴 Back again: Hot key a on carts")
	})
	// It posts a reopening as a new incident, and drops the field that it does not know.
	onVirtualTime(t, viaPager, func(r *rig) {
		r.run(time.Minute)
		r.offer("a", 3)
		r.run(time.Minute)
		r.handOver(viaPager)
		r.offer("a", 4, r.back(time.Minute))
		r.expectEvents("1m0s trigger a, wakes")
	})
}

// An owner may die after any call, before it saves what it did.
func TestEachReopeningWakesOnceWhateverThePagerAndTheOwnersDo(t *testing.T) {
	for seed := range uint64(20) {
		onVirtualTime(t, viaPager, func(r *rig) {
			random, seq := rand.New(rand.NewPCG(seed, 0)), 0
			offer := func(changes ...change) {
				seq++
				r.offer("a", seq, changes...)
			}
			stumble := func() {
				for range random.IntN(4) {
					r.pager.Fail([]int{0, 0, http.StatusBadGateway, http.StatusTooManyRequests}[random.IntN(4)])
					time.Sleep(time.Duration(random.IntN(3000)) * time.Millisecond)
					saved, err := r.State()
					r.must(err)
					if r.DeliverNext(r.Context(), time.Now()); random.IntN(2) == 0 {
						r.must(r.Restore(saved))
					}
				}
			}
			opening := func(*alert.Incident) {}
			for spell := 1; spell <= 8; spell++ {
				offer(opening)
				stumble()
				offer(opening)
				r.pager.Fail(0)
				r.run(time.Minute)
				wakes := 0
				for _, e := range r.pager.Events() {
					if e.Wakes {
						wakes++
					}
				}
				if wakes != spell {
					r.Fatalf("seed %d: %d calls for %d spells: %v", seed, wakes, spell, r.pager.Accepted())
				}
				offer(opening, resolved)
				stumble()
				opening = r.back(time.Since(r.began))
			}
			r.pager.Fail(0)
			r.run(time.Minute)
			accepted := r.pager.Accepted()
			r.same(accepted[len(accepted)-1:], "resolve a")
		})
	}
}
