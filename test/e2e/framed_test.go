//go:build !integration

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/test/rig"
)

func TestFramedValues(t *testing.T) {
	t.Parallel()
	schemas := srfake.New()
	t.Cleanup(schemas.Close)
	r := fakeSite(t, kgo.ClientID("test")).Rig(t, 1)
	began := time.Now().Add(-time.Minute).Truncate(time.Second)
	framed := func(topic, fields string, value map[string]any) string {
		schema := `{"type":"record","name":"R","fields":[{"name":"ts","type":{"type":"long","logicalType":"timestamp-millis"}},` + fields + "]}"
		id, _, err := schemas.RegisterSchema(topic, sr.Schema{Schema: schema})
		testkit.Must(t, err)
		encoded, err := avro.MustParse(schema).AppendEncode([]byte{0, 0, 0, 0, byte(id)}, value)
		testkit.Must(t, err)
		return string(encoded)
	}
	const seconds = 20
	send := func() {
		var requests []string
		for second := range time.Duration(seconds) {
			requests = append(requests, framed(r.Access, `{"name":"key","type":["null","string"]},{"name":"count","type":"int"}`,
				map[string]any{"ts": began.Add(second * time.Second), "key": hotKey, "count": overloaded}))
		}
		r.Send(r.Access, append(requests, "\x00\x00\x00\x01\x00\x02")...)
		r.Send(r.Metrics, framed(r.Metrics, `{"name":"partition","type":"string"},{"name":"cpu","type":"double"},{"name":"throttles","type":["null","long"]}`,
			map[string]any{"ts": began, "partition": "p3", "cpu": 0.9}))
		r.Send(r.Changes, framed(r.Changes, `{"name":"kind","type":"string"},{"name":"title","type":"string"},{"name":"keys","type":{"type":"array","items":"string"}}`,
			map[string]any{"ts": began.Add(-time.Second), "kind": "campaign", "title": "Spring sale", "keys": []string{"likes:*"}}))
	}
	const advice = "set kafka.schema_registry"

	replicas := r.Start(1)
	send()
	r.AwaitMetric(replicas, seconds, rejectedTotal, "no_registry")
	replicas[0].AwaitOutput("records are being rejected")
	testkit.ExpectParts(t, replicas[0].Stderr(), `"advice":"no_registry`, advice)
	replicas[0].Stop()
	testkit.ExpectParts(t, finish(t, r, 1, "check"), "Rejected as no_registry: 21", "Rejected: 1, the first as no_registry", advice)
	testkit.ExpectParts(t, finish(t, r, 1, "replay", "--from", "5m"), advice)

	r.Policy.Kafka = fmt.Sprintf("schema_registry: {url: %q}", schemas.URL())
	testkit.ExpectParts(t, finish(t, r, 0, "check"), "20 records parsed", "Rejected as unknown_schema: 1", "1 metric sample in", "1 change in")
	testkit.ExpectParts(t, finish(t, r, 0, "replay", "--from", "5m"), hotKey, "Spring sale", "1 unknown_schema")
	replicas = r.Start(1)
	send()
	r.AwaitMetric(replicas, seconds, recordsTotal, rig.Source)
	r.AwaitMetric(replicas, 1, "keyheat_feed_records_total", "metrics", "ok")
	r.AwaitMetric(replicas, 1, "keyheat_feed_records_total", "changes", "ok")
	replicas[0].AwaitOutput("kafka.schema_registry lacks schema 256")
}
