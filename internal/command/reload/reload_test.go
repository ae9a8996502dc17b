package reload_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/keyheat/keyheat/internal/command/reload"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/telemetry"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

func withCapacity(requests int) string {
	return fmt.Sprintf("sources: [{name: shop, capacity: {requests: %d}}]\n", requests)
}

// A process has its policy mounted as Kubernetes mounts a ConfigMap.
type process struct {
	*testing.T
	*reload.Reloader
	folder   string
	versions int
	current  *policy.Current
	metrics  *telemetry.Metrics
	hangups  chan os.Signal
	vetoes   atomic.Bool
}

func run(t *testing.T, test func(*process)) {
	virtualtime.Test(t, func(t *testing.T) {
		p := &process{T: t, folder: t.TempDir(), metrics: telemetry.New(), hangups: make(chan os.Signal)}
		p.mount(withCapacity(1000))
		testkit.Must(t, os.Symlink("..data/keyheat.yaml", p.path()))
		load := func() (*policy.Policy, error) { return policy.Load(p.path()) }
		first, err := load()
		testkit.Must(t, err)
		p.current = policy.NewCurrent(first)
		p.Reloader = reload.New(reload.Options{
			Path: p.path(), Policy: p.current, Load: load, Vet: p.vet, Fixed: []string{"kafka", "listen"}, Metrics: p.metrics, Log: slog.New(slog.DiscardHandler),
		})
		go p.Reloader.Run(t.Context(), p.hangups)
		p.expect(1000, "")
		test(p)
	})
}

func (p *process) path() string { return filepath.Join(p.folder, "keyheat.yaml") }

func (p *process) vet(context.Context, *policy.Policy) error {
	if p.vetoes.Load() {
		return errors.New("missing ACL")
	}
	return nil
}

func (p *process) mount(text string) {
	p.versions++
	version, link := filepath.Join(p.folder, fmt.Sprint("..", p.versions)), filepath.Join(p.folder, "..data")
	testkit.Must(p.T, errors.Join(
		os.Mkdir(version, 0o700), os.WriteFile(filepath.Join(version, "keyheat.yaml"), []byte(text), 0o600),
		os.Symlink(version, link+"_tmp"), os.Rename(link+"_tmp", link)))
}

// expect waits two seconds for this capacity to be in force, with this problem.
func (p *process) expect(capacity float64, problem string) {
	p.Helper()
	time.Sleep(2 * time.Second)
	synctest.Wait()
	inForce, s := p.current.Get(), p.Status()
	if got := inForce.Sources[0].Capacity.Requests; got != capacity || s.Hash != inForce.Hash || !strings.Contains(s.Error, problem) || (problem == "") != (s.Error == "") {
		p.Errorf("want %v and %q, got %v and %+v", capacity, problem, got, s)
	}
}

func (p *process) expectReloads(accepted, refused float64) {
	p.Helper()
	count := func(result string) float64 { return testutil.ToFloat64(p.metrics.Reloads.WithLabelValues(result)) }
	if count("accepted") != accepted || count("refused") != refused {
		p.Errorf("%v were accepted and %v refused, want %v and %v", count("accepted"), count("refused"), accepted, refused)
	}
}

func TestABadFileKeepsTheOldPolicyUntilItIsMended(t *testing.T) {
	run(t, func(p *process) {
		p.mount(withCapacity(2000))
		p.expect(2000, "")
		for text, problem := range map[string]string{withCapacity(-1): "line 1: sources.0.capacity.requests", "": "at least one source", "sources: [": "line 1"} {
			p.mount(text)
			p.expect(2000, problem)
		}
		p.mount(withCapacity(2000))
		p.expect(2000, "")
		testkit.Must(t, os.Remove(p.path()))
		p.expect(2000, "no such file")
		testkit.Must(t, os.WriteFile(p.path(), []byte(withCapacity(30)), 0o600))
		p.expect(30, "")
		p.expectReloads(2, 4)
	})
}

func TestAHangupReadsAFileThatLooksUnchanged(t *testing.T) {
	run(t, func(p *process) {
		info, err := os.Stat(p.path())
		testkit.Must(t, errors.Join(err, os.WriteFile(p.path(), []byte(withCapacity(2000)), 0o600), os.Chtimes(p.path(), info.ModTime(), info.ModTime())))
		p.expect(1000, "")
		p.hangups <- syscall.SIGHUP
		p.expect(2000, "")
		p.hangups <- syscall.SIGHUP
		p.expect(2000, "")
		p.expectReloads(1, 0)
	})
}

func TestAFileThatIsBeingWrittenIsLeftAlone(t *testing.T) {
	run(t, func(p *process) {
		for size := range len(withCapacity(2000)) + 1 {
			testkit.Must(t, os.WriteFile(p.path(), []byte(withCapacity(2000)[:size]), 0o600))
			time.Sleep(300 * time.Millisecond)
		}
		p.expect(2000, "")
		p.expectReloads(1, 0)
	})
}

func TestKeysNeedARestartUntilTheyAreBackAsTheyWere(t *testing.T) {
	run(t, func(p *process) {
		for capacity, c := range []struct {
			more string
			want []string
		}{
			{"listen: ':80'\nkafka: {group: other}", []string{"kafka.group", "listen"}},
			{"listen: ':80'", []string{"listen"}},
			{"", nil},
		} {
			p.mount(withCapacity(capacity) + c.more)
			p.expect(float64(capacity), "")
			if got := p.Status().NeedsRestart; !slices.Equal(got, c.want) {
				t.Errorf("with %q, %q need a restart", c.more, got)
			}
		}
	})
}

func TestAVetoedPolicyIsTakenUpOnceItWouldWork(t *testing.T) {
	run(t, func(p *process) {
		p.vetoes.Store(true)
		p.mount(withCapacity(2000))
		time.Sleep(5 * time.Minute)
		p.expect(1000, "missing ACL")
		p.vetoes.Store(false)
		time.Sleep(30 * time.Second)
		p.expect(2000, "")
		p.expectReloads(1, 1)
	})
}

func TestAChangedNodesFileIsReloaded(t *testing.T) {
	run(t, func(p *process) {
		nodes := func(port int) {
			line := fmt.Sprintf("%s 10.0.0.1:%d@1 master - 0 0 1 connected 0-16383\n", strings.Repeat("a", 40), port)
			testkit.Must(t, os.WriteFile(filepath.Join(p.folder, "nodes.txt"), []byte(line), 0o600))
		}
		nodes(700)
		p.mount("sources: [{name: shop, store: redis-cluster, nodes_file: nodes.txt}]")
		p.expect(0, "")
		nodes(7001)
		p.expect(0, "")
		p.expectReloads(2, 0)
	})
}
