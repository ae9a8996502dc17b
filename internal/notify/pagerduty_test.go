package notify_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/notify"
	"github.com/keyheat/keyheat/internal/testkit/pagerdutytest"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
)

const (
	service  = `routing_key: "` + pagerdutytest.RoutingKey + `", api_url: "http://pagerduty.invalid"`
	viaPager = `{status_url: "https://keyheat.example/", pagerduty: {` + service + `}}`
)

// expectEvents runs for a day more, and then wants exactly these events to have been posted.
func (r *rig) expectEvents(want ...string) {
	r.Helper()
	r.run(24 * time.Hour)
	var got []string
	for _, e := range r.pager.Events() {
		line := fmt.Sprintf("%v %s %s", e.At.Sub(r.began), e.Action, e.DedupKey)
		switch {
		case e.Status != http.StatusAccepted:
			line += fmt.Sprint(": ", e.Status)
		case e.Wakes:
			line += ", wakes"
		}
		got = append(got, line)
	}
	r.same(got, want...)
}

func TestAPageWakesOnceAndIsRewrittenForNews(t *testing.T) {
	onVirtualTime(t, viaPager, func(r *rig) {
		r.offer("a", 1)
		r.offer("quiet", 1, notice)
		r.run(time.Minute)
		r.offer("a", 2, deployed)
		r.handOver(viaPager)
		r.offer("a", 2, deployed)
		r.run(time.Minute)
		r.offer("a", 3, resolved)
		r.offer("quiet", 2, notice, resolved)
		r.expectEvents("0s trigger a, wakes", "1m0s trigger a", "2m0s resolve a")

		trigger := r.pager.Events()[0]
		var details alert.Incident
		r.must(json.Unmarshal(trigger.Payload.Details, &details))
		r.same([]string{details.ID, trigger.Payload.Severity, trigger.Payload.Source, trigger.Links[0].Href},
			"a", "critical", "carts", "https://keyheat.example/incidents/a")
	})
}

func TestANoticePagesOnceItIsAPageOrARouteSaysSo(t *testing.T) {
	routes := `{pagerduty: {` + service + `, routes: [{sources: search, severity: notice, routing_key: "` + pagerdutytest.OtherKey + `"}]}}`
	onVirtualTime(t, routes, func(r *rig) {
		r.offer("grows", 1, notice)
		r.offer("routed", 1, notice, from("search"))
		r.run(time.Minute)
		r.offer("grows", 2)
		r.expectEvents("0s trigger routed, wakes", "1m0s trigger grows, wakes")
		events := r.pager.Events()
		r.same([]string{events[0].RoutingKey, events[0].Payload.Severity, events[1].RoutingKey}, pagerdutytest.OtherKey, "warning", pagerdutytest.RoutingKey)
	})
}

func TestAnAcknowledgementReachesThePagerOnce(t *testing.T) {
	onVirtualTime(t, viaPager, func(r *rig) {
		r.offer("a", 1)
		r.run(time.Minute)
		r.acknowledge("a", "on it")
		r.run(time.Minute)
		r.handOver(viaPager)
		r.offer("a", 2)
		r.run(time.Minute)
		r.offer("a", 3, resolved)
		r.expectEvents("0s trigger a, wakes", "1m0s acknowledge a", "3m0s resolve a")
	})
}

func TestASilencedIncidentPagesOnlyIfItOutlastsTheSilence(t *testing.T) {
	onVirtualTime(t, viaPager, func(r *rig) {
		r.silence("*", 10*time.Minute)
		r.offer("brief", 1)
		r.offer("long", 1)
		r.run(time.Minute)
		r.offer("brief", 2, resolved)
		r.expectEvents("10m0s trigger long, wakes")
	})
}

func TestASilenceThatExpiresWakesAgainUnlessSomeoneIsOnIt(t *testing.T) {
	onVirtualTime(t, viaPager, func(r *rig) {
		r.offer("a", 1)
		r.run(time.Second)
		r.offer("b", 1)
		r.run(time.Minute - time.Second)
		r.silence("a", 10*time.Minute)
		r.run(time.Minute)
		r.silence("b", 10*time.Minute)
		r.acknowledge("b", "")
		r.expectEvents("0s trigger a, wakes", "1s trigger b, wakes", "1m0s acknowledge a", "2m0s acknowledge b", "11m0s resolve a", "11m2s trigger a, wakes")
	})
}

func TestAPagersOutageEndsInThePresentState(t *testing.T) {
	for _, status := range []int{http.StatusTooManyRequests, http.StatusInternalServerError} {
		onVirtualTime(t, viaPager, func(r *rig) {
			r.offer("over", 1)
			r.run(time.Second)
			r.pager.Fail(status)
			r.offer("over", 2, resolved)
			r.offer("new", 1)
			r.run(10 * time.Minute)
			r.expectMetric("undelivered", 2)
			r.pager.Fail(0)
			r.run(time.Minute)
			r.same(r.pager.Accepted(), "trigger over", "trigger new", "resolve over")
			if tries := len(r.pager.Events()); tries > 40 {
				t.Errorf("%d tries in ten minutes", tries)
			}
		})
	}
}

func TestAStormStaysWithinThePagersLimits(t *testing.T) {
	onVirtualTime(t, viaPager, func(r *rig) {
		keys := append(statustest.AwkwardKeys(), strings.Repeat("🔥", 4000))
		const storm = 300
		for i := range storm {
			r.offer(fmt.Sprint("i", i), 1, func(in *alert.Incident) { in.Key = keys[i%len(keys)] })
		}
		r.run(time.Hour)
		if sent, accepted := len(r.pager.Events()), len(r.pager.Accepted()); sent != storm || accepted != storm {
			t.Errorf("%d events were sent and %d accepted, want %d", sent, accepted, storm)
		}
		for _, e := range r.pager.Events() {
			if strings.ContainsAny(e.Payload.Summary, "\n\x1b\u202e") {
				t.Errorf("the summary %q holds a control", e.Payload.Summary)
			}
		}
	})
}

func TestABadRoutingKeyIsNamedAndAReloadMendsIt(t *testing.T) {
	onVirtualTime(t, `{pagerduty: {routing_key: hush, api_url: "http://pagerduty.invalid"}}`, func(r *rig) {
		r.offer("a", 1)
		r.run(time.Second)
		if !strings.Contains(r.log.String(), "the routing key has 4 characters") {
			t.Errorf("the log does not say why: %s", r.log.String())
		}
		r.reload(viaPager)
		r.expectEvents("0s trigger a: 400", "1s trigger a, wakes")
	})
}

func TestATestAlertIsTriggeredAndResolvedOnEveryService(t *testing.T) {
	pager := pagerdutytest.Start(t)
	section := fmt.Sprintf(`{pagerduty: {routing_key: %s, api_url: %q, routes: [{sources: search, routing_key: short}]}}`, pagerdutytest.RoutingKey, pager.URL)
	p, err := parse(nil, section)
	if err != nil {
		t.Fatal(err)
	}
	lines, err := notify.SendTest(t.Context(), p)
	report, accepted := strings.Join(lines, "\n"), pager.Accepted()
	if err == nil || !strings.Contains(report, "pagerduty.routing_key): sent") || !strings.Contains(report, "routes.0.routing_key): FAILED") {
		t.Errorf("got %v and\n%s", err, report)
	}
	if len(accepted) != 2 || accepted[1] != strings.Replace(accepted[0], "trigger", "resolve", 1) {
		t.Errorf("PagerDuty has %q", accepted)
	}
}
