package metric

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"strings"
	"time"

	"github.com/zeebo/xxh3"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/otlp"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/input/feed"
	"github.com/keyheat/keyheat/internal/input/reject"
)

const (
	// The points of one collection are stamped within this of each other.
	sameCollection = 500 * time.Millisecond
	// maxExportBytes bounds a message's time and memory, since each point has its own copy of its resource's labels.
	maxExportBytes, sampleBytes = 16 << 20, 128
)

var errExportFull = fmt.Errorf("%w: the message's points and their labels take over %d MiB; send smaller batches", ingest.Oversized, maxExportBytes>>20)

// Export appends the samples of an OTLP message of metrics. It calls refuse for each data point,
// or whole metric, that cannot be read. That error wraps an ingest.Reason.
func (p *Parser) Export(message otlp.Message, samples []series.Sample, refuse func(error)) []series.Sample {
	e := export{Parser: p, samples: samples}
	var metric metricspb.Metric
	for item := range message.Items {
		if err := item.Decode(&metric); err != nil {
			refuse(fmt.Errorf("%w: %w", reject.ReasonOf(err), err))
			continue
		}
		for _, r := range p.rules[metric.GetName()] {
			e.enter(item.Resource)
			for point := range pointsOf(&metric) {
				if err := e.add(r, point, unitOf(&metric, r.kind)); err != nil {
					refuse(err)
				}
			}
		}
	}
	return append(e.samples[:len(samples)], finish(e.samples[len(samples):])...)
}

func (p *Parser) decodeOTLP(document []byte, samples []series.Sample) ([]series.Sample, error) {
	message, err := otlp.Open(document)
	switch {
	case err != nil:
		return samples, fmt.Errorf("%w: %w", reject.ReasonOf(err), err)
	case message.Signal != otlp.Metrics && message.Signal != otlp.Empty:
		return samples, fmt.Errorf("%w: the OTLP holds %v, and not metrics", ingest.Malformed, message.Signal)
	}
	samples = p.Export(message, samples, func(refusal error) { err = cmp.Or(err, refusal) })
	return samples, err
}

// An export adds up a resource's points that one rule gives to one partition, such as a CPU's time in each state.
type export struct {
	*Parser
	samples []series.Sample
	bytes   int // that its points have taken so far

	resource       *resourcepb.Resource
	resourceLabels labels
	resourceID     uint64
	sums           map[sumID]int // to its place in samples
}

type sumID struct {
	rule               *rule
	partition          string
	apart              uint64 // the hash of the attributes that are not added up
	counter, histogram bool
}

func (e *export) enter(resource *resourcepb.Resource) {
	if resource == e.resource {
		return
	}
	e.resource, e.resourceLabels, e.sums = resource, labelsOf(resource.GetAttributes()), map[sumID]int{}
	e.resourceID = e.resourceLabels.hash()
}

func labelsOf(attributes []*commonpb.KeyValue) labels {
	all := make(labels, len(attributes))
	for _, attribute := range attributes {
		all[attribute.GetKey()] = feed.Scalar(otlp.AppendText(nil, attribute.GetValue()))
	}
	return all
}

// named returns the labels that a rule names. A bare name is the point's attribute, or else the resource's.
func (e *export) named(r *rule, own labels) labels {
	found := labels{}
	for name := range r.labelNames {
		if attribute, is := strings.CutPrefix(name, "attributes."); is {
			found[name] = own[attribute]
		} else if attribute, is := strings.CutPrefix(name, "resource."); is {
			found[name] = e.resourceLabels[attribute]
		} else {
			found[name] = cmp.Or(own[name], e.resourceLabels[name])
		}
		e.bytes += len(found[name])
	}
	return found
}

func (e *export) add(r *rule, pt dataPoint, unit string) error {
	if pt.absent() {
		return nil
	}
	if e.bytes > maxExportBytes {
		return errExportFull
	}
	own := labelsOf(pt.GetAttributes())
	named := e.named(r, own)
	if !r.matches(named) || r.kind == series.CPU && isIdle(r, own) {
		return nil
	}
	partition, err := r.partition(named)
	if err != nil {
		return err
	}
	s, err := e.locate(partition, "")
	if err != nil {
		return err
	}
	if pt.GetTimeUnixNano() > math.MaxInt64 {
		return fmt.Errorf("%w: %s has a time out of range", ingest.BadTime, r.Name)
	}
	s.UnixNano, s.Kind = int64(pt.GetTimeUnixNano()), r.kind
	s.Series = r.identify(nil) + xxh3.HashStringSeed(r.selector, e.resourceID)
	if err = pt.measure(r, unit, &s); err != nil {
		return err
	}
	e.bytes += s.Weight() * sampleBytes
	switch {
	case r.kind == series.CPU:
		return e.sumStates(r, s, own)
	case !pt.additive, s.Counter && s.Latencies == nil: // a sum of running totals would leap when an absent one came back
		s.Series += own.hash()
		e.samples = append(e.samples, s)
		return nil
	}
	_, err = e.sum(r, s, 0)
	return err
}

// isState knows the attribute that says what a CPU was doing: cpu.mode, or by older conventions state, process.cpu.state or type.
func isState(name string, _ feed.Scalar) bool {
	last := name[strings.LastIndexByte(name, '.')+1:]
	return last == "mode" || last == "state" || last == "type"
}

// isIdle reports a point of the time that a CPU did no work, unless the rule asks for that state by name.
func isIdle(r *rule, own labels) bool {
	for name, value := range own {
		if isState(name, value) && (value == "idle" || value == "wait" || value == "iowait") {
			return cmp.Or(r.Labels[name], r.Labels["attributes."+name]) != string(value)
		}
	}
	return false
}

// sumStates adds up one CPU's states. A running total of other states is another series, and so makes no leap.
func (e *export) sumStates(r *rule, s series.Sample, own labels) error {
	whole := own.hash()
	maps.DeleteFunc(own, isState)
	s.Series += own.hash()
	total, err := e.sum(r, s, own.hash())
	if s.Counter {
		total.Series += whole
	}
	return err
}

// sum returns the sample that s has become part of.
func (e *export) sum(r *rule, s series.Sample, apart uint64) (*series.Sample, error) {
	id := sumID{r, s.Partition, apart, s.Counter, s.Latencies != nil}
	i, found := e.sums[id]
	if !found || time.Duration(s.UnixNano-e.samples[i].UnixNano).Abs() > sameCollection {
		e.sums[id], e.samples = len(e.samples), append(e.samples, s)
		return &e.samples[len(e.samples)-1], nil
	}
	total := &e.samples[i]
	total.Value += s.Value
	if s.Latencies == nil {
		return total, nil
	}
	for _, bucket := range s.Latencies.Buckets {
		if !total.Latencies.Add(bucket) {
			return total, tooManyBuckets(r)
		}
	}
	return total, nil
}

// finish takes the p99 of each histogram that is not a running one, and drops it if it has too few requests.
func finish(samples []series.Sample) []series.Sample {
	kept := samples[:0]
	for _, s := range samples {
		enough := true
		if s.Latencies != nil && !s.Counter {
			s.Value, enough = s.Latencies.P99()
			s.Latencies = nil
		}
		if enough {
			kept = append(kept, s)
		}
	}
	return kept
}

// ucum has the units that OpenTelemetry spells otherwise than a policy does.
var ucum = map[string]string{"1": "", "%": "percent", "By": "bytes", "kBy": "kilobytes", "MBy": "megabytes", "bit": "bits", "kbit": "kilobits", "Mbit": "megabits"}

func unitOf(metric *metricspb.Metric, kind series.Kind) string {
	unit := strings.TrimSuffix(metric.GetUnit(), "/s")
	if kind == series.Throttles || strings.HasPrefix(unit, "{") { // which only says what is counted
		return ""
	}
	if spelt, known := ucum[unit]; known {
		return spelt
	}
	return shortUnit(unit)
}
