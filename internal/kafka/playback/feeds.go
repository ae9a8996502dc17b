package playback

import (
	"errors"
	"io"
	"iter"
	"slices"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/input/batch"
	"github.com/keyheat/keyheat/internal/input/feed"
	"github.com/keyheat/keyheat/internal/input/feed/event"
	"github.com/keyheat/keyheat/internal/input/feed/metric"
	"github.com/keyheat/keyheat/internal/input/reject"
	"github.com/keyheat/keyheat/internal/kafka/admin"
	"github.com/keyheat/keyheat/internal/kafka/conn"
	"github.com/keyheat/keyheat/internal/summary/eventtime"
)

// SampleTopics lists the topics that hold the source's partition metrics. A collector's, and those that are posted, come with the records.
func (b *Playback) SampleTopics() []string {
	if b.source.Collected() || b.source.TakesPostedMetrics() {
		return slices.Concat(b.source.Metrics.Topics, []string{admin.NamesOf(b.policy.Kafka).RecordsTopic().Name})
	}
	return b.source.Metrics.Topics
}

func (b *Playback) samplesIn(record *kgo.Record, parser *metric.Parser) (samples []series.Sample, err error) {
	switch {
	case slices.Contains(b.source.Metrics.Topics, record.Topic):
		return parser.Parse(record.Value, nil)
	case string(record.Key) == b.source.Name:
		err = batch.Reader{Sample: func(sample series.Sample) { samples = append(samples, sample) }}.Read(record.Value)
	}
	return samples, err
}

// Samples yields the source's partition metrics.
func (b *Playback) Samples(parser *metric.Parser, counts *feed.Counts) iter.Seq2[series.Sample, error] {
	return readFeed(b, b.SampleTopics(), b.from, counts, func(record *kgo.Record, arrived int64, q *queue[series.Sample]) (int, error) {
		samples, err := b.samplesIn(record, parser)
		for _, sample := range samples {
			if !sample.Date(arrived, arrived+int64(b.source.Horizon)) {
				err = eventtime.Future
				continue
			}
			q.add(sample, sample.UnixNano, arrived, sample.Weight()*int(unsafe.Sizeof(sample))+len(sample.Partition))
		}
		return len(samples), err
	})
}

// Changes yields the changes, from long enough before the span to explain its start.
func (b *Playback) Changes(counts *feed.Counts) iter.Seq2[correlate.Change, error] {
	from := b.from.Add(-b.policy.DetectFor(b.source).ChangeLookback)
	return readFeed(b, b.policy.Changes.Topics, from, counts, func(record *kgo.Record, arrived int64, q *queue[correlate.Change]) (int, error) {
		changes, err := event.Parse(record.Value, b.policy.Changes, time.Unix(0, arrived))
		for _, change := range changes {
			q.add(change, change.At.UnixNano(), arrived, int(unsafe.Sizeof(change))+len(record.Value)/len(changes))
		}
		return len(changes), err
	})
}

func readFeed[T any](b *Playback, topics []string, from time.Time, counts *feed.Counts, decode func(*kgo.Record, int64, *queue[T]) (int, error)) iter.Seq2[T, error] {
	m := &merger[T]{unframer: b.cluster.Unframer(), oversized: func(records int64) { countOversized(&counts.Rejected, records) }}
	m.decode = func(record *kgo.Record, q *queue[T]) {
		items := 0
		value, err := m.unframer.Unframe(record)
		if err == nil {
			unframed := *record
			unframed.Value = value
			items, err = decode(&unframed, conn.Arrival(record, b.to.UnixNano()), q)
		}
		counts.Items += items
		if err != nil {
			counts.Rejected.Add(reject.ReasonOf(err), reject.Place{})
		}
	}
	return func(yield func(T, error) bool) {
		defer m.close()
		var item T
		err := m.open(b.ctx, b.cluster, topics, from, b.to.Add(b.source.Horizon))
		for err == nil {
			item, err = m.take(b.ctx)
			if err == nil && !yield(item, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(item, err)
		}
	}
}
