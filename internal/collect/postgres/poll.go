package postgres

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/keyheat/keyheat/internal/collect"
	"github.com/keyheat/keyheat/internal/feed/metric"
)

const countTransactions = `SELECT xact_commit + xact_rollback FROM pg_stat_database WHERE datname = current_database()`

// poll takes a few samples. A session that waits in one is taken to have waited for that sample's part of the time.
func (s *session) poll(ctx context.Context) (collect.Poll, error) {
	var (
		samples      [][]queue
		transactions int64
	)
	last := time.Now().Add(collect.Period * (samplesPerPoll - 1) / samplesPerPoll)
	for len(samples) == 0 || (len(samples) < samplesPerPoll && s.nextSample.Before(last.Add(collect.Period/samplesPerPoll/2))) {
		select {
		case <-time.After(time.Until(s.nextSample)):
		case <-ctx.Done():
		}
		began := time.Now()
		err := s.visit(ctx, func(ctx context.Context) error {
			// The count comes first, so that a row whose look-up fails cannot cost it.
			if len(samples) == 0 {
				if err := s.conn.QueryRow(ctx, countTransactions).Scan(&transactions); err != nil {
					return err
				}
			}
			queues, err := s.sample(ctx)
			samples = append(samples, queues)
			return err
		})
		if err != nil {
			return collect.Poll{}, err
		}
		s.nextSample = began.Add(min(max(restFactor*time.Since(began), collect.Period/samplesPerPoll), collect.Timeout))
	}
	p := collect.Poll{From: s.polled, Until: time.Now(), Requests: uint64(max(transactions-s.transactions-s.own, 0))}
	s.polled, s.transactions, s.own = p.Until, transactions, 0
	average(&p, samples)
	return p, nil
}

func average(p *collect.Poll, samples [][]queue) {
	each := float64(p.Until.Sub(p.From).Milliseconds()) / float64(len(samples))
	waited := map[name]float64{}
	p.Gauges = map[metric.Kind]float64{metric.LockQueue: 0, metric.LockWait: 0}
	for _, queues := range samples {
		for _, q := range queues {
			for _, w := range q {
				p.TimeMS += each
				waited[w.name] += each
			}
		}
		if len(queues) == 0 {
			continue
		}
		p.Gauges[metric.LockQueue] += float64(len(queues[0])) / float64(len(samples))
		for _, w := range queues[0] {
			p.Gauges[metric.LockWait] = max(p.Gauges[metric.LockWait], w.waitedMS)
		}
	}
	delete(waited, name{})
	for _, n := range slices.SortedFunc(maps.Keys(waited), name.compare) {
		p.Uses = append(p.Uses, collect.Use{Key: n.key, Prefix: n.prefix, TimeMS: waited[n]})
	}
}
