//go:build integration

package observability

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/oncall"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/telemetry"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
	"github.com/keyheat/keyheat/internal/web"
)

func get(address string) (string, error) {
	response, err := (&http.Client{Timeout: testkit.Patience}).Get(address)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), err
}

type server struct {
	*testkit.Process
	addr string
}

// startPrometheus scrapes the targets, with the committed rules.
func startPrometheus(t *testing.T, targets ...string) server {
	t.Helper()
	config := testkit.WriteFile(t, "prometheus.yml", fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs: [{job_name: keyheat, static_configs: [{targets: ["%s"]}]}]
`, inRepository("dashboards/prometheus/rules.yml"), strings.Join(targets, `", "`)))
	addr := testkit.FreeAddr(t)
	return server{testkit.Start(t, exec.Command("prometheus", "--config.file", config, "--storage.tsdb.path", t.TempDir(), "--web.listen-address", addr)), addr}
}

type result struct {
	Metric map[string]string
	Value  []json.Number
}

// ask runs a query as Grafana would, over the last two minutes, and wants data back.
func (s server) ask(q query, partition, key string) ([]result, error) {
	expr := strings.NewReplacer(
		"$source", "shop", "$partition", partition, "$measure", "requests", "$__rate_interval", "1m", "$__range", "2m",
		"${key:percentencode}", strings.ReplaceAll(url.QueryEscape(key), "+", "%20"),
	).Replace(q.Expr)
	path, form := "query", url.Values{"query": {expr}}
	if now := time.Now().Unix(); !q.Instant {
		path = "query_range"
		form["start"], form["end"], form["step"] = []string{strconv.FormatInt(now-120, 10)}, []string{strconv.FormatInt(now, 10)}, []string{"1"}
	}
	var answer struct{ Data struct{ Result []result } }
	body, err := get("http://" + s.addr + "/api/v1/" + path + "?" + form.Encode())
	if err == nil {
		err = json.Unmarshal([]byte(body), &answer)
	}
	if err != nil || len(answer.Data.Result) == 0 {
		return nil, fmt.Errorf("%s: no data for %s (%v)", q.Where, expr, err) //nolint:errorlint // it may be nil
	}
	return answer.Data.Result, nil
}

func (s server) await(q query, partition, key string) (results []result) {
	s.Await(func() (err error) {
		results, err = s.ask(q, partition, key)
		return err
	})
	return results
}

func lintMetrics(t *testing.T, addr string) {
	t.Helper()
	metrics, err := get("http://" + addr + "/metrics")
	testkit.Must(t, err)
	promtool := exec.Command("promtool", "check", "metrics")
	promtool.Stdin = strings.NewReader(metrics)
	testkit.Run(t, promtool)
}

func TestPromtoolPassesTheConfigurationAndTheRulesTests(t *testing.T) {
	t.Parallel()
	testkit.Run(t, exec.Command("promtool", "check", "config", inRepository("dashboards/prometheus/prometheus.yml")))
	testkit.Run(t, exec.Command("promtool", "test", "rules", inRepository("dashboards/prometheus/rules_test.yml")))
}

// serve starts a replica's listener over a board, and returns its host:port.
func serve(t *testing.T, board *status.Board) string {
	t.Helper()
	return serveOptions(t, optionsOf(board))
}

func optionsOf(board *status.Board) web.Options {
	return web.Options{
		Listen: "127.0.0.1:0", Policy: policy.NewCurrent(policy.Default("shop")), Board: board, Decisions: oncall.NewDecisions(), History: history.New(), Metrics: telemetry.New(),
	}
}

func serveOptions(t *testing.T, options web.Options) string {
	t.Helper()
	replica, err := web.New(options)
	testkit.Must(t, err)
	ended := make(chan error)
	go func() { ended <- replica.Run(t.Context()) }()
	t.Cleanup(func() { testkit.Must(t, <-ended) })
	return strings.TrimPrefix(replica.URL(), "http://")
}

func TestTwoReplicasWithAwkwardKeys(t *testing.T) {
	t.Parallel()
	now, board := time.Now(), status.NewBoard()
	s := statustest.Hot("shop", now, now, "votes:1", 900)
	for _, key := range statustest.AwkwardKeys() {
		s.Keys[measure.Writes] = slices.Insert(s.Keys[measure.Writes], 0, statustest.Hot("shop", now, now, key, 900).Keys[measure.Writes][0])
	}
	// So that the panels of harm, cost and remedies have series too.
	costly, hot := statustest.Costly("shop", now.Add(-time.Minute), now), &s.Incidents[0]
	hot.Harm = &alert.Harm{Signal: alert.SignalCapacity, Usual: 0.2, Now: 1.9}
	s.Demands = []status.Demand{{ID: hot.ID, Rate: 1000, Absorbed: []alert.Absorption{{Action: "limit_key", Rate: 100}}}}
	s.Incidents, s.Groups, s.Keys[measure.Time] = append(s.Incidents, costly.Incidents...), costly.Groups, costly.Keys[measure.Time]
	s.Total[measure.Time], s.WorkKeys = costly.Total[measure.Time], costly.WorkKeys
	s.Expires = now.Add(time.Hour)
	board.Put(s)
	first := serve(t, board)
	lintMetrics(t, first)
	one, two := startPrometheus(t, first), startPrometheus(t, first, serve(t, board))
	two.await(query{Expr: "count(keyheat_build_info) == 2", Instant: true}, "", "")

	for _, q := range dashboardQueries(t) {
		if q.Instant = true; !strings.HasPrefix(q.Where, "hot-keys.json") || strings.HasSuffix(q.Where, "variable") {
			continue
		}
		if once, twice := values(one.await(q, ".*", "")), values(two.await(q, ".*", "")); !reflect.DeepEqual(once, twice) {
			t.Errorf("%s: one replica gives %v, and two give %v", q.Where, once, twice)
		}
		if !strings.HasSuffix(q.Where, "Top keys by writes") {
			continue
		}
		for _, key := range statustest.AwkwardKeys() {
			linked := phrase.Printable(key, 200)
			for _, r := range two.await(q, "p3", linked) {
				if !strings.HasPrefix(r.Metric["key"], linked) {
					t.Errorf("choosing the key %q shows %q", linked, r.Metric["key"])
				}
			}
		}
	}
}

// values returns each series' value by its labels.
func values(results []result) map[string]json.Number {
	byLabels := map[string]json.Number{}
	for _, r := range results {
		byLabels[fmt.Sprint(r.Metric)] = r.Value[1]
	}
	return byLabels
}

func TestFiguresShowNoDataOnceEveryReplicaHasDied(t *testing.T) {
	t.Parallel()
	watch := exec.Command(testkit.Binary(t), "watch", "--source", "shop", "--listen", testkit.FreeAddr(t))
	log, err := watch.StdinPipe()
	testkit.Must(t, err)
	replica := testkit.Start(t, watch)
	fmt.Fprintln(log, `{"key":"a"}`)
	prometheus := startPrometheus(t, watch.Args[len(watch.Args)-1])
	figures := slices.DeleteFunc(dashboardQueries(t), func(q query) bool { return !q.figure })
	for _, q := range figures {
		if !strings.HasSuffix(q.Where, "Hottest partition") { // it needs a capacity
			prometheus.await(q, ".*", "")
		}
	}
	replica.Kill()
	prometheus.await(query{Expr: "up == 0", Instant: true}, "", "")
	for _, q := range figures {
		results, _ := prometheus.ask(q, ".*", "")
		noReplicas := strings.HasSuffix(q.Where, "Replicas") && len(results) == 1 && results[0].Value[1] == "0"
		if len(results) > 0 && !noReplicas {
			t.Errorf("%s still shows %v", q.Where, results)
		}
	}
	if len(figures) < 8 {
		t.Errorf("there are only %d figures", len(figures))
	}
}
