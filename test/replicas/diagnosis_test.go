//go:build integration

package replicas

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/command/demo"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/test/rig"
)

// A diagnosis is what must not depend on how the records reached the detector.
type diagnosis struct {
	Kind           alert.Kind
	Severity       alert.Severity
	Key, Partition string
	Signal         alert.Signal
	Incidents      int
}

// diagnosisOf takes the last word of the updates, before they resolve.
func diagnosisOf(updates []alert.Incident) (d diagnosis) {
	for _, in := range updates {
		if in.State != alert.Firing {
			continue
		}
		d = diagnosis{Kind: in.Kind, Severity: in.Severity, Key: in.Key, Partition: in.Partition, Incidents: len(idsOf(updates))}
		if in.Harm != nil {
			d.Signal = in.Harm.Signal
		}
	}
	return d
}

func costlyKeyPolicy() rig.Policy {
	return rig.Policy{NoCapacity: true, Source: "lateness: 5s", Detect: "resolve_after: 4s"}
}

func costlyKeyIsDiagnosedAsInReplay(t *testing.T, site *rig.Site) {
	r := site.Rig(t, kafkaPartitions)
	r.Policy = costlyKeyPolicy()
	replicas, incidents := r.Start(replicaCount), r.Incidents()
	log := playCostlyKey(r)

	replay := r.Command("replay", "--output", "json", testkit.WriteFile(t, "access.jsonl", string(log)))
	replayed := diagnosisOf(updatesPrintedBy(t, testkit.Start(t, replay)))
	want := diagnosis{alert.HotKey, alert.Page, demo.CostlyKey, demo.SharedNode, alert.SignalLatency, 1}
	if replayed != want {
		t.Errorf("replay gave %+v, want %+v", replayed, want)
	}
	incidents.AwaitState(alert.Resolved)
	if live := diagnosisOf(incidents.Updates()); live != replayed {
		t.Errorf("the replicas gave %+v, and replay %+v: %+v", live, replayed, incidents.Updates())
	}
	for i, replica := range replicas {
		if replica.Metric("keyheat_records_total") == 0 {
			t.Errorf("replica %d read nothing", i)
		}
	}
}

// playCostlyKey deals the records out over the Kafka partitions, and returns them as a file.
// The calm that teaches the baselines is dated in the past, to save the wait.
func playCostlyKey(r *rig.Rig) []byte {
	const tick, before, during, after = 250 * time.Millisecond, 45 * time.Second, 15 * time.Second, 12 * time.Second
	ranks, onset := demo.NewRanks(1), time.Now().Truncate(time.Second)
	var all [][]byte
	for since := -before; since < during+after; since += tick {
		time.Sleep(time.Until(onset.Add(since + tick)))
		lines := ranks.Log(onset.Add(since), tick, 0 <= since && since < during)
		var records []*kgo.Record
		for i, line := range lines {
			records = append(records, &kgo.Record{Topic: r.Access, Partition: int32(i % kafkaPartitions), Value: line})
		}
		r.Produce(records...)
		all = append(all, lines...)
	}
	return bytes.Join(all, []byte("\n"))
}

func updatesPrintedBy(t *testing.T, p *testkit.Process) (updates []alert.Incident) {
	t.Helper()
	if code := p.Wait(); code != 0 {
		t.Fatalf("%s exited with %d: %s", p, code, p.Stderr())
	}
	for line := range strings.Lines(p.Stdout()) {
		var in alert.Incident
		testkit.Must(t, json.Unmarshal([]byte(line), &in))
		updates = append(updates, in)
	}
	return updates
}
