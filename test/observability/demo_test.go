//go:build integration

package observability

import (
	"html"
	"os/exec"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/internal/testkit"
)

// The demo's incidents are brief, so each check here also holds once one has resolved.
func TestDemo(t *testing.T) {
	t.Parallel()
	addr := testkit.FreeAddr(t)
	demo := testkit.Start(t, exec.Command(testkit.Binary(t), "demo", "--listen", addr, "--scenario", "likes-counter"))
	demo.AwaitListening(addr)
	prometheus := startPrometheus(t, addr)
	hot := prometheus.await(query{Where: "rules", Expr: `ALERTS{alertname="KeyheatIncident",kind="hot_key",owner="social"}`}, "", "")[0].Metric
	lintMetrics(t, addr)

	page := testkit.Run(t, chromium(t, "--dump-dom", "http://"+addr))
	_, card, _ := strings.Cut(page, `id="incident-`+hot["id"]+`"`)
	if headline, _, _ := strings.Cut(card, "</summary>"); !strings.Contains(headline, "Hot key <code>"+html.EscapeString(hot["key"])+"</code>") {
		t.Errorf("Chromium finds no incident for %v in %s", hot, page)
	}

	for _, q := range dashboardQueries(t) {
		prometheus.await(q, ".*", "")
		if strings.HasSuffix(q.Where, "Top keys by writes") || strings.HasSuffix(q.Where, "Keys in incidents") {
			prometheus.await(q, hot["partition"], hot["key"]) // as an alert's link asks
		}
	}
}
