//go:build integration

package stores

import (
	"flag"
	"fmt"
	"os/exec"
	"testing"

	"golang.org/x/sync/semaphore"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/logtest"
)

const quickly = "detect: {resolve_after: 3s, no_data_after: 4s}"

func TestMain(m *testing.M) {
	// These tests mostly wait, and take turns to saturate a server.
	if err := flag.Set("test.parallel", "20"); err != nil {
		panic(err)
	}
	m.Run()
}

var cores = semaphore.NewWeighted(2)

// takeCores keeps other tests' load away until this one has ended, and its own load with it.
func takeCores(t *testing.T, count int64) {
	testkit.Must(t, cores.Acquire(t.Context(), count))
	t.Cleanup(func() { cores.Release(count) })
}

func keyheat(t testing.TB, args ...string) *exec.Cmd { return exec.Command(testkit.Binary(t), args...) }

// A watcher is one `keyheat watch`.
type watcher struct {
	*testkit.Process
	t testing.TB
}

func watch(t testing.TB, args ...string) *watcher {
	t.Helper()
	w := &watcher{testkit.Start(t, keyheat(t, append([]string{"watch", "--output", "json", "--listen", "127.0.0.1:0"}, args...)...)), t}
	w.AwaitOutput("Watching")
	return w
}

func policyFile(t testing.TB, collect, more string) string {
	return testkit.WriteFile(t, "keyheat.yaml", fmt.Sprintf("sources: [{name: store, collect: {%s}}]\n%s", collect, more))
}

func (w *watcher) updates() []alert.Incident { return logtest.Updates(w.t, w.Stdout()) }

func (w *watcher) await(what string, match func(alert.Incident) bool) (found alert.Incident) {
	w.t.Helper()
	w.Await(func() error {
		for _, found = range w.updates() {
			if match(found) {
				return nil
			}
		}
		return fmt.Errorf("no update %s", what)
	})
	return found
}

func (w *watcher) firstPage() alert.Incident {
	w.t.Helper()
	page := w.await("pages", func(in alert.Incident) bool { return in.Severity == alert.Page })
	w.t.Log(wording.Text(&page))
	return page
}

// requireOnly fails unless the first page names the key, and no update names another.
func (w *watcher) requireOnly(key string) alert.Incident {
	w.t.Helper()
	page := w.firstPage()
	if page.Kind != alert.HotKey || page.Key != key {
		w.t.Errorf("the first page is %q, want hot key %s", page.Summary, key)
	}
	for _, update := range w.updates() {
		if update.Key != "" && update.Key != key {
			w.t.Errorf("another key is named: %s", update.Summary)
		}
	}
	return page
}

// finish runs a command to its end, and returns all that it printed.
func finish(t *testing.T, wantCode int, args ...string) string {
	t.Helper()
	return testkit.RunToExit(t, keyheat(t, args...), wantCode)
}
