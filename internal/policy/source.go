package policy

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/slots"
)

// The stores that keyheat knows.
const (
	Generic      = "generic"
	RedisCluster = "redis-cluster"
	DynamoDB     = "dynamodb"

	// These follow from a source's collect.url or access.format.
	Redis      = "redis"
	PostgreSQL = "postgres"
	KafkaTopic = "kafka"
)

const (
	maxHorizon = 6 * time.Hour
	// What one DynamoDB partition, and so one item, serves in units a second.
	dynamoReadUnits, dynamoWriteUnits = 3000, 1000
)

// A # numbers the pieces of a checkpoint, which is stored under its source's name.
var sourceName = regexp.MustCompile(`^[^\pC#]+$`)

// A Source is one watched store.
type Source struct {
	Name          string        `yaml:"name"`
	Store         string        `yaml:"store"`
	DependsOn     []string      `yaml:"depends_on"`
	Access        Access        `yaml:"access"`
	Collect       *Collect      `yaml:"collect"`
	Metrics       Metrics       `yaml:"metrics"`
	Window        time.Duration `yaml:"window"` // 0 for that of detect
	Lateness      time.Duration `yaml:"lateness"`
	Horizon       time.Duration `yaml:"horizon"`
	SampleRate    float64       `yaml:"sample_rate"`
	Capacity      Capacity      `yaml:"capacity"`
	TableCapacity Capacity      `yaml:"table_capacity"`
	Keys          []Rule        `yaml:"keys"`
	Families      []string      `yaml:"families"`
	Objectives    []Objective   `yaml:"objectives"`
	IgnoreQuery   bool          `yaml:"ignore_query"`
	RedactCallers bool          `yaml:"redact_callers"`
	RedactTenants bool          `yaml:"redact_tenants"`
	MuteUntil     Moment        `yaml:"mute_until"`

	// OwnDetect holds only what the source overrides, and zeros for the rest. Policy.DetectFor gives its thresholds.
	OwnDetect *Detect `yaml:"detect"`

	Slots     map[string][]string `yaml:"slots"`
	NodesFile Path                `yaml:"nodes_file"`
	// SlotOwners joins Slots and NodesFile. It is nil when neither is given.
	SlotOwners *slots.Owners `yaml:"-"`

	given       givenTiming
	givenDetect givenDetect
	rules       *ruleIndex
	below       map[string]bool // the sources that it depends on, through any number of others
}

// Capacity is what can be served in a second. Zero means undeclared.
type Capacity struct {
	Requests float64 `yaml:"requests"`
	Reads    float64 `yaml:"reads"`
	Writes   float64 `yaml:"writes"`
	Bytes    float64 `yaml:"bytes"`
}

// Declared reports whether any measure has a capacity.
func (c Capacity) Declared() bool { return c != Capacity{} }

// Rates returns the capacity by measure.
func (c Capacity) Rates() measure.Rates {
	return measure.Rates{measure.Requests: c.Requests, measure.Reads: c.Reads, measure.Writes: c.Writes, measure.Bytes: c.Bytes}
}

func (c Capacity) validate(ch *checker, at string) {
	for m, rate := range c.Rates() {
		ch.require(rate >= 0, at+"."+measure.Measure(m).String(), "must not be negative")
	}
}

// Redacts reports whether any of the source's keys, tenants or callers are hashed.
func (s *Source) Redacts() bool {
	return s.RedactTenants || s.RedactCallers || slices.ContainsFunc(s.Keys, func(r Rule) bool { return r.Redacts() })
}

func (s *Source) setDefaults() {
	*s = Source{Store: Generic, Lateness: notGiven, Horizon: notGiven, SampleRate: 1}
}

func (s *Source) validate(c *checker, at string) {
	c.require(sourceName.MatchString(s.Name) && utf8.RuneCountInString(s.Name) <= 100, at+".name", "give the source a name of up to 100 printable characters, with no #")
	c.oneOf(s.Store, at+".store", Generic, RedisCluster, DynamoDB)
	s.Access.validate(c, at+".access")
	s.validateCollect(c, at)
	s.Metrics.validate(c, at+".metrics")
	s.validateTiming(c, at)
	c.require(1e-9 <= s.SampleRate && s.SampleRate <= 1, at+".sample_rate", "must be above 0 and at most 1: 0.01 for one request in 100")
	s.Capacity.validate(c, at+".capacity")
	s.TableCapacity.validate(c, at+".table_capacity")
	if s.Store == DynamoDB {
		s.Capacity.Reads = cmp.Or(s.Capacity.Reads, dynamoReadUnits)
		s.Capacity.Writes = cmp.Or(s.Capacity.Writes, dynamoWriteUnits)
	}
	s.validateRules(c, at+".keys")
	s.validateFamilies(c, at+".families")
	s.validateObjectives(c, at+".objectives")
	if len(s.Slots) > 0 || s.NodesFile != "" {
		c.require(s.Store == RedisCluster, at+".store", "slots and nodes_file need store: %s", RedisCluster)
		s.placeSlots(c, at)
	}
	s.inferStore()
}

func (s *Source) placeSlots(c *checker, at string) {
	s.SlotOwners = new(slots.Owners)
	for _, node := range slices.Sorted(maps.Keys(s.Slots)) {
		for _, span := range s.Slots[node] {
			c.check(s.SlotOwners.Assign(node, span), at+".slots")
		}
	}
	if s.NodesFile != "" {
		text, err := readText(string(s.NodesFile))
		if err == nil {
			c.texts.Write(text)
			err = s.SlotOwners.AssignNodes(string(text))
		}
		c.check(err, at+".nodes_file")
	}
}
