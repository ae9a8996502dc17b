//go:build race

package virtualtime

import (
	"runtime"
	"sync"
)

var bubbles struct {
	sync.Mutex
	running, processorsBefore int
}

// guardTimers keeps to one processor while any bubble runs. In Go 1.26 a bubble's timers share one context in the race detector,
// which crashes if two fire at once: https://go.dev/issue/78156. It still finds races, since it goes by ordering and not by overlap.
func guardTimers() (release func()) {
	bubbles.Lock()
	defer bubbles.Unlock()
	if bubbles.running++; bubbles.running == 1 {
		bubbles.processorsBefore = runtime.GOMAXPROCS(1)
	}
	return func() {
		bubbles.Lock()
		defer bubbles.Unlock()
		if bubbles.running--; bubbles.running == 0 {
			runtime.GOMAXPROCS(bubbles.processorsBefore)
		}
	}
}
