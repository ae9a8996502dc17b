package web

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/keyheat/keyheat/internal/input/batch"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/otlptest"
)

const postSpans, postLogs = "POST /otlp/shop/v1/traces", "POST /otlp/shop/v1/logs"

func TestExports(t *testing.T) {
	now := time.Now()
	get, inner := otlptest.Get("/a", now, 0), otlptest.Span(tracepb.Span_SPAN_KIND_INTERNAL, now, 0)
	spans, partly := otlptest.Spans(nil, get, inner), otlptest.Spans(nil, get, inner, otlptest.Get("/b", now.Add(time.Hour), 0))
	encoded, logs := otlptest.Protobuf(spans), otlptest.Protobuf(otlptest.Logs(nil, &logspb.LogRecord{Body: otlptest.Text(`{"key":"/a"}`)}))
	const problem = "the first is rejected as future"
	for _, c := range []struct {
		request, mediaType, body string
		code                     int
		answer                   string // all of it, or some of a refusal
		kept                     int
	}{
		{postSpans, protobufType, encoded, 200, "", 1},
		{postSpans, protobufType, testkit.Gzipped(encoded), 200, "", 1},
		{postSpans, jsonType + "; charset=utf-8", otlptest.JSON(spans), 200, "{}", 1},
		{postLogs, protobufType, logs, 200, "", 1},
		{postSpans, protobufType, "", 200, "", 0},
		{postSpans, jsonType, "{}", 200, "{}", 0},
		{postSpans, protobufType, otlptest.Protobuf(partly), 200, "\x0a\x23\x08\x01\x12\x1f" + problem, 1},
		{postSpans, jsonType, otlptest.JSON(partly), 200, `{"partialSuccess":{"errorMessage":"` + problem + `","rejectedSpans":"1"}}`, 1},
		{postSpans, protobufType, logs, 400, "it holds logs, and this path takes spans", 0},
		{postSpans, protobufType, encoded[:len(encoded)-1], 400, "whole OTLP", 0},
		{postSpans, jsonType, `{"resourceSpans":[`, 400, "cut short", 0},
		{postSpans, jsonType, aRecord, 400, "not OTLP", 0},
		{postSpans, jsonType, `{"resourceSpans":[{"scopeSpans":[{"spans":[` + strings.Repeat("{},", 1<<16) + "{}]}]}]}", 413, "65536 items", 0},
		{postSpans, protobufType, strings.Repeat(encoded, maxRecordsBytes/len(encoded)+1), 413, "4 MiB", 0},
		{"POST /otlp/shpo/v1/traces", protobufType, encoded, 404, "no source", 0},
		{"POST /otlp/cdn/v1/traces", protobufType, encoded, 409, "access.topics", 0},
		{"POST /otlp/cache/v1/traces", protobufType, encoded, 409, "twice", 0},
	} {
		var kept []string
		got := send(routes(takingRecords(t, "", &kept)), c.request, c.body, "Content-Type: "+c.mediaType)
		answer, mediaType := got.Body.String(), got.Header().Get("Content-Type")
		asStatus := strings.HasPrefix(answer, map[string]string{protobufType: "\x12", jsonType: `{"message":"`}[mediaType]) && strings.Contains(answer, c.answer)
		if got.Code != c.code || !strings.HasPrefix(c.mediaType, cmp.Or(mediaType, "none")) || c.code == 200 && answer != c.answer || c.code != 200 && !asStatus ||
			!slices.Equal(kept, slices.Repeat([]string{"/a"}, c.kept)) {
			t.Errorf("%s with %.30q: got %d %s %q, and kept %q", c.request, c.body, got.Code, mediaType, answer, kept)
		}
	}
}

func TestExportsHaveThePostsGuards(t *testing.T) {
	const settings = "http: {client_tokens: [{token: a-token-for-the-shop, sources: [shop]}, {token: a-token-for-the-cdn, sources: [cdn]}]}"
	const asProtobuf, asShop = "Content-Type: " + protobufType, "Authorization: Bearer a-token-for-the-shop"
	body := otlptest.Protobuf(otlptest.Spans(nil, otlptest.Get("/a", time.Now(), 0)))
	for _, c := range []struct {
		headers []string
		stored  error
		code    int
	}{
		{[]string{asProtobuf, asShop}, nil, 200},
		{[]string{asProtobuf}, nil, 401},
		{[]string{asProtobuf, "Authorization: Bearer a-token-for-the-cdn"}, nil, 403},
		{[]string{"Content-Type: text/plain", asShop}, nil, 415},
		{[]string{asProtobuf, asShop, "Content-Encoding: snappy"}, nil, 415},
		{[]string{asProtobuf, asShop}, batch.ErrBusy, 429},
		{[]string{asProtobuf, asShop}, errors.New("no broker"), 503},
	} {
		o := takingRecords(t, settings, nil)
		o.Post = func(context.Context, string, [][]byte) error { return c.stored }
		got := send(routes(o), postSpans, body, c.headers...)
		if got.Code != c.code || (got.Header().Get("Retry-After") != "") != (c.stored != nil) ||
			(got.Header().Get("Content-Type") == protobufType) != (c.headers[0] == asProtobuf) {
			t.Errorf("%+v: got %d %v %q", c, got.Code, got.Header(), got.Body)
		}
	}
}

func TestBinaryRecordsAreRefusedWhole(t *testing.T) {
	handler := routes(takingRecords(t, "", nil))
	expect(t, handler, exchange{postRecords, otlptest.Protobuf(otlptest.Spans(nil, otlptest.Get("/a", time.Now(), 0))), 400, "/otlp/SOURCE"})
	expect(t, handler, exchange{postRecords, "Obj\x01\x04\x00\n" + aRecord, 400, "an Avro file"})
}
