package ingest

import (
	"errors"
	"fmt"

	"github.com/keyheat/keyheat/internal/base/linesize"
	"github.com/keyheat/keyheat/internal/base/otlp"
)

const (
	otlpFormat = "otlp"
	// Each record has a copy of the names that its resource gives, so a short message can make long records.
	maxMessageNameBytes = 3 * linesize.MaxBatch
	nameBlockBytes      = 4 << 10
	usualRecordBytes    = 16 << 10
)

var (
	errNotOTLP      = errors.New("it is not OTLP, as protobuf or JSON: leave out --format and --spans (access.format and access.spans in the policy) to have it recognised")
	errOTLPMetrics  = errors.New("it is OTLP metrics, and neither logs nor spans: give those with --metrics (metrics.topics in the policy)")
	errLogsNotSpans = errors.New("it is OTLP logs, and not spans: leave out --spans (access.spans in the policy) to read those")
)

// An otlpReader reads a message of OpenTelemetry's protocol.
type otlpReader struct {
	logs   logRecordReader
	spans  *spanReader
	signal otlp.Signal // of the last message with logs or spans

	// What the last message showed of why it, or one of its items, gave no record.
	cause error
	shape []byte // JSON with the item's names
}

// parseOTLP offers a message to no other format, which could only misread it.
func (p *Parser) parseOTLP(message []byte, records []Record) ([]Record, error) {
	if p.otlp == nil {
		p.otlp = new(otlpReader)
	}
	r := p.otlp
	defer r.forget(p)
	if p.depth >= maxWrappers {
		return records, Oversized
	}
	found, err := r.read(p, message, records)
	if err == nil && r.signal != otlp.Empty {
		p.current, p.trust = candidate{reader: otlpWrapper{r}}, 1
	}
	p.evidence = &evidence{r.shape, r.cause}
	return found, err
}

// forget lets go of a message, since a replica has many parsers and each would keep its last.
func (r *otlpReader) forget(p *Parser) {
	r.cause, r.shape, p.row = nil, nil, row{}
	r.logs.record.Reset()
	if r.logs.resource = nil; cap(r.logs.object)+cap(r.logs.text) > usualRecordBytes {
		r.logs.object, r.logs.text = nil, nil
	}
	if r.spans != nil {
		r.spans.span.Reset()
		r.spans.resource, r.spans.resourceRow = nil, row{}
	}
}

func (r *otlpReader) read(p *Parser, message []byte, records []Record) ([]Record, error) {
	m, err := otlp.Open(message)
	switch {
	case errors.Is(err, otlp.ErrNotOTLP):
		r.cause = errNotOTLP
		return records, Malformed
	case err != nil:
		return records, r.refuse(err)
	case m.Signal == otlp.Empty:
		return records, nil
	case m.Signal == otlp.Metrics:
		r.cause = errOTLPMetrics
		return records, NotRequest
	case m.Signal == otlp.Logs && p.Spans != "":
		r.cause = errLogsNotSpans
		return records, NotRequest
	case m.Signal == otlp.Spans && r.spans == nil:
		r.spans = newSpanReader(p.settings)
	}
	before, skipped := len(records), len(p.skipped)
	if records, err = r.readItems(p, m, records); err != nil {
		p.skipped = p.skipped[:skipped]
		return records[:before], r.refuse(err)
	}
	if len(records) > before || len(p.skipped) == skipped {
		r.signal = m.Signal
		return records, nil
	}
	return records, p.takeSkipped(skipped)
}

// readItems leaves the reasons of those that give no record among the skipped.
func (r *otlpReader) readItems(p *Parser, m otlp.Message, records []Record) ([]Record, error) {
	before, skipped := len(records), len(p.skipped)
	r.logs.flattened = 0
	// Records would keep every array that one buffer had outgrown, so a message's names go in blocks of their own.
	defer func(outer []byte) { p.buffer = outer }(p.buffer)
	p.buffer = nil
	nameBytes := 0
	var worst Reason
	for item := range m.Items {
		var err error
		if m.Signal == otlp.Spans {
			if records, err = r.spans.read(p, item, records); r.spans.resource == item.Resource {
				nameBytes += r.spans.sharedBytes
			}
		} else {
			records, err = r.logs.read(p, item, records)
		}
		if err != nil {
			why, isReason := errors.AsType[Reason](err)
			if !isReason {
				why = reasonOfOTLP(err)
			}
			if p.skipped = append(p.skipped, why); worst == "" || worst == NotRequest && why != NotRequest {
				worst = why
				r.study(m.Signal, err)
			}
		}
		if len(p.buffer) >= nameBlockBytes {
			nameBytes, p.buffer = nameBytes+len(p.buffer), make([]byte, 0, nameBlockBytes+nameBlockBytes/8)
		}
		if len(records)-before+len(p.skipped)-skipped > 2*otlp.MaxItems || nameBytes > maxMessageNameBytes || r.logs.flattened > maxFlattenedBytes {
			return records, fmt.Errorf("%w, or its records repeat too much of their resource", otlp.ErrTooLarge)
		}
	}
	return records, nil
}

// study keeps what would explain the refusal of the item in hand.
func (r *otlpReader) study(signal otlp.Signal, refusal error) {
	switch _, decoded := errors.AsType[Reason](refusal); {
	case !decoded:
		r.cause = refusal
	case signal == otlp.Spans:
		r.cause = r.spans.explain(refusal)
	default:
		r.shape = append([]byte(nil), r.logs.object...)
	}
}

func (r *otlpReader) refuse(cause error) Reason {
	r.cause, r.shape = cause, nil
	return reasonOfOTLP(cause)
}

func reasonOfOTLP(err error) Reason {
	if errors.Is(err, otlp.ErrTooLarge) {
		return Oversized
	}
	return Malformed
}

// takeSkipped removes one of the latest reasons, to stand for a batch that gave no record. A fault says more than NotRequest.
func (p *Parser) takeSkipped(from int) Reason {
	at := from
	for at < len(p.skipped)-1 && p.skipped[at] == NotRequest {
		at++
	}
	why := p.skipped[at]
	p.skipped = append(p.skipped[:at], p.skipped[at+1:]...)
	return why
}

// An otlpWrapper is the current reader after a message. Any line that reaches it is of another format.
type otlpWrapper struct{ of *otlpReader }

func (otlpWrapper) read(_ *Parser, _ []byte, records []Record) ([]Record, error) {
	return records, Malformed
}

// format is that of the bodies, for logs: they come as late as they would without OTLP around them.
func (w otlpWrapper) format() string {
	if w.of.signal == otlp.Spans {
		return otlpFormat
	}
	return w.of.logs.format()
}
