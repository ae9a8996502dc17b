package e2e

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/test/rig"
)

func settingsOf(t *testing.T, r *rig.Rig, topic string) map[string]string {
	t.Helper()
	configs, err := r.Admin.DescribeTopicConfigs(r.Context(), topic)
	testkit.Must(t, err)
	ends, err := r.Admin.ListEndOffsets(r.Context(), topic)
	testkit.Must(t, err)
	settings := map[string]string{"partitions": fmt.Sprint(len(ends[topic]))}
	for _, setting := range configs[0].Configs {
		settings[setting.Key] = setting.MaybeValue()
	}
	return settings
}

// There are more replicas than Kafka partitions, and the one left with none is ready too.
func ownTopicsAreCreated(t *testing.T, site *rig.Site) {
	r := site.Bare(t)
	r.CreateTopics(1, nil, r.Access)
	r.Policy.Kafka = "protocol: consumer"
	r.AwaitMetric(r.Start(2), 6, "keyheat_feature_available")
	for topic, want := range map[string]map[string]string{
		"summaries":   {"partitions": "8", "cleanup.policy": "delete", "retention.ms": "3600000"},
		"checkpoints": {"partitions": "8", "cleanup.policy": "compact"},
		"incidents":   {"partitions": "1", "cleanup.policy": "compact,delete", "retention.ms": "2592000000", "min.compaction.lag.ms": "86400000"},
		"status":      {"partitions": "1", "cleanup.policy": "compact,delete", "retention.ms": "3600000"},
		"oncall":      {"partitions": "1", "cleanup.policy": "compact,delete", "retention.ms": "5184000000"},
		"history":     {"partitions": "1", "cleanup.policy": "compact,delete", "retention.ms": "691200000"},
	} {
		got := settingsOf(t, r, r.Own(topic))
		for name := range want {
			if got[name] != want[name] {
				t.Errorf("%s has %s=%s, want %s", topic, name, got[name], want[name])
			}
		}
	}
}

func premadeTopicsAreUsed(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 1)
	r.CreateTopics(3, map[string]*string{"retention.ms": new("7200000")}, r.Own("summaries"), r.Own("checkpoints"), r.Own("incidents"), r.Own("status"))
	replica := r.Start(1)[0]
	replica.AwaitOutput(r.Own("checkpoints") + " has cleanup.policy=delete and needs compact")
	r.Traffic(rig.Load{}).Heat(hot, overloaded)
	testkit.ExpectParts(t, r.AwaitMessages(1)[0].Title(), hotKey)
	replica.AwaitBody("/api/v1/hotlist", hotKey)
	if got := settingsOf(t, r, r.Own("summaries")); got["partitions"] != "3" || got["retention.ms"] != "7200000" {
		t.Errorf("the summaries topic was changed: %v", got)
	}
}

func missingTopic(t *testing.T, site *rig.Site) {
	r := site.Bare(t)
	message := "topic " + r.Access + " does not exist"
	replica := r.Launch()
	replica.AwaitOutput(message)
	replica.AwaitUnready(message)
	testkit.ExpectParts(t, finish(t, r, 1, "check"), message, "MISSING")
	testkit.ExpectParts(t, finish(t, r, 1, "change", "deploy", "--title", "x"), "topic "+r.Changes+" does not exist")

	r.CreateTopics(2, nil, r.Access)
	r.Send(r.Access, `{"key":"the first"}`)
	r.AwaitMetric([]*rig.Replica{replica}, 1, recordsTotal)
	replica.AwaitReady()
}

func topicsMadeAnew(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 2)
	replica := r.Start(1)[0]
	r.Owner([]*rig.Replica{replica}, detectTask)
	deleted, err := r.Admin.DeleteTopics(r.Context(), r.Access, r.Own("status"), r.Own("incidents"))
	testkit.Must(t, cmp.Or(err, deleted.Error()))
	replica.AwaitOutput("was deleted")
	r.CreateTopics(2, nil, r.Access)
	r.Traffic(rig.Load{}).Heat(hot, overloaded)
	testkit.ExpectParts(t, r.AwaitMessages(1)[0].Title(), hotKey)
	r.Incidents().AwaitState(alert.Firing)
	replica.AwaitBody("/api/v1/hotlist", hotKey)
}

func sharedInstanceID(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 2)
	r.Policy.Kafka = "instance_id: twin"
	first := r.Start(1)[0]
	r.Launch()
	first.AwaitOutput("two replicas have the same kafka.instance_id")
}

func TestUnreachableBroker(t *testing.T) {
	t.Parallel()
	addr := testkit.FreeAddr(t)
	r, message := rig.NewSite(t, addr).Bare(t), "cannot reach Kafka at "+addr
	replica := r.Launch()
	replica.AwaitOutput(message)
	replica.AwaitUnready(message)
	if code := replica.Stop(); code != 0 {
		t.Errorf("it exited with %d", code)
	}
	testkit.ExpectParts(t, finish(t, r, 1, "check"), message, "ACLs")
	testkit.ExpectParts(t, finish(t, r, 1, "change", "deploy", "--title", "x"), message)
}

func compressionIsChosen(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 1)
	r.Policy.Kafka = "compression: gzip"
	r.Start(1)
	statuses := r.Follow("status")
	r.Traffic(rig.Load{})
	r.Eventually(func() error {
		codecs := map[kgo.CompressionCodecType]bool{}
		for _, record := range statuses() {
			codecs[kgo.CompressionCodecType(record.Attrs.CompressionType())] = true
		}
		if !codecs[kgo.CodecGzip] || codecs[kgo.CodecSnappy] {
			return fmt.Errorf("the codecs are %v", codecs)
		}
		return nil
	})
}

func horizonFitsTheRetention(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 1)
	r.Policy.Source = "lateness: 70m, horizon: 90m"
	r.Start(1)[0].Stop()
	if got := settingsOf(t, r, r.Own("summaries"))["retention.ms"]; got != "10800000" {
		t.Errorf("the summaries are kept for %s ms", got)
	}
	r.Policy.Source = "horizon: 4h"
	refusal := "has a horizon of 4h0m0s, and topic " + r.Own("summaries") + " keeps only 3h0m0s"
	testkit.ExpectParts(t, finish(t, r, 1, "check"), refusal)
	replica := r.Launch()
	if code := replica.Wait(); code != 1 {
		t.Errorf("run exited with %d", code)
	}
	testkit.ExpectParts(t, replica.Stderr(), refusal)
}
