//go:build integration

package observability

import (
	"html"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/internal/testkit"
)

type scenario struct{ name, source string }

var costly, mitigated = scenario{"costly-key", "ranks"}, scenario{"mitigated", "catalog"}

// scenarioFor names the one that fills a panel, if the likes counter does not.
func scenarioFor(q query) scenario {
	switch {
	case strings.Contains(q.Expr, "keyheat_incident_absorbed_rate"):
		return mitigated
	case strings.HasSuffix(q.Where, "Harm: latency"):
		return costly
	}
	return scenario{}
}

func scrapeDemo(t *testing.T, name string) (addr string, prometheus server) {
	addr = testkit.FreeAddr(t)
	testkit.Start(t, exec.Command(testkit.Binary(t), "demo", "--listen", addr, "--scenario", name)).AwaitListening(addr)
	return addr, startPrometheus(t, addr)
}

// The demo's incidents are brief, so each check here also holds once one has resolved.
func TestDemo(t *testing.T) {
	t.Parallel()
	addr, prometheus := scrapeDemo(t, "likes-counter")
	others := map[scenario]server{}
	for _, other := range []scenario{costly, mitigated} {
		_, others[other] = scrapeDemo(t, other.name)
	}
	hot := prometheus.await(query{Where: "rules", Expr: `ALERTS{alertname="KeyheatIncident",kind="hot_key",owner="social"}`}, "", "")[0].Metric
	lintMetrics(t, addr)

	response, err := http.Get("http://" + addr)
	testkit.Must(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	testkit.Must(t, err)
	_, card, _ := strings.Cut(string(page), `id="incident-`+hot["id"]+`"`)
	if headline, _, _ := strings.Cut(card, "</summary>"); !strings.Contains(headline, "Hot key ") || !strings.Contains(headline, "<code>"+html.EscapeString(hot["key"])+"</code>") {
		t.Errorf("the page has no incident for %v: %s", hot, page)
	}

	for _, q := range dashboardQueries(t) {
		if other := scenarioFor(q); other.name != "" {
			q.Expr = strings.ReplaceAll(q.Expr, "$source", other.source)
			others[other].await(q, ".*", "")
			continue
		}
		prometheus.await(q, ".*", "")
		if strings.HasSuffix(q.Where, "Top keys by writes") || strings.HasSuffix(q.Where, "Keys in incidents") {
			prometheus.await(q, hot["partition"], hot["key"]) // as an alert's link asks
		}
	}
}
