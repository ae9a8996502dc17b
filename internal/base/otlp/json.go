package otlp

import (
	"bytes"

	"github.com/keyheat/keyheat/internal/base/jsontext"
)

// An envelope has the names of a signal's three lists.
type envelope struct {
	signal                   Signal
	resources, scopes, items string
}

var envelopes = [...]envelope{
	{Logs, "resourceLogs", "scopeLogs", "logRecords"},
	{Spans, "resourceSpans", "scopeSpans", "spans"},
	{Metrics, "resourceMetrics", "scopeMetrics", "metrics"},
}

func envelopeOf(name []byte) *envelope {
	for i := range envelopes {
		if string(name) == envelopes[i].resources {
			return &envelopes[i]
		}
	}
	return nil
}

// BeginsJSON reports a text that starts as a message in that encoding does.
func BeginsJSON(text []byte) bool {
	if len(text) < len(`{"resource`) || text[0] != '{' || text[1] == '"' && text[2] != 'r' {
		return false
	}
	name, _ := jsontext.ReadName(text, jsontext.SkipSpace(text, 1))
	return envelopeOf(name) != nil
}

func (m *Message) cutJSON(text []byte) error {
	if text = bytes.TrimSpace(text); len(text) == 0 || text[0] != '{' {
		return ErrNotOTLP
	}
	w, foreign := walk{text}, false
	end := w.members(0, func(name []byte, at int) int {
		e := envelopeOf(name)
		if e == nil || len(m.items) > 0 && m.Signal != e.signal {
			foreign = true
			return w.skip(at)
		}
		m.Signal = e.signal
		return w.elements(at, func(at int) int { return m.cutResource(w, at, e) })
	})
	switch {
	case len(m.items) > MaxItems, end == jsontext.TooDeep:
		return ErrTooLarge
	case foreign && m.Signal == Empty:
		return ErrNotOTLP
	case end != len(text):
		return ErrMalformed
	}
	return nil
}

func (m *Message) cutResource(w walk, at int, e *envelope) int {
	var resource []byte
	end := w.members(at, func(name []byte, at int) int {
		if string(name) == e.scopes {
			return w.elements(at, func(at int) int { return m.cutScope(w, at, e) })
		}
		end := w.skip(at)
		if end > 0 && string(name) == "resource" && w.text[at] != 'n' {
			resource = w.text[at:end]
		}
		return end
	})
	m.endGroup(resource)
	return end
}

func (m *Message) cutScope(w walk, at int, e *envelope) int {
	return w.members(at, func(name []byte, at int) int {
		if string(name) != e.items {
			return w.skip(at)
		}
		return w.elements(at, func(at int) int {
			end := w.skip(at)
			if end > 0 && !m.add(w.text[at:end]) {
				return jsontext.Invalid
			}
			return end
		})
	})
}

// A walk's methods take the index of a value, and return the one after it, or a negative one.
type walk struct{ text []byte }

func (w walk) skip(at int) int { return jsontext.SkipValue(w.text, at, 0) }

func (w walk) members(at int, visit func(name []byte, at int) int) int {
	return w.inside('{', at, visit)
}

func (w walk) elements(at int, visit func(at int) int) int {
	return w.inside('[', at, func(_ []byte, at int) int { return visit(at) })
}

func (w walk) inside(opener byte, at int, visit func(name []byte, at int) int) int {
	switch w.text[at] {
	case opener:
		return jsontext.EachValue(w.text, at, 0, visit)
	case 'n':
		return w.skip(at)
	}
	return jsontext.Invalid
}
