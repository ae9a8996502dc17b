package metric

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/series"
)

// An exponential histogram changes its scale as it meets new extremes. At four buckets
// to a doubling, an SDK's 160 span twelve decades, so running totals stay comparable.
const exponentialScale = 2

// A wirePoint is what OTLP's four kinds of data point share.
type wirePoint interface {
	GetAttributes() []*commonpb.KeyValue
	GetStartTimeUnixNano() uint64
	GetTimeUnixNano() uint64
	GetFlags() uint32
}

// A dataPoint has what its metric says of it.
type dataPoint struct {
	wirePoint
	additive bool // with the metric's other points
	running  bool // a total that only grows
	delta    bool // an amount since its start time
}

func pointsOf(metric *metricspb.Metric) iter.Seq[dataPoint] {
	const delta = metricspb.AggregationTemporality_AGGREGATION_TEMPORALITY_DELTA
	summed := func(temporality metricspb.AggregationTemporality, monotonic bool) dataPoint {
		return dataPoint{additive: true, running: monotonic && temporality != delta, delta: temporality == delta}
	}
	switch data := metric.GetData().(type) {
	case *metricspb.Metric_Sum:
		return each(data.Sum.GetDataPoints(), summed(data.Sum.GetAggregationTemporality(), data.Sum.GetIsMonotonic()))
	case *metricspb.Metric_Histogram:
		return each(data.Histogram.GetDataPoints(), summed(data.Histogram.GetAggregationTemporality(), true))
	case *metricspb.Metric_ExponentialHistogram:
		return each(data.ExponentialHistogram.GetDataPoints(), summed(data.ExponentialHistogram.GetAggregationTemporality(), true))
	case *metricspb.Metric_Summary:
		return each(data.Summary.GetDataPoints(), dataPoint{})
	}
	return each(metric.GetGauge().GetDataPoints(), dataPoint{})
}

func each[P wirePoint](points []P, like dataPoint) iter.Seq[dataPoint] {
	return func(yield func(dataPoint) bool) {
		for _, point := range points {
			if like.wirePoint = point; !yield(like) {
				return
			}
		}
	}
}

func (pt dataPoint) absent() bool {
	return pt.GetFlags()&uint32(metricspb.DataPointFlags_DATA_POINT_FLAGS_NO_RECORDED_VALUE_MASK) != 0 || math.IsNaN(pt.number())
}

// number is a gauge's or a sum's value, or a summary's p99. It is 0 for a histogram.
func (pt dataPoint) number() float64 {
	switch point := pt.wirePoint.(type) {
	case *metricspb.NumberDataPoint:
		if point.GetValue() == nil {
			return math.NaN()
		}
		return point.GetAsDouble() + float64(point.GetAsInt())
	case *metricspb.SummaryDataPoint:
		if i := slices.IndexFunc(point.GetQuantileValues(), isP99); i >= 0 {
			return point.GetQuantileValues()[i].GetValue()
		}
	}
	return 0
}

func isP99(q *metricspb.SummaryDataPoint_ValueAtQuantile) bool { return q.GetQuantile() == 0.99 }

// measure gives a sample its value or its histogram.
func (pt dataPoint) measure(r *rule, unit string, s *series.Sample) (err error) {
	_, isNumber := pt.wirePoint.(*metricspb.NumberDataPoint)
	summary, isSummary := pt.wirePoint.(*metricspb.SummaryDataPoint)
	isLatency := r.kind == series.LatencyP99
	switch {
	case !isNumber && !isLatency:
		return fmt.Errorf("%w: %s is a histogram or a summary, which gives only latency_p99", ingest.BadValue, r.Name)
	case isNumber && isLatency && pt.additive:
		return fmt.Errorf("%w: %s is a sum, which gives no latency", ingest.BadValue, r.Name)
	case isSummary && !slices.ContainsFunc(summary.GetQuantileValues(), isP99):
		return fmt.Errorf("%w: %s has no quantile 0.99", ingest.BadValue, r.Name)
	case isLatency && cmp.Or(r.Unit, unit) == "":
		return fmt.Errorf("%w: %s states no unit; set its unit, such as s", ingest.BadValue, r.Name)
	case !isNumber && !isSummary:
		s.Counter = pt.running
		s.Latencies, err = pt.histogram(r, unit)
		return err
	case pt.number() < 0:
		return fmt.Errorf("%w: %s is below 0", ingest.BadValue, r.Name)
	}
	s.Counter = !pt.delta && (r.counter || pt.running && r.Counter == nil)
	got := reading{value: pt.number(), unit: unit, counter: s.Counter}
	if pt.delta {
		if got.period = time.Duration(pt.GetTimeUnixNano() - pt.GetStartTimeUnixNano()); r.Period == 0 && (got.period <= 0 || pt.GetStartTimeUnixNano() == 0) {
			return fmt.Errorf("%w: %s is a delta with no start time; set its period", ingest.BadValue, r.Name)
		}
	}
	s.Value, err = r.convert(got)
	return err
}

func (pt dataPoint) histogram(r *rule, unit string) (*series.Histogram, error) {
	msEach, err := r.convert(reading{value: 1, unit: unit})
	if err != nil {
		return nil, err
	}
	var buckets iter.Seq[bucket]
	switch point := pt.wirePoint.(type) {
	case *metricspb.ExponentialHistogramDataPoint:
		buckets = exponentialBuckets(point)
	case *metricspb.HistogramDataPoint:
		bounds := point.GetExplicitBounds()
		if len(bounds) == 0 || len(point.GetBucketCounts()) != len(bounds)+1 || !slices.IsSorted(bounds) || math.IsNaN(bounds[0]) {
			return nil, fmt.Errorf("%w: %s has no buckets, or they do not match their bounds", ingest.BadValue, r.Name)
		}
		buckets = explicitBuckets(bounds, point.GetBucketCounts())
	}
	ms := func(bound float64) float32 { return float32(min(max(bound*msEach, 0), maxValue)) }
	h := new(series.Histogram)
	for b := range buckets {
		if !h.Add(series.Bucket{LowMS: ms(b.low), HighMS: ms(b.high), Requests: b.count}) {
			return nil, tooManyBuckets(r)
		}
	}
	return h, nil
}

func tooManyBuckets(r *rule) error {
	return fmt.Errorf("%w: %s has over %d buckets in use", ingest.Oversized, r.Name, series.MaxBuckets)
}

// A bucket is in its metric's unit.
type bucket struct {
	low, high float64
	count     uint64
}

// explicitBuckets gives the last one, which has no upper bound, as if all its requests were at its lower.
func explicitBuckets(bounds []float64, counts []uint64) iter.Seq[bucket] {
	return func(yield func(bucket) bool) {
		low := 0.0
		for i, count := range counts {
			high := low
			if i < len(bounds) && !math.IsInf(bounds[i], 1) {
				high = bounds[i]
			}
			if !yield(bucket{low, high, count}) {
				return
			}
			low = high
		}
	}
}

func exponentialBuckets(point *metricspb.ExponentialHistogramDataPoint) iter.Seq[bucket] {
	const lowestScale = -10 // that the specification allows
	scale := int64(max(min(point.GetScale(), exponentialScale), lowestScale))
	bound := func(index int64) float64 { return math.Exp2(math.Ldexp(float64(index), -int(scale))) }
	return func(yield func(bucket) bool) {
		more := yield(bucket{count: point.GetZeroCount()})
		for i, count := range point.GetPositive().GetBucketCounts() {
			index := (int64(point.GetPositive().GetOffset()) + int64(i)) >> max(int64(point.GetScale())-scale, 0)
			more = more && yield(bucket{bound(index), bound(index + 1), count})
		}
	}
}
