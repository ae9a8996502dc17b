// Package policy reads and validates the policy file.
package policy

import (
	"crypto/rand"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
)

const (
	maxSources     = 100
	minSecretBytes = 16
)

// A Policy is the whole file, with defaults filled in.
type Policy struct {
	Kafka        Kafka     `yaml:"kafka"`
	Listen       string    `yaml:"listen"`
	HTTP         HTTP      `yaml:"http"`
	Sources      []*Source `yaml:"sources"`
	Changes      Changes   `yaml:"changes"`
	Detect       Detect    `yaml:"detect"`
	Notify       Notify    `yaml:"notify"`
	RedactSecret string    `yaml:"redact_secret"`

	// Hash begins the SHA-256 of the file's text, followed by that of any nodes_file.
	Hash string `yaml:"-"`

	checker *checker
}

// Default is the policy in force without a file: one source of that name, with
// no declared capacity.
func Default(sourceName string) *Policy {
	p := defaults()
	source := &Source{}
	source.setDefaults()
	source.settleTiming()
	source.Name = sourceName
	p.Sources = []*Source{source}
	return p
}

func defaults() *Policy {
	return &Policy{
		Kafka:  Kafka{Group: "keyheat", Protocol: ProtocolClassic, ReplicationFactor: brokerDefault},
		Listen: "127.0.0.1:9477",
		Detect: defaultDetect(),
	}
}

// Source returns the source of that name. The name may be empty when there is only one.
func (p *Policy) Source(name string) (*Source, error) {
	var names []string
	for _, s := range p.Sources {
		if s.Name == name || name == "" && len(p.Sources) == 1 {
			return s, nil
		}
		names = append(names, s.Name)
	}
	if name == "" {
		return nil, fmt.Errorf("the policy has several sources: choose one of %s with --source", strings.Join(names, ", "))
	}
	return nil, fmt.Errorf("the policy has no source %q, only %s", name, strings.Join(names, ", "))
}

var processSecret = sync.OnceValue(rand.Text)

// Secret returns the key of redaction's hashes. Without redact_secret, it is
// one that serves this process alone.
func (p *Policy) Secret() []byte {
	if p.RedactSecret == "" {
		return []byte(processSecret())
	}
	return []byte(p.RedactSecret)
}

// ValidateForKafka reports what a loaded policy lacks to run as a consumer group.
func (p *Policy) ValidateForKafka() error {
	c := &checker{file: p.checker.file, root: p.checker.root}
	c.require(len(p.Kafka.Brokers) > 0, "kafka.brokers", "name at least one broker")
	c.require(p.Changes.Secret == "" || len(p.Changes.Topics) > 0, "changes.topics", "name a topic, to which posted changes go")
	for i, s := range p.Sources {
		at := fmt.Sprintf("sources.%d", i)
		c.require(s.Logged() || !s.Access.describesLog(), at+".access.topics", "name the topics that hold this source's access logs, or set format: otlp if they are posted as that")
		c.require(!s.Redacts() || p.RedactSecret != "", at, "it redacts, so set redact_secret: all replicas must hash alike")
	}
	return c.err()
}

func (p *Policy) validate(c *checker) {
	p.Kafka.validate(c)
	_, _, err := net.SplitHostPort(p.Listen)
	c.require(err == nil, "listen", "want host:port, such as 127.0.0.1:9477")
	p.HTTP.validate(c, p.Sources)
	p.Changes.validate(c)
	shared := p.Detect
	if !c.within("", shared.validate) {
		shared = defaultDetect() // or each source would repeat its problems
	}
	p.Notify.validate(c)
	c.require(p.RedactSecret == "" || len(p.RedactSecret) >= minSecretBytes, "redact_secret", "use at least %d characters", minSecretBytes)
	c.require(len(p.Sources) > 0, "sources", "list at least one source, with a name")
	c.require(len(p.Sources) <= maxSources, "sources", "at most %d are supported", maxSources)
	var names []string
	for i, s := range p.Sources[:min(len(p.Sources), maxSources)] {
		at := fmt.Sprintf("sources.%d", i)
		if s == nil {
			c.require(false, at, "this entry is empty")
			continue
		}
		c.require(!slices.Contains(names, s.Name), at+".name", "%q is used twice", s.Name)
		names = append(names, s.Name)
		s.settleDetect(c, at, shared)
		s.settleTiming()
		s.validate(c, at)
		s.validateWindow(c, at, p.DetectFor(s).Window)
	}
	p.settleDependencies(c)
}
