package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/internal/input/reject"
	"github.com/keyheat/keyheat/internal/kafka/conn"
	"github.com/keyheat/keyheat/internal/summary"
)

func (s *summarizer) fetchOptions() []kgo.Opt {
	// A short wait for a fuller fetch saves more CPU than it costs in delay.
	return append(s.budget.Options(), kgo.FetchMinBytes(256<<10), kgo.FetchMaxWait(50*time.Millisecond))
}

// read folds records until the deadline, or until a folder is full.
func (s *summarizer) read(ctx context.Context, deadline time.Time) error {
	s.next = s.positions()
	if s.budget.MetOversized.Swap(false) {
		s.wakeStoppedPartitions()
	}
	for ctx.Err() == nil && time.Now().Before(deadline) && !slices.ContainsFunc(s.aggregators, func(a *aggregator) bool { return a.folder.Full() }) {
		oversized, err := s.budget.PollWhole(ctx, s.session.Client(), deadline, s.fold)
		s.skip(oversized)
		s.rewindHeld()
		if errors.Is(err, kgo.ErrClientClosed) || errors.Is(err, kerr.FencedInstanceID) {
			return err
		}
		if err != nil { // the client recovers from these by itself
			s.warn("reading access logs", err)
		}
	}
	return nil
}

// fold reads a poll. Its access logs are nearly all of the work, and go to the workers.
func (s *summarizer) fold(fetches kgo.Fetches) {
	var logs []fetchedLog
	now := time.Now().UnixNano()
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		if log := s.foldAllButLogs(fetched, now); len(log.readers) > 0 {
			logs = append(logs, log)
		} else {
			conn.Recycle(fetched.Records)
		}
	})
	s.workers.fold(logs, now)
}

func (s *summarizer) foldAllButLogs(fetched kgo.FetchTopicPartition, now int64) (log fetchedLog) {
	s.noteGap(fetched)
	id := conn.TopicPartition{Topic: fetched.Topic, Partition: fetched.Partition}
	if s.holds.begunInPoll(id) { // a poll may bring a Kafka partition twice
		return log
	}
	log.FetchTopicPartition = fetched
	fetched.Records = s.untilHeld(id, fetched.Records)
	log.ready, log.schemas = fetched.Records, s.unframer.Loaded()
	for _, a := range s.aggregators {
		switch {
		case a.source.Logged() && fetched.Topic == s.names.RecordsTopic().Name:
			// A log's clock goes by the log alone, so that clients with nothing to say hold no window open.
			a.foldBatches(new(summary.Pace), fetched.Records, now, func(err error) { s.unreadable("records", err) })
		case !slices.Contains(a.topics, fetched.Topic) || len(fetched.Records) == 0:
		case a.source.Logged():
			log.readers = append(log.readers, logReader{pace: a.paceOf(id), parser: a.access.Partition(id.Topic, id.Partition), folder: a.folder})
		default:
			a.foldBatches(a.paceOf(id), fetched.Records, now, func(err error) { s.unreadable("records", err) })
		}
		if slices.Contains(a.source.Metrics.Topics, fetched.Topic) {
			s.foldFeed("metrics", fetched.Records, func(record *kgo.Record, value []byte) error { return a.foldMetrics(record, value, now) })
		}
	}
	if slices.Contains(s.policy.Changes.Topics, fetched.Topic) {
		s.foldFeed("changes", fetched.Records, func(record *kgo.Record, value []byte) error {
			return foldChanges(record, value, s.policy.Changes, s.aggregators, now)
		})
	}
	return log
}

func (s *summarizer) foldFeed(feed string, records []*kgo.Record, fold func(record *kgo.Record, value []byte) error) {
	for _, record := range records {
		if record.Attrs.IsControl() {
			continue
		}
		result := "ok"
		value, err := s.unframer.Unframe(record)
		if err == nil {
			err = fold(record, value)
		}
		if err != nil {
			result = string(reject.ReasonOf(err))
			s.warn("reading "+feed, err)
		}
		s.feeds[feedResult{feed, result}]++
	}
}

// noteGap counts what retention took from a Kafka partition that this member was reading, which the client skips in silence.
func (s *summarizer) noteGap(fetched kgo.FetchTopicPartition) {
	if len(fetched.Records) == 0 {
		return
	}
	id := conn.TopicPartition{Topic: fetched.Topic, Partition: fetched.Partition}
	if next, held := s.next[id]; held && next < fetched.LogStartOffset {
		s.lost(id, fetched.LogStartOffset-next)
	}
	s.next[id] = fetched.Records[len(fetched.Records)-1].Offset + 1
}

func (s *summarizer) lost(id conn.TopicPartition, offsets int64) {
	s.metrics.LostOffsets.WithLabelValues(id.Topic).Add(float64(offsets))
	s.warn("reading "+id.Topic, fmt.Errorf("retention deleted %d offsets of Kafka partition %d before they were read", offsets, id.Partition))
}
