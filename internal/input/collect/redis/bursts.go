package redis

import (
	"context"
	"slices"
	"time"
)

const (
	// MONITOR can double a server's work, so each burst is followed by a rest that keeps it to this share of the time.
	burstsShare = 0.025
	// A sample stands for later polls while their load is within this factor of its own.
	sameLoadWithin = 2
	sampleKeptFor  = time.Minute
	// describeEvery is the time between bursts that are only to give the command and caller of a key that HOTKEYS names.
	describeEvery = 30 * time.Second
	// The other means explain the harm if they account for this share of the busy time.
	explainedShare = 0.5
)

// bursts decides when to sample a node with MONITOR. A burst runs beside the polls, and the next one uses it.
type bursts struct {
	means
	running   chan burstResult // nil unless one is
	restUntil time.Time
	begunAt   time.Time

	last     *sample
	lastLoad load
	accounts []account // of the recent polls
}

type burstResult struct {
	sample *sample
	err    error
	ended  time.Time
}

// An account is how much of a poll's busy time the means other than MONITOR explain.
type account struct {
	until                time.Time
	busyMS               float64
	namedMS, describedMS float64 // the second is the part of the first whose command is known too
}

// current returns the sample that stands for a poll, or nil. Only one that is still wanted is used twice.
func (b *bursts) current(seen *sightings, wanted bool) *sample {
	select {
	case result := <-b.running:
		b.running, b.last, b.lastLoad = nil, result.sample, seen.load()
		if b.took(&command{err: result.err}) {
			b.restUntil = result.ended.Add(time.Duration(float64(result.sample.cost) / burstsShare))
		}
	default:
		if !wanted || !b.lastLoad.within(sameLoadWithin, seen.load()) || seen.poll.Until.Sub(b.begunAt) > sampleKeptFor {
			b.last = nil
		}
	}
	return b.last
}

// unexplained reports that a burst would add to what the other means have shown of late.
func (b *bursts) unexplained(latest account) bool {
	b.accounts = slices.DeleteFunc(append(b.accounts, latest), func(a account) bool { return latest.until.Sub(a.until) > recently })
	var sum account
	for _, a := range b.accounts {
		sum.busyMS, sum.namedMS, sum.describedMS = sum.busyMS+a.busyMS, sum.namedMS+a.namedMS, sum.describedMS+a.describedMS
	}
	least := explainedShare * sum.busyMS
	return sum.namedMS <= least || (sum.describedMS <= least && (b.last == nil || latest.until.Sub(b.begunAt) >= describeEvery))
}

// begin starts a burst, unless one is running, or the last has not been paid for.
func (b *bursts) begin(ctx context.Context, e endpoint, now time.Time) {
	if !b.offered() || b.running != nil || now.Before(b.restUntil) {
		return
	}
	done := make(chan burstResult, 1)
	b.running, b.begunAt = done, now
	go func() {
		s, err := e.burst(ctx)
		done <- burstResult{s, err, time.Now()}
	}()
}
