package postgres

import (
	"context"
	"slices"
	"time"

	"github.com/keyheat/keyheat/internal/input/collect"
)

const (
	samplesPerPoll = 5
	// The next sample waits this many times as long as the last one took, so that keyheat's session is idle for most of the time.
	// But each poll has one: a saturated server is slow to answer, and that is when samples matter.
	restFactor = 25
	// While a queue has yet to show its row, samples come this many times as often.
	searchFactor = 4
)

// poll takes a few samples, and looks for blockers in the first that has a queue.
func (s *session) poll(ctx context.Context) (collect.Poll, error) {
	var samples []*sample
	end := time.Now().Add(collect.Period - collect.Period/samplesPerPoll/2)
	for len(samples) == 0 || s.nextSample.Before(end) {
		explained := slices.ContainsFunc(samples, func(taken *sample) bool { return len(taken.explained) > 0 })
		taken, err := s.sampleInTurn(ctx, !explained)
		if err != nil {
			return collect.Poll{}, err
		}
		samples = append(samples, taken)
	}
	for _, taken := range samples { // a row that showed only in a later one
		s.recent.lend(taken.queuesToName())
	}
	last := samples[len(samples)-1]
	p := collect.Poll{From: s.polled, Until: time.Now(), Requests: s.othersTransactions(last.Transactions), BlindSpots: last.blindSpots(s.user)}
	s.polled = p.Until
	average(&p, samples)
	return p, nil
}

// othersTransactions gives those since the last poll. A session reports its own up to a second late,
// so those of keyheat's that the count cannot yet hold are taken off the next.
func (s *session) othersTransactions(total int64) uint64 {
	const mostOwed = 50
	others := max(total-s.transactions, 0) - s.own.Swap(0)
	s.transactions = total
	s.own.Add(min(max(-others, 0), mostOwed))
	return uint64(max(others, 0))
}

func (s *session) sampleInTurn(ctx context.Context, explain bool) (taken *sample, err error) {
	collect.Pause(ctx, time.Until(s.nextSample))
	began := time.Now()
	err = s.visit(ctx, func(ctx context.Context) error {
		if taken, err = s.sample(ctx); err != nil {
			return err
		}
		if explain { // before a row's lookup, which can end the transaction
			if err := s.findBlockers(ctx, taken); err != nil {
				return err
			}
		}
		return s.name(ctx, taken.queuesToName())
	})
	if err != nil {
		return nil, err
	}
	rest := min(max(restFactor*time.Since(began), collect.Period/samplesPerPoll), collect.Period)
	if len(taken.queues) > 0 && s.mayYetShowRow(taken.queues[0]) {
		rest /= searchFactor
	}
	s.nextSample = began.Add(rest)
	return taken, nil
}

func (s *session) mayYetShowRow(q queue) bool {
	readable := slices.ContainsFunc(q[0].written, func(oid uint32) bool { return s.tables[oid].Readable })
	return len(q) >= leastQueue && readable && !q.hasKey() && !q[0].claimsJob
}
