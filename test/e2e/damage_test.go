package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/stored"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/test/rig"
)

const unreadableTotal = "keyheat_unreadable_records_total"

// damage returns a record to follow the latest with that key in one of keyheat's
// topics. Its value is what change makes of that one's.
func damage(r *rig.Rig, topic, key string, change func([]byte) []byte) (damaged *kgo.Record) {
	records := r.Follow(topic)
	r.Eventually(func() error {
		for _, record := range slices.Backward(records()) {
			if string(record.Key) == key {
				damaged = &kgo.Record{Topic: record.Topic, Partition: record.Partition, Key: record.Key, Value: change(slices.Clone(record.Value))}
				return nil
			}
		}
		return fmt.Errorf("%s has no record for %s", topic, key)
	})
	return damaged
}

func corrupt(value []byte) []byte {
	value[len(value)/2] ^= 1
	return value
}

func newer(value []byte) []byte {
	const version, checksum = 3, 4
	value[version]++
	return stored.Finish(value[:len(value)-checksum])
}

func tombstone([]byte) []byte { return nil }

func unreadableRecords(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 1)
	replicas := r.Start(1)
	traffic := r.Traffic(rig.Load{})
	for _, topic := range []string{"summaries", "status"} {
		r.Produce(damage(r, topic, rig.Source, corrupt), damage(r, topic, rig.Source, newer))
	}
	for _, value := range []string{`{"schema":1,"id":`, `{"schema":2,"id":"a","rate":"of another type"}`} {
		r.Produce(&kgo.Record{Topic: r.Own("incidents"), Key: []byte("planted"), Value: []byte(value)})
	}
	for _, kind := range []string{"summary", "status", "incident"} {
		for _, reason := range []string{"corrupt", "newer_version"} {
			if got := r.AwaitMetric(replicas, 1, unreadableTotal, kind, reason); got != 1 {
				t.Errorf("one %s was %s, and %v were counted", kind, reason, got)
			}
		}
		replicas[0].AwaitOutput("a stored " + kind + " cannot be read")
	}
	testkit.ExpectParts(t, replicas[0].Stderr(), "it is corrupt", "a newer release of keyheat wrote it")
	traffic.Heat(hot, overloaded)
	testkit.ExpectParts(t, r.AwaitMessages(1)[0].Title(), hotKey)
}

// interrupted returns a rig whose only replica has stopped during an incident.
func interrupted(t *testing.T, site *rig.Site) (*rig.Rig, *rig.Traffic) {
	r := site.Rig(t, 1)
	replica := r.Start(1)[0]
	traffic := r.Traffic(rig.Load{})
	traffic.Heat(hot, overloaded)
	r.AwaitMessages(1)
	replica.Stop()
	return r, traffic
}

func requireSameIncidentResolves(t *testing.T, r *rig.Rig) {
	t.Helper()
	incidents := r.Incidents()
	if fired, resolved := incidents.AwaitState(alert.Firing), incidents.AwaitState(alert.Resolved); fired.ID != resolved.ID {
		t.Errorf("%s fired and %s resolved", fired.ID, resolved.ID)
	}
}

func corruptCheckpoint(t *testing.T, site *rig.Site) {
	r, traffic := interrupted(t, site)
	traffic.Cool()
	r.Produce(damage(r, "checkpoints", detectTask, corrupt), damage(r, "checkpoints", slackTask, corrupt))
	replicas := r.Start(1)
	r.AwaitMetric(replicas, 2, unreadableTotal, "checkpoint", "corrupt")
	replicas[0].AwaitOutput("a checkpoint is corrupt; going back to the one before")
	requireSameIncidentResolves(t, r)
	testkit.ExpectParts(t, r.AwaitMessages(2)[1].Title(), "Resolved")
}

func newerCheckpoint(t *testing.T, site *rig.Site) {
	r, traffic := interrupted(t, site)
	traffic.Cool()
	r.Produce(damage(r, "checkpoints", detectTask, newer))
	replicas := []*rig.Replica{r.Launch()}
	replicas[0].AwaitUnready(detectTask + ": paused until a newer replica takes over")
	r.AwaitMetric(replicas, 3, unreadableTotal, "checkpoint", "newer_version")
	replicas[0].AwaitOutput("paused until a newer replica takes over, or the key " + detectTask + " is deleted")
	if written := replicas[0].Metric("keyheat_transactions_total", "detect", "committed"); written > 0 {
		t.Errorf("it wrote %v checkpoints over the newer one", written)
	}
	r.Produce(damage(r, "checkpoints", detectTask, tombstone))
	requireSameIncidentResolves(t, r)
	replicas[0].AwaitReady()
}
