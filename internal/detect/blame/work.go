package blame

import (
	"cmp"
	"math"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/detect/baseline"
	"github.com/keyheat/keyheat/internal/detect/harm"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// A suspect is a subject that has been tried. Its loads are a second, in its measure.
type suspect struct {
	*counted
	by                    alert.Grounds
	measure               measure.Measure
	work, expected, extra float64
	usualRate             float64 // in requests
	meteredShare          float64
	checks                decision.Checks
}

func (s *suspect) guilty() bool {
	_, failed := s.checks.Failed()
	return !failed
}

// suspects tries each subject that is large enough to matter.
func (e *examination) suspects(m measure.Measure) (tried []*suspect) {
	for i := range e.subjects {
		s := &suspect{counted: &e.subjects[i], by: alert.ByVolume, measure: m}
		if s.load(m) < slightShare*e.all.load(m) && (m != measure.Time || s.cost.y+s.heldOpenMS < slightShare*e.all.workMS) {
			continue
		}
		if s.Field != reading.Key && e.usual.Of(e.Reading, reading.WholeSource, reading.Everyone) == (baseline.Habit{}) {
			continue // the oldest checkpoints knew no groups
		}
		e.try(s)
		tried = append(tried, s)
	}
	return tried
}

// try sets a subject's work beside its usual work, scaled by everyone else's growth. Most are cleared
// by their usual share alone, without the search for what they send elsewhere.
func (e *examination) try(s *suspect) {
	fresh := *s
	if e.tryAgainst(s, false); s.guilty() || s.Field == reading.Key { // whose usual load is all on one partition
		*s = fresh
		e.tryAgainst(s, true)
	}
}

func (e *examination) tryAgainst(s *suspect, thorough bool) {
	m, rest := s.measure, e.all.without(&s.tally)
	usual, scopeUsual := e.usualIn(s.counted, m, thorough), e.usualInScope(m)
	s.usualRate = e.usualIn(s.counted, measure.Requests, thorough)
	volume, others := e.rate(s.load(m)), e.rate(rest.load(m))
	growth := max(measure.Share(others, max(scopeUsual-usual, scopeUsual*(1-harm.EveryoneShare))), 1)
	if thorough && e.place.IsPartition() {
		growth = max(growth, e.growthElsewhere())
	}
	s.expected = usual * growth

	neededShare := e.Limits.BlameShare
	if s.Field == reading.Key {
		neededShare *= sharedBlame
	}

	var own, ownErrors, slowdown float64
	asked, squares := e.rate(e.all.load(m)), s.load(m)*s.load(m)/s.records
	if m == measure.Time {
		own, ownErrors = ownCost(&s.tally, rest)
		// To keep some share of the others waiting, a culprit must keep a worker busy for its part of that share of the time.
		if own = e.rate(own); s.cost.logged == 0 && own < neededShare*msPerSecond*measure.Share(rest.hurt, rest.requests) {
			own, ownErrors = 0, 0
		}
		own += e.heldOpenWork(s, growth)
		slowdown, _ = rest.served.slowdown()
		asked, squares = max(e.rate(e.all.askedMS), scopeUsual+(e.rate(e.all.requests)-e.scope.Rate)*measure.Share(s.workMS, s.requests)), s.workSquares
	}
	s.work = volume + own
	// What has only replaced something else, as a key that is named for the minute does, adds nothing.
	s.extra = own + min(volume-s.expected, leastRise*max(asked-scopeUsual, 0))
	othersExtra := max(others-(scopeUsual-usual), 0) + others*slowdown/(1+slowdown)
	unsure := growth * e.usual.Of(e.Reading, e.place, s.ID).RateError * measure.Share(s.load(m), s.requests)
	volumeErrors := measure.Share(volume-s.expected, math.Hypot(e.rate(math.Sqrt(squares*(1+measure.Share(s.expected, volume))/2)), unsure))

	c := &s.checks
	_ = c.Test(decision.WorkRise, s.work/s.expected, leastRise) &&
		c.Test(decision.ScopeWork, s.extra/e.pressed(s, rest, scopeUsual), leastWork) &&
		c.Test(decision.ShareOfExtra, s.extra/(s.extra+othersExtra), neededShare) &&
		c.Test(decision.BeyondChance, max(volumeErrors, ownErrors), harm.StandardErrors) &&
		(m != measure.Time || e.passesPeak(s)) &&
		(s.Field == reading.Key || c.Test(decision.NotEveryone, 1-max(measure.Share(s.usualRate, e.scope.Rate), e.shareOfSource(s.Subject)), 1-harm.EveryoneShare)) &&
		e.isOwnHerd(s)
	if m == measure.Time {
		s.measure = measure.Requests
		if e.costOf(s) >= costlyFactor*e.usual.TypicalWorkMS(e.place) {
			s.by, s.measure = alert.ByCost, measure.Time
		}
	}
}

// costOf is the work of each of a suspect's requests that were not throttled.
func (e *examination) costOf(s *suspect) float64 {
	return measure.Share(s.work, e.rate(s.requests)*measure.Share(s.workMS, s.askedMS))
}

// heldOpenWork takes a very slow class for work after all, if it floods the scope: a report and a long poll look alike until then.
func (e *examination) heldOpenWork(s *suspect, growth float64) float64 {
	rate, expected := e.rate(s.heldOpen), s.usualRate*growth
	if s.heldOpen < (s.requests-s.refused)/2 || rate < leastRise*expected || rate-expected < slightShare*e.scope.Rate {
		return 0
	}
	return e.rate(s.heldOpenMS) * (1 - expected/rate)
}

// pressed is the usual work that a subject's must be set beside. A partition that the log does not name, or a thread
// for part of each second, can be filled with a small part of all the work. If the subject is hurt there too, only that part counts.
func (e *examination) pressed(s *suspect, rest *tally, scopeUsual float64) float64 {
	others := measure.Share(rest.hurt, rest.requests)
	if measure.Share(s.hurt, s.requests) >= max(leastRise*others, 0.5) {
		return scopeUsual * max(others, harm.LongShare)
	}
	return scopeUsual
}

// passesPeak clears a job at its usual size. Peaks are of the whole source, and at its class's usual cost.
func (e *examination) passesPeak(s *suspect) bool {
	peak, work := e.usual.Of(e.Reading, e.place, s.ID).PeakMS, s.work
	if e.place.IsPartition() {
		work += e.rate(e.inSource(s.Subject).workMS - s.workMS)
	}
	return peak == 0 || s.checks.Test(decision.UsualPeak, work/peak, overPeak)
}

// isOwnHerd clears a popular key whose misses only pile up behind a slow origin. One that
// makes the queue is costly, or the cache has stopped keeping what the origin gives it.
func (e *examination) isOwnHerd(s *suspect) bool {
	if e.place != reading.Origin || (e.sign.Signal == alert.SignalMisses && s.requests >= e.Limits.BlameShare*e.all.requests) { // where no cost shows
		return true
	}
	for i := range e.subjects {
		key := &e.subjects[i]
		if key.Field != reading.Key || key.requests < s.requests/2 || !s.Has(key.Example) || !key.Example.Is(summary.Miss) || !e.usual.Prompt.Served(key.Example.Key) {
			continue
		}
		// A value that was kept would have been hit, about as often as it was answered.
		hits, answered := e.inSource(key.Subject).requests-key.requests, key.requests-key.refused
		unkept := answered >= baseline.WhollyShare*(hits+answered) && answered > key.refused
		return unkept || s.checks.Test(decision.OwnHerd, e.costOf(s)/e.usual.TypicalWorkMS(e.place), costlyFactor)
	}
	return true
}

func (e *examination) usualInScope(m measure.Measure) float64 {
	if m == measure.Time {
		return e.scope.WorkMS
	}
	everyone := e.usual.Of(e.Reading, e.place, reading.Everyone).Rates
	return e.scope.Rate * measure.Share(everyone[m], everyone[measure.Requests])
}

// usualIn estimates a subject's usual load within the scope. Habits are of the whole source,
// so in a partition it is the subject's usual share or, if more, what it does not send elsewhere.
func (e *examination) usualIn(s *counted, m measure.Measure, thorough bool) float64 {
	usual := e.usual.Of(e.Reading, e.place, s.ID).Rates[m]
	if e.place.IsPartition() && usual > 0 {
		everyone, scope := e.usual.Of(e.Reading, e.place, reading.Everyone).Rates[m], e.usualInScope(m)
		unsent := 0.0
		if thorough {
			unsent = usual - e.rate(e.inSource(s.Subject).load(m)-s.load(m))/max(e.growthElsewhere(), 1)
		}
		usual = min(max(unsent, usual*measure.Share(scope, everyone)), scope)
	}
	// An origin may usually have too few requests to show a group's, which then has the part that it has in the cache.
	if thorough && (s.Field == reading.Version || (s.Field != reading.Key && e.place == reading.Origin)) {
		usual = max(usual, e.usualInScope(m)*e.shareOfSource(s.Subject))
	}
	return usual
}

// shareOfSource is a subject's part of the source's usual requests. A version inherits what its client's other versions have given up.
func (e *examination) shareOfSource(s reading.Subject) float64 {
	usual := func(s reading.Subject) float64 {
		return e.usual.Of(e.Reading, reading.WholeSource, s.ID).Rates[measure.Requests]
	}
	now := func(s reading.Subject) float64 { return e.rate(e.inSource(s).requests) }
	everyone, own := reading.Subject{ID: reading.Everyone}, usual(s)
	if s.Field == reading.Version {
		client := cmp.Or(s.Example.Subject(reading.Client), everyone)
		growth := max(measure.Share(now(everyone)-now(client), max(usual(everyone)-usual(client), usual(everyone)*(1-harm.EveryoneShare))), 1)
		own = max(own, usual(client)-(now(client)-now(s))/growth)
	}
	return measure.Share(own, usual(everyone))
}

// growthElsewhere is the requests outside a partition over their usual number, or 1 if there are none.
func (e *examination) growthElsewhere() float64 {
	usual := e.usual.In(e.Reading, reading.WholeSource).Rate - e.scope.Rate
	if usual <= 0 || e.Known < 2 {
		return 1
	}
	return e.rate(e.inSource(reading.Subject{ID: reading.Everyone}).requests-e.all.requests) / usual
}
