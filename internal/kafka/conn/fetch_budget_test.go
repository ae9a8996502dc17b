package conn

import (
	"bytes"
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/twmb/franz-go/pkg/kgo"
)

// batchOf stands for that many records, of which only the lengths are real.
func batchOf(records, size int) []byte {
	return bytes.Repeat(append(binary.AppendVarint(nil, int64(size)), make([]byte, size)...), records)
}

func compress(codec kgo.CompressionCodec, batch []byte) ([]byte, kgo.CompressionCodecType) {
	compressor, _ := kgo.DefaultCompressor(codec)
	return compressor.Compress(new(bytes.Buffer), batch)
}

func TestEveryCodecIsHeldToTheLimitsOfABatch(t *testing.T) {
	packers := map[string]func([]byte) ([]byte, kgo.CompressionCodecType){
		"Java's snappy": func(batch []byte) ([]byte, kgo.CompressionCodecType) {
			return xerial.Encode(nil, batch), kgo.CodecSnappy
		},
	}
	for name, codec := range map[string]kgo.CompressionCodec{
		"gzip": kgo.GzipCompression().WithLevel(1), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	} {
		packers[name] = func(batch []byte) ([]byte, kgo.CompressionCodecType) { return compress(codec, batch) }
	}
	for _, c := range []struct {
		batch []byte
		want  error
	}{
		{batchOf(1, 10), nil},
		{batchOf(3, 1<<20), nil},
		{batchOf(maxBatchRecords, 6), nil},
		{batchOf(maxBatchRecords+1, 6), kgo.ErrMaxDecompress},
		{batchOf(1, MaxBatchBytes), kgo.ErrMaxDecompress},
	} {
		for name, pack := range packers {
			got, err := NewFetchBudget().Decompress(pack(c.batch))
			if !errors.Is(err, c.want) || err == nil && !bytes.Equal(got, c.batch) {
				t.Errorf("%s: %d bytes came back as %d, with %v", name, len(c.batch), len(got), err)
			}
		}
	}
}

func TestRoomComesBackWhetherBatchesAreReadOrDiscarded(t *testing.T) {
	b, began := NewFetchBudget(), time.Now()
	compressed, codec := compress(kgo.SnappyCompression(), batchOf(1000, 4000))
	fill := func() (batches [][]byte) {
		for len(batches) < 100 {
			batch, err := b.Decompress(compressed, codec)
			if errors.Is(err, errPutOff) {
				break
			}
			batches = append(batches, batch)
		}
		return batches
	}
	read := fill()
	if len(read) != maxBytesInFlight/(4<<20) {
		t.Fatalf("%d batches of 4 MiB are in flight", len(read))
	}
	for _, batch := range read {
		b.PutDecompressBytes(batch)
	}
	b.settle(0, began)
	if discarded := fill(); len(discarded) != len(read) || b.fetchBytes >= maxFetchBytes {
		t.Errorf("after a poll there is room for %d, and fetches are of %d bytes", len(discarded), b.fetchBytes)
	}
	for poll := range 100 {
		b.settle(0, began.Add(time.Duration(poll)*time.Second))
	}
	if later := fill(); len(later) != len(read) || b.fetchBytes != maxFetchBytes {
		t.Errorf("after a discard there is room for %d, and fetches are of %d bytes", len(later), b.fetchBytes)
	}
}

func TestBrokersThatAnswerAtOnceCannotTakeTheSameRoom(t *testing.T) {
	for _, batchBytes := range []int{firstRoom, 4 * firstRoom} {
		b, batch := NewFetchBudget(), batchOf(1, batchBytes-1000)
		compressed, codec := compress(kgo.ZstdCompression(), batch)
		var brokers sync.WaitGroup
		var granted atomic.Int64
		for range maxFetchesAtOnce {
			brokers.Go(func() {
				for range 4 {
					if got, err := b.Decompress(compressed, codec); bytes.Equal(got, batch) {
						granted.Add(1)
					} else if !errors.Is(err, errPutOff) {
						t.Errorf("%d bytes came back, with %v", len(got), err)
					}
				}
			})
		}
		if brokers.Wait(); int(granted.Load()) != maxBytesInFlight/batchBytes {
			t.Errorf("%d batches of %d bytes are in flight", granted.Load(), batchBytes)
		}
	}
}
