package alertinfo

import (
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
