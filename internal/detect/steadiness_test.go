package detect_test

import (
	"slices"
	"testing"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit"
)

// pulse is a key at capacity, in few records.
func pulse(key string, from, to float64) flow {
	return flow{key: key, partition: "p3", from: from, to: to, rate: 20, count: 50}
}

func sparse(more ...flow) []flow { return append(more, flow{key: "item:*", keys: 64, rate: 20}) }

// Its gap, from 15 s until it has lasted again at 33 s, is 18 s. So it must then be calm for 36 s, and not for 5.
var comesBack = timeline{
	name: "with a longer calm", source: roomy, detect: "resolve_after: 5s", seconds: 80, flows: sparse(pulse("k", 10, 15), pulse("k", 30, 40)),
	want: []expected{{verdicts: "page hot_key k > over at 20 > page hot_key k", fires: 13, resolves: 72, slack: 4, finally: facts("began=10 ")}},
}

func TestACauseThatReturnsReopensItsIncident(t *testing.T) {
	pulsing := pulse("k", 10, 15)
	pulsing.every = 30
	play(t, comesBack, timeline{
		name: "once, however long it pulses", source: roomy, detect: "resolve_after: 5s", seconds: 200, flows: sparse(pulsing),
		want: []expected{{verdicts: "page hot_key k > over at 20 > page hot_key k", fires: 13}},
	}, timeline{
		name: "and another cause does not", source: roomy, detect: "resolve_after: 5s", flows: sparse(pulse("k", 10, 15), pulse("other", 30, 0)),
		want: []expected{{verdicts: "page hot_key k", fires: 13, resolves: 20}, {verdicts: "page hot_key other", fires: 33}},
	})
}

func TestReopeningSurvivesARestore(t *testing.T) {
	t.Parallel()
	f, flushes := &flusher{TB: t, policy: comesBack.policy(t)}, slices.Collect(comesBack.flushes(t, 0))
	for at := 25; at < len(flushes); at += testkit.ShortOrLong(25, 1) {
		expectSameAfterRestore(t, f, flushes, at)
	}
}

// The first owner publishes until lostAt. The next has the summaries from keptFrom to foundAt, and then carries on.
func TestReopeningSurvivesALostCheckpoint(t *testing.T) {
	t.Parallel()
	f, flushes := &flusher{TB: t, policy: comesBack.policy(t)}, slices.Collect(comesBack.flushes(t, 0))
	for name, c := range map[string]struct{ lostAt, keptFrom, foundAt int64 }{
		"before it ends":                       {18, 0, 18},
		"before it comes back":                 {25, 0, 25},
		"it has come back meanwhile":           {25, 0, 38},
		"it has ended and come back meanwhile": {18, 0, 38},
		"after it has come back":               {38, 0, 38},
		"and its first summaries are gone":     {38, 25, 38},
	} {
		t.Run(name, func(t *testing.T) {
			first, next := f.detector(), f.detector()
			applyFrom(first, flushes[:c.lostAt], 0)
			published := first.Take().Updates
			recovery := next.Recover(published[len(published)-1:])
			applyFrom(next, flushes[:c.foundAt], c.keptFrom)
			recovery.Finish(instant(float64(c.foundAt)))
			applyFrom(next, flushes, c.foundAt)
			published = append(published, next.Take().Updates...)
			last := published[len(published)-1]
			if got := endings(t, published); got != "k over" || secondsOf(last.EndedAt) != 40 || secondsOf(last.StartedAt) != 10 {
				t.Errorf("got %q:\n%s", got, outline(published))
			}
			if !slices.ContainsFunc(published, func(in alert.Incident) bool { return in.State == alert.Firing && secondsOf(in.At) > 30 }) {
				t.Errorf("nobody is told that it is back:\n%s", outline(published))
			}
		})
	}
}

func TestAChallenger(t *testing.T) {
	// Others wait from 40 s on. The key that began it leaves at 60 s, when a tenant's flood sets in.
	handOver := func(floodEnds float64) []flow {
		return sparse(flow{key: "board", from: 40, to: 60, rate: 5, ms: 150}, flow{key: "item:*", keys: 64, tenant: "mega", from: 60, to: floodEnds, rate: 40})
	}
	waiting := []effect{waits("", 40, 40, 0)}
	play(t, timeline{
		name: "that passes by is never named", seconds: 110, partitions: 1, flows: handOver(75), effects: waiting,
		want: []expected{{verdicts: "page hot_key board", fires: 48, slack: 2}},
	}, timeline{
		name: "that stays takes the incident over", seconds: 125, partitions: 1, flows: handOver(0), effects: waiting,
		want: []expected{{verdicts: "page hot_key board > page overload", fires: 48, slack: 2, facts: facts("tenant=mega")}},
	})
}
