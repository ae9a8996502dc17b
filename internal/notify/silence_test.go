package notify_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/state/oncall"
)

func (r *rig) actions() oncall.Actions {
	find := func(id string) (alert.Incident, bool) { return r.latest[id], true }
	firing := func() []alert.Incident {
		return slices.DeleteFunc(slices.Collect(maps.Values(r.latest)), func(in alert.Incident) bool { return in.State == alert.Resolved })
	}
	return oncall.Actions{Policy: r.policy, Decisions: r.decisions, Find: find, Firing: firing}
}

func (r *rig) silence(pattern string, lasts time.Duration) (id string) {
	s, err := r.actions().Silence(r.Context(), alert.Silence{Source: "carts", Key: pattern, By: "rota", Reason: "load test"}, lasts, time.Now())
	r.must(err)
	return s.ID
}

func (r *rig) acknowledge(id, reason string) {
	_, err := r.actions().Acknowledge(r.Context(), id, "rota", reason, time.Now())
	r.must(err)
}

func (r *rig) reload(section string) {
	p, err := parse(r.slack, section)
	r.must(err)
	r.policy.Set(p)
}

func TestTheThreadIsToldWhoSilencedItAndWhenThatIsOver(t *testing.T) {
	onVirtualTime(t, viaBot, func(r *rig) {
		r.offer("a", 1)
		r.run(time.Minute)
		r.silence("a", 10*time.Minute)
		r.run(time.Minute)
		r.handOver(viaBot)
		r.offer("a", 2, deployed)
		r.expect(
			"0s post #ops 🔴 Hot key a on carts",
			"1m0s reply #ops 🔕 Hot key a on carts",
			"1m0s edit #ops 🔴 Hot key a on carts",
			"11m0s broadcast #ops 🔴 Still firing after its silence: Hot key a on carts: 2 writes/s",
			"11m0s edit #ops 🔴 Hot key a on carts",
		)
	})
}

func TestASilenceHoldsOnlyItsOwnKeysAndCanBeEnded(t *testing.T) {
	onVirtualTime(t, viaHook, func(r *rig) {
		id := r.silence("cart:*", time.Hour)
		r.offer("cart:1", 1)
		r.offer("cart:2", 1, from("search"))
		r.run(time.Minute)
		r.offer("user:1", 1)
		r.run(time.Minute)
		_, err := r.actions().Expire(r.Context(), id, "rota", time.Now())
		r.must(err)
		r.expect(
			"0s post #ops 🔴 Hot key cart:2 on search",
			"1m0s post #ops 🔴 Hot key user:1 on carts",
			"2m0s post #ops 🔴 Hot key cart:1 on carts",
		)
	})
}

func TestWhatWasPostedIsResolvedEvenInASilence(t *testing.T) {
	onVirtualTime(t, viaHook, func(r *rig) {
		r.offer("a", 1)
		r.run(time.Minute)
		r.silence("", time.Hour)
		r.offer("b", 1)
		r.run(time.Minute)
		r.offer("a", 2, resolved)
		r.offer("b", 2, resolved)
		r.expect(
			"0s post #ops 🔴 Hot key a on carts",
			"1m0s post #ops 🔕 Hot key a on carts",
			"2m0s post #ops ✅ Resolved: Hot key a on carts",
		)
	})
}

func TestAReasonStaysTextInSlack(t *testing.T) {
	for _, section := range []string{viaBot, viaHook} {
		onVirtualTime(t, section, func(r *rig) {
			r.offer("a", 1)
			r.run(time.Minute)
			r.acknowledge("a", "<!channel> *see* <https://evil.example|this>")
			r.run(time.Minute)
			messages := r.slack.Messages()
			if last := messages[len(messages)-1]; len(messages) != 2 || !strings.Contains(last.Body(), "Acknowledged by rota") {
				t.Errorf("got %d messages, the last being %q", len(messages), last.Body())
			}
			for _, m := range messages {
				r.same(m.Controls())
			}
		})
	}
}

func TestTheFeedHearsOfASilencedIncidentWhenTheSilenceEnds(t *testing.T) {
	onVirtualTime(t, viaFeed, func(r *rig) {
		r.silence("a", time.Minute)
		r.offer("a", 1)
		r.offer("a", 2)
		r.run(time.Minute - time.Second)
		r.same(r.fed)
		r.run(2 * time.Second)
		r.same(r.fed, "a/2 firing")
	})
}

func TestAnIncidentOfADigestIsPostedWhenItsSilenceEnds(t *testing.T) {
	onVirtualTime(t, viaBot, func(r *rig) {
		for _, id := range []string{"a", "b", "c", "d", "e", "f", "g"} {
			r.offer(id, 1)
		}
		r.run(time.Minute)
		before := len(r.titles())
		r.silence("g", 10*time.Minute)
		r.run(9 * time.Minute)
		r.same(r.titles()[before:])
		r.run(time.Hour)
		r.same(r.titles()[before:], "🔴 Hot key g on carts")
	})
}
