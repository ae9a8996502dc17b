//go:build integration && linux

package limits

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/kafkatest"
	"github.com/keyheat/keyheat/internal/testkit/otlptest"
	"github.com/keyheat/keyheat/test/rig"
)

const (
	postBytes    = 4 << 20
	recordsPath  = "/api/v1/records?source=shop"
	spansPath    = "/otlp/shop/v1/traces"
	changeSecret = "a-secret-for-changes"
)

// A crowd is some senders that each post one body at the same moment.
type crowd struct {
	name, path string
	senders    int
	body       []byte
	records    int // in the body
	want       int // the answer, unless keyheat is busy
}

// list fills most of a MiB with the items of a JSON array.
func list(item string) (text string, items int) {
	items = 1_000_000 / (len(item) + 1)
	return "[" + strings.Repeat(item+",", items-1) + item + "]", items
}

// sharedFields is a short OTLP batch, each of whose records gets a long key.
func sharedFields(records int) string {
	return fmt.Sprintf(`{"resourceLogs":[{"resource":{"attributes":[{"key":"key","value":{"stringValue":%q}}]},"scopeLogs":[{"logRecords":[%s{}]}]}]}`,
		strings.Repeat("k", 3000), strings.Repeat("{},", records-1))
}

func crowds() []crowd {
	short := postBytes / len(lines(1)(0))
	array, inArray := list(string(tiny(0)))
	noKeys, _ := list(`""`)
	changes, _ := list(`{"kind":"deploy","title":"a"}`)
	const inSpans = 1 << 16
	span := &tracepb.Span{Kind: tracepb.Span_SPAN_KIND_SERVER, Attributes: otlptest.Attributes("url.path=/a")}
	spans := otlptest.Protobuf(otlptest.Spans([]string{"service.name=" + strings.Repeat("s", 300)}, slices.Repeat([]*tracepb.Span{span}, inSpans)...))
	return []crowd{
		{"short records", recordsPath, 32, lines(short)(0), short, 204},
		{"gzipped", recordsPath, 32, testkit.Gzipped(lines(short)(0)), short, 204},
		{"arrays", recordsPath, 32, testkit.Gzipped([]byte(strings.Repeat(array+"\n", 4))), 4 * inArray, 204},
		{"many that unzip to 250 kB", recordsPath, 500, testkit.Gzipped(lines(25_000)(0)), 25_000, 204},
		{"shared fields", recordsPath, 32, testkit.Gzipped([]byte(sharedFields(8000))), 8000, 204},
		{"spans", spansPath, 32, testkit.Gzipped([]byte(spans)), inSpans, 200},
		{"matches", "/api/v1/hotlist/match?source=shop", 256, []byte(`{"keys_base64":` + noKeys + "}"), 0, 413},
		{"changes", "/api/v1/changes", 32, []byte(changes), 0, 413},
	}
}

// post returns how many posts were served, and how many may have been. The others were told to try again.
func (c crowd) post(t *testing.T, address string) (served, unsure int) {
	client := &http.Client{Timeout: testkit.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	var (
		senders sync.WaitGroup
		mutex   sync.Mutex
	)
	answers := map[string]int{}
	for range c.senders {
		senders.Go(func() {
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address+c.path, bytes.NewReader(c.body))
			request.Header.Set("X-Gitlab-Token", changeSecret)
			if c.path == spansPath {
				request.Header.Set("Content-Type", "application/x-protobuf")
			}
			answer := "served"
			if response, err := client.Do(request); err != nil {
				answer = "unsure" // it was cut off, as a slow upload may be
			} else {
				defer response.Body.Close()
				body, _ := io.ReadAll(response.Body)
				switch code := response.StatusCode; {
				case code == http.StatusTooManyRequests, code == http.StatusServiceUnavailable && c.path != recordsPath && c.path != spansPath:
					answer = "busy"
				case code == http.StatusServiceUnavailable: // Kafka was slow
					answer = "unsure"
				case code != c.want:
					answer = "wrong"
					t.Errorf("got %d %s", code, body)
				}
			}
			mutex.Lock()
			defer mutex.Unlock()
			answers[answer]++
		})
	}
	senders.Wait()
	t.Log(answers)
	if answers["served"] == 0 {
		t.Error("no post was served")
	}
	return answers["served"], answers["unsure"]
}

// serve holds a command to the limit while it counts each record of the posts that it took, and no other.
func (c crowd) serve(t *testing.T, cmd *exec.Cmd) {
	address := testkit.FreeAddr(t)
	cmd.Args = append(cmd.Args, "--listen", address)
	process, finish := startMeasured(t, cmd)
	awaitCount := func(want int) (counted float64) {
		process.Await(func() error {
			time.Sleep(200 * time.Millisecond) // a scrape is not free
			metrics, err := get(address, "/metrics")
			if counted = valueOf(metrics, `keyheat_records_total{source="shop"}`); err == nil && counted < float64(want) {
				return fmt.Errorf("it has counted %v of %d records", counted, want)
			}
			return err
		})
		return counted
	}
	process.Await(func() error {
		ready, err := get(address, "/readyz")
		if err == nil && ready != "ready\n" {
			return fmt.Errorf("it is %s", ready)
		}
		return err
	})
	served, unsure := c.post(t, address)
	if counted := awaitCount(served * c.records); counted > float64((served+unsure)*c.records) {
		t.Errorf("it counted %v records, and took %d", counted, served*c.records)
	}
	process.Stop()
	finish()
}

func TestWatchStaysUnderItsLimitInACrowdOfPosts(t *testing.T) {
	binary := testkit.Binary(t)
	config := testkit.WriteFile(t, "keyheat.yaml", "sources: [{name: shop}]\nchanges: {secret: "+changeSecret+"}")
	for _, c := range crowds() {
		t.Run(c.name, func(t *testing.T) {
			cmd := exec.Command(binary, "watch", "--config", config)
			input, err := cmd.StdinPipe()
			testkit.Must(t, err)
			defer input.Close()
			c.serve(t, cmd)
		})
	}
}

func TestRunStaysUnderItsLimitInACrowdOfPosts(t *testing.T) {
	site := rig.NewSite(t, kafkatest.Broker(t).Addr)
	for _, c := range crowds() {
		if c.path != recordsPath && c.path != spansPath {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			r := site.Rig(t, 1)
			r.Policy.Sources = "{name: shop}"
			c.serve(t, r.Command("run"))
		})
	}
}
