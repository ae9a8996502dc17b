package redis

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/keyheat/keyheat/internal/input/collect"
)

const (
	// There is harm if this share of the recent probes, and at least so many, fail or wait this much longer than is usual.
	harmedShare, leastHarmed = 0.05, 3
	harmfulWait              = 10 * time.Millisecond
	recently                 = 3 * time.Second

	maxProbesKept = 1000
	// A round trip that has been longer for all this time is the usual one.
	usualKeptFor = 10 * time.Minute
	// Some probes only stand for those that a wait held back. Among this many, one has had a whole round trip.
	leastProbesToLearn = 5
)

// A bystander keeps a node's latest probes, by which its polls tell whether to look closer.
type bystander struct {
	mutex  sync.Mutex
	probes []collect.Probe // the oldest first

	// Only polls use these.
	usual    time.Duration // the longest wait of the quietest poll
	learntAt time.Time
}

// harm is what the recent probes say.
type harm struct {
	found bool
	round time.Duration // how long the server takes to get round to a client, in all but the worst tenth
}

func (b *bystander) note(probes []collect.Probe) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.probes = append(b.probes, probes...)
	b.probes = b.probes[max(len(b.probes)-maxProbesKept, 0):]
}

// waitsSince gives the waits of the probes that were served, the shortest first, and counts the others.
func (b *bystander) waitsSince(from time.Time) (waits []time.Duration, failed int) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for _, probe := range b.probes {
		switch {
		case probe.At.Before(from):
		case probe.Failed:
			failed++
		default:
			waits = append(waits, probe.Waited)
		}
	}
	slices.Sort(waits)
	return waits, failed
}

// learn takes the usual round trip from a node that is not busy. One that has been busy from the start
// has only the network's, which its kernel shows by accepting a connection.
func (b *bystander) learn(ctx context.Context, p *collect.Poll, busy bool, address string) {
	waits, _ := b.waitsSince(p.From)
	switch {
	case !busy && len(waits) >= leastProbesToLearn:
		if longest := waits[len(waits)-1]; longest <= b.usual || p.Until.Sub(b.learntAt) > usualKeptFor {
			b.usual, b.learntAt = longest, p.Until
		}
	case busy && b.usual == 0:
		began := time.Now()
		if conn, err := (&net.Dialer{Timeout: collect.Period}).DialContext(ctx, "tcp", address); err == nil {
			b.usual = time.Since(began) // with no learntAt, so that the first calm poll replaces it
			_ = conn.Close()            // it has carried nothing
		}
	}
}

func (b *bystander) harm(now time.Time) (h harm) {
	waits, harmed := b.waitsSince(now.Add(-recently))
	all := len(waits) + harmed
	if len(waits) > 0 && b.usual > 0 {
		quick, _ := slices.BinarySearch(waits, b.usual+harmfulWait)
		harmed += len(waits) - quick
		h.round = max(waits[len(waits)*9/10]-b.usual, 0)
	}
	h.found = harmed >= leastHarmed && float64(harmed) >= harmedShare*float64(all)
	return h
}
