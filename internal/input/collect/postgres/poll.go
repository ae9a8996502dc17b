package postgres

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/input/collect"
)

const (
	samplesPerPoll = 5
	// The next sample waits this many times as long as the last one took, so that keyheat's session is idle for most of the time.
	restFactor  = 25
	longestRest = 10 * time.Second
	// While a queue has yet to show its row, samples come this many times as often.
	searchFactor = 4
)

// poll takes a few samples. A session that waits in one is taken to have waited for that sample's part of the time.
func (s *session) poll(ctx context.Context) (collect.Poll, error) {
	var samples [][]queue
	end := time.Now().Add(collect.Period - collect.Period/samplesPerPoll/2)
	for len(samples) == 0 || s.nextSample.Before(end) {
		queues, err := s.sampleInTurn(ctx)
		if err != nil {
			return collect.Poll{}, err
		}
		samples = append(samples, queues)
	}
	transactions, err := s.countTransactions(ctx)
	p := collect.Poll{From: s.polled, Until: time.Now(), Requests: uint64(max(transactions-s.transactions-s.own, 0))}
	s.polled, s.transactions, s.own = p.Until, transactions, 0
	average(&p, samples)
	return p, err
}

func (s *session) countTransactions(ctx context.Context) (count int64, err error) {
	const query = `SELECT xact_commit + xact_rollback FROM pg_stat_database WHERE datname = current_database()`
	err = s.visit(ctx, func(ctx context.Context) error { return s.conn.QueryRow(ctx, query).Scan(&count) })
	return count, err
}

func (s *session) sampleInTurn(ctx context.Context) (queues []queue, err error) {
	select {
	case <-time.After(time.Until(s.nextSample)):
	case <-ctx.Done():
	}
	began := time.Now()
	err = s.visit(ctx, func(ctx context.Context) error {
		queues, err = s.sample(ctx)
		return err
	})
	rest := min(max(restFactor*time.Since(began), collect.Period/samplesPerPoll), longestRest)
	if len(queues) > 0 && s.mayYetShowRow(queues[0]) {
		rest /= searchFactor
	}
	s.nextSample = began.Add(rest)
	return queues, err
}

func (s *session) mayYetShowRow(q queue) bool {
	readable := slices.ContainsFunc(q[0].written, func(oid uint32) bool { return s.tables[oid].Readable })
	return len(q) >= leastQueue && readable && !q.hasKey()
}

func average(p *collect.Poll, samples [][]queue) {
	each := float64(p.Until.Sub(p.From).Milliseconds()) / float64(len(samples))
	waited := map[name]float64{}
	var waiters int
	var longest, longestForData queueGauge
	for _, queues := range samples {
		for _, q := range queues {
			waiters += len(q)
			for _, w := range q {
				p.TimeMS += each
				waited[w.name] += each
			}
		}
		longest.add(queues)
		longestForData.add(slices.DeleteFunc(slices.Clone(queues), func(q queue) bool { return q[0].awaited.Type == "advisory" }))
	}
	p.Gauges = map[series.Kind]float64{
		series.LockWaiters: float64(waiters) / float64(len(samples)),
		series.LockQueue:   longest.length(), series.LockWait: longest.waitMS(p), series.HeldUp: 0,
	}
	if longestForData.waitMS(p) >= heldUpMS {
		p.Gauges[series.HeldUp] = longestForData.length()
	}
	for _, n := range slices.SortedFunc(maps.Keys(waited), name.compare) {
		p.Uses = append(p.Uses, collect.Use{Key: n.key, Prefix: n.prefix, Op: series.OpLockWait, TimeMS: waited[n]})
	}
}

// A wait this long for a row or a table is never usual.
const heldUpMS = 100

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
