//go:build integration

package replicas

import (
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/test/rig"
)

func aNightOnCall(t *testing.T, site *rig.Site) {
	r := site.Rig(t, kafkaPartitions)
	pager := r.PagerDuty()
	awaitEvents := func(want ...string) { r.AwaitEvents(pager, want...) }
	replicas, traffic, incidents := r.Start(2), r.Traffic(rig.Load{}), r.Incidents()
	awaitUpdate := func(key string, state alert.State) alert.Incident {
		return incidents.Await(key+" "+string(state), func(in alert.Incident) bool { return in.Key == key && in.State == state })
	}
	// A kill between a call and its checkpoint would repeat the call, which PagerDuty takes for the same alert.
	checkpoints := r.Follow("checkpoints")
	awaitCommit := func() {
		events := pager.Events()
		r.Eventually(func() error {
			if !slices.ContainsFunc(checkpoints(), func(record *kgo.Record) bool {
				return string(record.Key) == "notify.pagerduty" && !record.Timestamp.Before(events[len(events)-1].At.Truncate(time.Millisecond))
			}) {
				return errors.New("the sink has not committed its last call")
			}
			return nil
		})
	}
	kill := func(i int) {
		replicas[i].Kill()
		replicas[i] = r.Launch()
	}

	replicas[0].Post("/api/v1/silences", `{"key":"known:*","for":"1h","reason":"a known key"}`)
	traffic.Heat(`"key":"cart:7"`, 4*rig.Capacity)
	paged := awaitUpdate("cart:7", alert.Firing)
	awaitEvents("trigger " + paged.ID)
	awaitCommit()
	kill(r.Owner(replicas, "notify.pagerduty"))
	r.Owner(replicas, "notify.pagerduty")
	traffic.Cool()
	ended := awaitUpdate("cart:7", alert.Resolved)
	awaitEvents("trigger "+paged.ID, "resolve "+paged.ID)
	then := "/api/v1/top?at=" + paged.StartedAt.Add(time.Second).UTC().Format(time.RFC3339)
	replicas[r.Owner(replicas, "detect."+rig.Source)].AwaitBody("/api/v1/keys?key=cart:7", `"listed":[{`)

	awaitCommit()
	kill(0)
	kill(1)
	traffic.Heat(`"key":"known:1"`, 4*rig.Capacity)
	awaitUpdate("known:1", alert.Firing)
	r.AwaitMetric(replicas, 1, "keyheat_deliveries_total", "pagerduty", "muted")
	traffic.Cool()
	awaitUpdate("known:1", alert.Resolved)
	awaitEvents("trigger "+paged.ID, "resolve "+paged.ID)

	link, err := url.Parse(pager.Events()[0].Links[0].Href)
	testkit.Must(t, err)
	for _, replica := range replicas {
		replica.AwaitBody(link.Path, "has resolved")
		replica.AwaitBody("/api/v1/keys?key=cart:7", `"incidents":[{"schema":1,"id":"`+paged.ID)
		replica.AwaitBody("/api/v1/silences", "a known key")
		replica.AwaitBody(then, `"keys":[{"key":"cart:7"`)
	}
	if first, second := pastKeys(t, replicas[0], then), pastKeys(t, replicas[1], then); first != second {
		t.Errorf("the replicas remember\n%s\nand\n%s", first, second)
	}
	if found := r.List("incidents", "--key", "cart:7"); len(found) != 1 || found[0].ID != paged.ID || found[0].Seq != ended.Seq {
		t.Errorf("by its key, found %v", idsOf(found))
	}
	if !slices.ContainsFunc(r.List("replay", "--from", "10m"), func(in alert.Incident) bool { return in.Key == "cart:7" && in.Severity == alert.Page }) {
		t.Error("a replay does not find it")
	}

	traffic.Heat(`"key":"cart:7"`, 4*rig.Capacity)
	again := incidents.Await("a recurrence", func(in alert.Incident) bool { return in.Key == "cart:7" && in.At.After(ended.At) })
	if again.ID != paged.ID || again.ReopenedAt.IsZero() {
		t.Errorf("it does not reopen %s: %s", paged.ID, wording.Text(&again))
	}
	awaitEvents("trigger "+paged.ID, "resolve "+paged.ID, "trigger "+paged.ID)
}

func pastKeys(t *testing.T, replica *rig.Replica, path string) string {
	body, err := replica.Get(path)
	testkit.Must(t, err)
	var top struct{ Keys, Partitions json.RawMessage }
	testkit.Must(t, json.Unmarshal(body, &top))
	return string(top.Keys) + string(top.Partitions)
}

func aRemovedSourcesIncidentIsClosed(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 2)
	pager := r.PagerDuty()
	replicas, traffic, incidents := r.Start(2), r.Traffic(rig.Load{}), r.Incidents()
	traffic.Heat(`"key":"cart:7"`, 4*rig.Capacity)
	paged := incidents.AwaitState(alert.Firing)
	r.AwaitEvents(pager, "trigger "+paged.ID)

	r.Policy.Name, r.Access = "other", r.Access+"-other"
	r.CreateTopics(1, nil, r.Access)
	r.Rewrite(replicas...)
	closed := incidents.Await("closed", func(in alert.Incident) bool { return in.ID == paged.ID && in.State == alert.Resolved })
	r.AwaitEvents(pager, "trigger "+paged.ID, "resolve "+paged.ID)
	if closed.Evidence.Unconfirmed != "unwatched" {
		t.Errorf("it does not say why: %s", wording.Text(&closed))
	}
}

func onCallTopicsMadeAnew(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 1)
	replica := r.Start(1)[0]
	r.Traffic(rig.Load{})
	replica.Post("/api/v1/silences", `{"for":"1h","reason":"before"}`)
	replica.AwaitBody("/api/v1/keys?key=a", "otherwise_at_most")
	_, err := r.Admin.DeleteTopics(r.Context(), r.Own("oncall"), r.Own("history"))
	testkit.Must(t, err)

	for _, topic := range []string{"oncall", "history"} {
		replica.AwaitOutput(`what it held is lost","topic":"` + r.Own(topic))
	}
	replica.AwaitBody("/api/v1/silences", `{"silences":[]}`)
	replica.Post("/api/v1/silences", `{"for":"1h","reason":"after"}`)
	rollUps := r.Follow("history")
	r.Eventually(func() error {
		if len(rollUps()) == 0 {
			return errors.New("nothing is recorded in the new topic")
		}
		return nil
	})
}
