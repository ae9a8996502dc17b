package detect_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/detect"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/flush"
	"github.com/keyheat/keyheat/internal/testkit/policytest"
)

// A flusher makes the flushes of two Kafka partitions, one a second.
type flusher struct {
	testing.TB
	*summary.Folder
	policy  *policy.Policy
	now     time.Time
	stalled bool // the second Kafka partition
}

func newFlusher(t testing.TB, detectSection string) *flusher {
	text := "sources: [{name: shop, capacity: {requests: 1000}}]\ndetect: {" + detectSection + "}"
	p := policytest.Parse(t, text)
	return &flusher{TB: t, Folder: summary.NewFolder(p.Sources[0], p.Detect.Window, nil), policy: p, now: time.Date(2026, 5, 4, 3, 0, 0, 0, time.UTC)}
}

func (f *flusher) detector() *detect.Detector {
	return detect.New(f.policy.Sources[0], f.policy.Detect, detect.Options{Judged: func() {}})
}

func (f *flusher) request(key, partition, who string, count uint64) {
	f.Add(&ingest.Record{
		Key: []byte(key), Partition: []byte(partition), Tenant: []byte(who), Client: []byte("till"), Version: []byte(who),
		UnixNano: f.now.UnixNano(), Count: count, LatencyMS: 2, Cache: ingest.CacheHit,
		Has: ingest.FieldTime | ingest.FieldPartition | ingest.FieldTenant | ingest.FieldClient | ingest.FieldVersion | ingest.FieldLatency | ingest.FieldCache,
	})
}

func (f *flusher) next() *flush.Flush {
	f.now = f.now.Add(time.Second)
	sent, _ := f.Flush()
	sent.Wall, sent.Topics = f.now.UnixNano(), []flush.Topic{{Name: "logs", Partitions: 2}}
	sent.Progress = []flush.Progress{{Topic: "logs", Offset: f.now.Unix(), Time: sent.Wall, CaughtUp: true}}
	if !f.stalled {
		sent.Progress = append(sent.Progress, flush.Progress{Topic: "logs", Number: 1, Offset: f.now.Unix(), Time: sent.Wall, CaughtUp: true})
	}
	return sent
}

// eventfulFlushes has a deploy, a key that is hot from 5 to 10 s, and another from 20 to 40 s.
func eventfulFlushes(t testing.TB) (*flusher, []*flush.Flush) {
	f := newFlusher(t, "resolve_after: 5s")
	var flushes []*flush.Flush
	for second := range 50 {
		for p := range 3 {
			f.request(fmt.Sprint("item:", p), fmt.Sprint("p", p), "v1", 100)
		}
		f.AddSample(series.Sample{UnixNano: f.now.UnixNano(), Partition: "p1", Kind: series.CPU, Value: 0.3})
		switch {
		case second == 18:
			f.AddChange(correlate.Change{ID: "d7", At: f.now, Kind: "deploy", Title: "till v2", Client: "till", Version: "v2"})
		case 5 <= second && second < 10:
			f.request("first", "p0", "v1", 2000)
		case 20 <= second && second < 40:
			f.request("second\xff", "p1", "v2", 3000)
		}
		flushes = append(flushes, f.next())
	}
	return f, flushes
}

func applyFrom(d *detect.Detector, flushes []*flush.Flush, from int64) {
	for i := max(from, 0); i < int64(len(flushes)); i++ {
		d.Apply(flushes[i], detect.Span{First: i, Last: i})
	}
}

func checkpointOf(t testing.TB, d *detect.Detector) []byte {
	t.Helper()
	checkpoint, err := d.Checkpoint(d.Applied() + 1)
	if err != nil {
		t.Fatal(err)
	}
	return checkpoint
}

// outcomeText also shows that the outcome and the status can be stored.
func outcomeText(t testing.TB, d *detect.Detector) string {
	t.Helper()
	text, err := json.Marshal(d.Take())
	if err == nil {
		_, err = json.Marshal(d.Status())
	}
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
