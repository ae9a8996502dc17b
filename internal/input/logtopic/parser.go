// Package logtopic reads access records out of the Kafka records of a topic, as logfile reads them out of a file.
package logtopic

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/cachewords"
	"github.com/keyheat/keyheat/internal/input/registry"
	"github.com/keyheat/keyheat/internal/policy"
)

// maxOwnParsers is how many Kafka partitions have their format recognised apart
// from the rest of their group. A parser takes 100 KiB or more.
const maxOwnParsers = 64

// A Parser keeps what has been learnt of each of one source's Kafka partitions.
type Parser struct {
	config      ingest.Config
	keysOnly    bool // the topic is itself the watched store
	own, shared map[topicPartition]*PartitionParser
	reader      Reader
}

// NewParser takes the config of a policy that has been validated, and the unframer for values in a schema registry's framing.
func NewParser(config ingest.Config, unframer *registry.Unframer) *Parser {
	p := &Parser{config: config, reader: Reader{Unframer: unframer}, own: map[topicPartition]*PartitionParser{}, shared: map[topicPartition]*PartitionParser{}}
	p.config.Lookahead = true
	if config.Format == policy.KafkaFormat {
		p.keysOnly, p.config = true, ingest.Config{} // its parsers are given nothing
	}
	return p
}

// Parse calls accept with each access record in a value, which is valid only during the call.
// It calls drop for each part that was dropped, and once for a value that has no line.
func (p *Parser) Parse(record *kgo.Record, accept func(*ingest.Record), drop func(ingest.Reason)) {
	partition := p.Partition(record.Topic, record.Partition)
	p.reader.Read(partition, record, record.Timestamp.UnixNano(), accept, drop)
	p.reader.Flush(partition, accept, drop)
}

// Unframer returns the one that must load a record's schema before the record is parsed. It is nil if values are not read.
func (p *Parser) Unframer() *registry.Unframer {
	if p.keysOnly {
		return nil
	}
	return p.reader.Unframer
}

// TakeUnknownCacheWords returns the cache statuses since the last call that were not understood.
func (p *Parser) TakeUnknownCacheWords() cachewords.Counts {
	words := cachewords.Counts{}
	for _, parser := range p.parsers() {
		parser.lines.TakeUnknownCacheWords(words.Add)
	}
	return words
}

// Format returns a format that has been recognised, if any.
func (p *Parser) Format() (format string) {
	if p.keysOnly {
		return policy.KafkaFormat
	}
	for _, parser := range p.parsers() {
		format = cmp.Or(format, parser.Format())
	}
	return format
}

// Explain says why some Kafka partition's records are rejected. It is nil if no parser has refused one.
func (p *Parser) Explain() error {
	var ofValues, ofLines error
	for _, parser := range p.parsers() {
		if ofValues = cmp.Or(ofValues, parser.refusal); ofLines == nil {
			ofLines = parser.lines.Explain()
		}
	}
	return errors.Join(ofValues, ofLines)
}

func (p *Parser) parsers() (parsers []*PartitionParser) {
	for _, id := range slices.SortedFunc(maps.Keys(p.own), comparePartitions) {
		parsers = append(parsers, p.own[id])
	}
	return slices.AppendSeq(parsers, maps.Values(p.shared))
}
