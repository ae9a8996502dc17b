package queueing

import "fmt"

// A tally counts some of the requests, by the second in which they end.
type tally struct {
	name    string
	world   *world
	counts  func(*request) bool
	seconds []figures
}

type figures struct {
	seconds, requests, refused     float64 // refused is failed or throttled
	latencyMS, queuedMS, slowestMS float64 // the first two are sums
}

func (w *world) watch(name string, counts func(*request) bool) *tally {
	t := &tally{name: name, world: w, counts: counts}
	w.tallies = append(w.tallies, t)
	return t
}

func (w *world) watchInnocent() *tally {
	return w.watch("others", func(r *request) bool { return !r.guilty })
}

func (w *world) watchGuilty() *tally {
	return w.watch("the subject", func(r *request) bool { return r.guilty })
}

func (w *world) watchBystanders(partition int) *tally {
	return w.watch(fmt.Sprint("others on node-", partition), func(r *request) bool { return !r.guilty && r.partition == partition })
}

func (t *tally) add(r *request) {
	if !t.counts(r) {
		return
	}
	second := int(t.world.Now)
	for len(t.seconds) <= second {
		t.seconds = append(t.seconds, figures{})
	}
	one := figures{requests: 1, latencyMS: r.LatencyMS, queuedMS: r.Queued * 1000, slowestMS: r.LatencyMS}
	if r.Failed || r.Throttled {
		one.refused = 1
	}
	t.seconds[second].add(one)
}

func (f *figures) add(more figures) {
	f.requests += more.requests
	f.refused += more.refused
	f.latencyMS += more.latencyMS
	f.queuedMS += more.queuedMS
	f.slowestMS = max(f.slowestMS, more.slowestMS)
}

func (t *tally) between(from, to float64) figures {
	sum := figures{seconds: to - from}
	for second := int(from); second < min(int(to), len(t.seconds)); second++ {
		sum.add(t.seconds[second])
	}
	return sum
}

func (t *tally) calm() figures    { return t.between(0, troubleBegins) }
func (t *tally) trouble() figures { return t.between(troubleBegins, t.world.troubleEnds) }
func (t *tally) whole() figures   { return t.between(0, t.world.ends) }

func (f figures) rate() float64         { return f.requests / f.seconds }
func (f figures) meanMS() float64       { return f.latencyMS / max(f.requests, 1) }
func (f figures) meanQueuedMS() float64 { return f.queuedMS / max(f.requests, 1) }
func (f figures) refusedShare() float64 { return f.refused / max(f.requests, 1) }

func (f figures) String() string {
	return fmt.Sprintf("%.1f/s at %.2f ms, %.1f%% refused", f.rate(), f.meanMS(), 100*f.refusedShare())
}

// Harm and health lie far apart, so that no case rests on where a threshold falls between them.
func (f figures) harmedAgainst(usual figures) bool {
	slow := f.meanMS() >= 5*usual.meanMS() && f.meanMS() >= usual.meanMS()+3
	failing := f.refusedShare() >= 0.15 && f.refused >= 3
	return slow || failing
}

func (f figures) healthyAgainst(usual figures) bool {
	return f.requests > 0 && f.meanMS() < 2*usual.meanMS() && f.refusedShare() < 0.01
}

func (t *tally) harmedSeconds() (harmed []float64) {
	usual := t.calm()
	for second, f := range t.seconds {
		if second >= troubleBegins && f.harmedAgainst(usual) {
			harmed = append(harmed, float64(second))
		}
	}
	return harmed
}

func (t *tally) String() string {
	text := fmt.Sprintf("%s: %v, then %v", t.name, t.calm(), t.trouble())
	if harmed := t.harmedSeconds(); len(harmed) > 0 && t.calm().requests > 0 {
		text += fmt.Sprintf("; harmed in %d seconds from %v to %v", len(harmed), harmed[0], harmed[len(harmed)-1])
	}
	return text
}

// premise ends a run that did not stage what its case says.
func (w *world) premise(holds bool, claim string) {
	w.t.Helper()
	if !holds {
		w.t.Fatalf("premise: not true that %s\n%s", claim, w.report())
	}
}

// premiseHarmed checks that the trouble, and only the trouble, hurt them. It returns the first and last second of it.
func (w *world) premiseHarmed(victims *tally) (first, last float64) {
	w.t.Helper()
	w.premise(victims.calm().requests > 0 && victims.calm().refusedShare() < 0.01, victims.name+" were well at first")
	w.premise(victims.trouble().harmedAgainst(victims.calm()), victims.name+" were harmed")
	harmed := victims.harmedSeconds()
	first, last = harmed[0], harmed[len(harmed)-1]
	w.premise(last+settlesWithin <= w.ends, victims.name+" recovered in time")
	return first, last
}

func (w *world) premiseUnharmed(others *tally) {
	w.t.Helper()
	w.premise(others.trouble().healthyAgainst(others.calm()), others.name+" were unharmed")
}

func (w *world) premiseSteady(t *tally) {
	w.t.Helper()
	w.premise(t.trouble().rate() < 1.25*t.calm().rate(), t.name+" sent no more than usual")
}
