package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/summary/eventtime"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

// These runs are many times as long as those of keyheat's own faults.
const seedsPerSenderSeed = 20

// The senders misbehave while one key stays hot, and keyheat has its own faults meanwhile.
func TestSeededSendersSplitNoIncident(t *testing.T) {
	first, last := seedRange(seedsPerSenderSeed)
	for seed := first; seed <= last; seed++ {
		if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { virtualtime.Test(t, func(t *testing.T) { runSenders(t, seed) }) }) {
			t.Fatalf("to run it again: go test ./internal/detect/simulation -run SeededSenders -seed %d", seed)
		}
	}
}

func runSenders(t *testing.T, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 4))
	seconds := func(least, most int) time.Duration { return time.Duration(least+random.IntN(most-least+1)) * second }
	w := newWorld(t, settings{detect: "resolve_after: 10s, partial_after: 2s", notify: toWebhook, kafkaPartitions: kafkaPartitionCount << random.IntN(4)}, 1+random.IntN(3))
	w.random = random
	hosts := 2 + random.IntN(5)
	away := span{from: seconds(20, 25)}
	away.to = away.from + seconds(5, 45)
	f := w.newFleet(hosts, 60/hosts, span{from: 5 * second})
	lost, healthCheck := random.IntN(4) == 0, random.IntN(2) == 0
	for i := range f.hosts {
		if lost {
			f.hosts[i].loses = away
			continue
		}
		f.hosts[i].buffers = away
		away.to += seconds(0, 6)
	}
	f.hot.to = away.to + 5*second
	slowClock := random.IntN(2) == 0
	t.Logf("lost %v, health check %v, slow clock %v, hosts %+v", lost, healthCheck, slowClock, f.hosts)

	var slow uint64
	var hidden bool // a backlog went into a Kafka partition that could not be read, and that had already passed its windows
	w.runUntil(f.hot.to+50*second, func() {
		f.traffic()
		if healthCheck {
			f.healthCheck()
		}
		if slowClock && w.now() >= 10*second {
			w.send(int(w.now()/(3*second))%len(w.kafkaPartitions), 0, message{at: time.Now().Add(-10 * minute), key: "elsewhen"})
			slow++
		}
		if w.between(10*second, f.hot.to) && random.IntN(12) == 0 {
			w.strike()
		}
		returning := slices.ContainsFunc(f.hosts[1:], func(h host) bool { return w.between(h.buffers.to, h.buffers.to+second) })
		hidden = hidden || (returning && slices.ContainsFunc(w.kafkaPartitions, func(l kafkaPartition) bool { return l.speed < unlimited }))
	})
	updates := w.about("hot")
	end := updates[len(updates)-1]
	if end.ID != updates[0].ID || end.State != alert.Resolved || end.EndedAt.Sub(w.began) != f.hot.to {
		w.Errorf("the story is %q, and ends with %s", w.story(), end.text)
	}
	w.settle()
	if late := w.rejected[eventtime.Late] - slow; late*100 >= w.sent && !hidden {
		w.Errorf("%d of %d records were late", late, w.sent)
	}
}
