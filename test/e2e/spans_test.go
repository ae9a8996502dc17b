package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/otlptest"
	"github.com/keyheat/keyheat/test/rig"
)

const hotPath = "/report/7"

// shopSpans are those that ended in some seconds on one host. After the deploy, a costly path makes every other request wait.
func shopSpans(random *rand.Rand, from time.Time, seconds int, deployed time.Time) string {
	const rate = 60
	version := "v41"
	var spans []*tracepb.Span
	for i := range seconds * rate {
		end := from.Add(time.Duration(i) * time.Second / rate)
		took := time.Duration(8+random.IntN(6)) * time.Millisecond
		if !from.Before(deployed) {
			version, took = "v42", took+time.Duration(300+random.IntN(200))*time.Millisecond
			if i%2 == 0 {
				spans = append(spans, otlptest.Get(hotPath, end, took+time.Second, "http.route=/report/{id}"))
			}
		}
		spans = append(spans,
			otlptest.Span(tracepb.Span_SPAN_KIND_CLIENT, end, time.Millisecond, "db.system.name=redis", "db.query.text=GET ?"),
			otlptest.Get(fmt.Sprint("/item/", random.IntN(500)), end, took, "http.route=/item/{id}", fmt.Sprint("client.address=192.0.2.", random.IntN(250))))
	}
	return otlptest.Protobuf(otlptest.Spans([]string{"service.name=shop", "service.version=" + version}, spans...))
}

// Two hosts export every 5 s, and one's batches come 5 s after the other's. All but the last are sent at once.
func spansAlonePage(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 1)
	policy := fmt.Sprintf("kafka: {brokers: [%q], group: %s}\nsources:\n  - {name: shop, access: {topics: [%s]}}\nchanges: {topics: [%s]}\nnotify: {slack: {webhook_url: %q}}\n",
		site.Addr, r.Group, r.Access, r.Changes, r.Slack.WebhookURL("oncall"))
	config := testkit.WriteFile(t, "keyheat.yaml", policy)
	replica := r.LaunchWith(exec.Command(r.Binary, "run", "--config", config))
	replica.AwaitReady()

	const batch = 5 * time.Second
	random, now := rand.New(rand.NewPCG(1, 2)), time.Now().Truncate(time.Second)
	deployed := now.Add(-8 * batch)
	r.Send(r.Changes, fmt.Sprintf(`{"ts":%d,"kind":"deploy","service":"shop","version":"v42","title":"shop v42"}`, deployed.Unix()))
	var batches []*kgo.Record
	for from := now.Add(-3 * time.Minute); from.Before(now); from = from.Add(batch) {
		for _, began := range []time.Time{from, from.Add(-batch)} {
			batches = append(batches, &kgo.Record{Topic: r.Access, Value: []byte(shopSpans(random, began, 5, deployed))})
		}
	}
	r.Produce(batches...)

	page := r.Incidents().Await("is a page", func(in alert.Incident) bool { return in.Severity == alert.Page })
	if page.Key != hotPath {
		t.Errorf("got %s", page.Summary)
	}
	testkit.ExpectParts(t, wording.Text(&page), "shop v42")
	testkit.ExpectParts(t, r.AwaitMessages(1)[0].Title(), hotPath)
	r.Produce(&kgo.Record{Topic: r.Access, Value: []byte(shopSpans(random, now.Add(-batch), 5, deployed))})
	testkit.ExpectParts(t, testkit.Run(t, exec.Command(r.Binary, "check", "--config", config)), "as otlp", "/report/{id}", "lateness of 15s")
	if late := replica.Metric("keyheat_rejected_records_total", "late"); late > 0 {
		t.Errorf("%v spans were late", late)
	}
}

// A batch that is 10 s behind another's comes once a live log's windows would have closed.
func postedSpansAreWaitedFor(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 1)
	r.Policy.Sources = "{name: shop}"
	replicas, statuses := r.Start(1), r.Follow("status")
	random := rand.New(rand.NewPCG(1, 2))
	for sent, behind := range []time.Duration{2 * time.Second, 10 * time.Second} {
		body := shopSpans(random, time.Now().Add(-behind), 2, time.Now())
		response, err := http.Post(replicas[0].URL+"/otlp/shop/v1/traces", "application/x-protobuf", strings.NewReader(body))
		testkit.Must(t, err)
		testkit.Must(t, response.Body.Close())
		r.AwaitMetric(replicas, float64(120*(sent+1)), recordsTotal)
		awaitMoreStatuses(r, statuses)
	}
	if late := replicas[0].Metric("keyheat_rejected_records_total", "late"); late > 0 {
		t.Errorf("%v spans were late", late)
	}
}
