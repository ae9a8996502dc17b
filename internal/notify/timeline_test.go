package notify_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
)

func liveALife(r *rig, section string) {
	for i, changes := range [][]change{{partition, notice}, {partition, notice}, {partition}, {}, {deployed}, {deployed, resolved}} {
		r.offer("a", i+1, changes...)
		r.run(time.Minute - time.Second)
		r.handOver(section)
		r.offer("a", i+1, changes...) // a repeat
		r.offer("a", 1)
		r.run(time.Second)
	}
}

func TestBotKeepsOneMessageAcrossOwners(t *testing.T) {
	onVirtualTime(t, viaBot, func(r *rig) {
		liveALife(r, viaBot)
		r.expect(
			"0s post #ops 🟡 Slow partition p7 on carts",
			"1m0s edit #ops 🟡 Slow partition p7 on carts",
			"2m0s broadcast #ops 🔴 Now a page: Hot partition p7 on carts: 3 writes/s",
			"2m0s edit #ops 🔴 Hot partition p7 on carts",
			"3m0s reply #ops 🔴 Cause found: Hot key a on carts: 4 writes/s",
			"3m0s edit #ops 🔴 Hot key a on carts",
			"4m0s reply #ops 🔴 Linked to a change: Hot key a on carts: 5 writes/s",
			"4m0s edit #ops 🔴 Hot key a on carts",
			"5m0s edit #ops ✅ Resolved: Hot key a on carts",
			"5m0s reply #ops ✅ Resolved: Hot key a on carts")
		r.expectMetric("delivered", 10)
		r.expectMetric("undelivered", 0)
	})
}

func TestSlackWebhookOpensEscalatesAndResolves(t *testing.T) {
	onVirtualTime(t, viaHook, func(r *rig) {
		liveALife(r, viaHook)
		r.expect(
			"0s post #ops 🟡 Slow partition p7 on carts",
			"2m0s post #ops 🔴 Hot partition p7 on carts",
			"3m0s post #ops 🔴 Hot key a on carts",
			"4m0s post #ops 🔴 Linked to a change: Hot key a on carts",
			"5m0s post #ops ✅ Resolved: Hot key a on carts")
	})
}

func TestSlackHearsWhatComesOfARemedy(t *testing.T) {
	absorbing := func(mitigated, notEnough bool) change {
		return func(in *alert.Incident) {
			in.Mitigated = mitigated
			in.Mitigation = &alert.Mitigation{Demand: 10, Of: "reads", Absorbed: []alert.Absorption{{Action: "local_cache", Rate: 9}}, NotEnough: notEnough}
		}
	}
	for section, want := range map[string][]string{
		viaHook: {
			"0s post #ops 🔴 Hot key a on carts", "1m0s post #ops 🔴 Hot key a on carts",
			"2m0s post #ops 🟢 Mitigated: Hot key a on carts", "4m0s post #ops 🔴 Hot key a on carts",
		},
		viaBot: {
			"0s post #ops 🔴 Hot key a on carts",
			"1m0s reply #ops 🔴 Hot key a on carts", "1m0s edit #ops 🔴 Hot key a on carts",
			"2m0s reply #ops 🟢 Hot key a on carts", "2m0s edit #ops 🟢 Mitigated: Hot key a on carts",
			"3m0s edit #ops 🟢 Mitigated: Hot key a on carts",
			"4m0s reply #ops 🔴 The harm is back: Hot key a on carts: 5 writes/s", "4m0s edit #ops 🔴 Hot key a on carts",
		},
	} {
		onVirtualTime(t, section, func(r *rig) {
			for i, changes := range [][]change{{}, {absorbing(false, true)}, {absorbing(true, false)}, {absorbing(true, false)}, {}} {
				r.offer("a", i+1, changes...)
				r.run(time.Minute)
				r.handOver(section)
			}
			r.expect(want...)
		})
	}
}

func TestSignedWebhookGetsEveryUpdateOnce(t *testing.T) {
	onVirtualTime(t, viaFeed, func(r *rig) {
		liveALife(r, viaFeed)
		r.same(r.fed, "a/1 firing", "a/2 firing", "a/3 firing", "a/4 firing", "a/5 firing", "a/6 resolved")
	})
}

func TestPagesGoFirstAndNeverWait(t *testing.T) {
	onVirtualTime(t, viaHook, func(r *rig) {
		r.offer("a", 1, notice)
		r.offer("b", 1, notice)
		r.offer("c", 1)
		r.run(1100 * time.Millisecond)
		r.offer("d", 1)
		r.expect(
			"0s post #ops 🔴 Hot key c on carts",
			"1s post #ops 🟡 Newly popular key a on carts",
			"1.1s post #ops 🔴 Hot key d on carts",
			"2.1s post #ops 🟡 Newly popular key b on carts")
	})
}

func TestRouting(t *testing.T) {
	onVirtualTime(t, viaRoute, func(r *rig) {
		r.offer("a", 1, from("search"), ruled(alert.Rule{Owner: "payments"}))
		r.offer("b", 1, from("search"), ruled(alert.Rule{Owner: "payments", Expired: true}))
		r.offer("c", 1, notice)
		r.run(time.Minute)
		r.offer("c", 2)
		r.run(time.Minute)
		r.offer("c", 3, resolved)
		r.expect(
			"0s post #payments 🔴 Hot key a on search",
			"0s post #search 🔴 Hot key b on search",
			"0s post #quiet 🟡 Newly popular key c on carts",
			"1m0s post #ops 🔴 Hot key c on carts",
			"1m0s edit #quiet ➡️ Moved: Hot key c on carts",
			"2m0s edit #ops ✅ Resolved: Hot key c on carts",
			"2m0s reply #ops ✅ Resolved: Hot key c on carts")
	})
}

func TestStormBecomesOneDigest(t *testing.T) {
	onVirtualTime(t, viaHook, func(r *rig) {
		for i := range 30 {
			r.offer(fmt.Sprintf("k%02d", i), 1)
			r.run(50 * time.Millisecond)
		}
		r.run(5*time.Minute - time.Since(r.began))
		r.handOver(viaHook)
		for i := 4; i < 30; i++ {
			r.offer(fmt.Sprintf("k%02d", i), 2)
			r.offer(fmt.Sprintf("k%02d", i), 3, resolved)
		}
		r.expect(
			"0s post #ops 🔴 Hot key k00 on carts",
			"50ms post #ops 🔴 Hot key k01 on carts",
			"100ms post #ops 🔴 Hot key k02 on carts",
			"150ms post #ops 🔴 Hot key k03 on carts",
			"200ms post #ops 🔴 Hot key k04 on carts",
			"2.25s post #ops Digest: 25 more pages",
			"5m0s post #ops ✅ Resolved: Hot key k04 on carts",
			"5m2s post #ops Digest: 25 resolved")
		if body := r.slack.Messages()[5].Body(); strings.Count(body, "Hot key") != 25 {
			r.Errorf("the digest does not name all:\n%s", body)
		}
	})
}

func TestStormOfNoticesDoesNotHoldAPage(t *testing.T) {
	onVirtualTime(t, viaHook, func(r *rig) {
		for _, id := range strings.Fields("a b c d e f g") {
			r.offer(id, 1, notice)
		}
		r.run(10 * time.Second)
		r.offer("g", 2)
		r.run(0)
		r.same(r.titles()[5:], "Digest: 2 more notices", "🔴 Hot key g on carts")
	})
}

func TestMutes(t *testing.T) {
	onVirtualTime(t, viaHook, func(r *rig) {
		muted := ruled(alert.Rule{MuteUntil: r.began.Add(5 * time.Minute)})
		r.offer("outlasts", 1, muted)
		r.offer("brief", 1, muted)
		r.offer("posted", 1, notice)
		r.offer("source", 1, from("lab"))
		r.offer("expired", 1, ruled(alert.Rule{MuteUntil: r.began.Add(time.Hour), Expired: true}))
		r.run(time.Minute)
		r.expectMetric("undelivered", 0)
		r.expectMetric("muted", 3)
		r.offer("brief", 2, muted, resolved)
		r.offer("posted", 2, muted)
		r.run(time.Minute)
		r.offer("posted", 3, muted, resolved)
		r.handOver(viaHook)
		r.expect(
			"0s post #ops 🔴 Hot key expired on carts",
			"1s post #ops 🟡 Newly popular key posted on carts",
			"2m0s post #ops ✅ Resolved: Hot key posted on carts",
			"5m0s post #ops 🔴 Hot key outlasts on carts",
			"10m0s post #ops 🔴 Hot key source on lab")
	})
}

func TestNewSinkPostsOnlyWhatIsFiring(t *testing.T) {
	history := func(r *rig) {
		r.Reset()
		for i := range 6000 {
			age := aged(time.Duration(6000-i) * time.Second)
			r.offer(fmt.Sprint(i), 1, age)
			r.offer(fmt.Sprint(i), 2, age, resolved)
		}
		r.offer("orphan", 1, aged(48*time.Hour), from("removed"))
		r.offer("a", 1, aged(48*time.Hour))
		r.offer("a", 2, aged(47*time.Hour))
	}
	onVirtualTime(t, viaBot, func(r *rig) {
		history(r)
		r.expect("0s post #ops 🔴 Hot key a on carts")
		r.expectMetric("dropped", 0)
	})
	onVirtualTime(t, viaFeed, func(r *rig) {
		history(r)
		r.run(time.Hour)
		r.same(r.fed, "a/2 firing")
	})
}
