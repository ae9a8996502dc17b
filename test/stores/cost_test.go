//go:build integration

package stores

import (
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/internal/input/collect"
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

// meterCommands returns what gives the CPU of each command from now on.
func meterCommands(b *testing.B, s *redisServer) (perCommand func() float64) {
	cpu, calls := cpuSeconds(b, s.process.PID()), s.calls("get")
	return func() float64 { return (cpuSeconds(b, s.process.PID()) - cpu) / float64(s.calls("get")-calls) }
}

// guestSeconds is the time of all commands but the load's, by the server's own count.
func (s *redisServer) guestSeconds() (seconds float64) {
	for line := range strings.Lines(s.do("info commandstats")) {
		name, stats, _ := strings.Cut(line, ":")
		var calls, micros float64
		_, err := fmt.Sscanf(stats, "calls=%f,usec=%f", &calls, &micros)
		if err == nil && name != "cmdstat_get" {
			seconds += micros / 1e6
		}
	}
	return seconds
}

// saturate gives a cluster's node the slots of one in three. A harmful load makes each request wait for 75,000 others.
func (s *redisServer) saturate(clustered, harmful bool) {
	if clustered {
		s.do("cluster addslotsrange 0 5460")
		s.do("config set cluster-require-full-coverage no")
		s.await("cluster info", "cluster_state:ok")
	}
	if harmful {
		s.flood(500, 150, "get {b}__rand_int__")
	} else {
		s.flood(50, 16, "get {b}__rand_int__")
	}
}

// BenchmarkRedisCost gives a busy server's CPU for each command, with a guest over without. The machine
// drifts by more than a collector costs, so two servers run at once, and take turns to have the guest.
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
		{"harm/Redis7", oldRedis, nil, collector()},
		{"harm/Redis8", redis8, nil, collector()},
		{"harm/Valkey", valkey, nil, collector()},
		{"MONITOR", redis8, nil, monitor},
	} {
		b.Run(c.name, func(b *testing.B) {
			harmful, warmUp, length := strings.HasPrefix(c.name, "harm/"), 2*collect.Period, 2*collect.Period
			if harmful {
				warmUp, length = 0, 25*time.Second // for the first burst and its rest
			}
			var twins [2]*redisServer
			for i := range twins {
				twins[i] = startRedis(b, c.program, c.settings...)
				twins[i].saturate(c.settings != nil, harmful)
			}
			var ratios, inCommands []float64
			var bursts int
			for b.Loop() {
				ratio := 1.0
				for i, host := range twins {
					guest := c.guest(b, host)
					time.Sleep(warmUp) // for its session to begin, and the other's to end
					with, without := meterCommands(b, host), meterCommands(b, twins[1-i])
					cpu, own := cpuSeconds(b, host.process.PID()), host.guestSeconds()
					bursts -= host.calls("monitor")
					time.Sleep(length)
					bursts += host.calls("monitor")
					ratio *= math.Sqrt(with() / without())
					inCommands = append(inCommands, (host.guestSeconds()-own)/(cpuSeconds(b, host.process.PID())-cpu))
					guest.Kill()
				}
				ratios = append(ratios, ratio)
			}
			slices.Sort(ratios)
			slices.Sort(inCommands)
			b.ReportMetric(100*inCommands[len(inCommands)/2], "%-in-its-commands")
			b.ReportMetric(float64(bursts)/float64(len(inCommands))/length.Minutes(), "bursts/min")
			b.ReportMetric(ratios[len(ratios)/4], "lower-quartile")
			b.ReportMetric(ratios[len(ratios)/2], "median")
			b.ReportMetric(ratios[3*len(ratios)/4], "upper-quartile")
		})
	}
}
