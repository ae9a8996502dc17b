package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/command/demo"
	"github.com/keyheat/keyheat/internal/testkit"
)

func TestTheDemoDiagnosesEachScenario(t *testing.T) {
	t.Parallel()
	want := map[string]string{
		"viral-product": "hot_key product: campaign evidence",
		"mitigated":     "hot_key item: campaign evidence, mitigated",
		"likes-counter": "hot_key likes:post: deploy evidence",
		"stampede":      "stampede page:home invalidation evidence",
		"giant-tenant":  "hot_partition  import evidence",
		"mass-expiry":   "mass_expiry  deploy timing",
		"costly-key":    "hot_key leaderboard flag evidence",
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
				verdict := fmt.Sprint(in.Kind, " ", strings.TrimRight(in.Key, "0123456789"), " ", in.Changes[0].Kind, " ", in.Changes[0].Link)
				if in.Mitigated {
					verdict += ", mitigated"
				}
				seen = append(seen, verdict)
				if verdict == want[scenario] {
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

// A replay shows the whole scene, to its end, without the wait.
func TestTheDemoPagesTheCostlyKeyAndNotThePopularOne(t *testing.T) {
	keyheat, policy := testkit.Binary(t), filepath.Join(testkit.Root(), "internal", "command", "demo", "policy.yaml")
	for seed := range uint64(3) {
		ranks, start := demo.NewRanks(seed), time.Date(2026, 5, 4, 12, 0, 0, 0, time.UTC)
		var lines [][]byte
		for second := range 48 {
			lines = append(lines, ranks.Log(start.Add(time.Duration(second)*time.Second), time.Second, 19 <= second && second < 34)...)
		}
		log := testkit.WriteFile(t, "ranks.jsonl", string(bytes.Join(lines, []byte("\n"))))
		replay := exec.Command(keyheat, "replay", "--config", policy, "--source", "ranks", "--output", "json", log)
		replay.Env = append(os.Environ(), "BROKER=127.0.0.1:9092")
		output, err := replay.Output()
		testkit.Must(t, err)
		var last alert.Incident
		for line := range bytes.Lines(output) {
			var in alert.Incident
			testkit.Must(t, json.Unmarshal(line, &in))
			if in.Key != demo.CostlyKey || in.Severity != alert.Page || (last.ID != "" && in.ID != last.ID) {
				t.Errorf("seed %d: want one page for %s alone, got %s", seed, demo.CostlyKey, line)
			}
			last = in
		}
		if last.State != alert.Resolved {
			t.Errorf("seed %d: no incident fired and resolved:\n%s", seed, output)
		}
	}
}
