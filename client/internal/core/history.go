package core

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"
)

const maxSpans = 10

// history holds this process's demand for the keys that its latest posts named.
type history struct {
	mu    sync.Mutex
	spans []span // oldest first
}

type span struct {
	from, to time.Time
	demand   map[string]uint64 // requests by key, absorbed ones included
}

func (h *history) add(from, to time.Time, records []record) {
	demand := make(map[string]uint64, len(records))
	for _, r := range records {
		if r.key != "" {
			demand[r.key] += r.sums[requests]
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.spans) == maxSpans {
		h.spans = slices.Delete(h.spans, 0, 1)
	}
	h.spans = append(h.spans, span{from, to, demand})
}

// rate returns key's requests a second between two times.
func (h *history) rate(key string, from, to time.Time) float64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	var total float64
	for _, s := range h.spans {
		length := s.to.Sub(s.from)
		overlap := min(length, to.Sub(from), s.to.Sub(from), to.Sub(s.from))
		if overlap > 0 {
			total += float64(s.demand[key]) * overlap.Seconds() / length.Seconds()
		}
	}
	return total / to.Sub(from).Seconds()
}

// heaviest returns the keys named in the latest few spans, the most requested first.
func (h *history) heaviest() []string {
	const latest = 3
	demand := map[string]uint64{}
	h.mu.Lock()
	for _, s := range h.spans[max(len(h.spans)-latest, 0):] {
		for key, n := range s.demand {
			demand[key] += n
		}
	}
	h.mu.Unlock()
	return slices.SortedFunc(maps.Keys(demand), func(a, b string) int {
		return cmp.Or(cmp.Compare(demand[b], demand[a]), cmp.Compare(a, b))
	})
}
