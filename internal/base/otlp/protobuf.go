package otlp

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Every signal has the same envelope: a list of resources, each with a list of scopes, each with a list of items.
const (
	resourcesField = 1 // of a message
	resourceField  = 1 // of each of those
	scopesField    = 2
	itemsField     = 2 // of a scope
	spanKindField  = 6

	// firstByte is the tag of resourcesField. It is also a line feed.
	firstByte = '\n'
	// So many numbers in a list take about the memory of one part.
	numbersInPart = 8
)

type field struct {
	number protowire.Number
	kind   protowire.Type
	body   []byte // without its length, if it has one
}

func (f field) is(number protowire.Number) bool {
	return f.number == number && f.kind == protowire.BytesType
}

// eachField reports whether all of data was fields, and visit took each.
func eachField(data []byte, visit func(field) bool) bool {
	for len(data) > 0 {
		var f field
		var n int
		if f.number, f.kind, n = protowire.ConsumeTag(data); n < 0 || f.kind == protowire.StartGroupType {
			return false
		}
		if data = data[n:]; f.kind == protowire.BytesType {
			f.body, n = protowire.ConsumeBytes(data)
		} else {
			n = protowire.ConsumeFieldValue(f.number, f.kind, data)
			f.body = data[:max(n, 0)]
		}
		if n < 0 || !visit(f) {
			return false
		}
		data = data[n:]
	}
	return true
}

// IsProtobuf reports a whole message in that encoding, with a scope in it.
func IsProtobuf(data []byte) bool { return len(data) > 0 && data[0] == firstByte && hasScope(data) }

func hasScope(data []byte) bool {
	scoped := false
	return eachField(data, func(top field) bool {
		return !top.is(resourcesField) || eachField(top.body, func(f field) bool {
			if scoped || !f.is(scopesField) {
				return true
			}
			scoped = true
			return eachField(f.body, func(in field) bool { return in.kind == protowire.BytesType || in.number > itemsField })
		})
	}) && scoped
}

func (m *Message) cutProtobuf(data []byte) error {
	whole := eachField(data, func(top field) bool {
		if !top.is(resourcesField) {
			return true
		}
		var resource []byte
		defer func() { m.endGroup(resource) }()
		return eachField(top.body, func(f field) bool {
			if f.is(resourceField) {
				resource = f.body
			}
			return !f.is(scopesField) || eachField(f.body, func(in field) bool { return !in.is(itemsField) || m.add(in.body) })
		})
	})
	switch {
	case len(m.items) > MaxItems:
		return ErrTooLarge
	case !whole:
		return ErrMalformed
	}
	m.Signal = Logs
	for _, item := range m.items {
		if signal := signalOf(item); signal != Empty {
			m.Signal = signal
			break
		}
	}
	return nil
}

// signalOf tells an item by the types of its fields, since nothing in a message names its signal.
func signalOf(item []byte) (signal Signal) {
	const spanStart, spanEnd, metricName = 7, 8, 1
	whole := eachField(item, func(f field) bool {
		switch {
		case f.number == spanKindField && f.kind == protowire.VarintType,
			(f.number == spanStart || f.number == spanEnd) && f.kind == protowire.Fixed64Type:
			signal = Spans
		case f.is(metricName) && signal != Spans: // where a log record has its time
			signal = Metrics
		case signal == Empty:
			signal = Logs
		}
		return true
	})
	if !whole {
		return Empty
	}
	return signal
}

// countParts returns about how many allocations decoding would take. What it cannot walk counts as densely as could be.
func countParts(data []byte, of protoreflect.MessageDescriptor, depth int) (parts int) {
	whole := depth > 0 && eachField(data, func(f field) bool {
		switch known := of.Fields().ByNumber(f.number); {
		case known == nil:
		case known.Message() != nil:
			parts += 1 + countParts(f.body, known.Message(), depth-1)
		case known.IsList():
			parts += 1 + len(f.body)/numbersInPart
		}
		return true
	})
	if !whole {
		return len(data) / 2
	}
	return parts
}
