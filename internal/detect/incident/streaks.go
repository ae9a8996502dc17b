package incident

import (
	"fmt"
	"time"

	"github.com/keyheat/keyheat/internal/detect/verdict"
	"github.com/keyheat/keyheat/internal/policy"
)

// streaks counts the windows in a row that have had each finding. Those of
// each place and family catch a cause whose verdict wavers, or whose key keeps changing its name.
type streaks map[string]streak

type streak struct {
	Start   int64 `json:"start"`
	End     int64 `json:"end"`
	Windows int   `json:"windows"`
	Pages   int   `json:"pages"` // of those windows, the latest in a row that were pages
}

func (s *sighting) streakName() string { return string(s.kind) + " " + string(s.subject) }

// verdictName also tells apart the verdicts that one subject can have.
func (s *sighting) verdictName() string {
	return fmt.Sprint(s.streakName(), " ", s.clarity, s.culprits[:min(len(s.culprits), 1)])
}

// widerNames are those of the streaks that it shares with other findings.
func (s *sighting) widerNames(r *verdict.Reading) (names []string) {
	// With no partitions to go by, a few large requests to one key after another have nothing in common.
	stray := s.Key != nil && !r.Enough(&s.Key.Low)
	if !s.pages || s.Proof != verdict.IfItLasts || len(s.Places) == 0 || (stray && s.Partition == nil) {
		return nil
	}
	names = append(names, string(s.Places[0]))
	if s.family != "" && !stray {
		names = append(names, string(s.family))
	}
	return names
}

// next returns the streaks after one more window.
func (all streaks) next(r *verdict.Reading, sightings []*sighting) streaks {
	next := streaks{}
	for _, s := range sightings {
		for _, name := range append(s.widerNames(r), s.streakName(), s.verdictName()) {
			run := all[name]
			if run.Windows == 0 || r.Start-run.End > int64(max(r.Limits().FireAfter, maxCalmGapFor(s))) {
				run = streak{Start: r.Start}
			}
			run.End = r.End
			run.Windows++
			run.Pages++
			if !s.pages {
				run.Pages = 0
			}
			next[name] = run
		}
	}
	return next
}

// maxCalmGapFor lets an episode's streak span the silence of a stalled server.
func maxCalmGapFor(s *sighting) time.Duration {
	if s.began == 0 {
		return 0
	}
	return maxCalmGap
}

func windowsToFire(limits *policy.Detect) int {
	return max(int((limits.FireAfter+limits.Window-1)/limits.Window), 1)
}

// lasted reports that a finding has held for long enough to fire.
func (all streaks) lasted(r *verdict.Reading, s *sighting) bool {
	run := all[s.streakName()]
	switch {
	case s.Proof != verdict.IfItLasts:
		return s.Proof == verdict.Proven
	case s.pages:
		return run.Pages >= windowsToFire(r.Limits())
	}
	return run.Windows >= windowsToFire(r.Limits())
}

// windowsLeft is how many more windows a page must last to fire.
func (all streaks) windowsLeft(r *verdict.Reading, s *sighting) int {
	return windowsToFire(r.Limits()) - all[s.streakName()].Pages
}

// steady reports that a verdict has held for long enough to replace an incident's.
// A clearer one needs less, but more than the one window that chance could give it.
func (all streaks) steady(r *verdict.Reading, s *sighting, in *incident) bool {
	needed := windowsToFire(r.Limits())
	switch {
	case s.standsAlone || (s.pages && !in.pages()):
		return true
	case s.clarity > in.clarity():
		needed = min(needed, 2)
	}
	return all[s.verdictName()].Windows >= needed
}

// young reports a finding that has not outlived the backlog which a key's former name may have left.
func (all streaks) young(r *verdict.Reading, s *sighting) bool {
	const longestBacklog = 8 * time.Second
	run := all[s.streakName()]
	queues := s.began != 0 || !s.pages
	return run.Windows < windowsToFire(r.Limits()) || (queues && time.Duration(run.End-run.Start) < longestBacklog)
}

// start returns when a finding's trouble began.
func (all streaks) start(s *sighting) int64 {
	started := all[s.streakName()].Start
	if s.began != 0 {
		return min(started, s.began)
	}
	return started
}

// wavers reports that a finding's place or family has had one page after another for long enough to fire.
func (all streaks) wavers(r *verdict.Reading, s *sighting) (started int64, wavers bool) {
	for _, name := range s.widerNames(r) {
		if run := all[name]; run.Pages >= 2*windowsToFire(r.Limits()) {
			return run.Start, true
		}
	}
	return 0, false
}
