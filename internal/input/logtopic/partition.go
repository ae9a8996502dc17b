package logtopic

import (
	"cmp"
	"maps"

	"github.com/keyheat/keyheat/ingest"
)

type topicPartition struct {
	topic     string
	partition int32
}

func comparePartitions(a, b topicPartition) int {
	return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.partition, b.partition))
}

// Groups is into how many groups a topic's Kafka partitions fall.
const Groups = 8

// GroupOf returns a Kafka partition's group. Those of different groups never share a parser, and so can be read at the same time.
func GroupOf(partition int32) int32 { return partition % Groups }

// A PartitionParser follows consecutive records of one Kafka partition, in which a request may span several values.
type PartitionParser struct {
	lines    *ingest.Parser
	keysOnly bool
	refusal  error // of the last value, among those that may be framed
}

// Partition returns the parser of one Kafka partition.
func (p *Parser) Partition(topic string, partition int32) *PartitionParser {
	parsers, id := p.own, topicPartition{topic, partition}
	if parsers[id] == nil && len(parsers) >= maxOwnParsers {
		parsers, id.partition = p.shared, GroupOf(partition)
	}
	if parsers[id] == nil {
		lines, _ := ingest.NewParser(p.config)
		parsers[id] = &PartitionParser{lines: lines, keysOnly: p.keysOnly}
	}
	return parsers[id]
}

// Forget drops the parsers of the Kafka partitions that are gone.
func (p *Parser) Forget(gone func(topic string, partition int32) bool) {
	maps.DeleteFunc(p.own, func(id topicPartition, _ *PartitionParser) bool { return gone(id.topic, id.partition) })
}

// Format returns the format that has been recognised in the Kafka partition, if any.
func (p *PartitionParser) Format() string { return p.lines.Format() }
