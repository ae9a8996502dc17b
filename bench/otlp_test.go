package bench

import (
	"fmt"
	"testing"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/otlptest"
)

// span has the attributes that the semantic conventions ask of an HTTP server.
func (t *traffic) span(at time.Time) *tracepb.Span {
	return otlptest.Get(fmt.Sprint("/products/", 10_000_000+t.nextKey()), at, time.Duration(1000+t.rng.IntN(3000))*time.Microsecond,
		"http.route=/products/{id}", "url.scheme=https", "server.address=shop.example", "server.port=443", "network.protocol.version=1.1",
		fmt.Sprint("client.address=198.51.100.", t.rng.IntN(256)), "user_agent.original=Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0")
}

// BenchmarkOTLP sends server spans as protobuf, as many to a message as an SDK's batch holds.
func BenchmarkOTLP(b *testing.B) {
	const batch, messages, rate, mostMiB = 512, 4000, 50_000, 256
	const spans, step = batch * messages, time.Second / rate
	r, t := newRig(b), newTraffic(64)
	r.broker.CreateTopics(partitions, "spans")
	start := time.Now().Add(-step * spans)
	for i := range messages {
		var some []*tracepb.Span
		for j := range batch {
			some = append(some, t.span(start.Add(step*time.Duration(i*batch+j))))
		}
		resource := []string{"service.name=shop", "service.version=v41", fmt.Sprint("k8s.pod.name=shop-", i%20)}
		r.send("spans", i, []byte(otlptest.Protobuf(otlptest.Spans(resource, some...))))
	}
	testkit.Must(b, r.producer.Flush(b.Context()))
	var costs usages
	for range 3 {
		costs = append(costs, r.drain("spans", spans))
	}
	cost := costs.median()
	if row("`run`, CPU a span of OTLP protobuf, all stages", "", "%.0f ns; %.0f MiB", cost.cpuSeconds*1e9/spans, cost.peakMiB); cost.peakMiB > mostMiB {
		b.Errorf("a replica took %.0f MiB", cost.peakMiB)
	}
}
