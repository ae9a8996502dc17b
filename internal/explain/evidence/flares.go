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
	flaresKept         = 8
)

// Flares remembers when each subject's trouble began, across incidents, since
// a regular period is a TTL and may be longer than resolve_after.
type Flares map[reading.Ref]flareHistory

type flareHistory struct {
	Starts []int64 `json:"starts"`
	End    int64   `json:"end"`
}

// Note records that a subject has trouble in this window.
func (f Flares) Note(s reading.Ref, r *reading.Reading) {
	history := f[s]
	if r.Start > history.End || len(history.Starts) == 0 {
		history.Starts = append(history.Starts[max(len(history.Starts)-flaresKept+1, 0):], r.Start)
	}
	history.End = r.End
	f[s] = history
	if len(f) > maxFlaringSubjects {
		subjects := slices.Sorted(maps.Keys(f))
		delete(f, slices.MinFunc(subjects, func(a, b reading.Ref) int { return cmp.Compare(f[a].End, f[b].End) }))
	}
}

// Period returns the time from one flare to the next, if the latest few were regular.
func (f Flares) Period(subject reading.Ref, c *Case, window time.Duration) time.Duration {
	starts, least := f[subject].Starts, 3
	if c.Queued && !c.AtOrigin() { // slow requests come and go by chance
		least = 5
	}
	for ; len(starts) >= least; starts = starts[1:] {
		mean := float64(starts[len(starts)-1]-starts[0]) / float64(len(starts)-1)
		regular := true
		for i := 1; i < len(starts); i++ {
			regular = regular && math.Abs(float64(starts[i]-starts[i-1])-mean) < max(0.1*mean, float64(window))
		}
		if regular {
			return time.Duration(mean).Round(window / 10)
		}
	}
	return 0
}
