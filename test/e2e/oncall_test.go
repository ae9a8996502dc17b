package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/test/rig"
)

func silenceComesAndGoes(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 2)
	r.Policy.Slack = r.BotToken()
	var made alert.Silence // before there is any replica
	testkit.Must(t, json.Unmarshal([]byte(r.Run("silence", "--key", "likes:*", "--for", "1h", "--reason", "launch\x1b[2J", "--by", "rota", "--output", "json")), &made))
	testkit.ExpectParts(t, finish(t, r, 1, "incidents"), "no replica has run")
	replicas := r.Start(2)
	r.Traffic(rig.Load{}).Heat(hot, overloaded)
	in := r.Incidents().Await("a page", func(in alert.Incident) bool { return in.Severity == alert.Page })
	r.AwaitMetric(replicas, 1, "keyheat_deliveries_total", "muted")
	if messages := r.Slack.Messages(); len(messages) > 0 {
		t.Fatalf("in the silence, Slack has %q", messages[0].Title())
	}
	testkit.ExpectParts(t, r.Run("silence", "list"), made.ID, "key likes:* on shop", "rota", `launch\x1b[2J`)
	testkit.ExpectParts(t, r.Run("incidents", "--key", hotKey), in.ID, "firing, silenced by rota", hotKey)

	r.Run("silence", "expire", made.ID)
	testkit.ExpectParts(t, r.AwaitMessages(1)[0].Title(), hotKey)
	testkit.ExpectParts(t, r.Run("ack", in.ID, "--by", "rota", "--reason", "rolling back"), "Acknowledged by rota")
	testkit.ExpectParts(t, r.AwaitMessages(2)[1].Body(), "Acknowledged by rota", "rolling back")
	for _, replica := range replicas {
		replica.AwaitBody("/incidents/"+in.ID, "rolling back")
	}
	testkit.ExpectParts(t, finish(t, r, 0, "silence", "list"), "No silence holds")
	testkit.ExpectParts(t, finish(t, r, 1, "ack", "nope"), `no incident "nope"`)
	testkit.ExpectParts(t, finish(t, r, 2, "silence", "--source", "shpo", "--for", "1h", "--reason", "r"), "only shop")
}

// A wrong sample rate turns a key's everyday load into an incident.
func reloadRetunes(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 2)
	replicas := r.Start(2)
	traffic := r.Traffic(rig.Load{})
	traffic.Heat(hot, 100)
	replicas[0].AwaitBody("/api/v1/top", hotKey)
	replicas[0].AwaitBody("/api/v1/policy", `"accepted":[{`)

	r.Policy.Source = "lateness: soon"
	r.Rewrite(replicas...)
	replicas[0].Signal(syscall.SIGHUP)
	for _, replica := range replicas {
		replica.AwaitBody("/", "The policy file is refused")
		replica.AwaitBody("/metrics", "keyheat_policy_last_reload_successful 0")
		replica.AwaitOutput("sources.0.lateness")
	}

	r.Policy.Source, r.Policy.Kafka = "lateness: 1s, sample_rate: 0.04", "compression: zstd"
	r.Rewrite(replicas...)
	r.Incidents().Await("an incident that names the new policy", func(in alert.Incident) bool {
		return in.Key == hotKey && slices.ContainsFunc(in.Changes, func(c correlate.Suspect) bool { return c.Kind == "policy" })
	})
	for _, replica := range replicas {
		replica.AwaitBody("/api/v1/policy", `"needs_restart":["kafka.compression"]`)
		replica.AwaitBody("/api/v1/policy", `{"path":"sources[shop].sample_rate","from":"1","to":"0.04"}`)
	}
	r.RequireCountedOnce(traffic.Stop())
}

func reloadAddsASink(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 2)
	replicas := r.Start(2)
	traffic := r.Traffic(rig.Load{})
	traffic.Heat(hot, overloaded)
	r.AwaitMessages(1)

	metrics := r.Metrics
	r.Metrics = "misspelt"
	r.Rewrite(replicas...)
	replicas[0].AwaitBody("/api/v1/policy", "the new topic misspelt does not exist")
	r.Metrics = metrics

	pager := r.PagerDuty()
	r.Rewrite(replicas...)
	in := r.Incidents().AwaitState(alert.Firing)
	r.AwaitEvents(pager, "trigger "+in.ID)
	traffic.Cool()
	r.AwaitEvents(pager, "trigger "+in.ID, "resolve "+in.ID)
	if messages := r.AwaitMessages(2); len(messages) != 2 {
		t.Errorf("Slack has %d messages, want the incident's start and end", len(messages))
	}
	r.RequireCountedOnce(traffic.Stop())
}

// Kafka lets a member with an instance id come back without a rebalance, even if it wants other topics.
func reloadMovesToAnotherTopic(t *testing.T, site *rig.Site) {
	testkit.SkipUnlessLong(t)
	r := site.Rig(t, 2)
	var replicas []*rig.Replica
	for i := range 2 {
		r.Policy.Kafka = fmt.Sprint("instance_id: pod-", i)
		replicas = append(replicas, r.Start(1)...)
	}
	r.Access += "-2"
	r.CreateTopics(4, nil, r.Access)
	for i, replica := range replicas {
		r.Policy.Kafka = fmt.Sprint("instance_id: pod-", i)
		r.Rewrite(replica)
		replica.AwaitOutput("other sources, stores, topics")
		replica.AwaitReady()
	}
	traffic := r.Traffic(rig.Load{})
	traffic.Heat(hot, overloaded)
	r.Incidents().Await("a page", func(in alert.Incident) bool { return in.Key == hotKey })
	for _, replica := range replicas {
		r.AwaitMetric([]*rig.Replica{replica}, 1, "keyheat_records_total")
	}
	r.RequireCountedOnce(traffic.Stop())
}

// The Kafka partitions were written one after another, and each holds several times what a replay reads ahead.
func replayMergesPartitions(t *testing.T, site *rig.Site) {
	const partitions, seconds, linesASecond = 4, 600, 100
	r := site.Rig(t, partitions)
	began := time.Now().Add(-time.Hour).Truncate(time.Second)
	at := func(second int) time.Time { return began.Add(time.Duration(second) * time.Second) }
	for partition := range int32(partitions) {
		var records []*kgo.Record
		for second := range seconds {
			var lines []byte
			for i := range linesASecond {
				key, count := fmt.Sprint("item:", i), 1
				if i == 0 && (second/30 == 1 || second/30 == 10) {
					key, count = hotKey, rig.Capacity
				}
				lines = fmt.Appendf(lines, `{"ts":%d,"key":%q,"partition":"p%d","count":%d}`+"\n", at(second).UnixMilli(), key, i%16, count)
			}
			records = append(records, &kgo.Record{Topic: r.Access, Partition: partition, Timestamp: at(second), Value: lines})
		}
		r.Produce(records...)
	}
	r.Produce(
		&kgo.Record{Topic: r.Access, Timestamp: at(200), Value: []byte("{broken")},
		&kgo.Record{Topic: r.Changes, Timestamp: at(295), Value: []byte(`{"kind":"campaign","title":"Spring sale","keys":["likes:*"]}`)},
	)
	stamp := func(second int) string { return at(second).UTC().Format(time.RFC3339) }

	testkit.ExpectParts(t, finish(t, r, 0, "replay", "--from", "2h"), "1 page and 0 notices in 240,000 records", "came back 1 time", "1 malformed", "Spring sale")
	updates := r.List("replay", "--from", stamp(100), "--to", stamp(400))
	if first, last := updates[0], updates[len(updates)-1]; first.ID != last.ID || !first.StartedAt.Equal(at(300)) || last.State != alert.Resolved {
		t.Errorf("want only the second incident, got %s to %s", wording.Text(&first), wording.Text(&last))
	}
	testkit.ExpectParts(t, finish(t, r, 1, "replay", "--from", "5m"), "no usable record")

	stuck := r.Client(kgo.TransactionalID(r.Access), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	testkit.Must(t, cmp.Or(stuck.BeginTransaction(), stuck.ProduceSync(r.Context(), &kgo.Record{Topic: r.Access, Partition: 1}).FirstErr()))
	r.Policy.Notify = `pagerduty: {routing_key: "${A_SECRET_THAT_IS_NOT_SET}"}`
	testkit.ExpectParts(t, finish(t, r, 0, "replay", "--from", stamp(590)), "still open, and hides a Kafka partition's records after "+stamp(599))
	testkit.Must(t, stuck.EndTransaction(r.Context(), kgo.TryAbort))

	groups, err := r.Admin.ListGroups(r.Context())
	testkit.Must(t, err)
	topics, err := r.Admin.ListTopics(r.Context())
	testkit.Must(t, err)
	if slices.Contains(groups.Groups(), r.Group) || topics.Has(r.Own("incidents")) || len(r.Slack.Requests()) > 0 {
		t.Error("a replay has joined a group, made a topic or posted")
	}
}
