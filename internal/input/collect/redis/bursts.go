package redis

import (
	"context"
	"slices"
	"time"
)

const (
	// MONITOR can double a server's work, so each burst is followed by a rest that keeps it to this share of the time.
	burstsShare = 0.02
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
	taking    *sample          // by that one
	restUntil time.Time
	begunAt   time.Time

	last      *sample
	lastLoad  load
	accounts  []account // of the recent polls
	onlyMeans bool      // the others have explained little of those
}

type burstResult struct {
	err   error
	ended time.Time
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
		b.running, b.last = nil, nil
		if b.took(&command{err: result.err}) {
			b.last, b.lastLoad = b.taking, seen.load()
			b.restUntil = result.ended.Add(time.Duration(float64(b.last.cost) / burstsShare))
		}
	default:
		if !wanted || !b.lastLoad.within(sameLoadWithin, seen.load()) || seen.poll.Until.Sub(b.begunAt) > sampleKeptFor {
			b.last = nil
		}
	}
	if b.last == nil && b.running != nil { // on a slow server, its end may be polls away
		return b.taking.soFar()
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
	b.onlyMeans = sum.namedMS <= least
	return b.onlyMeans || (sum.describedMS <= least && (b.last == nil || latest.until.Sub(b.begunAt) >= describeEvery))
}

// suffice reports that a sample stands for the poll, and that HOTKEYS would only add its cost to that of the bursts.
func (b *bursts) suffice() bool { return b.last != nil && b.onlyMeans }

// begin starts a burst, unless one is running, or the last has not been paid for.
func (b *bursts) begin(ctx context.Context, e endpoint, now time.Time) {
	if !b.offered() || b.running != nil || now.Before(b.restUntil) {
		return
	}
	done, s := make(chan burstResult, 1), newSample()
	b.running, b.taking, b.begunAt = done, s, now
	go func() {
		err := e.burst(ctx, s)
		done <- burstResult{err, time.Now()}
	}()
}

// wouldStall is true of a node that takes in so much that printing it would hold up its clients.
// Each request's first bytes are mostly protocol, which is not printed.
func wouldStall(receivedBytes float64, seen *sightings, round time.Duration) bool {
	const plainRequestBytes, mostSlowdown = 100, 2
	values := max(receivedBytes-plainRequestBytes*float64(seen.poll.Requests), 0)
	span := float64(seen.span())
	return values*float64(printingAByte) > mostSlowdown*span || receivedBytes*float64(round) > maxBurstBytes*span
}
