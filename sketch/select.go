package sketch

import "slices"

// bit compiles to no branch, which matters where the condition is a coin toss.
func bit(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// nthLargest returns the value with n others at or above it, and reorders values.
func nthLargest(values []uint64, n int) uint64 {
	const small, maxRounds = 12, 48 // sorting bounds the cost of unlucky pivots
	for round := 0; len(values) > small && round < maxRounds; round++ {
		a, b, c := values[len(values)/4], values[len(values)/2], values[len(values)*3/4]
		pivot := max(min(a, b), min(max(a, b), c))
		above := moveToFront(values, pivot+1)
		if n < above {
			values = values[:above]
			continue
		}
		atOrAbove := above + moveToFront(values[above:], pivot)
		if n < atOrAbove {
			return pivot
		}
		values, n = values[atOrAbove:], n-atOrAbove
	}
	slices.Sort(values)
	return values[len(values)-1-n]
}

// moveToFront puts the values of at least least first, and returns their number.
func moveToFront(values []uint64, least uint64) int {
	front := 0
	for i, value := range values {
		values[i], values[front] = values[front], value
		front += bit(value >= least)
	}
	return front
}
