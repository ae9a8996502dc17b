package stream

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// FetchPool lends franz-go the memory of fetched records, which would
// otherwise be most of a replica's garbage.
type FetchPool struct{ records, bytes sync.Pool }

func (p *FetchPool) GetRecords(n int) []kgo.Record {
	if pooled, ok := p.records.Get().(*[]kgo.Record); ok && cap(*pooled) >= n {
		return (*pooled)[:n]
	}
	return make([]kgo.Record, n)
}

func (p *FetchPool) PutRecords(records []kgo.Record) { p.records.Put(&records) }

func (p *FetchPool) GetDecompressBytes(compressed []byte, _ kgo.CompressionCodecType) []byte {
	if pooled, ok := p.bytes.Get().(*[]byte); ok {
		return *pooled
	}
	const usualRatio = 5
	return make([]byte, 0, usualRatio*len(compressed))
}

func (p *FetchPool) PutDecompressBytes(buffer []byte) { p.bytes.Put(&buffer) }
