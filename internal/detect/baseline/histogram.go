package baseline

import (
	"math"
	"slices"
)

// A histogram holds fading counts of milliseconds, in steps of half a doubling.
type histogram struct {
	First  int8      `json:"f"` // the step of the first count
	Counts []float32 `json:"c"`
}

func (h *histogram) add(ms float32, weight float64) {
	const fastestMS = 1.0 / 1024
	step := int8(math.Floor(2 * math.Log2(float64(max(ms, fastestMS)))))
	if len(h.Counts) == 0 {
		h.First = step
	}
	if step < h.First {
		h.Counts, h.First = slices.Insert(h.Counts, 0, make([]float32, int(h.First)-int(step))...), step
	}
	i := int(step) - int(h.First)
	if i >= len(h.Counts) {
		h.Counts = append(h.Counts, make([]float32, i+1-len(h.Counts))...)
	}
	h.Counts[i] += float32(weight)
}

func (h *histogram) fade(by float64) {
	for i := range h.Counts {
		h.Counts[i] *= float32(by)
	}
}

// quantile is 0 for an empty histogram.
func (h *histogram) quantile(q float64) float32 {
	var total float64
	for _, count := range h.Counts {
		total += float64(count)
	}
	left := q * total
	for i, count := range h.Counts {
		if count > 0 && left <= float64(count) {
			return float32(math.Exp2((float64(int(h.First)+i) + left/float64(count)) / 2))
		}
		left -= float64(count)
	}
	return 0
}
