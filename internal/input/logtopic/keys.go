package logtopic

import (
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/ingest"
)

// A keyReader takes each record of a watched topic for one write of its key. Of the value it takes only the length.
type keyReader struct {
	record    ingest.Record
	partition []byte
}

func (k *keyReader) read(record *kgo.Record, accept func(*ingest.Record), drop func(ingest.Reason)) {
	if len(record.Key) > ingest.MaxKeyBytes {
		drop(ingest.Oversized)
		return
	}
	size := len(record.Key) + len(record.Value)
	for _, header := range record.Headers {
		size += len(header.Key) + len(header.Value)
	}
	k.partition = append(append(k.partition[:0], record.Topic...), '/')
	k.partition = strconv.AppendInt(k.partition, int64(record.Partition), 10)
	k.record = ingest.Record{
		Key: record.Key, Rest: len(record.Key) == 0, Partition: k.partition, Count: 1, Bytes: uint64(size), Write: true,
		Has: ingest.FieldPartition | ingest.FieldBytes | ingest.FieldOp,
	}
	accept(&k.record)
	k.record.Key = nil // or it would keep its whole batch in memory
}
