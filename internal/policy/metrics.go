package policy

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/internal/base/series"
)

const maxSeries = 256

// The formats of partition metrics.
const (
	NativeMetrics     = "native"
	TelegrafMetrics   = "telegraf"
	PrometheusMetrics = "prometheus"
	CloudWatchMetrics = "cloudwatch"
	OTLPMetrics       = "otlp"
)

// Metrics says where a source's partition metrics are and how to read them. The zero value reads native ones.
type Metrics struct {
	Topics []string `yaml:"topics"`
	// Format is native, telegraf, prometheus, cloudwatch or otlp, or empty to recognise each document.
	Format string `yaml:"format"`
	// Partition is the label that names the partition, or a template such as "{server}:{port}".
	Partition string `yaml:"partition"`
	// Rename maps a partition's name in the metrics to its name in the access logs.
	Rename map[string]string `yaml:"rename"`
	// Series lists the collector's series to read. Native metrics need none.
	Series []Series `yaml:"series"`
}

// A Series says what one of a collector's series means.
type Series struct {
	// Name is the metric's name, or Telegraf's measurement.
	Name string `yaml:"name"`
	// Field is the Telegraf field, or the CloudWatch statistic where the usual one won't do.
	Field string `yaml:"field"`
	// As is cpu, throttles, latency_p99 or net_bytes.
	As string `yaml:"as"`
	// Labels must all match. * matches any run of characters, but only "" an absent label.
	Labels map[string]string `yaml:"labels"`
	// Partition overrides that of Metrics.
	Partition string `yaml:"partition"`
	// Unit is what the values are in, such as percent or s. CloudWatch and OTLP state their own.
	Unit string `yaml:"unit"`
	// Scale multiplies the values, such as 0.25 for the CPU time of four cores. Zero means 1.
	Scale float64 `yaml:"scale"`
	// Counter marks a running total. By default a name that ends in _total is one.
	Counter *bool `yaml:"counter"`
	// Period is the time that each value is a sum over. For CloudWatch it defaults to a minute.
	Period time.Duration `yaml:"period"`
}

var seriesKinds = []string{series.CPU: "cpu", series.Throttles: "throttles", series.LatencyP99: "latency_p99", series.NetBytes: "net_bytes"}

// Kind returns what a valid series measures.
func (s *Series) Kind() series.Kind { return series.Kind(slices.Index(seriesKinds, s.As)) }

// IsCounter reports whether the series is a running total.
func (s *Series) IsCounter() bool {
	if s.Counter != nil {
		return *s.Counter
	}
	return strings.HasSuffix(s.Name, "_total")
}

func (m *Metrics) validate(c *checker, at string) {
	validateTopics(c, at+".topics", m.Topics)
	switch formats := []string{NativeMetrics, TelegrafMetrics, PrometheusMetrics, CloudWatchMetrics, OTLPMetrics}; {
	case m.Format != "" && !slices.Contains(formats, m.Format):
		c.oneOf(m.Format, at+".format", formats...)
	case m.Format != "" && (m.Format == NativeMetrics) != (len(m.Series) == 0):
		c.require(false, at+".series", "every format but %s needs a list of series, and %[1]s takes none", NativeMetrics)
	case len(m.Series) > maxSeries:
		c.require(false, at+".series", "at most %d are supported", maxSeries)
	default:
		for i, s := range m.Series {
			s.validate(c, fmt.Sprintf("%s.series.%d", at, i), cmp.Or(s.Partition, m.Partition))
		}
	}
}

var partitionTemplate = regexp.MustCompile(`^[^{}]*(\{[^{}]+\}[^{}]*)*$`)

// validate reports only the first problem, since the later checks rest on the earlier.
func (s *Series) validate(c *checker, at, partition string) {
	units := slices.Sorted(maps.Keys(s.Kind().Units()))
	switch {
	case !slices.Contains(seriesKinds, s.As):
		c.oneOf(s.As, at+".as", seriesKinds...)
	case s.Name == "":
		c.require(false, at+".name", "name the series")
	case partition == "":
		c.require(false, at+".partition", "say which label names the partition")
	case !partitionTemplate.MatchString(partition):
		c.require(false, at+".partition", `want a label's name, or a template such as "{server}:{port}"`)
	case s.Unit != "" && !slices.Contains(units, s.Unit):
		c.oneOf(s.Unit, at+".unit", units...)
	case !(s.Scale >= 0):
		c.require(false, at+".scale", "must be above 0")
	case s.Period < 0 || s.Period > 0 && (s.IsCounter() || !s.Kind().IsRate()):
		c.require(false, at+".period", "only throttles and net_bytes that are not counters have a period, and it is above 0")
	case s.IsCounter() && (s.Kind() == series.LatencyP99 || s.Unit == series.IdlePercent):
		c.require(false, at+".counter", "latency and idle time cannot be read from a counter")
	}
}
