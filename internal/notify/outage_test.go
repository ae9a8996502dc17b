package notify_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit/slacktest"
)

func TestRetries(t *testing.T) {
	const page = " post #ops 🔴 Hot key a on carts"
	for name, tc := range map[string]struct {
		fault slacktest.Fault
		want  []string
	}{
		"429":       {slacktest.Fault{Status: 429, RetryAfter: 45 * time.Second, Times: 1}, []string{"0s post #ops: 429", "45s" + page}},
		"500":       {slacktest.Fault{Status: 500, Times: 3}, []string{"0s post #ops: 500", "1s post #ops: 500", "3s post #ops: 500", "7s" + page}},
		"no answer": {slacktest.Fault{Hang: true, Times: 1}, []string{"0s post #ops: hang", "11s" + page}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, section := range []string{viaHook, viaBot} {
				onVirtualTime(t, section, func(r *rig) {
					r.slack.Inject(tc.fault)
					r.offer("a", 1)
					r.run(0)
					r.expectMetric("undelivered", 1)
					r.handOver(section)
					r.expect(tc.want...)
					r.expectMetric("retried", float64(tc.fault.Times))
					r.expectMetric("failed", 0)
				})
			}
		})
	}
}

func TestRevokedToken(t *testing.T) {
	onVirtualTime(t, viaBot, func(r *rig) {
		r.slack.Inject(slacktest.Fault{Code: "token_revoked"})
		r.offer("a", 1)
		r.offer("b", 1)
		r.run(150 * time.Second)
		r.expectMetric("failed", 3)
		r.expectMetric("undelivered", 2)
		if !strings.Contains(r.log.String(), "level=ERROR") || !strings.Contains(r.log.String(), "token_revoked") {
			r.Errorf("the log says only:\n%s", &r.log)
		}
		r.slack.Heal()
		r.handOver(viaBot)
		r.expect(
			"0s post #ops: token_revoked", "1m0s post #ops: token_revoked", "2m0s post #ops: token_revoked",
			"2m30s post #ops 🔴 Hot key a on carts", "2m30s post #ops 🔴 Hot key b on carts")
	})
}

func TestBrokenChannelBlocksNoOther(t *testing.T) {
	onVirtualTime(t, viaRoute, func(r *rig) {
		r.slack.Inject(slacktest.Fault{Channel: "search", Code: "not_in_channel"})
		r.offer("a", 1, from("search"))
		r.offer("b", 1)
		r.run(time.Second)
		r.slack.Heal()
		r.expect("0s post #search: not_in_channel", "0s post #ops 🔴 Hot key b on carts", "1m0s post #search 🔴 Hot key a on search")
	})
}

func TestReplacedDestinationTakesOver(t *testing.T) {
	onVirtualTime(t, viaHook, func(r *rig) {
		r.offer("a", 1)
		r.run(time.Minute)
		r.slack.Inject(slacktest.Fault{Channel: "ops", Code: "no_service"})
		r.offer("b", 1)
		r.run(time.Second)
		r.handOver(`{slack: {webhook_url: "${new}"}}`)
		r.offer("a", 2, resolved)
		r.expect(
			"0s post #ops 🔴 Hot key a on carts", "1m0s post #ops: no_service",
			"1m1s post #new 🔴 Hot key b on carts", "1m2s post #new ✅ Resolved: Hot key a on carts")
	})
}

func TestThrottledEditDoesNotHoldAPage(t *testing.T) {
	onVirtualTime(t, viaBot, func(r *rig) {
		r.slack.Inject(slacktest.Fault{Method: slacktest.Update, Status: 429, RetryAfter: time.Minute, Times: 1})
		r.offer("a", 1)
		r.run(time.Second)
		r.offer("a", 2)
		r.run(time.Second)
		r.offer("b", 1)
		r.expect("0s post #ops 🔴 Hot key a on carts", "1s edit #ops: 429", "2s post #ops 🔴 Hot key b on carts", "1m1s edit #ops 🔴 Hot key a on carts")
	})
}

func TestDeletedMessageIsPostedAfresh(t *testing.T) {
	onVirtualTime(t, viaBot, func(r *rig) {
		r.offer("a", 1)
		r.run(time.Minute)
		r.slack.Delete(r.slack.Messages()[0].Timestamp)
		r.offer("a", 2)
		r.run(time.Minute)
		r.offer("a", 3)
		r.expect(
			"0s post #ops 🔴 Hot key a on carts", "1m0s edit #ops: message_not_found",
			"1m0s post #ops 🔴 Hot key a on carts", "2m0s edit #ops 🔴 Hot key a on carts")
	})
}

func TestRefusedBlocksGoAsText(t *testing.T) {
	onVirtualTime(t, viaBot, func(r *rig) {
		r.slack.Inject(slacktest.Fault{Code: "invalid_blocks", Times: 1})
		r.offer("a", 1)
		r.expect("0s post #ops: invalid_blocks", "0s post #ops 🔴 Hot key a on carts")
	})
}

func TestMessageThatBreaksTheReceiverBlocksNoOther(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusInternalServerError} {
		onVirtualTime(t, viaFeed, func(r *rig) {
			r.feedStatus = func(in alert.Incident) int {
				if in.ID == "a" {
					return status
				}
				return http.StatusOK
			}
			r.offer("a", 1)
			r.offer("b", 1)
			r.offer("c", 1, notice)
			r.run(time.Minute)
			r.same(r.fed, "b/1 firing", "c/1 firing")
		})
	}
}

func TestHourWithoutSlack(t *testing.T) {
	for _, fault := range []slacktest.Fault{{Status: 500}, {Hang: true}, {Status: 429, RetryAfter: 30 * time.Second}, {Code: "token_revoked"}} {
		onVirtualTime(t, viaHook, func(r *rig) {
			r.offer("before", 1)
			r.run(time.Minute)
			r.slack.Inject(fault)
			r.offer("before", 2, resolved)
			for minute := range 60 {
				r.offer("lasting", minute+1)
				r.offer(fmt.Sprint(minute), 1)
				r.run(time.Minute)
				r.offer(fmt.Sprint(minute), 2, resolved)
			}
			if calls := len(r.slack.Requests()); calls > 130 {
				r.Errorf("%d calls in an hour", calls)
			}
			r.slack.Heal()
			r.run(90 * time.Second)
			r.same(r.titles()[1:], "🔴 Hot key lasting on carts", "✅ Resolved: Hot key before on carts",
				"Already over: 60 incidents that could not be posted in time")
			if body := r.slack.Messages()[1].Body(); !strings.Contains(body, "60 writes/s") {
				r.Errorf("the page is stale:\n%s", body)
			}
			r.expectMetric("undelivered", 0)
		})
	}
}

func TestHoursWithoutKeyheat(t *testing.T) {
	onVirtualTime(t, viaHook, func(r *rig) {
		r.offer("before", 1)
		r.run(0)
		time.Sleep(4 * time.Hour)
		r.handOver(viaHook)
		r.offer("before", 2, backfill, aged(230*time.Minute), resolved)
		for _, id := range []string{"ancient", "brief", "slow", "lasting", "unknown"} {
			r.offer(id, 1, backfill, aged(200*time.Minute))
		}
		r.run(10 * time.Second)
		r.offer("ancient", 2, backfill, aged(3*time.Hour), resolved)
		r.offer("brief", 2, backfill, aged(time.Hour), resolved)
		r.run(30 * time.Second)
		r.offer("slow", 2, backfill, aged(time.Minute), resolved)
		r.offer("unknown", 2, backfill)
		r.offer("lasting", 2)
		r.run(50 * time.Second)
		r.offer("long", 1, backfill, aged(200*time.Minute))
		for seq := range 5 { // it takes over a minute to work through
			r.run(40 * time.Second)
			r.offer("long", seq+2, backfill, aged(100*time.Minute))
		}
		r.offer("long", 7, backfill, aged(time.Hour), resolved)
		r.expect(
			"0s post #ops 🔴 Hot key before on carts",
			"4h0m0s post #ops ✅ Resolved: Hot key before on carts",
			"4h0m40s post #ops 🔴 Hot key lasting on carts",
			"4h1m40s post #ops 🔴 Hot key unknown on carts",
			"4h1m41s post #ops Already over: 2 incidents that could not be posted in time",
			"4h5m50s post #ops Already over: 1 incident that could not be posted in time")
	})
}

func TestPostCutShortByACrashGetsItsEnd(t *testing.T) {
	onVirtualTime(t, viaFeed, func(r *rig) {
		r.offer("a", 1)
		before, err := r.State()
		r.must(err)
		r.run(5 * time.Hour)
		r.must(r.Restore(before))
		r.offer("a", 2, resolved, aged(4*time.Hour))
		r.run(time.Minute)
		r.same(r.fed, "a/1 firing", "a/2 resolved")
	})
}

// Whatever Slack and the owners do, each incident is opened once at most, and the
// last word on it is true. No fault here accepts a post, so nothing may repeat.
func TestRandomFaultsEndInThePresent(t *testing.T) {
	faults := []slacktest.Fault{{Status: 500}, {Hang: true}, {Status: 429, RetryAfter: 20 * time.Second}, {Code: "token_revoked"}, {Code: "invalid_blocks"}}
	for seed := range uint64(16) {
		section := []string{viaHook, viaBot}[seed%2]
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			onVirtualTime(t, section, func(r *rig) {
				random := rand.New(rand.NewPCG(seed, 0))
				var seqs [20]int
				var ended [20]bool
				for range 100 {
					switch i, roll := random.IntN(len(seqs)), random.IntN(12); {
					case roll == 0:
						r.slack.Inject(faults[random.IntN(len(faults))])
					case roll == 1:
						r.slack.Heal()
					case roll == 2:
						r.handOver(section)
					case ended[i]:
						r.offer(fmt.Sprint("k", i), 1)
					case roll < 6 && seqs[i] > 0:
						ended[i] = true
						r.offer(fmt.Sprint("k", i), seqs[i]+1, resolved)
					default:
						seqs[i]++
						r.offer(fmt.Sprint("k", i), seqs[i])
					}
					r.run(time.Duration(random.IntN(1+int(seed)*800)) * time.Millisecond)
				}
				r.slack.Heal()
				r.run(10 * time.Minute)
				r.expectMetric("undelivered", 0)
				for i, seq := range seqs {
					name := fmt.Sprintf("Hot key k%d on", i)
					about := slices.DeleteFunc(r.slack.Messages(), func(m slacktest.Message) bool { return !strings.Contains(m.Body(), name) })
					opens := slices.DeleteFunc(slices.Clone(about), func(m slacktest.Message) bool { return !strings.Contains(m.Body(), "🔴 "+name) })
					if seq > 0 && (len(about) == 0 || len(opens) > 1 || len(about) > 2 || strings.Contains(about[len(about)-1].Body(), "Resolved: "+name) != ended[i]) {
						r.Errorf("k%d (ended: %v) has %d messages, %d of them firing", i, ended[i], len(about), len(opens))
					}
				}
				if slices.ContainsFunc(r.slack.Requests(), func(q slacktest.Request) bool { return q.Answer == "message_not_found" }) {
					r.Error("an edit missed its message")
				}
			})
		})
	}
}
