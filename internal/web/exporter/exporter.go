// Package exporter turns a board into Prometheus metrics. They are made afresh
// for each scrape, so a key that has cooled leaves no series behind.
package exporter

import (
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/status"
)

// What is exported for each source, beside status.MaxPartitions partitions.
const (
	maxKeys      = 10 // for each measure; further down, keys change with every scrape
	maxGroups    = 5  // for each kind and measure
	maxIncidents = 50
	maxChanges   = 20
)

const msPerSecond = 1000

type collector struct {
	families
	sources func(now time.Time) []status.Source
	policy  *policy.Current
	version string
}

// New returns the collector of a board's metrics. Every replica exports the same ones.
func New(sources func(now time.Time) []status.Source, p *policy.Current, version string) prometheus.Collector {
	return &collector{newFamilies(), sources, p, version}
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range c.all {
		out <- desc
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	out <- prometheus.MustNewConstMetric(c.build, prometheus.GaugeValue, 1, label(c.version, ""))
	now := time.Now()
	for _, source := range c.sources(now) {
		s := scrape{&c.families, source.Snapshot, out, map[series]bool{}}
		s.gauge(c.watched, oneIf(!s.Expired(now)))
		if !s.Published.IsZero() {
			s.gauge(c.snapshotAge, max(now.Sub(s.Published).Seconds(), 0))
		}
		if s.Expired(now) {
			continue
		}
		s.gauge(c.openWindows, float64(s.OpenWindows))
		s.addIncidents(c.sourceMutedUntil(s.Source), now)
		s.addChanges()
		if !s.At.IsZero() {
			s.gauge(c.dataAge, max(now.Sub(s.At).Seconds(), 0))
			s.gauge(c.usualDataAge, source.UsualAge.Seconds())
		}
		if source.State == status.Live || source.State == status.Behind { // a silent source's last load is not its present one
			s.addTotals()
			s.addKeys()
			s.addGroups()
			s.addPartitions()
		}
	}
}

func (c *collector) sourceMutedUntil(name string) time.Time {
	if source, err := c.policy.Get().Source(name); err == nil {
		return source.MuteUntil.Time
	}
	return time.Time{}
}

// A scrape emits one snapshot's series.
type scrape struct {
	*families
	status.Snapshot
	out  chan<- prometheus.Metric
	sent map[series]bool
}

type series struct {
	family *prometheus.Desc
	labels string
}

// gauge emits a series of the source, unless it has done so already: a repeat is an error to Prometheus.
func (s *scrape) gauge(family *prometheus.Desc, value float64, labels ...string) {
	if id := (series{family, strings.Join(labels, "\n")}); !s.sent[id] {
		s.sent[id] = true
		s.out <- prometheus.MustNewConstMetric(family, prometheus.GaugeValue, value, append([]string{label(s.Source, "")}, labels...)...)
	}
}

// measures lists those that the window shows.
func (s *scrape) measures() []measure.Measure {
	return slices.DeleteFunc(slices.Clone(measure.All[:]), func(m measure.Measure) bool { return !s.Shows(m) })
}

func (s *scrape) addTotals() {
	s.gauge(s.imprecise, oneIf(s.Imprecise))
	s.gauge(s.distinctKeys, float64(s.DistinctKeys))
	s.gauge(s.distinctTenants, float64(s.DistinctTenants))
	if lookups := s.HitRate + s.Total[measure.Misses]; lookups > 0 {
		s.gauge(s.sourceHitRatio, s.HitRate/lookups)
	}
	for _, m := range s.measures() {
		s.gauge(s.sourceRate, s.Total[m], m.String())
		s.gauge(s.keyError, s.KeyError[m], m.String())
	}
}

func (s *scrape) addKeys() {
	for _, m := range s.measures() {
		for _, k := range first(s.Keys[m], maxKeys) {
			key := s.addKey(k.Key, k.KeyBase64, k.Partition)
			s.gauge(s.keyRate, k.Low, key, m.String())
			s.gauge(s.keyRateUpper, k.High, key, m.String())
		}
	}
	for _, k := range first(s.WorkKeys, maxKeys) {
		s.gauge(s.keyWork, k.Low, s.addKey(k.Key, k.KeyBase64, k.Partition))
	}
}

// addKey describes a key and returns its label.
func (s *scrape) addKey(text, exact, partition string) string {
	key := label(text, exact)
	if key != "" {
		s.gauge(s.keyInfo, 1, key, label(partition, ""), percentEncode(key))
	}
	return key
}

func (s *scrape) addGroups() {
	for _, of := range status.GroupKinds {
		for _, m := range s.measures() {
			for _, g := range first(s.TopGroups(of, m), maxGroups) {
				s.gauge(s.groupRate, g.Rates[m], of, label(g.Name, g.NameBase64), m.String())
			}
		}
	}
}

func (s *scrape) addPartitions() {
	s.gauge(s.partitions, float64(s.PartitionCount))
	for _, m := range s.measures() {
		s.gauge(s.meanRate, s.Mean[m], m.String())
		if s.Capacity[m] > 0 {
			s.gauge(s.capacity, s.Capacity[m], m.String())
		}
	}
	for _, p := range first(s.Partitions, status.MaxPartitions) {
		name := label(p.Name, "")
		s.gauge(s.strained, oneIf(p.Strained), name)
		for _, m := range s.measures() {
			s.gauge(s.partitionRate, p.Rates[m], name, m.String())
		}
		if lookups := p.HitRate + p.Rates[measure.Misses]; lookups > 0 {
			s.gauge(s.hitRatio, p.HitRate/lookups, name)
		}
		if p.LatencyP99MS != nil {
			s.gauge(s.latency, *p.LatencyP99MS/msPerSecond, name)
		}
		if p.LatencyMS != nil {
			s.gauge(s.meanLatency, *p.LatencyMS/msPerSecond, name)
		}
		if p.UsualLatencyMS != nil {
			s.gauge(s.usualLatency, *p.UsualLatencyMS/msPerSecond, name)
		}
		if p.CPU != nil {
			s.gauge(s.cpu, *p.CPU, name)
		}
	}
}

func (s *scrape) addChanges() {
	for _, c := range first(s.Changes, maxChanges) {
		s.gauge(s.changeStart, float64(c.At.Unix()), label(c.ID, ""), label(c.Kind, ""), label(c.Title, ""))
	}
}

func first[T any](items []T, n int) []T { return items[:min(n, len(items))] }

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
