package policy

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Collect says how to reach a store that has no access log.
type Collect struct {
	URL     string     `yaml:"url"`
	Monitor Monitoring `yaml:"monitor"`
	TLS     *ClientTLS `yaml:"tls"`
}

// Monitoring says when a collector takes bursts of MONITOR.
type Monitoring int

// By default it does only while there is harm with no culprit.
const (
	MonitorAuto Monitoring = iota
	MonitorAlways
	MonitorNever
)

var monitoringWords = []string{MonitorAuto: "auto", MonitorAlways: "true", MonitorNever: "false"}

func (m Monitoring) String() string { return monitoringWords[m] }

// Set reads what String gives.
func (m *Monitoring) Set(word string) error {
	i := slices.Index(monitoringWords, word)
	if i < 0 {
		return errors.New("want auto, true or false")
	}
	*m = Monitoring(i)
	return nil
}

// UnmarshalYAML also takes YAML's other spellings of true and false.
func (m *Monitoring) UnmarshalYAML(node *yaml.Node) error {
	var on bool
	if node.Decode(&on) == nil {
		return m.Set(strconv.FormatBool(on))
	}
	return m.Set(node.Value)
}

// collectURLs is the path of every source's URL.
const collectURLs = "sources.*.collect.url"

var storesByScheme = map[string]string{"redis": Redis, "rediss": Redis, "valkey": Redis, "valkeys": Redis, "postgres": PostgreSQL, "postgresql": PostgreSQL}

// With a bare / ? or # in a password, its parts would be taken for the host and the database, which errors show.
var strayAt = regexp.MustCompile(`://[^/?#]*[/?#].*@`)

// Store returns the store that the URL names, or "".
func (c Collect) Store() string {
	scheme, _, isURL := strings.Cut(c.URL, "://")
	if !isURL {
		return ""
	}
	return storesByScheme[strings.ToLower(scheme)]
}

// problem never repeats the URL, which may hold a password.
func (c Collect) problem() error {
	switch {
	case c.Store() == "":
		return errors.New("want a URL that begins redis://, rediss:// or postgres://")
	case strayAt.MatchString(c.URL), c.Store() == PostgreSQL && strings.Count(c.URL, "@") > 1:
		return errors.New("percent-encode any / ? # or @ in the URL's password, and any @ after its host")
	case c.Store() == PostgreSQL && c.Monitor == MonitorAlways:
		return errors.New("monitor is for Redis and Valkey")
	case c.Store() == PostgreSQL && c.TLS != nil:
		return errors.New("PostgreSQL takes its TLS settings in the URL, such as ?sslmode=verify-full&sslrootcert=FILE")
	}
	return nil
}

// Collected reports a source whose records keyheat fetches from the store itself.
func (s *Source) Collected() bool { return s.Collect != nil }

// Logged reports a source whose records come from the user's topics. Those of any other pass through a topic of keyheat's own.
func (s *Source) Logged() bool { return len(s.Access.Topics) > 0 }

// TakesPosts reports a source that Kafka's replicas take posts for. One with a log takes only metrics, and what its clients' remedies absorb.
func (s *Source) TakesPosts() bool {
	return !s.Logged() || s.TakesPostedMetrics() || slices.ContainsFunc(s.Keys, func(r Rule) bool { return len(r.Apply) > 0 })
}

// TakesPostedMetrics reports a source that Kafka's replicas take metrics for over OTLP/HTTP.
// One with a log must ask for that, since it would otherwise have no need of the records topic.
func (s *Source) TakesPostedMetrics() bool {
	return len(s.Metrics.Series) > 0 && len(s.Metrics.Topics) == 0 && (s.Metrics.Format == OTLPMetrics || !s.Logged())
}

// CollectFrom has the source collected, as a command line asks.
func (s *Source) CollectFrom(c Collect) error {
	s.Collect, s.SampleRate = &c, 1
	s.inferStore()
	return c.problem()
}

func (s *Source) validateCollect(c *checker, at string) {
	if !s.Collected() {
		return
	}
	if !slices.Contains(c.unused, collectURLs) {
		c.check(s.Collect.problem(), at+".collect")
	}
	s.Collect.TLS.validate(c, at+".collect.tls")
	c.require(!s.Logged(), at+".collect", "a source is either collected or read from access.topics: together they would count requests twice")
	c.require(s.SampleRate == 1, at+".sample_rate", "a collector scales its own samples")
}

func (s *Source) inferStore() {
	switch {
	case s.Collected():
		s.Store = cmp.Or(s.Collect.Store(), s.Store)
	case s.Access.Format == KafkaFormat:
		s.Store = KafkaTopic
	}
}
