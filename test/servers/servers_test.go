//go:build integration

package servers

import (
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/logtest"
)

const ticksASecond = 10

// pace calls tick ten times a second until it returns false. A starved machine
// loses ticks rather than making them up in a burst, which would be a hot spot of its own.
func pace(tick func(n int) bool) {
	ticker := time.NewTicker(time.Second / ticksASecond)
	defer ticker.Stop()
	for n := 0; tick(n); n++ {
		<-ticker.C
	}
}

func replay(t *testing.T, keyheat string, args ...string) []alert.Incident {
	t.Helper()
	return logtest.Updates(t, testkit.Run(t, exec.Command(keyheat, append([]string{"replay", "--output", "json"}, args...)...)))
}

func isPage(update alert.Incident) bool { return update.Severity == alert.Page }

// onlyPage returns the update that would wake someone, and fails if there is
// none or another incident pages too.
func onlyPage(t *testing.T, all []alert.Incident) alert.Incident {
	t.Helper()
	first := slices.IndexFunc(all, isPage)
	if first < 0 {
		t.Fatalf("no page among %d updates", len(all))
	}
	for _, update := range all {
		if isPage(update) && update.ID != all[first].ID {
			t.Fatalf("two incidents paged:\n%s\n%s", all[first].Summary, update.Summary)
		}
	}
	t.Log(all[first].Summary)
	return all[first]
}

func wantRemedy(t *testing.T, page alert.Incident, action string) {
	t.Helper()
	if !slices.ContainsFunc(page.Remedies, func(r alert.Remedy) bool { return r.Action == action }) {
		t.Errorf("%s is not among the remedies: %+v", action, page.Remedies)
	}
}
