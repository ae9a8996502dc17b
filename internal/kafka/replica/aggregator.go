package replica

import (
	"reflect"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/detect/instrument"
	"github.com/keyheat/keyheat/internal/input/batch"
	"github.com/keyheat/keyheat/internal/input/feed/event"
	"github.com/keyheat/keyheat/internal/input/feed/metric"
	"github.com/keyheat/keyheat/internal/input/logtopic"
	"github.com/keyheat/keyheat/internal/input/registry"
	"github.com/keyheat/keyheat/internal/kafka/conn"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/eventtime"
)

// An aggregator turns the Kafka records of one source into a flush.
type aggregator struct {
	name     string
	source   *policy.Source
	topics   []string // that its records come through
	secret   string
	reporter *instrument.Source
	unframer *registry.Unframer
	folder   *summary.Folder
	access   *logtopic.Parser
	metrics  *metric.Parser
	paces    map[conn.TopicPartition]*summary.Pace
	samples  []series.Sample
}

// newAggregator returns an aggregator that must be tuned before it is used.
func newAggregator(name string, topics []string, reporter *instrument.Source, unframer *registry.Unframer) *aggregator {
	return &aggregator{name: name, topics: topics, reporter: reporter, unframer: unframer, paces: map[conn.TopicPartition]*summary.Pace{}}
}

// retune takes up a policy, and keeps what the parsers and the folder have learnt if that still holds.
func (a *aggregator) retune(p *policy.Policy) error {
	source, err := p.Source(a.name)
	if err != nil {
		return err
	}
	if a.source == nil || !reflect.DeepEqual(source.Access, a.source.Access) {
		a.access = logtopic.NewParser(source.Access.Config, a.unframer)
	}
	if a.source == nil || !reflect.DeepEqual(source.Metrics, a.source.Metrics) {
		a.metrics = metric.NewParser(source.Metrics)
	}
	if !reflect.DeepEqual(source, a.source) || p.RedactSecret != a.secret {
		a.folder = summary.NewFolder(source, p.DetectFor(source).Window, p.Secret())
	}
	a.source, a.secret = source, p.RedactSecret
	return nil
}

// paceOf returns the event time that a Kafka partition has reached. A new one is a sign of a rebalance,
// so the parsers of those that have gone are dropped then.
func (a *aggregator) paceOf(id conn.TopicPartition) *summary.Pace {
	pace := a.paces[id]
	if pace == nil {
		pace = &summary.Pace{}
		a.paces[id] = pace
		a.access.Forget(func(topic string, partition int32) bool {
			return a.paces[conn.TopicPartition{Topic: topic, Partition: partition}] == nil
		})
	}
	return pace
}

// foldBatches passes over those of the other sources that share the topic.
func (a *aggregator) foldBatches(pace *summary.Pace, records []*kgo.Record, now int64, unreadable func(error)) {
	reader := batch.Into(a.folder, pace, now)
	for _, record := range records {
		if string(record.Key) != a.name {
			continue
		}
		if err := reader.Read(record.Value); err != nil {
			a.folder.Reject(ingest.Malformed, 1)
			unreadable(err)
		}
	}
}

func (a *aggregator) foldMetrics(record *kgo.Record, value []byte, now int64) (err error) {
	a.samples, err = a.metrics.Parse(value, a.samples[:0])
	for _, sample := range a.samples {
		if sample.Date(conn.Arrival(record, now), now+int64(a.source.Horizon)) {
			a.folder.AddSample(sample)
		} else {
			err = eventtime.Future
		}
	}
	return err
}

// explain says why a Kafka partition's records are rejected.
func (a *aggregator) explain() error { return a.access.Explain() }

func foldChanges(record *kgo.Record, value []byte, config policy.Changes, aggregators []*aggregator, now int64) error {
	changes, err := event.Parse(value, config, time.Unix(0, conn.Arrival(record, now)))
	for _, change := range changes {
		for _, a := range aggregators {
			a.folder.AddChange(change)
		}
	}
	return err
}
