package reading

import (
	"slices"

	"github.com/keyheat/keyheat/internal/base/measure"
)

// MedianLoad returns the median load of the partitions other than p, if there are any.
func (r *Reading) MedianLoad(p *Partition, m measure.Measure) (float64, bool) {
	loads := make([]float64, r.Known)
	for i, other := range r.Present {
		loads[i] = other.Rates[m]
	}
	slices.Sort(loads)
	return medianWithout(loads, p.Rates[m]), len(loads) > 1
}

// MedianP99 returns the median p99 of the other partitions that have one, or 0.
func (r *Reading) MedianP99(p *Partition) float64 {
	if r.sortedP99 == nil {
		for _, other := range r.Present {
			if other.P99 > 0 {
				r.sortedP99 = append(r.sortedP99, other.P99)
			}
		}
		slices.Sort(r.sortedP99)
	}
	return medianWithout(r.sortedP99, p.P99)
}

// medianWithout leaves out one of the sorted values, which equals own.
func medianWithout(sorted []float64, own float64) float64 {
	others := len(sorted) - 1
	if others < 1 {
		return 0
	}
	skipped, _ := slices.BinarySearch(sorted, own)
	other := func(i int) float64 {
		if i >= skipped {
			i++
		}
		return sorted[i]
	}
	return (other((others-1)/2) + other(others/2)) / 2
}
