package stream

import (
	"bytes"
	"encoding/json"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/feed/event"
	"github.com/keyheat/keyheat/internal/feed/metric"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/telemetry"
)

type laneID struct {
	topic  string
	number int32
}

// An intake turns the Kafka records of one source into a flush.
type intake struct {
	source   *policy.Source
	reporter *telemetry.Source
	folder   *summary.Folder
	metrics  *metric.Parser
	lanes    map[laneID]*accessLane
	samples  []metric.Sample
}

// An accessLane is one Kafka partition of access logs, whose format is recognised on its own.
type accessLane struct {
	valueParser
	pace summary.Pace
}

func newIntake(source *policy.Source, folder *summary.Folder, reporter *telemetry.Source) (*intake, error) {
	metrics, err := metric.NewParser(source.Metrics.Config)
	return &intake{source: source, reporter: reporter, folder: folder, metrics: metrics, lanes: map[laneID]*accessLane{}}, err
}

func (in *intake) lane(id laneID) *accessLane {
	lane := in.lanes[id]
	if lane == nil {
		lane = &accessLane{}
		lane.parser, _ = ingest.NewParser(in.source.Access.Config) // the policy was validated with this call
		in.lanes[id] = lane
	}
	return lane
}

func (in *intake) foldAccess(id laneID, records []*kgo.Record, now int64) {
	lane := in.lane(id)
	reject := func(why ingest.Reason) { in.folder.Reject(why, 1) }
	for _, record := range records {
		if record.Attrs.IsControl() {
			continue
		}
		parsed, arrived := lane.parse(record.Value, reject), arrival(record, now)
		for i := range parsed {
			in.folder.AddLive(&parsed[i], &lane.pace, arrived, now)
		}
	}
}

func (in *intake) foldMetrics(record *kgo.Record, now int64) (err error) {
	in.samples, err = in.metrics.Parse(record.Value, in.samples[:0])
	for _, sample := range in.samples {
		if sample.UnixNano == 0 {
			sample.UnixNano = arrival(record, now)
		}
		if sample.UnixNano > now+int64(in.source.Horizon) {
			err = ingest.Future
		} else {
			in.folder.AddSample(sample)
		}
	}
	return err
}

// explain says why a lane's records are rejected.
func (in *intake) explain() error {
	for _, lane := range in.lanes {
		if err := lane.parser.Explain(); err != nil {
			return err
		}
	}
	return nil
}

func foldChanges(record *kgo.Record, config event.Config, intakes []*intake, now int64) error {
	changes, err := event.Parse(record.Value, config)
	for _, change := range changes {
		if change.At.IsZero() {
			change.At = time.Unix(0, arrival(record, now)).UTC()
		}
		for _, in := range intakes {
			in.folder.AddChange(change)
		}
	}
	return err
}

// arrival is a record's Kafka timestamp, if it has one.
func arrival(record *kgo.Record, now int64) int64 {
	if at := record.Timestamp.UnixNano(); at > 0 {
		return at
	}
	return now
}

func reasonOf(err error) ingest.Reason {
	if why, ok := errors.AsType[ingest.Reason](err); ok {
		return why
	}
	return ingest.Malformed
}

// A valueParser reads a Kafka record's value: one line, several, or one JSON document laid out over several.
type valueParser struct {
	parser  *ingest.Parser
	records []ingest.Record
}

// parse returns records that are valid until the next call. It calls reject
// for each part that was dropped, and at least once if it returns none.
func (v *valueParser) parse(value []byte, reject func(ingest.Reason)) []ingest.Record {
	v.parser.Release()
	v.records = v.records[:0]
	rejected := false
	for line := range linesOf(value) {
		var err error
		if v.records, err = v.parser.Parse(line, v.records); err != nil {
			reject(reasonOf(err))
			rejected = true
		}
		for _, why := range v.parser.Skipped() {
			reject(why)
		}
	}
	if len(v.records) == 0 && !rejected {
		reject(ingest.NotRequest)
	}
	return v.records
}

func linesOf(value []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		rest := bytes.TrimSuffix(value, []byte("\n"))
		whole := bytes.IndexByte(rest, '\n') < 0 || slices.Contains([]byte("{["), rest[0]) && json.Valid(rest)
		for more := true; more; {
			line := rest
			if more = false; !whole {
				line, rest, more = bytes.Cut(rest, []byte("\n"))
			}
			if !yield(bytes.TrimSuffix(line, []byte("\r"))) {
				return
			}
		}
	}
}
