package postgres

import (
	"cmp"
	"maps"
	"slices"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/input/collect"
)

const (
	// A wait this long for a row or a table is never usual.
	heldUpMS = 100
	// In each poll. The lesser tasks count only towards its total.
	maxTasks = 256
)

// average takes a session that works or waits in one sample to have done so for that sample's part of the poll.
func average(p *collect.Poll, samples []*sample) {
	each := float64(p.Until.Sub(p.From).Milliseconds()) / float64(len(samples))
	p.Gauges = lockGauges(p, samples)
	addWaits(p, samples, each)
	addWork(p, samples, each)
}

func addWaits(p *collect.Poll, samples []*sample, each float64) {
	waited, locks := map[name]float64{}, map[name]*alert.Lock{}
	for _, taken := range samples {
		for _, w := range slices.Concat(taken.queues...) {
			p.TimeMS += each
			waited[w.name] += each
		}
		for _, q := range taken.explained {
			for _, n := range q.names() {
				locks[n] = cmp.Or(locks[n], q.lock())
				waited[n] += 0 // so that it has a use to carry the lock
			}
		}
	}
	for _, n := range slices.SortedFunc(maps.Keys(waited), name.compare) {
		p.Uses = append(p.Uses, collect.Use{Key: n.key, Prefix: n.prefix, Op: series.OpLockWait, TimeMS: waited[n], Lock: locks[n]})
	}
}

func addWork(p *collect.Poll, samples []*sample, each float64) {
	worked := map[task]float64{}
	for _, taken := range samples {
		for _, t := range taken.tasks {
			p.TimeMS += each
			worked[t] += each
		}
	}
	delete(worked, task{})
	tasks := slices.SortedFunc(maps.Keys(worked), func(a, b task) int { return cmp.Compare(worked[b], worked[a]) })
	for _, t := range tasks[:min(len(tasks), maxTasks)] {
		use := t.use()
		use.TimeMS = worked[t]
		p.Uses = append(p.Uses, use)
	}
}

func lockGauges(p *collect.Poll, samples []*sample) map[series.Kind]float64 {
	var waiters int
	var longest, longestForData queueGauge
	for _, taken := range samples {
		waiters += len(slices.Concat(taken.queues...))
		longest.add(taken.queues)
		longestForData.add(slices.DeleteFunc(slices.Clone(taken.queues), func(q queue) bool { return q.lockType() == "advisory" }))
	}
	gauges := map[series.Kind]float64{
		series.LockWaiters: float64(waiters) / float64(len(samples)),
		series.LockQueue:   longest.length(), series.LockWait: longest.waitMS(p), series.HeldUp: 0,
	}
	if longestForData.waitMS(p) >= heldUpMS {
		gauges[series.HeldUp] = longestForData.length()
	}
	return gauges
}

// A queueGauge measures the longest queue of each of a poll's samples.
type queueGauge struct {
	samples, waiters int
	longestMS        float64
}

func (g *queueGauge) add(longestFirst []queue) {
	if g.samples++; len(longestFirst) == 0 {
		return
	}
	g.waiters += len(longestFirst[0])
	for _, w := range longestFirst[0] {
		g.longestMS = max(g.longestMS, w.waitedMS)
	}
}

func (g *queueGauge) length() float64 { return float64(g.waiters) / float64(g.samples) }

// waitMS is a lower bound. A wait starts afresh whenever the lock changes hands, but a queue moves no faster than the database commits.
func (g *queueGauge) waitMS(p *collect.Poll) float64 {
	const enoughToTell = 20 // transactions
	if p.Requests < enoughToTell {
		return g.longestMS
	}
	return max(g.longestMS, g.length()*float64(p.Until.Sub(p.From).Milliseconds())/float64(p.Requests))
}
