package policy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The consumer group protocols.
const (
	ProtocolClassic  = "classic"
	ProtocolConsumer = "consumer" // KIP-848
)

const brokerDefault = -1

// kafkaName fits whatever becomes part of a topic's, group's or transaction's name.
var kafkaName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

// Kafka says how to reach the cluster.
type Kafka struct {
	Brokers           []string   `yaml:"brokers"`
	Group             string     `yaml:"group"`
	InstanceID        string     `yaml:"instance_id"`
	Protocol          string     `yaml:"protocol"`
	ReplicationFactor int16      `yaml:"replication_factor"`
	Compression       string     `yaml:"compression"`
	TLS               *ClientTLS `yaml:"tls"`
	SASL              *SASL      `yaml:"sasl"`

	SchemaRegistry *SchemaRegistry `yaml:"schema_registry"`
}

func (k *Kafka) validate(c *checker) {
	const letters = "use only letters, digits, '.', '_' and '-'"
	for i, broker := range k.Brokers {
		c.require(broker != "" && !strings.ContainsAny(broker, "/, "), fmt.Sprintf("kafka.brokers.%d", i), "want one host:port")
	}
	c.require(kafkaName.MatchString(k.Group), "kafka.group", letters)
	c.require(k.InstanceID == "" || kafkaName.MatchString(k.InstanceID), "kafka.instance_id", letters)
	c.oneOf(k.Protocol, "kafka.protocol", ProtocolClassic, ProtocolConsumer)
	c.require(k.ReplicationFactor > 0 || k.ReplicationFactor == brokerDefault, "kafka.replication_factor", "must be 1 or more")
	if k.Compression != "" {
		c.oneOf(k.Compression, "kafka.compression", "none", "gzip", "snappy", "lz4", "zstd")
	}
	k.TLS.validate(c, "kafka.tls")
	k.SASL.validate(c, k.TLS != nil)
	k.SchemaRegistry.validate(c)
}

func validateTopics(c *checker, at string, topics []string) {
	for i, topic := range topics {
		at := fmt.Sprintf("%s.%d", at, i)
		c.require(kafkaName.MatchString(topic), at, "%q is not a valid topic name", topic)
		c.require(!slices.Contains(topics[:i], topic), at, "%q is listed twice", topic)
	}
}
