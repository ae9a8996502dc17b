//go:build integration

package browser

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit/kafkatest"
	"github.com/keyheat/keyheat/test/rig"
)

func TestAnIncidentsStoryIsWholeOnAnotherReplicaAfterARestart(t *testing.T) {
	t.Parallel()
	r := rig.NewSite(t, kafkatest.Broker(t).Addr).Rig(t, 1)
	r.Policy.Top = "http: {tokens: [" + deskToken + "]}"
	first, traffic, incidents := r.Start(1)[0], r.Traffic(rig.Load{}), r.Incidents()
	traffic.Heat(`"key":"cart:7"`, 4*rig.Capacity)
	path := "/incidents/" + incidents.AwaitState(alert.Firing).ID

	night := newTab(t, phone)
	night.answerPrompt(deskToken)
	night.open(first.URL + path)
	night.fill("#by", "maria")
	night.fill("[name=note]", "rolling back"+kb.Enter)
	night.awaitText("#acknowledging output", "Acknowledged.")
	night.fill("#by", "ben")
	night.fill("[name=note]", "watching"+kb.Enter)
	night.fill("[name=reason]", "known"+kb.Enter)
	night.awaitText("#silences", "known")
	traffic.Heat(`"key":"cart:7"`, 6*rig.Capacity) // too small a rise for an update, so only the stored story has it
	night.awaitText("#story-chart", "peak 6,000")
	traffic.Cool()
	night.awaitText("h1", "Resolved")
	first.Kill()
	night.open("about:blank")

	replicas := r.Start(2)
	second := replicas[1-r.Owner(replicas, "detect."+rig.Source)]
	for _, s := range []screen{phone, desktop} {
		morning := newTab(t, s)
		morning.answerPrompt(deskToken)
		morning.open(second.URL + path)
		morning.awaitText("#story-chart", "peak 6,000")
		morning.awaitText("#updates", "By ben: watching")
		morning.wantText("h1", "Resolved: Hot key cart:7")
		morning.wantText(".card", "At its worst", "6 times capacity")
		morning.wantText("#updates", "By maria: rolling back")
		morning.screenshot("incident-after-restart")
		if s == desktop {
			morning.click("#silences button")
			morning.awaitText("#silences", "Ended")
		}
		morning.follow("#onward a[href$='.md']")
		if draft := morning.text("body"); !strings.Contains(draft, "6 times capacity") || !strings.Contains(draft, "By maria") || morning.prompts() != 1 {
			t.Errorf("after %d prompts, the draft is:\n%s", morning.prompts(), draft)
		}
	}
}
