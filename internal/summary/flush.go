package summary

import (
	"encoding/json"
	"math"
	"time"

	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/feed/metric"
	"github.com/keyheat/keyheat/internal/stored"
)

var flushFormat = stored.Format{Name: "summary", Letter: 'S', Version: 1}

// MaxLanes is how many Kafka partitions one source's access logs may have.
const MaxLanes = 10_000

// A Flush is all that one replica has read for one source since its last. It is
// detect's only input. Times are Unix nanoseconds.
type Flush struct {
	Wall   int64 // the sender's clock
	Window time.Duration
	Parts  []Part

	Rejected   uint64
	RejectedAs ingest.Reason // the commonest reason

	Topics []Topic // all that hold the source's access logs
	Lanes  []Lane  // the Kafka partitions of those that the sender holds

	Samples []metric.Sample
	Changes []correlate.Change
}

// A Topic is a Kafka topic and its number of Kafka partitions.
type Topic struct {
	Name  string
	Lanes int32
}

// A Lane is the progress made through one Kafka partition, or through a file.
type Lane struct {
	Topic  string
	Number int32
	Offset int64 // of the next record
	Time   int64 // the event time reached, or 0 while that is unknown
	// CaughtUp says that no record is waiting; Idle, that none has come for the source's lateness either.
	CaughtUp, Idle bool
}

// Encode returns the flush as it is stored.
func (f *Flush) Encode() ([]byte, error) {
	changes, err := json.Marshal(f.Changes)
	if err != nil {
		return nil, err
	}
	out := writer{flushFormat.Begin()}
	out.signed(f.Wall)
	out.numbers(uint64(f.Window), f.Rejected)
	out.text(string(f.RejectedAs))
	out.bytes(changes)
	writeAll(&out, f.Topics, func(t Topic) {
		out.text(t.Name)
		out.numbers(uint64(t.Lanes))
	})
	writeAll(&out, f.Lanes, func(l Lane) {
		out.text(l.Topic)
		out.numbers(uint64(l.Number))
		out.signed(l.Offset)
		out.signed(l.Time)
		out.flag(l.CaughtUp)
		out.flag(l.Idle)
	})
	writeAll(&out, f.Samples, func(s metric.Sample) {
		out.signed(s.UnixNano)
		out.text(s.Partition)
		out.numbers(s.Series, uint64(s.Kind), math.Float64bits(s.Value))
		out.flag(s.Counter)
	})
	writeAll(&out, f.Parts, func(p Part) {
		out.signed(p.Start)
		out.numbers(p.Records)
		out.bytes(p.Data)
	})
	return stored.Finish(out.data), nil
}

// DecodeFlush undoes Encode. The parts point into record.
func DecodeFlush(record []byte) (*Flush, error) {
	body, err := flushFormat.Open(record)
	if err != nil {
		return nil, err
	}
	in := reader{data: body}
	f := &Flush{Wall: in.signed(), Window: time.Duration(in.number()), Rejected: in.number(), RejectedAs: ingest.Reason(in.text())}
	err = json.Unmarshal(in.bytes(), &f.Changes)
	f.Topics = readAll(&in, func() Topic { return Topic{Name: in.text(), Lanes: int32(in.below(MaxLanes + 1))} })
	f.Lanes = readAll(&in, func() Lane {
		return Lane{Topic: in.text(), Number: int32(in.below(MaxLanes)), Offset: in.signed(), Time: in.signed(), CaughtUp: in.flag(), Idle: in.flag()}
	})
	f.Samples = readAll(&in, func() metric.Sample {
		return metric.Sample{
			UnixNano: in.signed(), Partition: in.text(), Series: in.number(), Kind: metric.Kind(in.below(int(metric.NumKinds))),
			Value: math.Float64frombits(in.number()), Counter: in.flag(),
		}
	})
	f.Parts = readAll(&in, func() Part { return Part{Start: in.signed(), Records: in.number(), Data: in.bytes()} })
	if err != nil || !in.done() || f.Window <= 0 {
		return nil, flushFormat.Corrupt()
	}
	return f, nil
}

func writeAll[T any](out *writer, items []T, write func(T)) {
	out.numbers(uint64(len(items)))
	for _, item := range items {
		write(item)
	}
}

func readAll[T any](in *reader, read func() T) (items []T) {
	for n := in.count(); n > 0 && !in.failed; n-- {
		items = append(items, read())
	}
	return items
}
