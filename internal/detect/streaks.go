package detect

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
)

// streaks counts the windows in a row that have had each finding, and that have
// had any page at each place. A place's streak catches a cause whose verdict wavers.
type streaks map[string]streak

type streak struct {
	Start   int64 `json:"start"`
	End     int64 `json:"end"`
	Windows int   `json:"windows"`
	Pages   int   `json:"pages"` // of those windows, the latest in a row that were pages
}

func (f *finding) streakName() string { return string(f.kind) + " " + string(f.subject()) }

// next returns the streaks after one more window.
func (s streaks) next(r *reading, findings []*finding) streaks {
	next := streaks{}
	extend := func(name string, page bool) {
		run := s[name]
		if run.Windows == 0 || r.start-run.End > int64(r.limits.FireAfter) {
			run = streak{Start: r.start}
		}
		if run.End, run.Windows, run.Pages = r.end, run.Windows+1, run.Pages+1; !page {
			run.Pages = 0
		}
		next[name] = run
	}
	for _, f := range findings {
		extend(f.streakName(), f.severity == alert.Page)
		// With no partitions to go by, a few large requests to one key after another have nothing in common.
		stray := f.key != nil && f.partition == nil && !r.enough(&f.key.Low)
		if f.severity == alert.Page && f.place() != "" && !stray {
			extend(f.place(), true)
		}
	}
	return next
}

func (r *reading) windowsToFire() int {
	return max(int((r.limits.FireAfter+r.limits.Window-1)/r.limits.Window), 1)
}

// lasted reports that a finding has held for long enough to fire.
func (s streaks) lasted(r *reading, f *finding) bool {
	run := s[f.streakName()]
	switch {
	case f.kind == alert.Stampede || f.kind == alert.MassExpiry:
		return true
	case f.severity == alert.Page:
		return run.Pages >= r.windowsToFire()
	}
	return run.Windows >= r.windowsToFire()
}

const (
	maxFlaringSubjects = 256
	flaresKept         = 8
)

// flares remembers when each subject's trouble began, across incidents, since
// a regular period is a TTL and may be longer than resolve_after.
type flares map[subject]flareHistory

type flareHistory struct {
	Starts []int64 `json:"starts"`
	End    int64   `json:"end"`
}

func (f flares) note(s subject, r *reading) {
	history := f[s]
	if r.start > history.End || len(history.Starts) == 0 {
		history.Starts = append(history.Starts[max(len(history.Starts)-flaresKept+1, 0):], r.start)
	}
	history.End = r.end
	if f[s] = history; len(f) > maxFlaringSubjects {
		subjects := slices.Sorted(maps.Keys(f))
		delete(f, slices.MinFunc(subjects, func(a, b subject) int { return cmp.Compare(f[a].End, f[b].End) }))
	}
}

// period returns the time from one flare to the next, if the latest three or more were regular.
func (f flares) period(s subject, window time.Duration) time.Duration {
	starts := f[s].Starts
	for ; len(starts) >= 3; starts = starts[1:] {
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
