package stream

import (
	"math/bits"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/twmb/franz-go/pkg/kgo"
)

// FetchPool lends franz-go the memory of fetched records, which would otherwise
// be most of a replica's garbage. The zero value is ready.
type FetchPool struct {
	records slicePool[kgo.Record]
	bytes   slicePool[byte]
}

// GetRecords implements [kgo.PoolRecords].
func (p *FetchPool) GetRecords(n int) []kgo.Record { return p.records.get(n) }

// PutRecords implements [kgo.PoolRecords].
func (p *FetchPool) PutRecords(records []kgo.Record) { p.records.put(records) }

// GetDecompressBytes implements [kgo.PoolDecompressBytes].
func (p *FetchPool) GetDecompressBytes(compressed []byte, codec kgo.CompressionCodecType) []byte {
	const maxStated = 16 << 20
	if size, err := s2.DecodedLen(compressed); codec == kgo.CodecSnappy && err == nil && size >= len(compressed) && size <= maxStated {
		return p.bytes.get(size)
	}
	const usualRatio = 5
	return p.bytes.get(usualRatio * len(compressed))
}

// PutDecompressBytes implements [kgo.PoolDecompressBytes].
func (p *FetchPool) PutDecompressBytes(buffer []byte) { p.bytes.put(buffer) }

// A slicePool keeps slices by size, since batches differ a thousandfold. Class i has room for 2^i.
type slicePool[T any] [bits.UintSize]sync.Pool

func (p *slicePool[T]) get(n int) []T {
	class := bits.Len(uint(max(n, 1) - 1))
	for _, class := range []int{class, class + 1} { // a slice that had to grow comes back a class or so up
		if pooled, ok := p[class].Get().(*[]T); ok {
			return (*pooled)[:n]
		}
	}
	return make([]T, n, 1<<class)
}

func (p *slicePool[T]) put(s []T) {
	if cap(s) > 0 {
		p[bits.Len(uint(cap(s)))-1].Put(&s)
	}
}
