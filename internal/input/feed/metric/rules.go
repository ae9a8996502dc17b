package metric

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/glob"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/input/feed"
	"github.com/keyheat/keyheat/internal/policy"
)

// defaultPeriod is that of CloudWatch's values.
const defaultPeriod = time.Minute

// A rule is a series of the policy, ready to apply.
type rule struct {
	policy.Series
	kind    series.Kind
	counter bool
	// template alternates text and label names, and starts and ends with text.
	template []string
	// selector is the series' labels as text.
	selector string
}

func newRule(s policy.Series, defaultPartition string) *rule {
	s.Scale = cmp.Or(s.Scale, 1)
	partition := cmp.Or(s.Partition, defaultPartition)
	if !strings.Contains(partition, "{") {
		partition = "{" + partition + "}"
	}
	template := strings.Split(strings.ReplaceAll(partition, "}", "{"), "{")
	return &rule{Series: s, kind: s.Kind(), counter: s.IsCounter(), template: template, selector: fmt.Sprint(s.Labels)}
}

// labelNames yields those that the rule matches, or names its partition by.
func (r *rule) labelNames(yield func(string) bool) {
	for name := range r.Labels {
		if !yield(name) {
			return
		}
	}
	for i := 1; i < len(r.template) && yield(r.template[i]); {
		i += 2
	}
}

type labels map[string]feed.Scalar

// hash is alike on every replica, whatever the order of the labels.
func (l labels) hash() (sum uint64) {
	for label, value := range l {
		sum += xxh3.HashStringSeed(string(value), xxh3.HashString(label))
	}
	return sum
}

// A point is what a collector says of one series name and set of labels at one time.
type point struct {
	name      string
	labels    labels
	timestamp feed.Scalar
	// read gives the value that a rule asks for.
	read func(*rule) (reading, error)
}

// A reading is a value, NaN if absent, with what the collector says of it. The rule overrides both.
type reading struct {
	value   float64
	unit    string
	period  time.Duration
	counter bool
}

// apply appends a sample for each rule that names the point.
func (p *Parser) apply(pt point, samples []series.Sample) ([]series.Sample, error) {
	var first error
	for _, r := range p.rules[pt.name] {
		if !r.matches(pt.labels) {
			continue
		}
		s, ok, err := p.sample(r, pt)
		if first = cmp.Or(first, err); ok {
			samples = append(samples, s)
		}
	}
	return samples, first
}

func (p *Parser) sample(r *rule, pt point) (s series.Sample, ok bool, err error) {
	got, err := pt.read(r)
	if err != nil || math.IsNaN(got.value) {
		return s, false, err
	}
	partition, err := r.partition(pt.labels)
	if err != nil {
		return s, false, err
	}
	if s, err = p.locate(partition, pt.timestamp); err != nil {
		return s, false, err
	}
	s.Kind, s.Counter, s.Series = r.kind, r.counter, r.identify(pt.labels)
	s.Value, err = r.convert(got)
	return s, err == nil, err
}

func (r *rule) matches(have labels) bool {
	for label, pattern := range r.Labels {
		if value := string(have[label]); (value == "") != (pattern == "") || !glob.Match(pattern, value) {
			return false
		}
	}
	return true
}

func (r *rule) partition(have labels) (string, error) {
	var name strings.Builder
	for i, part := range r.template {
		if i%2 == 0 {
			name.WriteString(part)
		} else if n, _ := name.WriteString(string(have[part])); n == 0 {
			return "", fmt.Errorf("%w: %s has no label %q to name its partition", ingest.Malformed, r.Name, part)
		}
	}
	return name.String(), nil
}

func (r *rule) identify(have labels) uint64 {
	return xxh3.HashStringSeed(r.Field, xxh3.HashString(r.Name)) + have.hash()
}

func (r *rule) convert(got reading) (float64, error) {
	value, unit := got.value*r.Scale, cmp.Or(r.Unit, got.unit)
	if unit != "" {
		factor, known := r.kind.Units()[unit]
		if !known {
			return 0, fmt.Errorf("%w: %s is not in a unit of %s; set its unit", ingest.BadValue, r.Name, r.As)
		}
		value *= factor
	}
	if period := cmp.Or(r.Period, got.period); period > 0 {
		value /= period.Seconds()
	}
	switch {
	case unit == series.IdlePercent:
		return max(1-value, 0), nil
	case r.kind == series.CPU && !r.counter && !got.counter && unit == "" && value > maxRatio:
		return 0, fmt.Errorf("%w: %s is above 1; set its unit, such as percent", ingest.BadValue, r.Name)
	case !(value <= maxValue):
		return 0, fmt.Errorf("%w: %s is out of range", ingest.BadValue, r.Name)
	}
	return value, nil
}
