package metric

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/input/feed"
	"github.com/keyheat/keyheat/internal/policy"
)

const otlpSeries = `
partition: host.name
series:
  - {name: utilization, as: cpu}
  - {name: cpu.time, as: cpu, labels: {state: "*_main_thread"}}
  - {name: process.time, as: cpu}
  - {name: idleness, as: cpu, labels: {state: idle}, unit: idle_percent, scale: 100}
  - {name: net.io, as: net_bytes, partition: "{resource.host.name}/{attributes.device}"}
  - {name: rejected, as: throttles}
  - {name: duration, as: latency_p99}
`

func otlpParser(t *testing.T) *Parser {
	var settings policy.Metrics
	if err := yaml.Unmarshal([]byte(otlpSeries), &settings); err != nil {
		t.Fatal(err)
	}
	return NewParser(settings)
}

func attribute(name, value string) string {
	return fmt.Sprintf(`"attributes":[{"key":%q,"value":{"stringValue":%q}}]`, name, value)
}

// pointAt covers the 10 s before so many seconds past 14:02.
func pointAt(second int, members ...string) string {
	end := 1772373720 + second
	return fmt.Sprintf(`{"startTimeUnixNano":"%d000000000","timeUnixNano":"%d000000000",%s}`, end-10, end, strings.Join(members, ","))
}

func metricOf(name, unit, kind string, points ...string) string {
	shape := map[string]string{
		"gauge": `"gauge":{`, "summary": `"summary":{`, "level": `"sum":{"aggregationTemporality":2,`,
		"total": `"sum":{"aggregationTemporality":2,"isMonotonic":true,`, "delta": `"sum":{"aggregationTemporality":1,"isMonotonic":true,`,
		"histogram": `"histogram":{"aggregationTemporality":2,`, "delta histogram": `"histogram":{"aggregationTemporality":1,`,
		"exponential": `"exponentialHistogram":{"aggregationTemporality":2,`,
	}[kind]
	return fmt.Sprintf(`{"name":%q,"unit":%q,%s"dataPoints":[%s]}}`, name, unit, shape, strings.Join(points, ","))
}

func exportOf(metrics ...string) string {
	return fmt.Sprintf(`{"resourceMetrics":[{"resource":{%s},"scopeMetrics":[{"metrics":[%s]}]}]}`, attribute("host.name", "n1"), strings.Join(metrics, ","))
}

func asProtobuf(t *testing.T, export string) []byte {
	var data metricspb.MetricsData
	if err := protojson.Unmarshal([]byte(export), &data); err != nil {
		t.Fatal(err)
	}
	message, err := proto.Marshal(&data)
	if err != nil {
		t.Fatal(err)
	}
	return message
}

func TestOTLPPoints(t *testing.T) {
	const bounds = `"explicitBounds":[0.01,0.1,0.2]`
	for name, c := range map[string]struct{ metric, want string }{
		"each core's gauge": {metricOf("utilization", "1", "gauge", pointAt(0, `"asDouble":0.4`, attribute("cpu", "0")), pointAt(0, `"asDouble":0.9`, attribute("cpu", "1"))),
			"n1 cpu=0.4 @14:02:00; n1 cpu=0.9 @14:02:00"},
		"a gauge's busy states": {metricOf("utilization", "1", "gauge", pointAt(0, `"asDouble":0.02`, attribute("state", "user")), pointAt(0, `"asDouble":0.01`, attribute("state", "system")),
			pointAt(0, `"asDouble":0.9`, attribute("state", "idle")), pointAt(0, `"asDouble":0.07`, attribute("state", "wait"))), "n1 cpu=0.03 @14:02:00"},
		"idle time": {metricOf("process.time", "s", "total", pointAt(0, `"asDouble":30`, attribute("cpu.mode", "user")), pointAt(0, `"asDouble":900`, attribute("cpu.mode", "idle"))),
			"n1 cpu=30 counter @14:02:00"},
		"idleness by name":        {metricOf("idleness", "1", "gauge", pointAt(0, `"asDouble":0.75`, attribute("state", "idle"))), "n1 cpu=0.25 @14:02:00"},
		"a percentage":            {metricOf("utilization", "%", "gauge", pointAt(0, `"asInt":"97"`)), "n1 cpu=0.97 @14:02:00"},
		"an unstated percentage":  {metricOf("utilization", "", "gauge", pointAt(0, `"asInt":"97"`)), "bad_value"},
		"the point's own host":    {metricOf("utilization", "1", "gauge", pointAt(0, `"asDouble":0.5`, attribute("host.name", "n2"))), "n2 cpu=0.5 @14:02:00"},
		"a series that has ended": {metricOf("utilization", "1", "gauge", pointAt(0, `"asDouble":0,"flags":1`)), ""},
		"states add up": {metricOf("cpu.time", "s", "total", pointAt(0, `"asDouble":30`, attribute("state", "user_main_thread")),
			pointAt(0, `"asDouble":12`, attribute("state", "sys_main_thread")), pointAt(0, `"asDouble":99`, attribute("state", "sys_children"))), "n1 cpu=42 counter @14:02:00"},
		"two collections do not": {metricOf("rejected", "{request}", "total", pointAt(0, `"asInt":"5"`), pointAt(10, `"asInt":"8"`)),
			"n1 throttles=5 counter @14:02:00; n1 throttles=8 counter @14:02:10"},
		"a delta":                {metricOf("net.io", "kBy", "delta", pointAt(0, `"asInt":"50"`, attribute("device", "eth0"))), "n1/eth0 net=5000 @14:02:00"},
		"a delta with no start":  {metricOf("rejected", "1", "delta", `{"timeUnixNano":"1772373720000000000","asInt":"5"}`), "bad_value"},
		"a level is no total":    {metricOf("rejected", "1", "level", pointAt(0, `"asInt":"5"`)), "n1 throttles=5 @14:02:00"},
		"a bad point goes alone": {metricOf("net.io", "By", "gauge", pointAt(0, `"asInt":"1"`), pointAt(0, `"asInt":"2"`, attribute("device", "lo"))), "n1/lo net=2 @14:02:00; malformed"},
		"a rare slow route": {metricOf("duration", "s", "delta histogram", pointAt(0, bounds, `"bucketCounts":[999,0,0,0]`, attribute("route", "/")),
			pointAt(0, bounds, `"bucketCounts":[0,0,1,0]`, attribute("route", "/export"))), "n1 p99=9.90991 @14:02:00"},
		"past the last bound":  {metricOf("duration", "s", "delta histogram", pointAt(0, bounds, `"bucketCounts":[500,0,0,500]`)), "n1 p99=200 @14:02:00"},
		"too few requests":     {metricOf("duration", "s", "delta histogram", pointAt(0, bounds, `"bucketCounts":[5,0,1,0]`)), ""},
		"no unit":              {metricOf("duration", "", "histogram", pointAt(0, bounds, `"bucketCounts":[500,0,0,0]`)), "bad_value"},
		"counts but no bounds": {metricOf("duration", "s", "histogram", pointAt(0, `"bucketCounts":[500,0]`)), "bad_value"},
		"a summary":            {metricOf("duration", "us", "summary", pointAt(0, `"quantileValues":[{"quantile":0.5,"value":1},{"quantile":0.99,"value":8000}]`)), "n1 p99=8 @14:02:00"},
		"a histogram as CPU":   {metricOf("utilization", "1", "histogram", pointAt(0, bounds, `"bucketCounts":[500,0,0,0]`)), "bad_value"},
		"not in the policy":    {metricOf("memory", "By", "gauge", pointAt(0, `"asInt":"1"`)), ""},
	} {
		export := exportOf(c.metric)
		for encoding, message := range map[string][]byte{"JSON": []byte(export), "protobuf": asProtobuf(t, export)} {
			if got := describe(otlpParser(t).Parse(message, nil)); got != c.want {
				t.Errorf("%s in %s: got %q, want %q", name, encoding, got, c.want)
			}
		}
	}
}

// A Collector splits a batch where it is full, which may be between a metric's points.
func TestATotalThatMissesAMessageMakesNoLeap(t *testing.T) {
	for name, unit := range map[string]string{"process.time": "s", "rejected": "1"} {
		var rates series.Rates
		var highest float64
		for i := range 5 {
			points := []string{pointAt(10*i, fmt.Sprintf(`"asInt":"%d"`, 5000+i), attribute("state", "user"))}
			if i != 2 {
				points = append(points, pointAt(10*i, `"asInt":"9000"`, attribute("state", "system")))
			}
			samples, err := otlpParser(t).Parse([]byte(exportOf(metricOf(name, unit, "total", points...))), nil)
			if err != nil {
				t.Fatal(err)
			}
			for _, sample := range samples {
				rate, _ := rates.Convert(sample)
				highest = max(highest, rate.Value)
			}
		}
		if highest != 0.1 {
			t.Errorf("%s grows by 0.1 a second, but its highest rate is %v", name, highest)
		}
	}
}

// The slow requests make the SDK halve its scale between the two points.
func TestAnExponentialHistogramIsComparedAcrossAChangeOfScale(t *testing.T) {
	var rates series.Rates
	var p99 float64
	for _, point := range []string{
		pointAt(0, `"scale":4,"positive":{"offset":-160,"bucketCounts":[4000,3000,2000,1000]}`),
		pointAt(10, `"scale":3,"positive":{"offset":-80,"bucketCounts":[7900,3000`+strings.Repeat(",0", 70)+`,100]}`),
	} {
		samples, err := otlpParser(t).Parse(asProtobuf(t, exportOf(metricOf("duration", "s", "exponential", point))), nil)
		if err != nil || len(samples) != 1 {
			t.Fatalf("got %v, %v", samples, err)
		}
		s, _ := rates.Convert(samples[0])
		p99 = s.Value
	}
	if p99 < 500 || p99 > 595 {
		t.Errorf("the p99 is %v ms, though a tenth of the latest requests took just over 500", p99)
	}
}

func TestALongLabelIsNotCopiedWithoutEnd(t *testing.T) {
	metric := metricOf("rejected", "1", "gauge", slices.Repeat([]string{`{"asInt":"1"}`}, 10_000)...)
	export := strings.Replace(exportOf(metric, metric), `"n1"`, `"`+strings.Repeat("n", 1000)+`"`, 1)
	samples, err := otlpParser(t).Parse(asProtobuf(t, export), nil)
	if !errors.Is(err, ingest.Oversized) || len(samples) < 10_000 || len(samples)*1000 > maxExportBytes {
		t.Errorf("got %d samples and %v", len(samples), err)
	}
}

func TestOTLPFiles(t *testing.T) {
	var lines, bare, framed []byte
	for second := range 3 {
		export := exportOf(metricOf("utilization", "1", "gauge", pointAt(second, `"asDouble":0.5`)))
		message := asProtobuf(t, export)
		lines, bare = append(append(lines, export...), '\n'), append(bare, message...)
		framed = append(binary.BigEndian.AppendUint32(framed, uint32(len(message))), message...)
	}
	const all = "n1 cpu=0.5 @14:02:00; n1 cpu=0.5 @14:02:01; n1 cpu=0.5 @14:02:02"
	for name, c := range map[string]struct {
		file          []byte
		want, wantErr string
	}{
		"JSON lines": {lines, all, "<nil>"},
		"protobuf":   {bare, all, "<nil>"},
		"framed":     {framed, all, "<nil>"},
		"cut short":  {framed[:len(framed)-5], all[:strings.LastIndexByte(all, ';')], "unexpected EOF"},
		"Parquet":    {[]byte("PAR1\x15\x00\x15\x02{\"partition\":\"p\",\"cpu\":1,\"ts\":1772373720}\x00\x00"), "", "it is Parquet, and not JSON"},
	} {
		var samples []series.Sample
		var failure error
		for sample, err := range Read(bytes.NewReader(c.file), otlpParser(t), new(feed.Counts)) {
			if failure = err; err == nil {
				samples = append(samples, sample)
			}
		}
		if got := describe(samples, nil); got != c.want || fmt.Sprint(failure) != c.wantErr {
			t.Errorf("%s: got %q and %v", name, got, failure)
		}
	}
}

func TestSpansInAMetricsTopicAreNamed(t *testing.T) {
	_, err := otlpParser(t).Parse([]byte(`{"resourceSpans":[{"scopeSpans":[{"spans":[{"name":"GET"}]}]}]}`), nil)
	if err == nil || !strings.Contains(err.Error(), "holds spans") {
		t.Errorf("got %v", err)
	}
}
