//go:build integration

package browser

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit/kafkatest"
	"github.com/keyheat/keyheat/test/rig"
)

// These share one broker, since Apache Kafka takes seconds to start.
func TestOnAnotherReplicaAfterARestart(t *testing.T) {
	t.Parallel()
	kafka := rig.NewSite(t, kafkatest.Broker(t).Addr)
	for name, test := range map[string]func(*testing.T, *rig.Rig){"StoryIsWhole": storyIsWhole, "TimelineLeadsToThePast": timelineLeadsToThePast} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, kafka.Rig(t, 1))
		})
	}
}

func storyIsWhole(t *testing.T, r *rig.Rig) {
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
			morning.awaitText("#silences", "ended it")
			morning.open(second.URL + path) // or a link that scrolls to the same spot takes the next click for a double one
		}
		morning.follow("#onward a[href$='.md']")
		if draft := morning.text("body"); !strings.Contains(draft, "6 times capacity") || !strings.Contains(draft, "By maria") || morning.prompts() != 1 {
			t.Errorf("after %d prompts, the draft is:\n%s", morning.prompts(), draft)
		}
	}
}

func timelineLeadsToThePast(t *testing.T, r *rig.Rig) {
	r.Policy.NoCapacity = true
	first := r.Start(1)[0]

	// The trouble is older than the statuses that a replica reads as it starts.
	now := time.Now().Truncate(time.Second)
	trouble := now.Add(-19 * time.Minute).Truncate(time.Minute)
	var lines []string
	for at := trouble.Add(-2 * time.Minute); at.Before(now); at = at.Add(time.Second) {
		key, outcome := "item:1", `"latency_ms":4,"status":200`
		if at.After(trouble) && at.Sub(trouble) < 2*time.Minute {
			key, outcome = "report:all", `"latency_ms":900,"status":500`
		}
		lines = append(lines, fmt.Sprintf(`{"ts":%d,"key":%q,"count":50,%s}`, at.UnixMilli(), key, outcome))
	}
	r.Send(r.Access, lines...)
	r.Traffic(rig.Load{Rate: 20})
	first.AwaitBody("/api/v1/top?at="+now.Add(-2*time.Minute).UTC().Format(time.RFC3339), "item:1")
	first.Stop()

	replicas := r.Start(2)
	second := replicas[1-r.Owner(replicas, "detect."+rig.Source)]
	second.AwaitBody("/?span=2h", "peak 100%")
	for _, size := range []screen{phone, desktop} {
		b := newTab(t, size)
		b.open(second.URL)
		b.wantText("#timeline-0", "16 min", "Latency p99 peak 4", "mean")
		b.follow("#zooms a:nth-child(2)")
		b.wantText(".timeline", "Failures peak 100%")
		b.clickPeakOf(".failures")
		b.wantText("#by-errors", "report:all")
		b.wantText("#past", "min ago")
		b.wantSound()
	}
}
