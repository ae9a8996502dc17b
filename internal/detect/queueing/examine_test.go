package queueing

import (
	"flag"
	"fmt"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/keyheat/keyheat/internal/testkit"
)

var (
	seeds   = flag.Uint64("seeds", 0, "run each case on every shape that suits it, with this many seeds")
	stalled = flag.Bool("stalled", false, "stall a Kafka partition throughout each case's trouble")
	keepDir = flag.String("keep", "", "write each run's records and policy to this `folder`")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // the model makes much garbage, and keeps little
	m.Run()
}

// examine runs a case on the first of the chosen shapes, in the long form on each of them, and with -seeds on all.
func examine(t *testing.T, all, chosen []shape, stage func(*world)) {
	t.Parallel()
	switch {
	case *seeds > 0:
		chosen = all
	case testkit.UnderRace(): // many times slower, and a detector has no goroutines
		chosen = slices.DeleteFunc(chosen, func(s shape) bool { return s.name != api3.name })
	case !testkit.Long():
		chosen = chosen[:1]
	}
	if len(chosen) == 0 {
		t.Skip("too slow under -race")
	}
	for _, s := range chosen {
		for seed := range max(*seeds, 1) {
			t.Run(fmt.Sprint(s.name, "/", seed), func(t *testing.T) {
				t.Parallel()
				stage(newWorld(t, s, seed))
			})
		}
	}
}

func on(chosen ...shape) []shape { return chosen }
