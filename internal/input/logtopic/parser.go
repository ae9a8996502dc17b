// Package logtopic reads access records out of the Kafka records of a topic, as logfile reads them out of a file.
package logtopic

import (
	"bytes"
	"cmp"
	"errors"
	"iter"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/cachewords"
	"github.com/keyheat/keyheat/internal/base/content"
	"github.com/keyheat/keyheat/internal/base/jsontext"
	"github.com/keyheat/keyheat/internal/base/linesize"
	"github.com/keyheat/keyheat/internal/base/otlp"
	"github.com/keyheat/keyheat/internal/input/registry"
	"github.com/keyheat/keyheat/internal/input/reject"
	"github.com/keyheat/keyheat/internal/policy"
)

// maxOwnParsers is how many Kafka partitions have their format recognised apart
// from the rest of their topic. A parser takes 100 KiB or more.
const maxOwnParsers = 64

// A Parser reads the values of one source's Kafka records. A value is one
// line, several, one JSON document laid out over several, or a message of OTLP.
type Parser struct {
	config  ingest.Config
	own     map[topicPartition]*ingest.Parser
	shared  map[string]*ingest.Parser // by topic
	line    []byte
	records []ingest.Record // of one line

	keys     *keyReader // if the topic is itself the watched store
	unframer *registry.Unframer
	refusal  error // of the last value, among those that may be framed
}

// NewParser takes the config of a policy that has been validated, and the unframer for values in a schema registry's framing.
func NewParser(config ingest.Config, unframer *registry.Unframer) *Parser {
	p := &Parser{config: config, unframer: unframer, own: map[topicPartition]*ingest.Parser{}, shared: map[string]*ingest.Parser{}}
	p.config.Lookahead = true
	if config.Format == policy.KafkaFormat {
		p.keys, p.config = &keyReader{}, ingest.Config{} // its parsers are given nothing
	}
	return p
}

// Parse calls accept with each access record in a value, which is valid only during the call.
// It calls drop for each part that was dropped, and once for a value that has no line.
func (p *Parser) Parse(record *kgo.Record, accept func(*ingest.Record), drop func(ingest.Reason)) {
	partition := p.Partition(record.Topic, record.Partition)
	partition.Parse(record, record.Timestamp.UnixNano(), accept, drop)
	partition.Flush(accept, drop)
}

// Unframer returns the one that must load a record's schema before the record is parsed. It is nil if values are not read.
func (p *Parser) Unframer() *registry.Unframer {
	if p.keys != nil {
		return nil
	}
	return p.unframer
}

// TakeUnknownCacheWords returns the cache statuses since the last call that were not understood.
func (p *Parser) TakeUnknownCacheWords() cachewords.Counts {
	words := cachewords.Counts{}
	for _, parser := range p.parsers() {
		parser.TakeUnknownCacheWords(words.Add)
	}
	return words
}

// Format returns a format that has been recognised, if any.
func (p *Parser) Format() (format string) {
	if p.keys != nil {
		return policy.KafkaFormat
	}
	for _, parser := range p.parsers() {
		format = cmp.Or(format, parser.Format())
	}
	return format
}

// Explain says why some Kafka partition's records are rejected. It is nil if no parser has refused one.
func (p *Parser) Explain() error { return errors.Join(p.refusal, p.explainLines()) }

func (p *Parser) explainLines() error {
	for _, parser := range p.parsers() {
		if err := parser.Explain(); err != nil {
			return err
		}
	}
	return nil
}

func (p *Parser) parsers() (parsers []*ingest.Parser) {
	for _, id := range slices.SortedFunc(maps.Keys(p.own), comparePartitions) {
		parsers = append(parsers, p.own[id])
	}
	return slices.AppendSeq(parsers, maps.Values(p.shared))
}

func (p *Parser) parserOf(id topicPartition) *ingest.Parser {
	if parser := p.own[id]; parser != nil {
		return parser
	}
	if len(p.own) < maxOwnParsers {
		p.own[id], _ = ingest.NewParser(p.config)
		return p.own[id]
	}
	if p.shared[id.topic] == nil {
		p.shared[id.topic], _ = ingest.NewParser(p.config)
	}
	return p.shared[id.topic]
}

func (p *Parser) parseRecord(parser *ingest.Parser, record *kgo.Record, accept func(*ingest.Record), drop func(ingest.Reason)) {
	if p.keys != nil {
		p.keys.read(record, accept, drop)
		return
	}
	value := record.Value
	if registry.MayBeFramed(record) {
		value, p.refusal = p.unframer.Unframe(record)
		if p.refusal != nil {
			drop(reject.ReasonOf(p.refusal))
			return
		}
	}
	p.parse(parser, value, accept, drop)
}

func (p *Parser) parse(parser *ingest.Parser, value []byte, accept func(*ingest.Record), drop func(ingest.Reason)) {
	// Binary data has line feeds too, and what lies between them must not be taken for lines.
	if isBareLine(value) || otlp.IsProtobuf(value) || content.Kind(value) != "" {
		p.parseLine(parser, value, accept, drop)
		return
	}
	if len(bytes.TrimSpace(value)) == 0 {
		drop(ingest.NotRequest)
		return
	}
	for line, err := range linesOf(value) {
		if err != nil {
			drop(reject.ReasonOf(err))
			continue
		}
		p.parseLine(parser, bytes.TrimLeft(line, "\x00"), accept, drop)
	}
}

// isBareLine reports the usual value, which needs neither splitting nor trimming.
func isBareLine(value []byte) bool {
	n := len(value)
	return 0 < n && n <= linesize.Max && ' ' < value[0] && value[0] < utf8.RuneSelf && value[n-1] > ' ' &&
		bytes.IndexByte(value, '\n') < 0
}

func (p *Parser) parseLine(parser *ingest.Parser, line []byte, accept func(*ingest.Record), drop func(ingest.Reason)) {
	// A parser goes on pointing into its last line, and would keep that line's whole batch in memory.
	if len(line) <= linesize.MaxBatch {
		p.line = append(p.line[:0], line...)
		line = p.line
	}
	var err error
	p.records, err = parser.Parse(line, p.records[:0])
	p.handOver(parser, accept, drop)
	if err != nil {
		drop(reject.ReasonOf(err))
	}
}

func (p *Parser) handOver(parser *ingest.Parser, accept func(*ingest.Record), drop func(ingest.Reason)) {
	for _, why := range parser.Skipped() {
		drop(why)
	}
	for i := range p.records {
		accept(&p.records[i])
	}
	parser.Release()
}

// linesOf yields a value's lines, or its JSON documents where they span lines or a line is too long to take whole.
func linesOf(value []byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		if spansLines(value) {
			yieldDocuments(value, yield)
			return
		}
		for line := range bytes.Lines(value) {
			var more bool
			if len(line) > linesize.Max && jsontext.OpensObjects(line) {
				more = yieldDocuments(line, yield)
			} else {
				more = yield(bytes.TrimRight(line, "\r\n"), nil)
			}
			if !more {
				return
			}
		}
	}
}

func spansLines(value []byte) bool {
	value = bytes.TrimSpace(value)
	firstEnd := bytes.IndexByte(value, '\n')
	return firstEnd > 0 && jsontext.OpensObjects(value) && jsontext.SkipValue(value, 0, 0) > firstEnd
}

func yieldDocuments(text []byte, yield func([]byte, error) bool) bool {
	for doc := range jsontext.Split(text, linesize.Limit).All {
		if !yield(doc.Text, doc.Err) {
			return false
		}
	}
	return true
}
