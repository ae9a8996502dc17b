package evidence

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/keyheat/keyheat/internal/summary/reading"
)

const (
	maxFlaringSubjects = 256
	flaresKept         = 16
	// A period is claimed only if random flares would look as regular this seldom.
	byChance = 0.002
)

// Flares remembers when each subject's trouble began, across incidents, since
// a regular period is a TTL and may be longer than resolve_after.
type Flares map[reading.Ref]flareHistory

type flareHistory struct {
	Starts []int64 `json:"starts"`
	End    int64   `json:"end"`
	Count  int     `json:"count,omitempty"` // of all its flares
}

// Note records that a subject has trouble in this window.
func (f Flares) Note(s reading.Ref, r *reading.Reading) {
	history := f[s]
	if r.Start > history.End || len(history.Starts) == 0 {
		history.Starts = append(history.Starts[max(len(history.Starts)-flaresKept+1, 0):], r.Start)
		history.Count++
	}
	history.End = r.End
	f[s] = history
	if len(f) > maxFlaringSubjects {
		subjects := slices.Sorted(maps.Keys(f))
		delete(f, slices.MinFunc(subjects, func(a, b reading.Ref) int { return cmp.Compare(f[a].End, f[b].End) }))
	}
}

// Period returns the time from one flare to the next, if the latest few are more regular than chance can explain.
func (f Flares) Period(subject reading.Ref, window time.Duration) time.Duration {
	history := f[subject]
	var gaps []float64
	for i := len(history.Starts) - 1; i > 0; i-- {
		gaps = append(gaps, float64(history.Starts[i]-history.Starts[i-1]))
	}
	tries := float64(max(history.Count, len(history.Starts))) // it is asked again at each flare
	for n := len(gaps); n > 1; n-- {
		mean := float64(history.Starts[len(gaps)]-history.Starts[len(gaps)-n]) / float64(n)
		spread := slices.Max(gaps[:n]) - slices.Min(gaps[:n])
		free := mean - 2*float64(window) // a flare and a calm each take a window, however random they are
		steady := free > 0 && spread <= max(mean/5, 2*float64(window))
		if steady && tries*chanceOfSpread(n, (spread+float64(window))/free) <= byChance {
			return time.Duration(mean).Round(window / 10)
		}
	}
	return 0
}

// chanceOfSpread is how often n random gaps all lie within a part of their mean of each other.
func chanceOfSpread(n int, part float64) float64 {
	return math.Gamma(float64(n+1)) * math.Pow(part/float64(n), float64(n-1))
}
