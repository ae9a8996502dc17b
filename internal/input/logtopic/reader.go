package logtopic

import (
	"bytes"
	"iter"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/content"
	"github.com/keyheat/keyheat/internal/base/jsontext"
	"github.com/keyheat/keyheat/internal/base/linesize"
	"github.com/keyheat/keyheat/internal/base/otlp"
	"github.com/keyheat/keyheat/internal/input/registry"
	"github.com/keyheat/keyheat/internal/input/reject"
)

// A Reader has the memory in which one goroutine reads values. A value is one
// line, several, one JSON document laid out over several, or a message of OTLP.
type Reader struct {
	Unframer *registry.Unframer // for values in a schema registry's framing

	line    []byte
	records []ingest.Record // of one line
	keys    keyReader
}

// Read is like [Parser.Parse] for a record that arrived at a time in Unix nanoseconds, but it may hold a request back until Flush.
func (r *Reader) Read(p *PartitionParser, record *kgo.Record, arrived int64, accept func(*ingest.Record), drop func(ingest.Reason)) {
	if p.keysOnly {
		r.keys.read(record, accept, drop)
		return
	}
	p.lines.Expect(arrived)
	value := record.Value
	if registry.MayBeFramed(record) {
		value, p.refusal = r.Unframer.Unframe(record)
		if p.refusal != nil {
			drop(reject.ReasonOf(p.refusal))
			return
		}
	}
	r.parse(p.lines, value, accept, drop)
}

// Flush hands over what Read has held back. It must come before another Kafka partition
// is read, and before the offsets of the values are committed.
func (r *Reader) Flush(p *PartitionParser, accept func(*ingest.Record), drop func(ingest.Reason)) {
	r.records = p.lines.Flush(r.records[:0])
	r.handOver(p.lines, accept, drop)
}

func (r *Reader) parse(parser *ingest.Parser, value []byte, accept func(*ingest.Record), drop func(ingest.Reason)) {
	// Binary data has line feeds too, and what lies between them must not be taken for lines.
	if isBareLine(value) || otlp.IsProtobuf(value) || content.Kind(value) != "" {
		r.parseLine(parser, value, accept, drop)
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
		r.parseLine(parser, bytes.TrimLeft(line, "\x00"), accept, drop)
	}
}

// isBareLine reports the usual value, which needs neither splitting nor trimming.
func isBareLine(value []byte) bool {
	n := len(value)
	return 0 < n && n <= linesize.Max && ' ' < value[0] && value[0] < utf8.RuneSelf && value[n-1] > ' ' &&
		bytes.IndexByte(value, '\n') < 0
}

func (r *Reader) parseLine(parser *ingest.Parser, line []byte, accept func(*ingest.Record), drop func(ingest.Reason)) {
	// A parser goes on pointing into its last line, and would keep that line's whole batch in memory.
	if len(line) <= linesize.MaxBatch {
		r.line = append(r.line[:0], line...)
		line = r.line
	}
	var err error
	r.records, err = parser.Parse(line, r.records[:0])
	r.handOver(parser, accept, drop)
	if err != nil {
		drop(reject.ReasonOf(err))
	}
}

func (r *Reader) handOver(parser *ingest.Parser, accept func(*ingest.Record), drop func(ingest.Reason)) {
	for _, why := range parser.Skipped() {
		drop(why)
	}
	for i := range r.records {
		accept(&r.records[i])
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
