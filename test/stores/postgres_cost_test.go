//go:build integration

package stores

import (
	"context"
	"testing"
	"time"

	"github.com/keyheat/keyheat/internal/input/collect"
	"github.com/keyheat/keyheat/internal/testkit"
)

// BenchmarkPostgresCost gives the CPU of keyheat's sessions, as a share of pgbench's sessions'.
func BenchmarkPostgresCost(b *testing.B) {
	s := startPostgres(b)
	testkit.Run(b, s.pgbench("--initialize", "--scale", "20", "--quiet"))
	s.do("postgres", "GRANT SELECT ON ALL TABLES IN SCHEMA public TO keyheat; GRANT pg_read_all_stats TO keyheat")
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
