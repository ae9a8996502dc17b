//go:build integration

package stores

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/keyheat/keyheat/internal/collect"
	"github.com/keyheat/keyheat/internal/testkit"
)

// cpuSeconds is what a process's main thread has used.
func cpuSeconds(b *testing.B, pid int) (seconds float64) {
	stats, err := os.ReadFile(filepath.Join("/proc", fmt.Sprint(pid), "schedstat"))
	testkit.Must(b, err)
	_, err = fmt.Sscan(string(stats), &seconds)
	testkit.Must(b, err)
	return seconds / float64(time.Second)
}

// BenchmarkRedisCost gives a saturated server's CPU for each command, with a guest over without. Each
// round measures one between two of the other, since the machine drifts by more than a collector costs.
func BenchmarkRedisCost(b *testing.B) {
	slotStats := []string{"--cluster-enabled", "yes", "--cluster-slot-stats-enabled", "yes"}
	collector := func(flags ...string) func(*testing.B, *redisServer) *testkit.Process {
		return func(b *testing.B, s *redisServer) *testkit.Process {
			return watch(b, append(flags, s.url())...).Process
		}
	}
	monitor := func(b *testing.B, s *redisServer) *testkit.Process {
		cmd := exec.Command("redis-cli", "-p", s.port, "monitor")
		cmd.Stdout = io.Discard
		return testkit.Start(b, cmd)
	}
	for _, c := range []struct {
		name, program string
		settings      []string
		guest         func(*testing.B, *redisServer) *testkit.Process
	}{
		{"nobody", redis8, nil, func(b *testing.B, _ *redisServer) *testkit.Process { return testkit.Start(b, exec.Command("true")) }},
		{"HOTKEYS", redis8, nil, collector()},
		{"logs", valkey, nil, collector()},
		{"slots", valkey, slotStats, collector()},
		{"bursts", valkey, nil, collector("--monitor")},
		{"MONITOR", redis8, nil, monitor},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := startRedis(b, c.program, c.settings...)
			if c.settings != nil {
				s.do("cluster addslotsrange 0 5460")
				s.do("config set cluster-require-full-coverage no")
				s.await("cluster info", "cluster_state:ok")
			}
			testkit.Start(b, exec.Command("redis-benchmark", "-p", s.port, "-c", "50", "-P", "16", "-r", "100000", "-n", "2000000000", "-q", "get", "{b}__rand_int__"))
			perCommand := func() float64 {
				time.Sleep(collect.Period + collect.Period/4) // for a session to begin or to end
				cpu, calls := cpuSeconds(b, s.process.PID()), s.calls("get")
				time.Sleep(2 * collect.Period)
				return (cpuSeconds(b, s.process.PID()) - cpu) / float64(s.calls("get")-calls)
			}
			var ratios []float64
			before := perCommand()
			for b.Loop() {
				guest := c.guest(b, s)
				with := perCommand()
				guest.Kill()
				after := perCommand()
				ratios, before = append(ratios, 2*with/(before+after)), after
			}
			slices.Sort(ratios)
			b.ReportMetric(ratios[len(ratios)/4], "lower-quartile")
			b.ReportMetric(ratios[len(ratios)/2], "median")
			b.ReportMetric(ratios[3*len(ratios)/4], "upper-quartile")
		})
	}
}

// BenchmarkPostgresCost gives the CPU of keyheat's session, as a share of pgbench's sessions'.
func BenchmarkPostgresCost(b *testing.B) {
	s := startPostgres(b)
	testkit.Run(b, s.pgbench("--initialize", "--scale", "20", "--quiet"))
	s.do("postgres", "GRANT SELECT ON ALL TABLES IN SCHEMA public TO keyheat")
	conn := s.connect(b, "postgres")
	defer conn.Close(context.Background())
	cpuOf := func(b *testing.B, application string) (seconds float64) {
		var pids []int
		testkit.Must(b, conn.QueryRow(b.Context(), "SELECT array_agg(pid) FROM pg_stat_activity WHERE application_name = $1", application).Scan(&pids))
		for _, pid := range pids {
			seconds += cpuSeconds(b, pid)
		}
		return seconds
	}
	for name, script := range map[string]string{"plain": "--builtin=tpcb-like", "contended": "--file=" + testkit.WriteFile(b, "hot.sql", oneContendedRow)} {
		b.Run(name, func(b *testing.B) {
			testkit.Start(b, s.pgbench("--no-vacuum", "--client", "16", "--time", "3600", script))
			watch(b, s.url("postgres"))
			time.Sleep(2 * collect.Period)
			own, others := cpuOf(b, "keyheat"), cpuOf(b, "pgbench")
			for b.Loop() {
				time.Sleep(2 * collect.Period)
			}
			own, others = cpuOf(b, "keyheat")-own, cpuOf(b, "pgbench")-others
			b.ReportMetric(100*own/others, "%-of-pgbench")
			b.ReportMetric(100*own/b.Elapsed().Seconds(), "%-of-a-core")
		})
	}
}
