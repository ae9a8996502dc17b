package production

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"sync"
	"testing"

	"github.com/keyheat/keyheat/internal/testkit"
)

var (
	seedFlag  = flag.Uint64("seed", 0, "run every case on this seed")
	seedsFlag = flag.Uint64("seeds", 0, "run every case on this many seeds")
	keepDir   = flag.String("keep", "", "write each run's records and policy to this `folder`")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // the model makes much garbage, and keeps little
	m.Run()
	if longForm() {
		allRuns.print(os.Stdout)
	}
}

func longForm() bool { return testkit.Long() || *seedFlag > 0 || *seedsFlag > 0 }

var firstSeed = sync.OnceValue(func() uint64 {
	switch {
	case *seedFlag > 0:
		return *seedFlag
	case !longForm():
		return 1
	case os.Getenv("CI") != "": // a change must not fail for a seed that its author never saw
		return 1
	}
	seed := 1 + rand.Uint64N(1_000_000)
	fmt.Printf("-seed %d repeats this run\n", seed)
	return seed
})

func onEachSeed(t *testing.T, run func(t *testing.T, seed uint64)) {
	if testkit.UnderRace() {
		t.Skip("too slow under -race, and a detector has no goroutines")
	}
	for i := range max(*seedsFlag, 1) {
		seed := firstSeed() + i
		t.Run(fmt.Sprint("seed_", seed), func(t *testing.T) { run(t, seed) })
	}
}
