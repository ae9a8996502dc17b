package main

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/demo"
	"github.com/keyheat/keyheat/internal/testkit"
)

func TestTheDemoDiagnosesEachScenario(t *testing.T) {
	want := map[string]string{
		"viral-product": "hot_key product: campaign evidence",
		"likes-counter": "hot_key likes:post: deploy evidence",
		"stampede":      "stampede page:home invalidation evidence",
		"giant-tenant":  "hot_partition  import evidence",
		"mass-expiry":   "mass_expiry  deploy timing",
	}
	// The demos run side by side, as they spend their time waiting.
	keyheat, demos := testkit.Binary(t), map[string]*testkit.Process{}
	for _, scenario := range demo.Scenarios() {
		demos[scenario] = testkit.Start(t, exec.Command(keyheat, "demo", "--scenario", scenario, "--output", "json", "--listen", "127.0.0.1:0"))
	}
	for scenario, process := range demos {
		process.Await(func() error {
			var seen []string
			for line := range strings.Lines(process.Stdout()) {
				var in alert.Incident
				if json.Unmarshal([]byte(line), &in) != nil || len(in.Changes) == 0 {
					continue
				}
				seen = append(seen, fmt.Sprint(in.Kind, " ", strings.TrimRight(in.Key, "0123456789"), " ", in.Changes[0].Kind, " ", in.Changes[0].Link))
				if seen[len(seen)-1] == want[scenario] {
					return nil
				}
			}
			return fmt.Errorf("%s gave %q, want %q", scenario, seen, want[scenario])
		})
		if code := process.Stop(); code != 0 || !strings.Contains(process.Stderr(), "Status page: http://127.0.0.1:") {
			t.Errorf("%s exited with %d after:\n%s", scenario, code, process.Stderr())
		}
	}
}
