package ingest

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/keyheat/keyheat/internal/base/otlp"
	"github.com/keyheat/keyheat/internal/testkit/otlptest"
)

var (
	spanEnd = time.Date(2026, 3, 1, 14, 2, 7, 0, time.UTC)
	shop    = []string{"service.name=shop", "service.version=v7", "k8s.pod.name=shop-1"}
)

func served(pairs ...string) *tracepb.Span {
	return otlptest.Span(tracepb.Span_SPAN_KIND_SERVER, spanEnd, 12*time.Millisecond, pairs...)
}

func queried(system, statement string, pairs ...string) *tracepb.Span {
	return otlptest.Span(tracepb.Span_SPAN_KIND_CLIENT, spanEnd, time.Millisecond, append(pairs, "db.system="+system, "db.statement="+statement)...)
}

func erred(span *tracepb.Span, message string) *tracepb.Span {
	span.Status = &tracepb.Status{Code: tracepb.Status_STATUS_CODE_ERROR, Message: message}
	return span
}

// expectOTLP reads a message in both encodings.
func expectOTLP(t *testing.T, cfg Config, message proto.Message, want ...string) {
	t.Helper()
	for _, encoded := range []string{otlptest.Protobuf(message), otlptest.JSON(message)} {
		got := strings.ReplaceAll(strings.Join(transcript(cfg, []string{encoded}), "\n"), " 14:02:07Z", "")
		if want := strings.Join(want, "\n"); got != want {
			t.Errorf("%.1q...: got\n%s\nwant\n%s", encoded, got, want)
		}
	}
}

func TestServerSpansByOldAndNewConventions(t *testing.T) {
	const want = `"/cart/7?full=1" write client=shop version=v7 caller=192.0.2.1 route=/cart/{id} 90B 12ms failed`
	expectOTLP(t, Config{}, otlptest.Spans(shop,
		served("http.request.method=POST", "url.path=/cart/7", "url.query=full=1", "http.route=/cart/{id}", "http.response.status_code=503",
			"network.peer.address=10.0.0.1", "client.address=192.0.2.1", "http.response.body.size=90"),
		served("http.method=POST", "http.target=/cart/7?full=1", "http.route=/cart/{id}", "http.status_code=503", "net.peer.ip=192.0.2.1", "http.response_content_length=90"),
		served("http.method=POST", "http.target=/cart/7", "http.url=http://10.0.0.2/cart/7?full=1", "http.route=/cart/{id}", "http.status_code=503",
			"net.peer.ip=192.0.2.1", "http.response_content_length=90"),
		otlptest.Span(tracepb.Span_SPAN_KIND_CLIENT, spanEnd, 0, "http.request.method=GET", "url.full=http://stock/7"),
		served("messaging.system=kafka"),
	), "otlp:", want, want, want, "not_a_request", "no_key")
}

func TestWhichSpansHaveFailed(t *testing.T) {
	get := func(status string) *tracepb.Span { return served("url.path=/a", "http.response.status_code="+status) }
	expectOTLP(t, Config{}, otlptest.Spans(nil,
		get("200"), erred(get("200"), ""), erred(get("404"), ""), erred(get("429"), ""), erred(served("url.path=/a"), "ThrottlingException: slow down"),
	), "otlp:", `"/a" 12ms served`, `"/a" 12ms failed`, `"/a" 12ms served`, `"/a" 12ms throttled`, `"/a" 12ms throttled`)
}

func TestCallsAndSitesAreReadAsInALog(t *testing.T) {
	expectOTLP(t, Config{}, otlptest.Spans(nil,
		served("rpc.system=grpc", "rpc.service=shop.Cart", "rpc.method=GetCart", "rpc.grpc.status_code=14"),
		erred(served("rpc.system.name=grpc", "rpc.method=shop.Cart/UpdateCart", "rpc.response.status_code=RESOURCE_EXHAUSTED"), ""),
		erred(served("rpc.method=shop.Cart/GetCart", "rpc.response.status_code=NOT_FOUND"), ""),
		erred(served("rpc.system.name=jsonrpc", "rpc.method=sum", "rpc.response.status_code=-32603"), ""),
		served("http.request.method=POST", "url.path=/shop.Cart/GetCart", "http.response.status_code=200", "grpc.status_code=13"),
		served("url.path=/", "server.address=Shop.example"), served("http.target=/", "http.host=10.0.0.1:80"),
	), "otlp:", `"/shop.Cart/GetCart" read 12ms failed`, `"/shop.Cart/UpdateCart" write 12ms throttled`, `"/shop.Cart/GetCart" read 12ms served`,
		`"/sum" 12ms failed`, `"/shop.Cart/GetCart" read 12ms failed`, `"/" tenant=shop.example 12ms succeeded`, `"/" 12ms succeeded`)
	expectOTLP(t, Config{Fields: map[string]string{"key": "host+key"}}, otlptest.Spans(nil, served("url.path=/a", "server.address=shop.example")),
		"otlp:", `"shop.example/a" 12ms succeeded`)
}

func TestMappingsOfSpans(t *testing.T) {
	message := otlptest.Spans(shop, served("url.path=/a", "url.query=b", "app.sku=7", "k8s.pod.name=own", "app.tenant=acme"))
	expectOTLP(t, Config{Fields: map[string]string{"key": "attributes.app.sku", "partition": "resource.k8s.pod.name", "tenant": "app.tenant", "version": "", "route": "name"}},
		message, "otlp:", `"7" partition=shop-1 tenant=acme client=shop route=work 12ms succeeded`)
	expectOTLP(t, Config{TimeIs: "end", Fields: map[string]string{"key": "path", "client": "=web", "tenant": "attributes.none"}},
		message, "otlp:", `"/a" 14:02:06.988Z client=web version=v7 12ms succeeded`, "unmatched tenant=attributes.none")
}

func TestDatabaseSpansKeepNoValue(t *testing.T) {
	for _, c := range []struct {
		span  *tracepb.Span
		want  string
		shape bool
	}{
		{queried("redis", "get item:7", "net.peer.name=cache", "net.peer.port=6379"), `"item:7" GET read partition=cache:6379`, false},
		{queried("Valkey", "set item:7 [1 other arguments]", "server.address=cache"), `"item:7" SET write partition=cache`, false},
		{queried("redis", "MSET a secret words b secret"), `"a" MSET write`, false},
		{queried("redis", "evalsha 0123 1 lock:1 secret"), `"lock:1" EVALSHA write`, false},
		{queried("redis", "incr a\nset b secret"), `"a" INCR write`, false},
		{queried("redis", "GET ?"), `"GET ?" GET read`, true},
		{queried("redis", "hget [2 other arguments]"), `"HGET ?" HGET read`, true},
		{queried("redis", "AUTH secret"), `"AUTH ?" AUTH`, true},
		{queried("redis", "eval return 1 secret 0"), `"EVAL ?" EVAL write`, true},
		{queried("redis", "PING"), `"PING" PING`, true},
		{queried("postgresql", "UPDATE carts SET note = 'secret' WHERE id = %s"), `"UPDATE carts SET note = $1 WHERE id = $2" UPDATE write`, true},
		{queried("mysql", `select * from users where name = "secret"`), `"select * from users where name = $1" SELECT read`, true},
		{queried("mongodb", `{"find":"users","filter":{"name":"secret"}}`, "db.operation=find", "db.mongodb.collection=users"), `"find users" find read`, true},
	} {
		c.span.Name = "secret"
		for _, fields := range []map[string]string{nil, {"key": "attributes.db.statement"}, {"key": "name"}} {
			p, _ := NewParser(Config{Spans: "db", Fields: fields})
			records, err := p.Parse([]byte(otlptest.Protobuf(otlptest.Spans(nil, c.span, served("url.path=/a")))), nil)
			if err != nil || len(records) != 1 {
				t.Fatalf("%s: got %v, %v", c.want, records, err)
			}
			r := records[0]
			got := strings.NewReplacer("14:02:07Z", string(r.Op), " 1ms succeeded", "").Replace(show(r))
			if got != c.want || (r.Has&FieldShape != 0) != c.shape {
				t.Errorf("with %v got %s, with the fields %b; want %s", fields, got, r.Has, c.want)
			}
		}
	}
}

func TestAMappedKeyIsNoShape(t *testing.T) {
	p, _ := NewParser(Config{Spans: "db", Fields: map[string]string{"key": "attributes.app.key"}})
	records, err := p.Parse([]byte(otlptest.Protobuf(otlptest.Spans(nil, queried("redis", "GET ?", "app.key=item:7")))), nil)
	if err != nil || string(records[0].Key) != "item:7" || records[0].Has&FieldShape != 0 {
		t.Errorf("got %+v, %v", records, err)
	}
}

func TestAStatedSamplingRateIsAllowedFor(t *testing.T) {
	const spans = 4000
	for state, each := range map[string]float64{
		"": 1, "ot=th:0": 1, "ot=th:c": 4, "vendor=x, ot=rv:0123456789abcd;th:e666": 10, "ot=th:5555": 1.5, "ot=p:3;r:5": 8,
		"other=th:c": 1, "ot=th:no": 1, "ot=th:": 1, "ot=th:ffffffffffffff": 1, "ot=p:63": 1,
	} {
		message := otlptest.Spans(nil)
		scope := message.ResourceSpans[0].ScopeSpans[0]
		for i := range spans {
			scope.Spans = append(scope.Spans, otlptest.Get("/a", spanEnd.Add(time.Duration(i)*time.Millisecond), time.Millisecond))
			scope.Spans[i].TraceState = state
		}
		p, _ := NewParser(Config{})
		records, _ := p.Parse([]byte(otlptest.Protobuf(message)), nil)
		var requests float64
		for _, r := range records {
			requests += float64(r.Count)
		}
		if math.Abs(requests/spans/each-1) > 0.02 {
			t.Errorf("with %q, a span counts as %v, want %v", state, requests/spans, each)
		}
	}
}

func TestALogRecordsBodyGoesToTheOtherFormats(t *testing.T) {
	at := uint64(spanEnd.UnixNano())
	line := func(body string, pairs ...string) *logspb.LogRecord {
		return &logspb.LogRecord{ObservedTimeUnixNano: at, Body: otlptest.Text(body), Attributes: otlptest.Attributes(pairs...)}
	}
	const combined = `192.0.2.1 - - [01/Mar/2026:14:02:07 +0000] "GET /%s HTTP/1.1" 200 9 "-" "curl"`
	fields := map[string]string{"partition": "resource.k8s.pod.name", "tenant": "attributes.k8s.pod.name"}
	expectOTLP(t, Config{Fields: fields}, otlptest.Logs(shop, line(fmt.Sprintf(combined, "a"), "k8s.pod.name=own"), line(fmt.Sprintf(combined, "b"))),
		"combined:", `"/a" read partition=shop-1 tenant=own caller=192.0.2.1 9B served`, `"/b" read partition=shop-1 caller=192.0.2.1 9B served`)
	expectOTLP(t, Config{Format: "otlp", LogFormat: "$status $uri"}, otlptest.Logs(nil, line("200 /a")), "nginx:", `"/a" served`)
	expectOTLP(t, Config{Format: "keys"}, otlptest.Logs(shop, line("a")), "keys:", `"a"`)
}

func TestOTLPThatGivesNoRecordSaysWhy(t *testing.T) {
	gauge := &metricspb.MetricsData{ResourceMetrics: []*metricspb.ResourceMetrics{{ScopeMetrics: []*metricspb.ScopeMetrics{{
		Metrics: []*metricspb.Metric{{Name: "sixteen.letters!", Description: "8 bytes!", Data: &metricspb.Metric_Gauge{Gauge: &metricspb.Gauge{}}}},
	}}}}}
	spans := otlptest.Protobuf(otlptest.Spans(shop, served("app.sku=secret")))
	for _, c := range []struct {
		config        Config
		message, want string
	}{
		{Config{}, otlptest.Protobuf(gauge), "OTLP metrics"},
		{Config{}, otlptest.JSON(gauge), "OTLP metrics"},
		{Config{}, spans, "name, attributes.app.sku, resource.service.name"},
		{Config{}, spans[:len(spans)-1], "neither text nor whole OTLP"},
		{Config{}, `{"resourceSpans":[{"scopeSpans":[{"spans":[{"kind":"secret","name":7}]}]}]}`, "not valid"},
		{Config{}, otlptest.Protobuf(otlptest.Spans(nil, queried("redis", "GET a"))), "--spans db"},
		{Config{Spans: "db"}, spans, "leave out --spans"},
		{Config{Spans: "server"}, otlptest.Protobuf(otlptest.Logs(nil, &logspb.LogRecord{Body: otlptest.Text(`{"key":"a"}`)})), "OTLP logs"},
		{Config{Format: "otlp"}, `{"key":"a"}`, "not OTLP"},
		{Config{Format: "json", Spans: "db"}, "", "applies to the format otlp"},
	} {
		got := transcript(c.config, []string{c.message})
		if advice := got[len(got)-1]; !strings.Contains(advice, c.want) || strings.Contains(advice, "secret") {
			t.Errorf("%.40q: got %q, want %q", c.message, got, c.want)
		}
	}
}

// within wraps protobuf in fields, from the innermost.
func within(data string, fields ...protowire.Number) string {
	for _, number := range fields {
		data = string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), data))
	}
	return data
}

func TestABadSpanCostsOnlyItself(t *testing.T) {
	good := within(otlptest.Protobuf(served("url.path=/a")), 2)
	deep := otlptest.Text("x")
	for range 100 {
		deep = &commonpb.AnyValue{Value: &commonpb.AnyValue_ArrayValue{ArrayValue: &commonpb.ArrayValue{Values: []*commonpb.AnyValue{deep}}}}
	}
	for bad, why := range map[string]string{
		"\x4a\x7f": "malformed", within("\xff", 5): "malformed", strings.Repeat("\x4a\x00", 1<<20): "oversized",
		otlptest.Protobuf(&tracepb.Span{Attributes: []*commonpb.KeyValue{{Value: deep}}}): "malformed",
	} {
		const record = `"/a" 14:02:07Z 12ms succeeded`
		if got := transcript(Config{}, []string{within(good+within(bad, 2)+good, 2, 1)}); !slices.Equal(got, []string{"otlp:", record, record, why}) {
			t.Errorf("around %.10q: got %q", bad, got)
		}
	}
}

func TestALongResourceIsNotReadAgainWithoutEnd(t *testing.T) {
	message := otlptest.Spans([]string{"host.name=" + strings.Repeat("n", 1<<19)}, slices.Repeat([]*tracepb.Span{served("url.path=/a")}, 200)...)
	p, _ := NewParser(Config{Fields: map[string]string{"partition": "resource.host.name"}})
	if _, err := p.Parse([]byte(otlptest.Protobuf(message)), nil); fmt.Sprint(err) != "oversized" || len(p.Skipped()) > 0 {
		t.Errorf("got %v, and %d spans rejected one by one", err, len(p.Skipped()))
	}
}

func TestAShortMessageCannotTakeMuchMemory(t *testing.T) {
	sharing := func(attributes []string, item string) string {
		resource := otlptest.Protobuf(otlptest.Logs(attributes).ResourceLogs[0].Resource)
		return within(within(resource, 1)+within(strings.Repeat(within(item, 2), otlp.MaxItems), 2), 1)
	}
	for name, message := range map[string]string{
		"empty items":       within(strings.Repeat("\x12\x00", 4<<20-8), 2, 1),
		"the same, in JSON": `{"resourceSpans":[{"scopeSpans":[{"spans":[` + strings.Repeat("{},", 2<<20) + `{}]}]}]}`,
		"empty events":      within("\x30\x02"+strings.Repeat("\x5a\x00", 4<<20-16), 2, 2, 1),
		"a shared key":      sharing([]string{"key=" + strings.Repeat("k", MaxKeyBytes)}, ""),
		"a shared batch":    sharing([]string{"message=[" + strings.Repeat(`{"key":1},`, 1000) + `{"key":1}]`}, ""),
	} {
		p, _ := NewParser(Config{})
		var records []Record
		var err error
		if held := heapGrowth(func() { records, err = p.Parse([]byte(message), nil) }) >> 20; fmt.Sprint(err) != "oversized" || len(records) > 0 || held > 80 {
			t.Errorf("%s: got %d records and %v, in %d MiB", name, len(records), err, held)
		}
		runtime.KeepAlive(p)
		runtime.KeepAlive(records)
	}
}

func TestAParserKeepsNothingOfAMessage(t *testing.T) {
	long := strings.Repeat("x", 2<<20)
	spans := append(slices.Repeat([]*tracepb.Span{{Kind: tracepb.Span_SPAN_KIND_INTERNAL}}, 60_000), served("url.path=/a", "note="+long, "http.route="+long))
	message := []byte(otlptest.Protobuf(otlptest.Spans([]string{"note=" + long}, spans...)))
	parsers := make([]*Parser, 4)
	held := heapGrowth(func() {
		for i := range parsers {
			parsers[i], _ = NewParser(Config{})
			if records, err := parsers[i].Parse(message, nil); len(records) != 1 {
				t.Errorf("got %d records and %v", len(records), err)
			}
			parsers[i].Release()
		}
	})
	if held > 1<<20 {
		t.Errorf("%d parsers keep %d bytes of %d", len(parsers), held, len(message))
	}
	runtime.KeepAlive(parsers)
	runtime.KeepAlive(message)
}

func heapGrowth(work func()) int64 {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	work()
	runtime.GC()
	runtime.ReadMemStats(&after)
	return int64(after.HeapAlloc - before.HeapAlloc)
}

func FuzzOTLP(f *testing.F) {
	for _, message := range []proto.Message{
		otlptest.Spans(shop, served("url.path=/a", "rpc.method=b/c"), queried("redis", "get a"), queried("mysql", "SELECT 1", "server.address=db")),
		otlptest.Logs(shop, &logspb.LogRecord{Body: otlptest.Text(`{"key":"a"}`)}),
	} {
		for _, encoded := range []string{otlptest.Protobuf(message), otlptest.JSON(message)} {
			for i := range len(encoded) { // each byte in turn is wrong
				damaged := []byte(encoded)
				damaged[i] ^= 1 << (i % 7)
				f.Add(damaged, i%2 == 0)
			}
		}
	}
	f.Fuzz(func(t *testing.T, message []byte, ofDatabase bool) {
		p, _ := NewParser(Config{Spans: map[bool]string{true: "db"}[ofDatabase]})
		records, err := p.Parse(message, nil)
		if (err != nil) != (p.Explain() != nil) || err != nil && len(records) > 0 {
			t.Fatalf("got %d records and %v, which is explained as %v", len(records), err, p.Explain())
		}
		for _, r := range records {
			checkRecord(t, r)
		}
	})
}

func BenchmarkSpans(b *testing.B) {
	const spans = 512
	message := otlptest.Spans(shop, slices.Repeat([]*tracepb.Span{otlptest.Get("/item/7", spanEnd, time.Millisecond,
		"http.route=/item/{id}", "url.scheme=http", "server.address=shop", "server.port=80", "client.address=192.0.2.1", "user_agent.original=curl")}, spans)...)
	for name, encoded := range map[string]string{"protobuf": otlptest.Protobuf(message), "json": otlptest.JSON(message)} {
		b.Run(name, func(b *testing.B) {
			p, _ := NewParser(Config{})
			var records []Record
			for data := []byte(encoded); b.Loop(); p.Release() {
				records, _ = p.Parse(data, records[:0])
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(records)), "ns/span")
		})
	}
}
