package conn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// ErrNothingCame is wrapped by the error of a scan that Kafka gave no record in time.
var ErrNothingCame = errors.New("nothing came")

// Extent returns a Kafka partition's first offset and its high watermark.
func Extent(ctx context.Context, client *kgo.Client, topic string, partition int32) (start, end int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, StepTimeout)
	defer cancel()
	id := TopicPartition{topic, partition}
	starts, startErr := ListOffsets(ctx, client, map[TopicPartition]int64{id: AtStart})
	ends, endErr := ListOffsets(ctx, client, map[TopicPartition]int64{id: AtEnd})
	err = cmp.Or(startErr, endErr)
	if err != nil {
		return 0, 0, fmt.Errorf("Kafka partition %d of %s: %w", partition, topic, err) //nolint:staticcheck // Kafka is a name
	}
	return starts[id], ends[id], nil
}

// Scan calls each with every record of a Kafka partition, and returns the offset that follows them.
// It reads to the high watermark, not the last stable offset: another's open transaction may hide what is wanted.
func Scan(ctx context.Context, client *kgo.Client, topic string, partition int32, each func(*kgo.Record)) (next int64, err error) {
	start, end, err := Extent(ctx, client, topic, partition)
	if err != nil || start >= end {
		return end, err
	}
	return scanBetween(ctx, client, topic, partition, start, end, each)
}

// ScanSince is Scan for the records that were written from a time on.
func ScanSince(ctx context.Context, client *kgo.Client, topic string, partition int32, since time.Time, each func(*kgo.Record)) error {
	listing, cancel := context.WithTimeout(ctx, StepTimeout)
	defer cancel()
	id := TopicPartition{topic, partition}
	starts, err := ListOffsets(listing, client, map[TopicPartition]int64{id: since.UnixMilli()})
	if err != nil || starts[id] < 0 {
		return err
	}
	_, end, err := Extent(ctx, client, topic, partition)
	if err == nil {
		_, err = scanBetween(ctx, client, topic, partition, starts[id], end, each)
	}
	return err
}

func scanBetween(ctx context.Context, client *kgo.Client, topic string, partition int32, start, end int64, each func(*kgo.Record)) (next int64, err error) {
	client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().At(start)}})
	defer client.RemoveConsumePartitions(map[string][]int32{topic: {partition}})
	for next = start; next < end; {
		fetches, err := Poll(ctx, client, time.Now().Add(StepTimeout))
		if fetches.NumRecords() == 0 {
			return 0, cmp.Or(err, ctx.Err(), fmt.Errorf("%w from %s in %v", ErrNothingCame, topic, StepTimeout))
		}
		for record := range fetches.RecordsAll() {
			next = record.Offset + 1
			if !record.Attrs.IsControl() {
				each(record)
			}
		}
	}
	return next, nil
}
