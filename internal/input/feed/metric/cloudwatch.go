package metric

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/input/feed"
)

type cloudWatchMetric struct {
	Account    feed.Scalar            `json:"account_id"`
	Region     feed.Scalar            `json:"region"`
	Namespace  feed.Scalar            `json:"namespace"`
	Name       string                 `json:"metric_name"`
	Dimensions labels                 `json:"dimensions"`
	Timestamp  feed.Scalar            `json:"timestamp"`
	Statistics map[string]feed.Scalar `json:"value"`
	Unit       string                 `json:"unit"`
}

func (p *Parser) decodeCloudWatch(object []byte, samples []series.Sample) ([]series.Sample, error) {
	var m cloudWatchMetric
	if err := feed.Unmarshal(object, &m); err != nil {
		return samples, err
	}
	if m.Name == "" || m.Statistics == nil {
		return samples, fmt.Errorf(`%w: a CloudWatch metric has "metric_name" and "value"`, ingest.Malformed)
	}
	all := labels{"account_id": m.Account, "region": m.Region, "namespace": m.Namespace}
	maps.Copy(all, m.Dimensions)
	return p.apply(point{m.Name, all, m.Timestamp, func(r *rule) (reading, error) {
		if _, err := r.partition(all); err != nil || !r.namesAll(m.Dimensions) {
			return reading{value: math.NaN()}, nil
		}
		return m.read(r)
	}}, samples)
}

// namesAll reports whether the rule mentions every dimension. CloudWatch sends
// one metric under several sets of them, and to take two would count it twice.
func (r *rule) namesAll(dimensions labels) bool {
	named := slices.Collect(r.labelNames)
	for dimension := range dimensions {
		if !slices.Contains(named, dimension) {
			return false
		}
	}
	return true
}

func (m *cloudWatchMetric) read(r *rule) (got reading, err error) {
	unit, perSecond := strings.CutSuffix(strings.ToLower(m.Unit), "/second")
	got.unit = shortUnit(unit)
	statistic := r.Field
	switch {
	case statistic != "":
	case r.kind == series.LatencyP99:
		statistic = "p99"
	case r.kind.IsRate() && !perSecond:
		statistic = "sum"
	default:
		statistic = "average"
	}
	if r.kind.IsRate() && !perSecond && !r.counter {
		got.period = defaultPeriod
	}
	if statistic != "average" {
		got.value, err = m.statistic(statistic)
		return got, err
	}
	sum, err := m.statistic("sum")
	if err != nil {
		return got, err
	}
	count, err := m.statistic("count")
	got.value = sum / count // NaN, so absent, when nothing was measured
	return got, err
}

func (m *cloudWatchMetric) statistic(name string) (float64, error) {
	text, present := m.Statistics[name]
	if !present {
		return 0, fmt.Errorf("%w: %s has no %s; add that statistic to the stream", ingest.BadValue, m.Name, name)
	}
	return parseValue(text, m.Name)
}

func shortUnit(unit string) string {
	switch unit {
	case "none":
		return ""
	case "seconds":
		return "s"
	case "milliseconds":
		return "ms"
	case "microseconds":
		return "us"
	}
	return unit
}
