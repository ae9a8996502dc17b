package top

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/input/batch"
	"github.com/keyheat/keyheat/internal/input/collect"
	"github.com/keyheat/keyheat/internal/input/logfile"
	"github.com/keyheat/keyheat/internal/input/reject"
	"github.com/keyheat/keyheat/internal/policy/place"
)

// A Location is where a key is served. Slot is nil outside Redis Cluster.
type Location struct {
	Node string `json:"node,omitempty"`
	Slot *int   `json:"slot,omitempty"`
}

// A StoreLog gives a collector's polls as a log, with the names that the policy shows.
type StoreLog struct {
	ctx       context.Context
	placer    place.Placer
	polls     chan collect.Poll
	counts    logfile.Counts
	locations map[string]Location
	failure   error // the first of any node
}

// Sample collects for so long, or until ctx ends. Read the log to its end.
func Sample(ctx context.Context, collector collect.Collector, placer place.Placer, length time.Duration) *StoreLog {
	l := &StoreLog{ctx: ctx, placer: placer, polls: make(chan collect.Poll), locations: map[string]Location{}}
	go func() {
		defer close(l.polls)
		// The first poll only begins the count.
		limited, cancel := context.WithTimeout(ctx, length+collect.Period/2)
		defer cancel()
		collector.Collect(limited, func(p collect.Poll) {
			if len(p.Probes) > 0 {
				return
			}
			select {
			case l.polls <- p:
			case <-ctx.Done():
			}
		})
	}()
	return l
}

// Next ends with an error if some node could not be read, since its keys are then missing.
func (l *StoreLog) Next() (entries []logfile.Entry, err error) {
	p, more := <-l.polls
	switch {
	case !more && l.counts.Accepted == 0:
		return nil, cmp.Or(l.ctx.Err(), l.failure, errors.New("the store has answered no poll in that time: give a longer --for"))
	case !more:
		return nil, cmp.Or(l.ctx.Err(), l.failure, io.EOF)
	case !errors.Is(p.Err, collect.ErrOverdue):
		l.failure = cmp.Or(l.failure, p.Err)
	}
	reader := batch.Reader{Record: func(record *ingest.Record, placement place.Placement) {
		if !place.IsLookups(record) { // which are of no key
			entries = append(entries, l.entryOf(record, placement))
		}
	}}
	for _, message := range p.Pack(l.placer) {
		err = errors.Join(err, reader.Read(message))
	}
	return entries, err
}

func (l *StoreLog) entryOf(record *ingest.Record, placement place.Placement) logfile.Entry {
	entry, at := logfile.Entry{Record: *record}, Location{Node: string(record.Partition)}
	if placement.Slot > 0 {
		at.Slot = new(int(placement.Slot) - 1)
	}
	switch {
	case record.Rest && at.Slot != nil:
		entry.Key = fmt.Appendf(nil, "(keys in slot %d)", *at.Slot)
	case record.Rest && len(bytes.TrimRight(record.Key, ":/#|?}")) < len(record.Key):
		entry.Key = fmt.Appendf(nil, "(keys under %s)", record.Key)
	case record.Rest && len(record.Key) > 0:
		entry.Key = fmt.Appendf(nil, "(%s, with no key shown)", record.Key)
	}
	if len(l.locations) >= exactKeys {
		clear(l.locations) // a heavy key is back with the next poll
	}
	l.locations[string(entry.Key)] = at
	l.counts.Accepted++
	l.counts.Has |= record.Has
	return entry
}

// Locate says where a key was last seen.
func (l *StoreLog) Locate(key string) Location { return l.locations[key] }

// Counts returns what has been read so far.
func (l *StoreLog) Counts() logfile.Counts { return l.counts }

// Reject counts a record as rejected after all.
func (l *StoreLog) Reject(_ *logfile.Entry, why ingest.Reason) {
	l.counts.Accepted--
	l.counts.Rejected.Add(why, reject.Place{})
}

// HideProgress has none to hide.
func (*StoreLog) HideProgress() {}
