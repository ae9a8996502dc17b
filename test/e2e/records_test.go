package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/test/rig"
)

// fiveHotSeconds end now, in one summed record.
func fiveHotSeconds(key string) string {
	return fmt.Sprintf(`{"key":%q,"partition":"p3","count":%d,"span_ms":5000}`, key, 5*overloaded)
}

func postedRecords(t *testing.T, site *rig.Site) {
	r := site.Rig(t, 1)
	r.Policy.Top = "redact_secret: a-secret-of-some-length"
	r.Policy.Sources = fmt.Sprintf(`{name: shop, capacity: {requests: %d}, keys: [{match: "user:*", redact: true, data: transactional}]}, {name: other}`, rig.Capacity)
	replicas := r.Start(2)
	records := r.Follow("records")
	replicas[0].Post("/api/v1/records?source=other", `{"key":"a"}`)
	replicas[1].Post("/api/v1/records?source=shop", fiveHotSeconds("user:alice"))
	page := r.Incidents().AwaitState(alert.Firing)
	if page.Source != "shop" || !strings.HasPrefix(page.Key, "user:~") || page.Rule == nil || page.Rule.Data != "transactional" {
		t.Errorf("got %s under %+v", page.Summary, page.Rule)
	}
	for _, source := range []string{"shop", "other"} {
		if counted := r.AwaitMetric(replicas, 1, recordsTotal, source); counted != 1 {
			t.Errorf("%s has %v records, want 1", source, counted)
		}
	}
	testkit.ExpectParts(t, r.Run("replay", "--source", "shop", "--from", "5m"), page.Key)
	testkit.ExpectParts(t, r.Run("check"), "must come by POST /api/v1/records")
	for _, record := range records() {
		if bytes.Contains(record.Value, []byte("alice")) {
			t.Errorf("the topic holds the real key: %q", record.Value)
		}
	}
}

func topicIsWatchedByItsKeys(t *testing.T, site *rig.Site) {
	const value = "\x00\x00\x00\x00\x07 not a log line"
	r := site.Rig(t, 3)
	r.Policy.Access = "format: kafka"
	replicas := r.Start(1)
	var records []*kgo.Record
	began := time.Now().Add(-2 * time.Second)
	for i := range 2 * overloaded {
		at := began.Add(time.Duration(i) * time.Second / overloaded)
		records = append(records, &kgo.Record{Topic: r.Access, Partition: 2, Key: []byte(hotKey), Value: []byte(value), Timestamp: at})
	}
	noKey, tombstone := &kgo.Record{Topic: r.Access, Value: []byte(value)}, &kgo.Record{Topic: r.Access, Partition: 1, Key: []byte("gone")}
	r.Produce(append(records, noKey, tombstone)...)
	page := r.Incidents().AwaitState(alert.Firing)
	if page.Key != hotKey || page.Partition != r.Access+"/2" || page.Evidence.Blame.Bytes != float64(len(hotKey+value)) {
		t.Errorf("got %s on %s, with %+v", page.Summary, page.Partition, page.Evidence.Blame)
	}
	testkit.ExpectParts(t, wording.Text(&page), "That gives up ordering", "Adding partitions or consumers")
	r.AwaitMetric(replicas, 2*overloaded+2, recordsTotal, rig.Source)
	testkit.ExpectParts(t, r.Run("check"), "as kafka", hotKey)
	testkit.ExpectParts(t, r.Run("replay", "--from", "5m"), "Hot key "+hotKey)
}

func TestWatchTakesPostsWhileItsInputIsIdle(t *testing.T) {
	t.Parallel()
	address := testkit.FreeAddr(t)
	config := testkit.WriteFile(t, "keyheat.yaml", fmt.Sprintf("sources: [{name: shop, capacity: {requests: %d}}]", rig.Capacity))
	cmd := exec.Command(testkit.Binary(t), "watch", "--config", config, "--listen", address)
	input, err := cmd.StdinPipe()
	testkit.Must(t, err)
	watch := testkit.Start(t, cmd)
	watch.AwaitOutput("Watching")
	response, err := http.Post("http://"+address+"/api/v1/records?source=shop", "", strings.NewReader(fiveHotSeconds(hotKey)))
	testkit.Must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusNoContent {
		t.Fatalf("got %s", response.Status)
	}
	watch.AwaitOutput("Hot key " + hotKey)
	testkit.Must(t, input.Close())
	if code := watch.Wait(); code != 0 {
		t.Errorf("watch exited with %d at the end of its input", code)
	}
}
