package bench

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/kafkatest"
)

// BenchmarkCores reads a backlog from a broker in memory, which leaves nearly all of the CPU to the replica.
func BenchmarkCores(b *testing.B) {
	const records = 10_000_000
	r, t := newRigOn(b, kafkatest.InMemory(b)), newTraffic(64)
	r.fill("zipf", records, liveRate, t, func(int) int { return t.nextKey() })
	var one, two, peaks []float64
	for range rounds {
		onOne, _ := r.rate("zipf", records, 1)
		onTwo, _ := r.rate("zipf", records, 2)
		_, cost := r.rate("zipf", records, 16)
		one, two, peaks = append(one, onOne), append(two, onTwo), append(peaks, cost.peakMiB)
	}
	row("one replica's records a second, on 2 cores", "itself on 1", "%.2f times (%.2fM, %.2fM); %.0f MiB with GOMAXPROCS at 16",
		median(two)/median(one), median(two)/1e6, median(one)/1e6, median(peaks))
}

// rate returns the records a second between a replica's first flush that had any, and the last before the topic ran out.
func (r *rig) rate(topic string, records float64, cores int) (float64, usage) {
	listen := testkit.FreeAddr(r)
	command := r.replica(r.groupAtStart(topic), topic, listen, "")
	command.Env = append(os.Environ(), fmt.Sprint("GOMAXPROCS=", cores))
	var first, last struct {
		counted float64
		at      time.Time
	}
	cost, _ := usageOf(r.B, command, func(replica *testkit.Process) {
		defer replica.Stop()
		for ; !replica.Exited(); time.Sleep(50 * time.Millisecond) {
			counted := valueOf(scrape(listen), `keyheat_records_total{source="shop"}`, 0)
			if counted >= records {
				return
			}
			if counted > last.counted {
				last.counted, last.at = counted, time.Now()
			}
			if first.counted == 0 {
				first = last
			}
		}
		r.Fatal("the replica has ended")
	})
	return (last.counted - first.counted) / last.at.Sub(first.at).Seconds(), cost
}
