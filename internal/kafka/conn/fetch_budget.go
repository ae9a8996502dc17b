package conn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// No batch is decompressed while those before it hold this much.
	maxBytesInFlight = 32 << 20
	// What the client allocates for a record, however short.
	bytesPerRecord = int(unsafe.Sizeof(kgo.Record{}) + unsafe.Sizeof(new(kgo.Record)))

	minFetchBytes, maxFetchBytes = 8 << 10, 1 << 20
	maxFetchBytesPerPartition    = 256 << 10
	// An uncompressed batch cannot be put off, so only this bounds those.
	maxFetchesAtOnce = 16

	// The client never gives back a fetch that it discards, as on a rebalance or a pause.
	writeOffAfter = 2 * time.Second
)

// errPutOff has the client fetch a batch again. As a cancellation, it is no failure to poll.
var errPutOff = fmt.Errorf("no room for the batch yet: %w", context.Canceled)

// A FetchBudget bounds the memory of a client's records, from their decompression until they have been read.
//
// A fetch is limited in compressed bytes, and may grow a thousandfold. So the batches that do not fit are
// put off: the client stays at their offset. Fetches then shrink until they fit, and every Kafka partition has its turn.
type FetchBudget struct {
	FetchPool
	fetchBytes int32
	// MetOversized is set at each batch that is past the limits, even if its fetch is never polled. The reader clears it.
	MetOversized atomic.Bool

	unpackers *unpackers

	mutex    sync.Mutex
	loans    map[*byte]loan
	inFlight int
	polledAt time.Time
	// Since the last poll:
	repaid  int
	putOff  bool
	refused bool // finding a batch oversized is slow, and one such is enough to wait for
}

// A loan is the memory of one decompressed batch.
type loan struct {
	bytes int
	since time.Time
}

// NewFetchBudget returns the budget for one client.
func NewFetchBudget() *FetchBudget {
	b := &FetchBudget{fetchBytes: maxFetchBytes, loans: map[*byte]loan{}, polledAt: time.Now()}
	b.unpackers = newUnpackers(&b.bytes)
	return b
}

// Options has a client fetch within the budget.
func (b *FetchBudget) Options() []kgo.Opt {
	return []kgo.Opt{
		kgo.WithPools(b), kgo.WithDecompressor(b), kgo.MaxConcurrentFetches(maxFetchesAtOnce),
		kgo.FetchMaxBytes(maxFetchBytes), kgo.FetchMaxPartitionBytes(maxFetchBytesPerPartition),
	}
}

// Decompress implements [kgo.Decompressor].
func (b *FetchBudget) Decompress(compressed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	u := b.unpackers.take()
	defer b.unpackers.release(u) // only once its batch is counted
	batch, err := u.unpack(compressed, codec, b.hasRoom)
	records := countRecords(batch)

	b.mutex.Lock()
	defer b.mutex.Unlock()
	switch {
	case errors.Is(err, kgo.ErrMaxDecompress) || records > maxBatchRecords:
		b.refused = true
		b.MetOversized.Store(true)
		return nil, kgo.ErrMaxDecompress
	case errors.Is(err, errPutOff) || err == nil && b.isFull(): // another broker's batch may have taken the room meanwhile
		b.putOff = true
		b.bytes.put(batch)
		return nil, errPutOff
	case err != nil:
		return nil, err
	}
	size := cap(batch) + records*bytesPerRecord
	b.loans[unsafe.SliceData(batch)] = loan{size, b.polledAt}
	b.inFlight += size
	return batch, nil
}

func (b *FetchBudget) isFull() bool { return b.inFlight >= maxBytesInFlight || b.refused }

func (b *FetchBudget) hasRoom() bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return !b.isFull()
}

// PutDecompressBytes implements [kgo.PoolDecompressBytes].
func (b *FetchBudget) PutDecompressBytes(batch []byte) {
	b.mutex.Lock()
	b.inFlight -= b.loans[unsafe.SliceData(batch)].bytes
	b.repaid += cap(batch)
	delete(b.loans, unsafe.SliceData(batch))
	b.mutex.Unlock()
	b.FetchPool.PutDecompressBytes(batch)
}

// Poll waits for records until a deadline, and lends them to read. It returns
// the batches that are past the limits, at which the client has stopped.
func (b *FetchBudget) Poll(ctx context.Context, client *kgo.Client, deadline time.Time, read func(kgo.FetchTopicPartition)) (oversized []*kgo.ErrDecompressTooLarge, err error) {
	return b.PollWhole(ctx, client, deadline, func(fetches kgo.Fetches) {
		fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
			read(fetched)
			Recycle(fetched.Records)
		})
	})
}

// Recycle gives back the memory of records that have been read. It must be called only once for each.
func Recycle(records []*kgo.Record) {
	for _, record := range records {
		record.Recycle()
	}
}

// PollWhole is Poll for a reader that takes all Kafka partitions at once, and recycles every record before it returns.
func (b *FetchBudget) PollWhole(ctx context.Context, client *kgo.Client, deadline time.Time, read func(kgo.Fetches)) (oversized []*kgo.ErrDecompressTooLarge, err error) {
	fetches, err := Poll(ctx, client, deadline)
	read(fetches)
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		if batch, ok := errors.AsType[*kgo.ErrDecompressTooLarge](fetched.Err); ok {
			oversized = append(oversized, batch)
		}
	})
	b.settle(fetches.NumRecords(), time.Now())
	client.UpdateFetchMaxBytes(b.fetchBytes, maxFetchBytesPerPartition)
	if batch, ok := errors.AsType[*kgo.ErrDecompressTooLarge](err); ok {
		err = fmt.Errorf("topic %s: a batch holds more than %d MiB or %d records, at offsets %d to %d of Kafka partition %d: have its producer send smaller batches",
			batch.Topic, MaxBatchBytes>>20, maxBatchRecords, batch.Offset, batch.NextOffset-1, batch.Partition)
	}
	return oversized, err
}

// settle follows a poll. It sizes fetches so that there is room for one poll to be read while the next comes in.
func (b *FetchBudget) settle(records int, now time.Time) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	switch polled := b.repaid + records*bytesPerRecord; {
	case b.putOff || polled > maxBytesInFlight/2:
		b.fetchBytes = max(b.fetchBytes/2, minFetchBytes)
	case polled < maxBytesInFlight/4:
		b.fetchBytes = min(b.fetchBytes+b.fetchBytes/4, maxFetchBytes)
	}
	b.writeOff(b.polledAt.Add(-writeOffAfter)) // by the poll before, since this one may have taken long
	b.repaid, b.putOff, b.refused, b.polledAt = 0, false, false, now
}

func (b *FetchBudget) writeOff(before time.Time) {
	maps.DeleteFunc(b.loans, func(_ *byte, l loan) bool {
		lost := l.since.Before(before)
		if lost {
			b.inFlight -= l.bytes
		}
		return lost
	})
}

// SetOffsets moves a client, which discards all that it has fetched.
func (b *FetchBudget) SetOffsets(client *kgo.Client, offsets OffsetsByTopic) {
	b.Discard()
	client.SetOffsets(offsets)
}

// Discard writes off all that has been fetched. Call it with whatever makes the client discard its fetches.
func (b *FetchBudget) Discard() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.writeOff(time.Now())
}
