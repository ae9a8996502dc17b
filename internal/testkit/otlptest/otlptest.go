// Package otlptest writes OTLP as an exporter does.
package otlptest

import (
	"encoding/binary"
	"strconv"
	"strings"
	"time"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// Text returns a value that is a string.
func Text(text string) *commonpb.AnyValue {
	return &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: text}}
}

// Attributes takes pairs such as "url.path=/a". A value of digits is a number.
func Attributes(pairs ...string) (attributes []*commonpb.KeyValue) {
	for _, pair := range pairs {
		name, text, _ := strings.Cut(pair, "=")
		value := Text(text)
		if number, err := strconv.ParseInt(text, 10, 64); err == nil {
			value.Value = &commonpb.AnyValue_IntValue{IntValue: number}
		}
		attributes = append(attributes, &commonpb.KeyValue{Key: name, Value: value})
	}
	return attributes
}

// Span returns one with some Attributes.
func Span(kind tracepb.Span_SpanKind, end time.Time, took time.Duration, pairs ...string) *tracepb.Span {
	return &tracepb.Span{
		TraceId: []byte("a trace's own id"), SpanId: []byte("a span's"), Name: "work", Kind: kind, Attributes: Attributes(pairs...),
		StartTimeUnixNano: uint64(end.Add(-took).UnixNano()), EndTimeUnixNano: uint64(end.UnixNano()),
	}
}

// Get returns a server's span of a request that succeeded.
func Get(path string, end time.Time, took time.Duration, pairs ...string) *tracepb.Span {
	usual := []string{"http.request.method=GET", "url.path=" + path, "http.response.status_code=200"}
	return Span(tracepb.Span_SPAN_KIND_SERVER, end, took, append(usual, pairs...)...)
}

// Spans returns a message from a resource with some Attributes.
func Spans(resource []string, spans ...*tracepb.Span) *tracepb.TracesData {
	return &tracepb.TracesData{ResourceSpans: []*tracepb.ResourceSpans{{
		Resource: &resourcepb.Resource{Attributes: Attributes(resource...)}, ScopeSpans: []*tracepb.ScopeSpans{{Spans: spans}},
	}}}
}

// Logs is like Spans.
func Logs(resource []string, records ...*logspb.LogRecord) *logspb.LogsData {
	return &logspb.LogsData{ResourceLogs: []*logspb.ResourceLogs{{
		Resource: &resourcepb.Resource{Attributes: Attributes(resource...)}, ScopeLogs: []*logspb.ScopeLogs{{LogRecords: records}},
	}}}
}

// Protobuf is the Collector's default encoding.
func Protobuf(message proto.Message) string { return must(proto.Marshal(message)) }

// JSON is one line.
func JSON(message proto.Message) string {
	return must(protojson.MarshalOptions{UseEnumNumbers: true}.Marshal(message))
}

// Framed is a message as the Collector's file exporter writes it.
func Framed(message string) string {
	return string(binary.BigEndian.AppendUint32(nil, uint32(len(message)))) + message
}

func must(data []byte, err error) string {
	if err != nil {
		panic(err)
	}
	return string(data)
}
