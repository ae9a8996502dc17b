//go:build integration

package replicas

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/command/demo"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/testkit/slacktest"
	"github.com/keyheat/keyheat/test/rig"
)

const (
	previousVariable  = "KEYHEAT_PREVIOUS_BINARY"
	hotKey            = "likes:post:7"
	detectTask        = "detect." + rig.Source
	transactionsTotal = "keyheat_transactions_total"
	unreadableTotal   = "keyheat_unreadable_records_total"
	// At two flushes a second, this outlasts the rig's resolve_after.
	flushesBetweenSteps = 12
	// So does this, at one every 5 s.
	checkpointsWatched = 4
)

// The detector moves at once, perhaps by way of other old replicas.
func upgradeDetectorFirst(t *testing.T, site *rig.Site) {
	u := beginUpgrade(t, site, replicaCount, false)
	u.finish(u.roll(true))
}

// An old detector meets the new replicas' summaries for as long as it can.
func upgradeDetectorLast(t *testing.T, site *rig.Site) {
	u := beginUpgrade(t, site, replicaCount, false)
	u.finish(u.roll(false))
}

// With no capacity declared, the incident rests on the baselines that are carried over.
func upgradeWhileOthersWait(t *testing.T, site *rig.Site) {
	u := beginUpgrade(t, site, replicaCount, true)
	u.finish(u.roll(false))
}

// An old replica that is given a new one's tasks leaves them alone. What happens meanwhile is told once a new one is back.
func upgradeWithAStepBack(t *testing.T, site *rig.Site) {
	u := beginUpgrade(t, site, 1, false)
	upgraded := u.roll(true)
	u.AwaitMetric(upgraded, 1, transactionsTotal, "detect", "committed")
	u.AwaitMetric(upgraded, 1, transactionsTotal, "notify", "committed")
	upgraded[0].Stop()

	u.Binary = os.Getenv(previousVariable)
	u.old = []*rig.Replica{u.Launch()}
	u.cool()
	for _, task := range []string{detectTask, "notify.slack"} {
		u.old[0].AwaitOutput("paused until a newer replica takes over, or the key " + task)
	}
	u.AwaitMetric(u.old, 2*flushesBetweenSteps, transactionsTotal, "summarize", "committed")
	u.Binary = site.Binary
	u.requireOnePage(u.roll(true))
}

// An upgrade begins with replicas of the previous release, in the middle of an incident.
type upgrade struct {
	*rig.Rig
	t           *testing.T
	old         []*rig.Replica
	incidents   *rig.Incidents
	fired       alert.Incident
	posted      slacktest.Message
	cool        func()
	hadBaseline bool
}

func beginUpgrade(t *testing.T, site *rig.Site, replicas int, byLatency bool) *upgrade {
	previous := os.Getenv(previousVariable)
	if previous == "" {
		t.Skipf("set %s to the absolute path of the previous release's keyheat", previousVariable)
	}
	u := &upgrade{Rig: site.Rig(t, kafkaPartitions), t: t, hadBaseline: byLatency}
	if byLatency {
		u.Policy = costlyKeyPolicy()
	}
	u.Policy.Slack, u.Binary = u.BotToken(), previous
	u.old, u.incidents = u.Start(replicas), u.Incidents()
	if byLatency {
		u.cool = keepKeyCostly(t, u.Rig)
	} else {
		traffic := u.Traffic(rig.Load{})
		traffic.Heat(fmt.Sprintf(`"key":%q`, hotKey), 4*rig.Capacity)
		u.cool = traffic.Cool
	}
	u.posted, u.fired = u.AwaitMessages(1)[0], u.incidents.AwaitState(alert.Firing)
	u.Binary = site.Binary
	return u
}

// keepKeyCostly is playCostlyKey for as long as the test wants.
func keepKeyCostly(t *testing.T, r *rig.Rig) (cool func()) {
	const tick, before = 250 * time.Millisecond, 45 * time.Second
	var cooled atomic.Bool
	var sending sync.WaitGroup
	client := r.Client(kgo.DefaultProduceTopic(r.Access), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	t.Cleanup(sending.Wait)
	sending.Go(func() {
		ranks, onset := demo.NewRanks(1), time.Now().Truncate(time.Second)
		for since := -before; t.Context().Err() == nil; since += tick {
			time.Sleep(time.Until(onset.Add(since + tick)))
			var records []*kgo.Record
			for _, line := range ranks.Log(onset.Add(since), tick, since >= 0 && !cooled.Load()) {
				records = append(records, kgo.SliceRecord(line))
			}
			if err := client.ProduceSync(t.Context(), records...).FirstErr(); err != nil && t.Context().Err() == nil {
				t.Errorf("sending traffic: %v", err)
				return
			}
		}
	})
	return func() { cooled.Store(true) }
}

// roll replaces the old replicas one at a time.
func (u *upgrade) roll(detectorFirst bool) (upgraded []*rig.Replica) {
	r, old := u.Rig, u.old
	for len(old) > 0 {
		next := max(slices.IndexFunc(old, func(p *rig.Replica) bool { return p.Holds(detectTask) == detectorFirst }), 0)
		u.t.Logf("the next old replica to stop could not read %v summaries, %v checkpoints and %v statuses",
			old[next].Metric(unreadableTotal, "summary"), old[next].Metric(unreadableTotal, "checkpoint"), old[next].Metric(unreadableTotal, "status"))
		if code := old[next].Stop(); code != 0 {
			u.t.Errorf("an old replica exited with %d", code)
		}
		old = slices.Delete(old, next, next+1)
		started := r.Start(1)
		r.AwaitMetric(started, flushesBetweenSteps, transactionsTotal, "summarize", "committed")
		upgraded = append(upgraded, started...)
		upgraded[0].AwaitBody("/api/v1/explain?source="+rig.Source, `"state":"live"`)
		if said, _ := upgraded[0].Get("/api/v1/explain?source=" + rig.Source); strings.Contains(string(said), "There is no baseline yet") && u.hadBaseline {
			u.t.Errorf("with %d old replicas left, a new one says %s", len(old), said)
		}
	}
	return upgraded
}

// finish sees that the new replicas keep the incident open by their own judgement, and then ends it.
func (u *upgrade) finish(upgraded []*rig.Replica) {
	t, r, incidents, fired := u.t, u.Rig, u.incidents, u.fired
	r.AwaitMetric(upgraded, checkpointsWatched, transactionsTotal, "detect", "committed")
	for _, replica := range upgraded {
		replica.AwaitBody("/api/v1/incidents?state=firing", fired.ID)
		replica.AwaitBody("/api/v1/hotlist", `"stale":false`)
	}
	if slices.ContainsFunc(incidents.Updates(), func(in alert.Incident) bool { return in.State == alert.Resolved }) {
		t.Fatalf("an incident resolved while the key was hot: %+v", incidents.Updates())
	}
	u.cool()
	u.requireOnePage(upgraded)
}

func (u *upgrade) requireOnePage(upgraded []*rig.Replica) {
	t, r, incidents, fired, posted := u.t, u.Rig, u.incidents, u.fired, u.posted
	incidents.AwaitState(alert.Resolved)
	r.Eventually(func() error {
		if messages := r.Messages(); len(messages) < 2 || !strings.Contains(strings.ToLower(messages[0].Title()), "resolved") {
			return fmt.Errorf("the message has not been resolved and replied to: %+v", messages)
		}
		return nil
	})
	if ids := idsOf(incidents.Updates()); !slices.Equal(ids, []string{fired.ID}) {
		t.Errorf("%s fired, and the topic holds %v", fired.ID, ids)
	}
	for i, in := range incidents.Updates() {
		if in.Seq != fired.Seq+i || in.Key != fired.Key || in.Severity != alert.Page || !in.ReopenedAt.IsZero() {
			t.Errorf("update %d has seq %d: %s", i+1, in.Seq, wording.Text(&in))
		}
	}
	for _, message := range r.Slack.Messages()[1:] {
		if message.Thread != posted.Timestamp {
			t.Errorf("a second message was posted: %s", message.Body())
		}
		if message.Broadcast {
			t.Errorf("the channel was alerted again: %s", message.Body())
		}
	}
	for _, replica := range upgraded {
		if unreadable := replica.Metric(unreadableTotal); unreadable > 0 {
			t.Errorf("a new replica could not read %v records:\n%s", unreadable, replica.Stderr())
		}
	}
}
