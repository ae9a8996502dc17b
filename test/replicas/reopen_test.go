//go:build integration

package replicas

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/test/rig"
)

// The updates are made up, so that a resolution and a reopening can both arrive while no replica runs.
func aReopeningOutlivesAReplica(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 1)
	r.Policy.Slack, r.Policy.Detect = r.BotToken(), "no_data_after: 10m"
	pager := r.PagerDuty()
	in := alert.Incident{Schema: alert.Schema, ID: "a", Severity: alert.Page, Source: rig.Source, Kind: alert.HotKey, Key: "cart:7", StartedAt: time.Now()}
	publish := func(state alert.State) {
		if in.At = time.Now(); in.State == alert.Resolved {
			in.ReopenedAt = in.At
		}
		in.Seq, in.State = in.Seq+1, state
		value, err := json.Marshal(in)
		testkit.Must(t, err)
		r.Produce(&kgo.Record{Topic: r.Own("incidents"), Key: []byte(in.ID), Value: value})
	}
	awaitTitle := func(start string) {
		r.Eventually(func() error {
			if title := r.AwaitMessages(1)[0].Title(); !strings.HasPrefix(title, start) {
				return fmt.Errorf("the message says %q, not %q", title, start)
			}
			return nil
		})
	}

	first := r.Start(1)[0]
	publish(alert.Firing)
	r.AwaitEvents(pager, "trigger a")
	r.Run("ack", "--by", "rota", "a")
	r.AwaitEvents(pager, "trigger a", "acknowledge a")
	r.AwaitMessages(2)
	first.Stop()

	publish(alert.Resolved)
	publish(alert.Firing)
	r.Start(1)
	r.AwaitEvents(pager, "trigger a", "acknowledge a", "resolve a", "trigger a")
	awaitTitle("🔴 Back again")
	if listed := r.Run("incidents"); !strings.Contains(listed, "firing, came back at") || strings.Contains(listed, "acknowledged") {
		t.Errorf("keyheat incidents prints:\n%s", listed)
	}
	publish(alert.Resolved)
	r.AwaitEvents(pager, "trigger a", "acknowledge a", "resolve a", "trigger a", "resolve a")
	awaitTitle("✅")
	broadcasts := 0
	for _, q := range r.Slack.Requests() {
		if q.Broadcast {
			broadcasts++
		}
	}
	if broadcasts != 1 {
		t.Errorf("the channel was told of the reopening %d times", broadcasts)
	}
}
