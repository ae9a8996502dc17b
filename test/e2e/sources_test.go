package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/pagerdutytest"
	"github.com/keyheat/keyheat/test/rig"
)

const changesSecret = "a-secret-of-some-length"

// A watch is one `keyheat watch --output json`.
type watch struct {
	*testkit.Process
	t           *testing.T
	url, config string
}

func startWatch(t *testing.T, policy string, stdin io.Reader, flags ...string) *watch {
	address := testkit.FreeAddr(t)
	w := &watch{t: t, url: "http://" + address, config: testkit.WriteFile(t, "keyheat.yaml", policy)}
	cmd := exec.Command(testkit.Binary(t), append([]string{"watch", "--output", "json", "--log-level", "info", "--config", w.config, "--listen", address}, flags...)...)
	cmd.Stdin = stdin
	w.Process = testkit.Start(t, cmd)
	w.AwaitOutput("Watching")
	return w
}

func (w *watch) post(path, body string, wantStatus int) {
	w.t.Helper()
	request, err := http.NewRequest(http.MethodPost, w.url+path, strings.NewReader(body))
	testkit.Must(w.t, err)
	request.Header.Set("Authorization", "Bearer "+changesSecret)
	response, err := http.DefaultClient.Do(request)
	testkit.Must(w.t, err)
	defer response.Body.Close()
	if response.StatusCode != wantStatus {
		w.t.Fatalf("%s: got %s, want %d", path, response.Status, wantStatus)
	}
}

func (w *watch) awaitPage(source string) (page alert.Incident) {
	w.t.Helper()
	w.Await(func() error {
		for line := range strings.Lines(w.Stdout()) {
			var in alert.Incident
			if json.Unmarshal([]byte(line), &in) == nil && in.Source == source && in.Severity == alert.Page {
				page = in
				return nil
			}
		}
		return fmt.Errorf("%s has not paged", source)
	})
	return page
}

func (w *watch) rewrite(policy string) {
	testkit.Must(w.t, os.WriteFile(w.config, []byte(policy), 0o600))
}

func TestWatchTakesEverySource(t *testing.T) {
	t.Parallel()
	mute, err := net.Listen("tcp", "127.0.0.1:0") // a store that never answers
	testkit.Must(t, err)
	defer mute.Close()
	policy := fmt.Sprintf(`
changes: {secret: %s}
sources:
  - {name: stuck, collect: {url: "redis://%s"}}
  - {name: cache, capacity: {requests: %d}}
  - {name: events, access: {topics: [events], format: kafka}}
  - {name: edge, depends_on: [cache], access: {format: json}, capacity: {requests: %[3]d}}
`, changesSecret, mute.Addr(), rig.Capacity)
	stdin, log, err := os.Pipe()
	testkit.Must(t, err)
	defer stdin.Close()
	w := startWatch(t, policy, stdin, "--field", "tenant==piped")
	testkit.ExpectParts(t, w.Stderr(), "Skipping events,", "Watching stuck (collected), cache (posts) and edge (standard input).")

	w.post("/api/v1/changes", fmt.Sprintf(`{"kind":"campaign","title":"Spring sale","keys":["likes:*"],"ts":%d}`, time.Now().Add(-10*time.Second).Unix()), http.StatusAccepted)
	w.post("/api/v1/records?source=events", fiveHotSeconds(hotKey), http.StatusNotFound)
	w.post("/api/v1/records?source=cache", fiveHotSeconds(hotKey), http.StatusNoContent)
	inner := w.awaitPage("cache")
	fmt.Fprintln(log, fiveHotSeconds("likes:page"))
	testkit.Must(t, log.Close())
	outer := w.awaitPage("edge")
	if len(outer.Related) != 1 || outer.Related[0].ID != inner.ID || outer.Related[0].Relation != alert.Cause {
		t.Errorf("edge's page is related to %+v, want its cause %s", outer.Related, inner.ID)
	}
	for _, page := range []alert.Incident{inner, outer} {
		text, err := json.Marshal(page)
		testkit.Must(t, err)
		testkit.ExpectParts(t, string(text), "Spring sale")
		if flagged := strings.Contains(string(text), "piped"); flagged != (page.Source == "edge") {
			t.Errorf("--field is for edge alone: %s", text)
		}
	}
	w.AwaitOutput("edge: Standard input has ended")
	w.post("/api/v1/records?source=edge", `{"key":"a"}`, http.StatusNoContent)
	if code := w.Stop(); code != 0 {
		t.Errorf("watch exited with %d", code)
	}
}

func TestWatchRetunesEverySourceAndKeepsTheirSet(t *testing.T) {
	t.Parallel()
	w := startWatch(t, "sources: [{name: a}, {name: b}]", nil)
	testkit.ExpectParts(t, w.Stderr(), "Watching a (posts) and b (posts).")

	w.rewrite("sources: [{name: b}]")
	w.AwaitOutput("source a is being watched, and removing it needs a restart")
	w.rewrite(fmt.Sprintf("sources: [{name: c}, {name: a}, {name: b, capacity: {requests: %d}}]", rig.Capacity))
	w.AwaitOutput(`need a restart" keys=[sources[c]]`)
	w.post("/api/v1/records?source=c", `{"key":"a"}`, http.StatusNotFound)
	w.post("/api/v1/records?source=a", `{"key":"a"}`, http.StatusNoContent)
	w.Await(func() error { // b pages only by its new capacity
		if w.post("/api/v1/records?source=b", fiveHotSeconds(hotKey), http.StatusNoContent); !strings.Contains(w.Stdout(), `"severity":"page"`) {
			return fmt.Errorf("no page in %q", w.Stdout())
		}
		return nil
	})
}

func replayTakesEverySource(t *testing.T, site *rig.Site) {
	r := site.Bare(t)
	r.CreateTopics(1, nil, r.Changes)
	began := time.Now().Add(-time.Hour).Truncate(time.Second)
	source := func(name, more string) string {
		return fmt.Sprintf("{name: %s, access: {topics: [%s-%[1]s]}, capacity: {requests: %[3]d}, %s}", name, r.Group, rig.Capacity, more)
	}
	r.Policy.Sources = strings.Join([]string{source("edge", "depends_on: [cache]"), source("idle", ""), source("cache", "")}, ", ")
	r.CreateTopics(1, nil, r.Group+"-edge", r.Group+"-idle", r.Group+"-cache")
	for name, hotSeconds := range map[string][2]int{"edge": {70, 90}, "cache": {60, 120}} {
		var records []*kgo.Record
		for second := range 200 {
			at := began.Add(time.Duration(second) * time.Second)
			var lines []byte
			for i := range 20 {
				key, count := fmt.Sprint("item:", i), 1
				if i == 0 && hotSeconds[0] <= second && second < hotSeconds[1] {
					key, count = "likes:"+name, overloaded
				}
				lines = fmt.Appendf(lines, `{"ts":%d,"key":%q,"partition":"p%d","count":%d}`+"\n", at.UnixMilli(), key, i%16, count)
			}
			records = append(records, &kgo.Record{Topic: r.Group + "-" + name, Timestamp: at, Value: lines})
		}
		r.Produce(records...)
	}
	r.Produce(&kgo.Record{Topic: r.Changes, Timestamp: began.Add(55 * time.Second), Value: []byte(`{"kind":"campaign","title":"Spring sale","keys":["likes:*"]}`)})

	updates := r.List("replay", "--from", "2h")
	var story []string
	for _, in := range updates {
		story = append(story, fmt.Sprint(in.Source, " ", in.State))
		if in.Source == "edge" && (len(in.Related) != 1 || in.Related[0].Source != "cache" || in.Related[0].Relation != alert.Cause) {
			t.Errorf("%s is related to %+v", in.Summary, in.Related)
		}
	}
	inOrder := slices.IsSortedFunc(updates, func(a, b alert.Incident) int { return a.At.Compare(b.At) })
	if !inOrder || story[0] != "cache firing" || story[len(story)-1] != "cache resolved" || !slices.Contains(story, "edge resolved") {
		t.Errorf("got %q, in order of time: %v", story, inOrder)
	}
	for _, name := range []string{"edge", "cache"} {
		var among []alert.Incident
		for _, in := range updates {
			if in.Related = nil; in.Source == name {
				among = append(among, in)
			}
		}
		if alone := r.List("replay", "--from", "2h", "--source", name); !reflect.DeepEqual(among, alone) {
			t.Errorf("among others %s has\n%+v\nand alone\n%+v", name, among, alone)
		}
	}

	report := filepath.Join(t.TempDir(), "report.html")
	testkit.ExpectParts(t, finish(t, r, 0, "replay", "--from", "2h", "--explain", "--report", report),
		"idle: there is no usable record", "edge: 1 page and 0 notices in 4,000 records", "In all, 2 pages and 0 notices in 8,000 records", "edge: Usual, from", "cache: Usual, from", "Spring sale")
	html, err := os.ReadFile(report)
	testkit.Must(t, err)
	testkit.ExpectParts(t, string(html), "likes:edge", "likes:cache", "idle: there is no usable record")
	testkit.ExpectParts(t, finish(t, r, 1, "replay", "--from", "5m"), "no source has a usable record")

	r.Policy.Sources = source("absent", "") + ", " + r.Policy.Sources
	testkit.ExpectParts(t, finish(t, r, 1, "replay", "--from", "2h"), "source absent: topic", "does not exist", "In all, 2 pages")
}

func TestIncidentsOfTwoTeamsPageBoth(t *testing.T) {
	t.Parallel()
	pager := pagerdutytest.Start(t)
	w := startWatch(t, fmt.Sprintf(`
sources: [{name: orders, capacity: {requests: %d}}, {name: search, capacity: {requests: %[1]d}}]
notify:
  pagerduty: {routing_key: %s, api_url: %q, routes: [{sources: [search], routing_key: %s}]}
`, rig.Capacity, pagerdutytest.RoutingKey, pager.URL, pagerdutytest.OtherKey), nil)
	w.post("/api/v1/records?source=orders", fiveHotSeconds("cart:1"), http.StatusNoContent)
	w.post("/api/v1/records?source=search", fiveHotSeconds("query:1"), http.StatusNoContent)
	for service, key := range map[string]string{pagerdutytest.RoutingKey: "cart:1", pagerdutytest.OtherKey: "query:1"} {
		w.Await(func() error {
			woken := func(e pagerdutytest.Event) bool {
				return e.Wakes && e.RoutingKey == service && strings.HasPrefix(e.Payload.Summary, "Hot key "+key)
			}
			if !slices.ContainsFunc(pager.Events(), woken) {
				return fmt.Errorf("nobody is woken for %s: %q", key, pager.Accepted())
			}
			return nil
		})
	}
}
