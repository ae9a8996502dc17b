package ingest

import (
	"bytes"
	"errors"
	"slices"
)

// A wrapper is a reader of lines that hold other lines.
type wrapper interface{ format() string }

// contents reads what a wrapper holds, with a parser of its own.
type contents struct{ inner *Parser }

func (c *contents) parser(outer *Parser) *Parser {
	if c.inner == nil {
		c.inner = newParser(outer.settings, outer.workspace, outer.depth+1)
	}
	c.inner.defaults = outer.defaults
	return c.inner
}

func (c *contents) format() string { return c.inner.Format() }

// An envelopeReader unwraps the line that Docker, Fluent Bit, Vector, Filebeat
// or journald has put in a JSON object. The envelope supplies what the line
// lacks: its time, and any field that the user has mapped there.
type envelopeReader struct {
	contents
	json *jsonReader
}

func newEnvelopeReader(s *settings) *envelopeReader {
	table := slices.Concat([]source{
		{role: roleKey, names: "key"}, {role: roleLine, names: "log_processed json message log MESSAGE body"},
	}, timeGuesses())
	return &envelopeReader{json: newJSONReader(table, s)}
}

func (r *envelopeReader) read(p *Parser, line []byte, records []Record) ([]Record, error) {
	if err := r.json.scan(p, line); err != nil {
		return records, err
	}
	if !p.row.filled.has(roleLine) {
		return records, NoKey
	}
	inner, hasKey := r.parser(p), p.row.filled.has(roleKey)
	p.row.filled &^= roleKey.bit()
	p.row.fillFrom(&p.defaults)
	inner.defaults = p.row
	inner.defaults.filled &^= roleLine.bit()
	found, err := inner.parse(p.row.cells[roleLine].text, records)
	// Any JSON log may have a message, such as "OK". That makes it no envelope.
	isEnvelope := p.current.reader == r || len(found) > len(records) || errors.Is(err, BadTime) || errors.Is(err, BadValue)
	// A key of its own does not either, unless a text line is inside: then it is the shipper's.
	if !isEnvelope || hasKey && (len(found) == len(records) || inner.Format() == "json") {
		return records, NoKey
	}
	return found, err
}

// A batchReader reads many records from one line: an array, an object with an
// array under a usual name, or OTLP logs.
type batchReader struct {
	contents
	json *jsonReader
}

func (r *batchReader) read(p *Parser, line []byte, records []Record) ([]Record, error) {
	if r.json == nil {
		r.json = newJSONReader([]source{
			{role: roleKey, names: "key"},
			{role: roleBatch, names: "records Records events logEvents logs items entries results data"},
			{role: roleMark, names: "resourceLogs"},
		}, p.settings)
	}
	array := line
	if line[0] != '[' {
		if err := r.json.scan(p, line); err != nil {
			return records, err
		}
		if p.row.filled.has(roleMark) {
			parts, err := flattenOTLP(line)
			if err != nil {
				return records, err
			}
			return r.readParts(p, parts, records)
		}
		if array = p.row.cells[roleBatch].text; !p.row.filled.has(roleBatch) || p.row.filled.has(roleKey) || array[0] != '[' {
			return records, NoKey
		}
	}
	var parts [][]byte
	end := eachValue(array, 0, 0, func(_ []byte, at int) int {
		end := skipValue(array, at, 1)
		if end > 0 && array[at] != '{' {
			return invalid
		} else if end > 0 {
			parts = append(parts, array[at:end])
		}
		return end
	})
	switch {
	case end == len(array) && (len(parts) > 0 || line[0] == '[' || p.current.reader == r):
		return r.readParts(p, parts, records)
	case line[0] != '[':
		return records, NoKey
	}
	return records, Malformed
}

func (r *batchReader) readParts(p *Parser, parts [][]byte, records []Record) ([]Record, error) {
	inner, before, skipped := r.parser(p), len(records), len(p.skipped)
	for _, part := range parts {
		var err error
		if records, err = inner.parse(part, records); err != nil {
			why, _ := errors.AsType[Reason](err)
			p.skipped = append(p.skipped, why)
		}
	}
	if len(records) > before || len(p.skipped) == skipped {
		return records, nil
	}
	last := p.skipped[len(p.skipped)-1]
	if p.skipped = p.skipped[:len(p.skipped)-1]; mayBeAnother(last) && p.current.reader != r {
		p.skipped = p.skipped[:skipped] // it may be no batch at all
	}
	return records, last
}

// LineLimit returns the most bytes that a line with this start may have.
func LineLimit(start []byte) int {
	if bytes.Contains(start[:min(len(start), 32)], []byte(`"resourceLogs"`)) {
		return MaxBatchBytes
	}
	return MaxLineBytes
}
