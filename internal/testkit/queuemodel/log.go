package queuemodel

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/detect"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/flush"
)

var epoch = time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC).UnixNano()

// UnixNano turns the model's time into a record's.
func UnixNano(seconds float64) int64 { return epoch + int64(seconds*1e9) }

// SecondOf turns an incident's time into the model's.
func SecondOf(at time.Time) float64 { return float64(at.UnixNano()-epoch) / 1e9 }

// A Log shows records to a detector, as one replica that keeps up.
type Log struct {
	t        *testing.T
	folder   *summary.Folder
	detector *detect.Detector
	offset   int64
	kept     *keptLog
}

// NewLog watches the policy's first source. Unless keepDir is empty, it writes the records and the policy there.
func NewLog(t *testing.T, policyText []byte, keepDir string) *Log {
	p, err := policy.Parse("policy.yaml", policyText, os.LookupEnv)
	if err != nil {
		t.Fatal(err)
	}
	l := &Log{
		t:        t,
		folder:   summary.NewFolder(p.Sources[0], p.Detect.Window, p.Secret()),
		detector: detect.New(p.Sources[0], p.Detect, detect.Options{}),
	}
	if keepDir != "" {
		l.kept = newKeptLog(t, keepDir, policyText)
	}
	return l
}

// Add logs a record, after clearing the fields that are not in its Has.
func (l *Log) Add(record *ingest.Record) {
	clearUnlogged(record)
	l.folder.Add(record)
	if l.kept != nil {
		l.kept.write(record)
	}
}

func clearUnlogged(r *ingest.Record) {
	if r.Has&ingest.FieldPartition == 0 {
		r.Partition = nil
	}
	if r.Has&ingest.FieldTenant == 0 {
		r.Tenant = nil
	}
	if r.Has&ingest.FieldCaller == 0 {
		r.Caller = nil
	}
	if r.Has&ingest.FieldVersion == 0 {
		r.Client, r.Version = nil, nil
	}
	if r.Has&ingest.FieldBytes == 0 {
		r.Bytes = 0
	}
	if r.Has&ingest.FieldCost == 0 {
		r.CostMS = 0
	}
}

// Flush returns the records since the last one, from a Kafka partition that has reached that time.
func (l *Log) Flush(second float64) *flush.Flush {
	l.offset++
	f, _ := l.folder.Flush()
	f.Wall, f.Topics = UnixNano(second), []flush.Topic{{Name: "log", Partitions: 1}}
	f.Progress = []flush.Progress{{Topic: "log", Offset: l.offset, Time: f.Wall, CaughtUp: true}}
	return f
}

// Apply hands the latest flush to the detector.
func (l *Log) Apply(f *flush.Flush) {
	l.detector.Apply(f, detect.Span{First: l.offset, Last: l.offset})
}

// Finish ends the log, and returns every update.
func (l *Log) Finish() []alert.Incident {
	l.detector.Finish()
	outcome := l.detector.Take()
	if len(outcome.Rejected) > 0 {
		l.t.Fatalf("premise: the detector should see every record, but rejected %v", outcome.Rejected)
	}
	return outcome.Updates
}

// Outline gives an update as one line of a test's report.
func Outline(in alert.Incident) string {
	line := fmt.Sprintf("%4v s %.8s %s %s %s", SecondOf(in.At), in.ID, in.State, in.Severity, in.Kind)
	for _, field := range [][2]string{
		{"key", in.Key}, {"partition", in.Partition}, {"family", in.Family}, {"prefix", in.Prefix}, {"tenant", in.Tenant},
		{"client", in.Client}, {"version", in.Version}, {"caller", in.Caller}, {"op", in.Op}, {"fault", string(in.Evidence.Fault)},
	} {
		if field[1] != "" {
			line += " " + field[0] + "=" + field[1]
		}
	}
	return line + " (" + in.Evidence.Reason + ")"
}
