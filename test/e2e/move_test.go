package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/pagerdutytest"
	"github.com/keyheat/keyheat/test/rig"
)

func reloadMovesAlerts(t *testing.T, site *rig.Site) {
	const pagerDuty = "notify.pagerduty"
	r := site.Rig(t, 2)
	pager := r.PagerDuty()
	replicas, traffic := r.Start(2), r.Traffic(rig.Load{})
	traffic.Heat(hot, overloaded)
	id := r.Incidents().AwaitState(alert.Firing).ID
	r.AwaitEvents(pager, "trigger "+id)
	r.AwaitMessages(1)

	// The new key is refused, so the old alert is left for the next owner, across a change in the set of sinks.
	r.Policy.Notify = fmt.Sprintf("pagerduty: {routing_key: short, api_url: %q}", pager.URL)
	r.Rewrite(replicas...)
	owner := r.Owner(replicas, pagerDuty)
	replicas[owner].AwaitOutput("the routing key has 5 characters")
	survivor := replicas[1-owner]
	if code := replicas[owner].Stop(); code != 0 {
		t.Errorf("the owner exited with %d", code)
	}
	r.Policy.Notify = fmt.Sprintf("pagerduty: {routing_key: %s, api_url: %q}", pagerdutytest.OtherKey, pager.URL)
	r.Policy.Slack = `webhook_url: ""`
	r.Rewrite(survivor)
	r.AwaitEvents(pager, "trigger "+id, "trigger "+id, "resolve "+id)
	traffic.Cool()
	r.AwaitEvents(pager, "trigger "+id, "trigger "+id, "resolve "+id, "resolve "+id)

	var keys []string
	for _, e := range pager.Events() {
		if e.RoutingKey != "short" {
			keys = append(keys, e.RoutingKey)
		}
	}
	if got, pair := strings.Join(keys, ""), pagerdutytest.RoutingKey+pagerdutytest.OtherKey; got != pair+pair {
		t.Errorf("the events went to %q", keys)
	}
	testkit.ExpectParts(t, r.AwaitMessages(2)[1].Title(), "Resolved")
	survivor.AwaitOutput("a sink that has left the policy has no open alert")
	survivor.AwaitReady()
}

func restartDropsASink(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 1)
	pager := r.PagerDuty()
	replica := r.Start(1)[0]
	r.Traffic(rig.Load{}).Heat(hot, overloaded)
	id := r.Incidents().AwaitState(alert.Firing).ID
	r.AwaitEvents(pager, "trigger "+id)
	replica.Stop()

	r.Policy.Notify = ""
	r.Start(1)[0].AwaitOutput(`close its alert there by hand","sink":"pagerduty","incident":"` + id)
}
