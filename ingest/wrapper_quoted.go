package ingest

import (
	"bytes"

	"github.com/keyheat/keyheat/internal/base/jsontext"
)

// A quotedReader reads a line that is one JSON string, as the OpenTelemetry Collector's raw encoding writes a body.
type quotedReader struct{ contents }

func newQuotedReader(*settings) reader { return new(quotedReader) }

func (r *quotedReader) read(p *Parser, line []byte, records []Record) ([]Record, error) {
	if line[0] != '"' {
		return records, Malformed
	}
	end, escaped := jsontext.SkipString(line, 1)
	if end != len(line) {
		return records, Malformed
	}
	inside := line[1 : end-1]
	// Until such lines are known, one word in quotes is a cell of CSV.
	if p.current.reader != r && !escaped && bytes.IndexByte(inside, ' ') < 0 {
		return records, Malformed
	}
	if escaped {
		inside = p.unescape(inside)
	}
	inner := r.parser(p)
	found, err := inner.parse(inside, records)
	if p.current.reader != r && inner.Format() == "csv" && len(found) == len(records) { // so is a header with a space in it
		return records, Malformed
	}
	return found, err
}
