package series

import (
	"cmp"
	"slices"
)

const (
	// MaxBuckets limits the buckets of a histogram that hold any request.
	MaxBuckets = 256
	// With fewer requests than leastRequests, a p99 is only the slowest of them.
	leastRequests = 100
)

// A Bucket counts the requests that took between two times.
type Bucket struct {
	LowMS, HighMS float32
	Requests      uint64
}

func compareBounds(a, b Bucket) int {
	return cmp.Or(cmp.Compare(a.HighMS, b.HighMS), cmp.Compare(a.LowMS, b.LowMS))
}

// A Histogram has the buckets that hold any request, quickest first.
type Histogram struct{ Buckets []Bucket }

// Add counts a bucket's requests, along with any others of the same bounds. It reports false if there is no room.
func (h *Histogram) Add(b Bucket) (fits bool) {
	switch i, found := slices.BinarySearchFunc(h.Buckets, b, compareBounds); {
	case b.Requests == 0:
	case found:
		h.Buckets[i].Requests += b.Requests
	case len(h.Buckets) < MaxBuckets:
		h.Buckets = slices.Insert(h.Buckets, i, b)
	default:
		return false
	}
	return true
}

// P99 takes a bucket's requests for evenly spread, as Prometheus does. It reports false if there are too few in all.
func (h *Histogram) P99() (ms float64, enough bool) {
	var all float64
	for _, b := range h.Buckets {
		all += float64(b.Requests)
	}
	if all < leastRequests {
		return 0, false
	}
	slower := all / 100
	for _, b := range slices.Backward(h.Buckets) {
		if requests := float64(b.Requests); requests <= slower {
			slower -= requests
		} else {
			return float64(b.HighMS) - float64(b.HighMS-b.LowMS)*slower/requests, true
		}
	}
	return 0, false
}

// since returns what a running histogram has gained. It reports false if a bucket has fallen, as after a reset.
func (h *Histogram) since(earlier *Histogram) (*Histogram, bool) {
	gained := slices.Clone(h.Buckets)
	for _, b := range earlier.Buckets {
		i, found := slices.BinarySearchFunc(gained, b, compareBounds)
		if !found || gained[i].Requests < b.Requests {
			return nil, false
		}
		gained[i].Requests -= b.Requests
	}
	return &Histogram{gained}, true
}

// weight is its buckets' memory, counted in samples. It is 0 for nil.
func (h *Histogram) weight() int {
	if h == nil {
		return 0
	}
	return 1 + len(h.Buckets)/4
}
