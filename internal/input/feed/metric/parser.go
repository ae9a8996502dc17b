// Package metric turns partition metrics, native or from a collector, into
// samples. It does no I/O and reads no clock.
package metric

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/otlp"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/input/feed"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary/eventtime"
)

const (
	// A CPU ratio may overshoot a little. Past this it is a percentage, which would read as saturation.
	maxRatio = 1.1
	// maxValue keeps sums of samples finite.
	maxValue = 1e30
)

// A Parser reads one source's metrics. It is safe for concurrent use.
type Parser struct {
	format string
	rename map[string]string
	rules  map[string][]*rule // by series name
}

// NewParser takes the settings of a policy that has been validated.
func NewParser(settings policy.Metrics) *Parser {
	p := &Parser{format: settings.Format, rename: settings.Rename, rules: map[string][]*rule{}}
	for _, s := range settings.Series {
		p.rules[s.Name] = append(p.rules[s.Name], newRule(s, settings.Partition))
	}
	return p
}

// Parse appends the samples of a Kafka record or JSON document, which may be a
// batch or several documents in a row. The error wraps the ingest.Reason of the
// first bad part; the other parts' samples are returned with it. Series that
// the policy does not name give nothing. UnixNano is 0 where there is no time.
func (p *Parser) Parse(document []byte, samples []series.Sample) ([]series.Sample, error) {
	return feed.Parse(document, samples, p.decode)
}

// Read streams the samples of a file, in the file's order. Bad documents, and
// those with no time, are counted in counts. The only error is the reader's.
func Read(r io.Reader, p *Parser, counts *feed.Counts) iter.Seq2[series.Sample, error] {
	return feed.Read(r, counts, func(object []byte, samples []series.Sample) ([]series.Sample, error) {
		samples, err := p.decode(object, samples)
		timed := slices.DeleteFunc(samples, func(s series.Sample) bool { return s.UnixNano == 0 })
		if err == nil && len(timed) < len(samples) {
			err = fmt.Errorf("%w: a metric in a file needs its time", eventtime.NoTime)
		}
		return timed, err
	})
}

// A shape holds the members that tell the formats apart.
type shape struct {
	Partition  json.RawMessage `json:"partition"`
	Fields     json.RawMessage `json:"fields"`
	Metrics    json.RawMessage `json:"metrics"`
	Labels     json.RawMessage `json:"labels"`
	MetricName json.RawMessage `json:"metric_name"`
}

func (s shape) format() string {
	switch {
	case s.Partition != nil:
		return policy.NativeMetrics
	case s.MetricName != nil:
		return policy.CloudWatchMetrics
	case s.Fields != nil || s.Metrics != nil:
		return policy.TelegrafMetrics
	case s.Labels != nil:
		return policy.PrometheusMetrics
	}
	return ""
}

func (p *Parser) decode(object []byte, samples []series.Sample) ([]series.Sample, error) {
	if p.format == policy.OTLPMetrics || otlp.BeginsJSON(object) || otlp.IsProtobuf(object) {
		return p.decodeOTLP(object, samples)
	}
	var s shape
	if err := feed.Unmarshal(object, &s); err != nil {
		return samples, err
	}
	switch format := cmp.Or(p.format, s.format()); {
	case format == policy.NativeMetrics:
		return p.decodeNative(object, samples)
	case format == policy.TelegrafMetrics && s.Metrics != nil:
		return feed.Parse(s.Metrics, samples, p.decodeTelegraf)
	case format == policy.TelegrafMetrics:
		return p.decodeTelegraf(object, samples)
	case format == policy.PrometheusMetrics:
		return p.decodePrometheus(object, samples)
	case format == policy.CloudWatchMetrics:
		return p.decodeCloudWatch(object, samples)
	}
	return samples, fmt.Errorf(`%w: no "partition", and not from OpenTelemetry, Telegraf, Prometheus or CloudWatch`, ingest.Malformed)
}

// locate returns a sample that has only its partition and time.
func (p *Parser) locate(partition string, timestamp feed.Scalar) (series.Sample, error) {
	if len(partition) > ingest.MaxLabelBytes {
		return series.Sample{}, fmt.Errorf("%w: the partition's name is over %d bytes", ingest.Oversized, ingest.MaxLabelBytes)
	}
	s := series.Sample{Partition: cmp.Or(p.rename[partition], partition)}
	at, err := timestamp.Time()
	if !at.IsZero() {
		s.UnixNano = max(at.UnixNano(), 1) // the epoch is a time too
	}
	return s, err
}

// parseValue returns NaN for a value that is absent, as Prometheus does for a
// quantile of no requests or a series that has ended.
func parseValue(text feed.Scalar, name string) (float64, error) {
	if text == "" {
		return math.NaN(), nil
	}
	value, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
	if err != nil || value < 0 || value > maxValue {
		return 0, fmt.Errorf("%w: %s is not a plain number of 0 or more", ingest.BadValue, name)
	}
	return value, nil
}
