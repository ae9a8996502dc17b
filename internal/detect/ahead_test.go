package detect_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/explain/wording"
)

func TestAKeyAtCapacityDoesNotWaitForLateRecords(t *testing.T) {
	t.Parallel()
	const rate, never = 4000, 0
	key := func(from, to float64) []flow {
		return calm(flow{key: "k", partition: "p3", from: from, to: to, rate: rate})
	}
	scattered := effect{from: 5, alter: func(r *ingest.Record, rng *rand.Rand) { r.Partition[1] = byte('0' + rng.IntN(8)) }}
	for _, c := range []struct {
		timeline
		tellsOf, sent float64
	}{
		{timeline{name: "it fires once it has lasted", flows: key(4, 0)}, 5, 7},
		{timeline{name: "the window of its onset would understate it", flows: key(4.3, 0)}, 6, 8},
		{timeline{name: "a longer fire_after", detect: "fire_after: 6s", flows: key(4, 0)}, 8, 10},
		{timeline{name: "a burst", flows: key(4, 6)}, never, never},
		{timeline{name: "a burst with a gap", flows: append(key(4, 5), key(6, 7)[0])}, never, never},
		{timeline{name: "it spreads over every partition", flows: key(4, 0), effects: []effect{scattered}}, never, never},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			c.source, c.seconds = "capacity: {requests: 2000}", 14
			updates := c.run(t, 0).Updates
			if (len(updates) == 0) != (c.sent == never) {
				t.Fatalf("got:\n%s", outline(updates))
			}
			if c.sent == never {
				return
			}
			first := updates[0]
			if secondsOf(first.At) != c.tellsOf || sentAt(first) != c.sent || secondsOf(first.StartedAt) != 4 {
				t.Errorf("sent at %v, want %v, of the window that ends at %v:\n%s", sentAt(first), c.sent, c.tellsOf, wording.Text(&first))
			}
			if first.Partial || math.Abs(first.Rate.Low/rate-1) > 0.05 {
				t.Errorf("want a whole window at the full rate:\n%s", wording.Text(&first))
			}
		})
	}
}
