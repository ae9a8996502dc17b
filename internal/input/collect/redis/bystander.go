package redis

import (
	"slices"
	"sync"
	"time"

	"github.com/keyheat/keyheat/internal/input/collect"
)

const (
	// There is harm if this share of the recent probes, and at least so many, fail or wait this much longer than a round trip.
	harmedShare, leastHarmed = 0.05, 3
	harmfulWait              = 10 * time.Millisecond
	recently                 = 3 * time.Second

	maxProbesKept = 1000
)

// A bystander keeps a node's latest probes, by which its polls tell whether to look closer.
type bystander struct {
	mutex  sync.Mutex
	probes []collect.Probe // the oldest first
}

// harm is what the recent probes say.
type harm struct {
	found bool
	storm bool          // of evictions, which is harm that they do not show
	round time.Duration // how long the server takes to get round to a client, in all but the worst tenth
}

func (b *bystander) note(probes []collect.Probe) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.probes = append(b.probes, probes...)
	b.probes = b.probes[max(len(b.probes)-maxProbesKept, 0):]
}

func (b *bystander) harm(now time.Time) (h harm) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	var (
		waits  []time.Duration
		harmed int
	)
	for _, probe := range b.probes {
		if now.Sub(probe.At) > recently {
			continue
		}
		if waits = append(waits, probe.Waited); probe.Failed || probe.Waited >= harmfulWait {
			harmed++
		}
	}
	if harmed >= leastHarmed && float64(harmed) >= harmedShare*float64(len(waits)) {
		slices.Sort(waits)
		h = harm{found: true, round: waits[len(waits)*9/10]}
	}
	return h
}
