package policy

import "time"

const (
	minWindow, maxWindow = 100 * time.Millisecond, 5 * time.Minute
	maxWindowsInHorizon  = 21_600
)

// DetectFor returns the thresholds for a source: its own, and else the top-level ones.
func (p *Policy) DetectFor(source *Source) Detect { return source.override(p.Detect).For(source) }

// For fits the thresholds to a source. If it has its own window, the defaults
// that were chosen for windows of a second grow to span enough of them.
func (d Detect) For(source *Source) Detect {
	limits := d
	if source.Collected() {
		limits.fitCollector(source)
	}
	if source.Window == 0 {
		return limits
	}
	limits.Window = source.Window
	usual := defaultDetect()
	stretch := func(key string, setting *time.Duration, byDefault, windows time.Duration) {
		if *setting == byDefault && !source.givenDetect.anywhere[key] {
			*setting = max(byDefault, windows*source.Window)
		}
	}
	stretch("no_data_after", &limits.NoDataAfter, usual.NoDataAfter, 3)   // logs may come once a window
	stretch("resolve_after", &limits.ResolveAfter, usual.ResolveAfter, 2) // one calm window may be a lull
	stretch("baseline_after", &limits.BaselineAfter, usual.BaselineAfter, 3)
	stretch("baseline_span", &limits.BaselineSpan, usual.BaselineSpan, 30)
	return limits
}

// fitCollector sets the defaults that differ for a store that keyheat asks itself.
func (d *Detect) fitCollector(source *Source) {
	given := source.givenDetect.anywhere
	if !given["latency_floor"] { // a probe that waits for less than twice this is one that no caller would mind
		d.LatencyFloor = 5 * time.Millisecond
		if source.Store == PostgreSQL { // where it is a process that must wait for a core
			d.LatencyFloor = 10 * time.Millisecond
		}
	}
	if !given["miss_rate"] { // its misses count only if keys have been lost, so fewer are proof
		d.MissRate = 20
	}
}

// ShortestWindow sets the pace for work that serves every source at once.
func (p *Policy) ShortestWindow() time.Duration {
	shortest := maxWindow
	for _, source := range p.Sources {
		shortest = min(shortest, p.DetectFor(source).Window)
	}
	return shortest
}

// LongestLookback is how long a change matters to some source.
func (p *Policy) LongestLookback() (longest time.Duration) {
	for _, source := range p.Sources {
		longest = max(longest, p.DetectFor(source).ChangeLookback)
	}
	return longest
}

func (s *Source) validateWindow(c *checker, at string, window time.Duration) {
	if s.Window != 0 && (s.Window < minWindow || s.Window > maxWindow) {
		c.require(false, at+".window", "must be from %v to %v", minWindow, maxWindow)
		return
	}
	if window < minWindow { // detect's own validation has refused it
		return
	}
	c.require(s.Horizon/window <= maxWindowsInHorizon, at+".horizon", "it spans more than %d windows of %v", maxWindowsInHorizon, window)
}

// HorizonFor returns a round horizon that the policy takes and that covers some disorder,
// and the shortest window that it allows. It is 0 if there is none.
func HorizonFor(disorder time.Duration) (horizon, leastWindow time.Duration) {
	step := 15 * time.Minute
	if disorder < step {
		step = time.Minute
	}
	horizon = disorder.Truncate(step) + step
	if horizon > maxHorizon {
		return 0, 0
	}
	return horizon, (horizon/maxWindowsInHorizon + minWindow - 1).Truncate(minWindow)
}
