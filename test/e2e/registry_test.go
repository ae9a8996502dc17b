package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/test/rig"
)

// A flakyRegistry answers 503 until it is up.
type flakyRegistry struct {
	*srfake.Registry
	up atomic.Bool
}

func startFlakyRegistry(t *testing.T, r *rig.Rig) *flakyRegistry {
	registry := &flakyRegistry{Registry: srfake.New()}
	t.Cleanup(registry.Close)
	registry.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		down := !registry.up.Load()
		if down {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return down
	})
	r.Policy.Kafka = fmt.Sprintf("schema_registry: {url: %q}", registry.URL())
	return registry
}

// framed registers a record of these fields under the topic's subject, and returns a value of it.
func (f *flakyRegistry) framed(t *testing.T, topic, fields, body string) string {
	schema := `{"type":"record","name":"R","fields":[` + fields + "]}"
	id, _, err := f.RegisterSchema(topic+"-value", sr.Schema{Schema: schema})
	testkit.Must(t, err)
	var value map[string]any
	testkit.Must(t, avro.MustParse(schema).DecodeJSON([]byte(body), &value))
	encoded, err := avro.MustParse(schema).AppendEncode([]byte{0, 0, 0, 0, byte(id)}, value)
	testkit.Must(t, err)
	return string(encoded)
}

func awaitCommit(r *rig.Rig, topic string, partition int32, want int64) {
	r.Eventually(func() error {
		commits, err := r.Admin.FetchOffsets(r.Context(), r.Group)
		if commit, found := commits.Lookup(topic, partition); !found || commit.At != want {
			return fmt.Errorf("%s/%d is committed at %d, want %d: %w", topic, partition, commit.At, want, err)
		}
		return nil
	})
}

func awaitRegistryNotice(t *testing.T, r *rig.Rig, parts ...string) alert.Incident {
	notice := r.Incidents().Await("a notice about the registry", func(in alert.Incident) bool { return in.Evidence.Reason == "schema_registry" })
	testkit.ExpectParts(t, notice.Summary+strings.Join(notice.Details, ""), parts...)
	return notice
}

func valuesWaitForTheRegistry(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 2)
	r.Policy.Detect = "no_data_after: 2s"
	r.Policy.Source = "lateness: 1s, horizon: 10m"
	registry := startFlakyRegistry(t, r)
	const plain = `{"key":"a"}`
	inAvro := registry.framed(t, r.Access, `{"name":"key","type":"string"}`, plain)
	toOtherPartition := &kgo.Record{Topic: r.Access, Partition: 1, Value: []byte(plain)}

	first := r.Start(1)
	r.Send(r.Access, slices.Concat([]string{plain, plain}, slices.Repeat([]string{inAvro}, 20), []string{plain})...)
	r.Send(r.Metrics, registry.framed(t, r.Metrics, `{"name":"partition","type":"string"},{"name":"cpu","type":"double"}`, `{"partition":"p3","cpu":0.9}`))
	r.Send(r.Changes, registry.framed(t, r.Changes, `{"name":"kind","type":"string"},{"name":"title","type":"string"}`, `{"kind":"campaign","title":"Sale"}`))
	r.AwaitMetric(first, 2, recordsTotal, rig.Source)
	notice := awaitRegistryNotice(t, r, "schema registry", "503 Service Unavailable")
	first[0].AwaitOutput("waiting for the schema registry")
	testkit.ExpectParts(t, finish(t, r, 1, "check"), "reading "+r.Access, "reading "+r.Metrics, "reading "+r.Changes, "503 Service Unavailable")
	testkit.ExpectParts(t, finish(t, r, 1, "replay", "--from", "5m"), "503 Service Unavailable")

	// The Kafka partitions change hands while they wait, and the other Kafka partition goes on.
	second := r.Start(1)
	first[0].Stop()
	r.Produce(toOtherPartition)
	awaitCommit(r, r.Access, 1, 1)
	awaitCommit(r, r.Access, 0, 2)
	awaitCommit(r, r.Metrics, 0, 0)
	awaitCommit(r, r.Changes, 0, 0)

	registry.up.Store(true)
	awaitCommit(r, r.Access, 0, 23)
	r.AwaitMetric(second, 22, recordsTotal, rig.Source)
	r.AwaitMetric(second, 1, "keyheat_feed_records_total", "metrics", "ok")
	r.AwaitMetric(second, 1, "keyheat_feed_records_total", "changes", "ok")
	r.Traffic(rig.Load{})
	r.Incidents().Await("the notice's end", func(in alert.Incident) bool { return in.ID == notice.ID && in.State == alert.Resolved })
}

func valuesHeldPastTheHorizonAreLate(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 2)
	r.Policy.Detect = "no_data_after: 2s"
	r.Policy.Source = "lateness: 1s, horizon: 2s"
	registry := startFlakyRegistry(t, r)
	replicas := r.Start(1)
	const held = 1000
	request := fmt.Sprintf(`{"key":"a","ts":%d}`, time.Now().UnixMilli())
	r.Send(r.Access, slices.Repeat([]string{registry.framed(t, r.Access, `{"name":"key","type":"string"},{"name":"ts","type":"long"}`, request)}, held)...)
	awaitRegistryNotice(t, r, r.Access+"/0")
	// The same request in the other Kafka partition is late once its window has closed. Far fewer of these are sent.
	r.Eventually(func() error {
		r.Produce(&kgo.Record{Topic: r.Access, Partition: 1, Value: []byte(request)}, &kgo.Record{Topic: r.Access, Partition: 1, Value: []byte(`{"key":"b","count":100}`)})
		if replicas[0].Metric(rejectedTotal, "late") > 0 {
			return nil
		}
		time.Sleep(200 * time.Millisecond)
		return errors.New("the window is still open")
	})
	registry.up.Store(true)
	r.AwaitMetric(replicas, held, rejectedTotal, "late")
}

// A topic that is watched by its keys may hold Avro, but its values are never read.
func watchedTopicNeedsNoRegistry(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 1)
	r.Policy.Access = "format: kafka"
	registry := startFlakyRegistry(t, r)
	replicas := r.Start(1)
	r.Produce(&kgo.Record{Topic: r.Access, Key: []byte("a"), Value: []byte(registry.framed(t, r.Access, `{"name":"n","type":"int"}`, `{"n":1}`))})
	r.AwaitMetric(replicas, 1, recordsTotal, rig.Source)
	testkit.ExpectParts(t, finish(t, r, 0, "check"), "1 record parsed")
}

// There are more schemas than may be looked up at once, so each Kafka partition is held and let go many times.
func manySchemasCountOnce(t *testing.T, site *rig.Site) {
	const partitions, schemas = 4, 132
	r := site.Rig(t, partitions)
	registry := startFlakyRegistry(t, r)
	registry.up.Store(true)
	replicas := r.Start(1)
	var records []*kgo.Record
	for i := range int32(schemas) {
		inAvro := registry.framed(t, fmt.Sprint("other", i), fmt.Sprintf(`{"name":"key","type":"string"},{"name":"f%d","type":"int"}`, i), fmt.Sprintf(`{"key":"a","f%d":1}`, i))
		for _, value := range []string{inAvro, `{"key":"b"}`, inAvro} {
			records = append(records, &kgo.Record{Topic: r.Access, Partition: i % partitions, Value: []byte(value)})
		}
	}
	r.Produce(records...)
	for partition := range int32(partitions) {
		awaitCommit(r, r.Access, partition, 3*schemas/partitions)
	}
	if got := r.AwaitMetric(replicas, 3*schemas, recordsTotal, rig.Source); got != 3*schemas {
		t.Errorf("%v records were counted, want %d", got, 3*schemas)
	}
}
