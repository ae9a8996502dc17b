package production

import (
	"fmt"
	"slices"

	"github.com/keyheat/keyheat/ingest"
)

// Health and harm are far apart, so that no case rests on where one of the judge's thresholds falls.
// A request's delay is counted in multiples of its route's mean latency.
const (
	noticeableDelay = 5
	painfulDelay    = 20

	// In health, few seconds of any two minutes are rough on any node.
	roughShare       = 0.2 // of its bystanders, who fail or are noticeably delayed
	mostRoughSeconds = 10

	// In clear harm, a good part of the bystanders fail or are painfully delayed, over a stretch.
	harmedShare        = 0.35
	stretch            = 15
	leastHarmedSeconds = 30

	drainsWithin = 30 // seconds after a cause ends
)

// A tally is of the bystanders that one node answered in one second.
type tally struct{ all, delayed, hurt int }

// The truth has a tally for each node and second.
type truth [][]tally

func newTruth(nodes, seconds int) (t truth) {
	for range nodes {
		t = append(t, make([]tally, seconds))
	}
	return t
}

// witness notes what became of a request, before the service's steady errors are added.
func (w *world) witness(r *request) {
	for _, c := range w.causes {
		if c.activeAt(r.Sent) {
			c.remember(r, w.rng)
		}
	}
	if r.cause != nil || r.Throttled || r.Cache == ingest.CacheHit {
		return
	}
	delay := (w.Now - r.Sent - r.unaided) / (w.network + r.route.work + r.route.held)
	t := &w.truth[r.node][int(w.Now)]
	t.all++
	if r.Failed || delay > noticeableDelay {
		t.delayed++
	}
	if r.Failed || delay > painfulDelay {
		t.hurt++
	}
}

// hurtShare is over some seconds, on one node or on everyNode.
func (t truth) hurtShare(node, from, until int) float64 {
	all, hurt := 0, 0
	for n, seconds := range t {
		if node != n && node != everyNode {
			continue
		}
		for _, s := range seconds[from:until] {
			all, hurt = all+s.all, hurt+s.hurt
		}
	}
	return float64(hurt) / float64(max(all, 1))
}

// A harm is what a cause did to bystanders.
type harm struct {
	clearAt, lastAt float64 // the end of the first stretch of clear harm, and the start of the last
	seconds         int
	worstShare      float64
}

func (h harm) String() string {
	return fmt.Sprintf("clear harm for %d s between %v and %v s, to at worst %.0f%%", h.seconds, h.clearAt, h.lastAt, 100*h.worstShare)
}

func (w *world) harmBy(c *cause) (h harm) {
	for from := int(c.begins); from < int(c.ends); from++ {
		share := w.truth.hurtShare(c.node, from, from+stretch)
		h.worstShare = max(h.worstShare, share)
		if share < harmedShare {
			continue
		}
		if h.seconds == 0 {
			h.clearAt = float64(from + stretch)
		}
		h.seconds, h.lastAt = h.seconds+1, float64(from)
	}
	return h
}

// checkPremises ends the test unless each cause did clear harm, and the service was healthy apart from that.
func (w *world) checkPremises() {
	w.t.Helper()
	for _, c := range w.causes {
		if c.harm = w.harmBy(c); !c.harmless && c.harm.seconds < leastHarmedSeconds {
			w.t.Fatalf("premise: too little harm: %v", c)
		}
	}
	for node := range w.truth {
		var rough []int // within the last two minutes
		for second, s := range w.truth[node] {
			if s.delayed < 2 || float64(s.delayed) < roughShare*float64(s.all) || w.inTrouble(float64(second)) {
				continue
			}
			rough = append(slices.DeleteFunc(rough, func(old int) bool { return old <= second-2*minute }), second)
			if len(rough) > mostRoughSeconds {
				w.t.Fatalf("premise: %s should be healthy, but had rough seconds at %v", w.nodeNames[node], rough)
			}
		}
	}
}

func (w *world) inTrouble(second float64) bool {
	return slices.ContainsFunc(w.causes, func(c *cause) bool {
		return !c.harmless && c.begins <= second && second < c.ends+drainsWithin
	})
}
