// Package otlp decodes OTLP, as protobuf or JSON, into the OpenTelemetry project's own types.
//
// Two bytes of protobuf can decode to hundreds. So a message is cut into its spans, log records or
// metrics, and those are decoded one at a time. That bounds memory, and a bad one costs only itself.
package otlp

import (
	"bytes"
	"errors"
	"fmt"

	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/keyheat/keyheat/internal/base/jsontext"
	"github.com/keyheat/keyheat/internal/base/linesize"
)

// Limits, beside linesize.MaxBatch for a message's bytes.
const (
	MaxItems = 1 << 16 // in a message; eight of the Collector's usual batches
	maxParts = 1 << 16 // attributes, values, events and points in one item
	maxDepth = 64
)

// Why a message or an item cannot be read. None quotes any of it.
var (
	ErrNotOTLP   = errors.New("it is not OTLP")
	ErrMalformed = errors.New("the OTLP is cut short or not valid")
	ErrTooLarge  = fmt.Errorf("the OTLP is past a limit: %d MiB or %d items a message, or %d parts an item", linesize.MaxBatch>>20, MaxItems, maxParts)
)

// A Signal is what a message holds.
type Signal uint8

// Empty is the signal of a message with no items.
const (
	Empty Signal = iota
	Logs
	Spans
	Metrics
)

func (s Signal) String() string {
	return [...]string{Empty: "nothing", Logs: "logs", Spans: "spans", Metrics: "metrics"}[s]
}

// A Message is an export request that has been cut into its items. It points into the bytes that were opened.
type Message struct {
	Signal Signal

	json   bool
	items  [][]byte
	groups []group
}

// A group is the items of one resource.
type group struct {
	resource []byte
	end      int // among the message's items
}

// Open tells protobuf from JSON, and one signal from another, by the bytes alone.
func Open(data []byte) (Message, error) {
	var m Message
	switch {
	case len(data) > linesize.MaxBatch:
		return m, ErrTooLarge
	case len(data) == 0:
		return m, nil
	case IsProtobuf(data):
		return m.after(m.cutProtobuf(data))
	}
	m.json = true
	return m.after(m.cutJSON(data))
}

func (m *Message) after(err error) (Message, error) {
	if err != nil || len(m.items) == 0 {
		return Message{}, err
	}
	return *m, nil
}

// add reports whether there was room.
func (m *Message) add(item []byte) bool {
	m.items = append(m.items, item)
	return len(m.items) <= MaxItems
}

func (m *Message) endGroup(resource []byte) {
	if n := len(m.groups); len(m.items) > 0 && (n == 0 || m.groups[n-1].end < len(m.items)) {
		m.groups = append(m.groups, group{resource, len(m.items)})
	}
}

// An Item is one span, log record or metric, not yet decoded.
type Item struct {
	// Resource is the same pointer for all the items of a resource.
	Resource *resourcepb.Resource

	data []byte
	json bool
	err  error // of the resource
}

// Items yields them in order.
func (m Message) Items(yield func(Item) bool) {
	start := 0
	for _, g := range m.groups {
		item := Item{Resource: new(resourcepb.Resource), data: g.resource, json: m.json}
		if g.resource != nil {
			item.err = item.Decode(item.Resource)
		}
		for _, item.data = range m.items[start:g.end] {
			if !yield(item) {
				return
			}
		}
		start = g.end
	}
}

// IsOtherKind reports a span that says it is not of a kind. Most of a trace's are not wanted, and this is far quicker than Decode.
func (i Item) IsOtherKind(want tracepb.Span_SpanKind) (other bool) {
	if i.json {
		kind := jsontext.Field(i.data, "kind")
		return len(kind) == 1 && tracepb.Span_SpanKind(kind[0]-'0') != want
	}
	eachField(i.data, func(f field) bool {
		if f.number == spanKindField && f.kind == protowire.VarintType {
			other = tracepb.Span_SpanKind(f.body[0]) != want
		}
		return true
	})
	return other
}

// Decode replaces a value of the type that the message's signal has. Its error is ErrMalformed or ErrTooLarge.
func (i Item) Decode(into proto.Message) error {
	var err error
	switch {
	case i.err != nil:
		return i.err
	case len(i.data) > 2*maxParts && i.parts(into) > maxParts: // a part takes two bytes or more
		return ErrTooLarge
	case i.json:
		err = protojson.UnmarshalOptions{AllowPartial: true, DiscardUnknown: true, RecursionLimit: maxDepth}.Unmarshal(i.data, into)
	default:
		err = proto.UnmarshalOptions{AllowPartial: true, DiscardUnknown: true, RecursionLimit: maxDepth}.Unmarshal(i.data, into)
	}
	if err != nil {
		return ErrMalformed // the library's own may quote a value
	}
	return nil
}

func (i Item) parts(of proto.Message) int {
	if i.json {
		return bytes.Count(i.data, []byte("{")) + bytes.Count(i.data, []byte(","))/numbersInPart
	}
	return countParts(i.data, of.ProtoReflect().Descriptor(), maxDepth)
}
