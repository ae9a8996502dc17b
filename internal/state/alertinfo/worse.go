package alertinfo

import (
	"cmp"
	"slices"

	"github.com/keyheat/keyheat/alert"
)

const (
	multiplied = 3
	// A share that multiplies must rise by this much too. One that rises by largeRise need not multiply.
	leastRise, largeRise = 0.1, 0.3
)

// MuchWorse reports that harm has multiplied, or has turned into refusals or failures.
func MuchWorse(was, is *alert.Harm) bool {
	if was == nil || is == nil {
		return false
	}
	gravity := []alert.Signal{alert.SignalThrottles, alert.SignalErrors}
	leapt := func(was, is float64) bool {
		return is-was >= largeRise || (is-was >= leastRise && is >= multiplied*was)
	}
	switch {
	case is.Signal != was.Signal:
		return slices.Index(gravity, is.Signal) > slices.Index(gravity, was.Signal)
	case slices.Contains(gravity, is.Signal):
		return leapt(was.Now, is.Now) || leapt(was.Share, is.Share)
	case is.Signal == alert.SignalLatency && leapt(was.Share, is.Share):
		return true
	}
	return was.Now > 0 && is.Now >= multiplied*was.Now
}

// CompareHarm is positive if the first harm is the graver. Either may be nil, which is the mildest.
// The signal counts first, then a far wider reach, and then the figure.
func CompareHarm(x, y *alert.Harm) int {
	gravity := func(h *alert.Harm) int {
		if h == nil {
			return -1
		}
		return slices.Index(mildestFirst, h.Signal)
	}
	const farWider = 2
	switch {
	case x == nil || y == nil || x.Signal != y.Signal:
		return gravity(x) - gravity(y)
	case max(x.Share, y.Share) > farWider*min(x.Share, y.Share):
		return cmp.Compare(x.Share, y.Share)
	}
	return cmp.Compare(x.Now, y.Now)
}

var mildestFirst = []alert.Signal{
	alert.SignalCPU, alert.SignalCapacity, alert.SignalMisses, alert.SignalLocks, alert.SignalLatency, alert.SignalThrottles, alert.SignalErrors,
}
