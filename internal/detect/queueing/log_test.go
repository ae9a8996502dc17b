package queueing

import (
	"fmt"
	"testing"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/summary/flush"
	"github.com/keyheat/keyheat/internal/testkit/queuemodel"
)

// An accessLog shows the detector what a shape's log would.
type accessLog struct {
	*queuemodel.Log
	shape     shape
	record    ingest.Record
	stallEnds float64 // with -stalled, when a second Kafka partition has a leader again
}

func newAccessLog(t *testing.T, s shape) *accessLog {
	lateness := ""
	if s.stampedStart { // a record is as late as its request was slow
		lateness = ", lateness: 15s"
	}
	text := fmt.Appendf(nil, "sources: [{name: store%s}]\ndetect: {resolve_after: %vs}\n", lateness, resolveAfter)
	return &accessLog{Log: queuemodel.NewLog(t, text, *keepDir), shape: s}
}

func (l *accessLog) add(r *request, now float64) {
	l.record = r.Record
	record := &l.record
	record.Count, record.UnixNano = 1, queuemodel.UnixNano(now)
	if l.shape.stampedStart {
		record.UnixNano = queuemodel.UnixNano(r.Sent)
	}
	record.Has = l.shape.logs | ingest.FieldTime | ingest.FieldOp | ingest.FieldLatency | ingest.FieldFailed
	if l.shape.throttles {
		record.Has |= ingest.FieldThrottled
	}
	if record.Cache != ingest.CacheNone || record.Bypassed {
		record.Has |= ingest.FieldCache
	}
	if record.Failed || record.Throttled {
		record.Bytes = 0
	}
	l.Add(record)
}

func (l *accessLog) flush(second float64) {
	f := l.Flush(second)
	if *stalled {
		f.Topics[0].Partitions++
	}
	if *stalled && (second < troubleBegins-5 || second > l.stallEnds) {
		f.Progress = append(f.Progress, flush.Progress{Topic: "log", Number: 1, CaughtUp: true, Idle: true})
	}
	l.Apply(f)
}
