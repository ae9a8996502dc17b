package ingest

import (
	"errors"
	"slices"
)

// An envelopeReader unwraps the line that Docker, Fluent Bit, Vector, Filebeat
// or journald has put in a JSON object. The envelope supplies what the line
// lacks: its time, and any field that the user has mapped there.
type envelopeReader struct {
	contents
	json *jsonReader
}

func newEnvelopeReader(s *settings) reader {
	table := slices.Concat([]source{
		{role: roleKey, names: "key"}, {role: roleLine, names: "log_processed json message log MESSAGE body"},
		{role: roleStream, names: "stream source"}, {role: rolePieceTag, names: "logtag _p"},
		{role: roleContainer, names: "container_id CONTAINER_ID container.id kubernetes.docker_id kubernetes.container_id file log.file.path kubernetes.pod_name"},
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
	inner.defaults.filled &^= roleLine.bit() | roleStream.bit() | rolePieceTag.bit()
	held := p.everHeld
	var found []Record
	var err error
	if one := p.row.envelopePiece(); !hasKey && inner.isSplit(one) {
		found, err = inner.parsePiece(one, records)
	} else {
		found, err = inner.parse(one.text, records)
	}
	// Any JSON log may have a message, such as "OK". That makes it no envelope.
	isEnvelope := p.current.reader == r || len(found) > len(records) || p.everHeld > held || (err != nil && !mayBeAnother(err) && !errors.Is(err, Oversized))
	// A key of its own does not either, unless a text line is inside: then it is the shipper's.
	if !isEnvelope || hasKey && (len(found) == len(records) || inner.Format() == "json") {
		return records, NoKey
	}
	return found, err
}
