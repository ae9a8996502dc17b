package status

import (
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/policy"
)

// behindAfter is how much older than its lateness and a window the data may be.
const behindAfter = 30 * time.Second

// State says how far a source's snapshot can be trusted.
type State string

// Only a Live source with a baseline and no firing incident is known to be well.
const (
	Live    State = "live"
	Behind  State = "behind"  // it is watched, but newer windows wait to be judged
	Silent  State = "silent"  // it is watched, but no traffic has reached the detector for a while
	Waiting State = "waiting" // no snapshot has come, or no window is judged yet
	Stale   State = "stale"   // its snapshot has expired
)

// A Source is a latest snapshot and its state.
type Source struct {
	Snapshot
	State State
	// UsualAge is how old the latest judged window may be while all is well.
	UsualAge time.Duration
}

// Learning reports a source that is live, and has no baseline yet to judge its traffic by.
func (s Source) Learning() bool { return s.State == Live && s.NoBaseline }

// Expired reports whether nobody is known to be watching the source by then.
func (s *Snapshot) Expired(now time.Time) bool { return now.After(s.Expires) }

// Firing returns the firing incidents, pages first.
func (s *Snapshot) Firing() []alert.Incident {
	var firing []alert.Incident
	for _, severity := range []alert.Severity{alert.Page, alert.Notice} {
		for _, in := range s.Incidents {
			if in.State == alert.Firing && in.Severity == severity {
				firing = append(firing, in)
			}
		}
	}
	return firing
}

// Sources returns the policy's sources, in its order, and then any others that
// are being watched, as they are during a rolling change of policy.
func (b *Board) Sources(p *policy.Policy, now time.Time) []Source {
	var sources []Source
	others := b.Latest()
	for _, declared := range p.Sources {
		source := Source{Snapshot: Snapshot{Source: declared.Name}, State: Waiting}
		if i := slices.IndexFunc(others, func(s Snapshot) bool { return s.Source == declared.Name }); i >= 0 {
			source = others[i].asSource(now, declared.Lateness+p.DetectFor(declared).Window)
			others = slices.Delete(others, i, i+1)
		}
		sources = append(sources, source)
	}
	for _, s := range others {
		if !s.Expired(now) {
			sources = append(sources, s.asSource(now, p.Detect.Window))
		}
	}
	return sources
}

func (s *Snapshot) asSource(now time.Time, declaredAge time.Duration) Source {
	usualAge := max(declaredAge, time.Duration(s.UsualAgeSeconds*float64(time.Second)))
	return Source{*s, s.state(now, usualAge), usualAge}
}

func (s *Snapshot) state(now time.Time, usualAge time.Duration) State {
	switch {
	case s.Expired(now):
		return Stale
	case s.At.IsZero():
		return Waiting
	case now.Sub(s.At) <= usualAge+behindAfter:
		return Live
	case s.OpenWindows == 0:
		return Silent
	}
	return Behind
}
