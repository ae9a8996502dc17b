package ingest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/keyheat/keyheat/internal/base/otlp"
)

// The values of Config.Spans.
const (
	serverSpans   = "server"
	databaseSpans = "db"
)

// own lists some of a span's attributes for a table.
func own(names string) string {
	return ownPrefix + strings.Join(strings.Fields(names), " "+ownPrefix)
}

// spanTable has what all spans give. In this table and the next two, a name without a prefix
// is worked out from the span, and the semantic conventions' new names come before their old ones.
func spanTable() []source {
	return []source{
		{role: roleTime, names: "end", unit: nanos},
		{role: roleLatency, names: "duration", unit: nanos},
		{role: roleClient, names: resourcePrefix + "service.name"},
		{role: roleVersion, names: resourcePrefix + "service.version"},
		{role: roleCount, names: "adjusted_count"},
		{role: roleFailed, names: "status.is_error"},
		{role: roleError, names: "status.message " + own("error.type")},
	}
}

func serverSpanTable() []source {
	return []source{
		{role: roleKey, names: own("url.path http.target url.full http.url") + " rpc " + own("http.route"), unit: asURI},
		{role: roleQuery, names: own("url.query") + " url_query"},
		{role: roleRoute, names: own("http.route"), guess: true},
		{role: roleOp, names: own("http.request.method http.method")},
		{role: roleStatus, names: own("http.response.status_code http.status_code")},
		{role: roleGRPCStatus, names: own("rpc.response.status_code rpc.grpc.status_code grpc.status_code"), guess: true},
		{role: roleHost, names: own("server.address http.host net.host.name http.server_name"), guess: true},
		{role: roleBytes, names: own("http.response.body.size http.response_content_length"), guess: true},
		addresses(own("client.address http.client_ip network.peer.address net.sock.peer.addr net.peer.ip peer.address")),
	}
}

// A spanReader makes one record of each span of the kind that is wanted.
type spanReader struct {
	kind       tracepb.Span_SpanKind
	database   *statementReader // nil for server spans
	derived    mapping
	attributes map[string][]*binding
	shared     map[string][]*binding // of the resource's attributes

	span        tracepb.Span
	resource    *resourcepb.Resource
	resourceRow row
	sharedBytes int // of the text in resourceRow, which is read again for each span
}

func newSpanReader(s *settings) *spanReader {
	r := &spanReader{kind: tracepb.Span_SPAN_KIND_SERVER, attributes: map[string][]*binding{}, shared: map[string][]*binding{}}
	table := serverSpanTable()
	if s.Spans == databaseSpans {
		r.kind, r.database, table = tracepb.Span_SPAN_KIND_CLIENT, new(statementReader), databaseSpanTable()
	}
	r.derived = newMapping(slices.Concat(table, spanTable()), s)
	for path, b := range r.derived {
		path = strings.TrimSuffix(path, ".0") // an array gives its first element anyway
		if name, found := strings.CutPrefix(path, ownPrefix); found {
			r.attributes[name] = append(r.attributes[name], b)
		} else if name, found := strings.CutPrefix(path, resourcePrefix); found {
			r.shared[name] = append(r.shared[name], b)
		} else if b.chosen() {
			r.attributes[path], r.shared[path] = append(r.attributes[path], b), append(r.shared[path], b)
		}
	}
	return r
}

func (r *spanReader) read(p *Parser, item otlp.Item, records []Record) ([]Record, error) {
	if item.IsOtherKind(r.kind) {
		return records, NotRequest
	}
	if err := item.Decode(&r.span); err != nil {
		return records, err
	}
	if r.span.GetKind() != r.kind || r.database != nil && r.find(systemNames...) == nil {
		return records, NotRequest
	}
	if item.Resource != r.resource {
		r.resource = item.Resource
		r.resourceRow.reset()
		start := len(p.buffer)
		p.fillAttributes(&r.resourceRow, r.shared, r.resource.GetAttributes())
		r.sharedBytes = len(p.buffer) - start
	}
	p.row, p.decimalComma = r.resourceRow, false
	p.fillAttributes(&p.row, r.attributes, r.span.GetAttributes())
	r.fillTimes(p)
	r.fillOutcome(p)
	if r.database != nil {
		return r.readDatabase(p, records)
	}
	r.setText(p, "name", r.span.GetName())
	r.fillRPC(p)
	if _, query, found := strings.Cut(r.find("http.url").GetStringValue(), "?"); found { // Python's ASGI spans leave it out of http.target
		r.setText(p, "url_query", query)
	}
	return p.build(records)
}

// fillAttributes passes over a statement, which holds values.
func (p *Parser) fillAttributes(into *row, bindings map[string][]*binding, attributes []*commonpb.KeyValue) {
	for _, a := range attributes {
		if bound := bindings[a.GetKey()]; bound != nil && !slices.Contains(statementNames, a.GetKey()) {
			text := p.textOf(a.GetValue())
			for _, b := range bound {
				into.set(b, text)
			}
		}
	}
}

func (w *workspace) textOf(value *commonpb.AnyValue) []byte {
	start := len(w.buffer)
	w.buffer = otlp.AppendText(w.buffer, value)
	return w.buffer[start:]
}

func (r *spanReader) find(names ...string) *commonpb.AnyValue {
	return otlp.Find(r.span.GetAttributes(), names...)
}

func (r *spanReader) setText(p *Parser, name, text string) {
	if b := r.derived[name]; b != nil {
		start := len(p.buffer)
		p.buffer = append(p.buffer, text...)
		p.row.set(b, p.buffer[start:])
	}
}

func (r *spanReader) setNumber(p *Parser, name string, number uint64) {
	start := len(p.buffer)
	p.buffer = strconv.AppendUint(p.buffer, number, 10)
	p.row.set(r.derived[name], p.buffer[start:])
}

// fillTimes dates a span by its end, as a server dates a line. By its start, a slow one would be late.
func (r *spanReader) fillTimes(p *Parser) {
	start, end := r.span.GetStartTimeUnixNano(), r.span.GetEndTimeUnixNano()
	if at := max(start, end); at != 0 {
		r.setNumber(p, "end", at)
	}
	if start != 0 && end >= start {
		r.setNumber(p, "duration", end-start)
	}
	if count := adjustedCount(r.span.GetTraceState(), start, end); count > 1 {
		r.setNumber(p, "adjusted_count", count)
	}
}

// fillOutcome takes a span's error for a failure, unless the protocol's own status says whose fault it was.
func (r *spanReader) fillOutcome(p *Parser) {
	status := p.row.text(roleStatus)
	_, byGRPC := grpcEnding(p.row.text(roleGRPCStatus))
	judged := byGRPC || len(status) == 3 && status[0] == '4'
	r.setText(p, "status.is_error", strconv.FormatBool(r.span.GetStatus().GetCode() == tracepb.Status_STATUS_CODE_ERROR && !judged))
	if message := r.span.GetStatus().GetMessage(); message != "" && p.isThrottle([]byte(message)) { // it may quote a value, so only that is asked of it
		r.setText(p, "status.message", "throttled")
	}
}

// fillRPC names a call by its path, as a proxy's log does. The new conventions have the service in the method.
func (r *spanReader) fillRPC(p *Parser) {
	b, method := r.derived["rpc"], r.find("rpc.method")
	if b == nil || method == nil {
		return
	}
	path := bytes.TrimPrefix(p.textOf(method), []byte("/"))
	if service := r.find("rpc.service"); service != nil && bytes.IndexByte(path, '/') < 0 {
		path = p.join(p.textOf(service), '/', path)
	}
	p.row.set(b, p.join(nil, '/', path))
}

// explain says why the span in hand gave no record, where that is peculiar to spans. It quotes no value.
func (r *spanReader) explain(refusal error) error {
	switch {
	case errors.Is(refusal, NotRequest) && r.database != nil:
		return errors.New("none of the spans is a database client's: for a server's, leave out --spans (access.spans in the policy)")
	case errors.Is(refusal, NotRequest):
		return errors.New("none of the spans is a server's: for a database client's, pass --spans db (access.spans in the policy)")
	case !errors.Is(refusal, NoKey):
		return nil
	}
	var seen clues
	seen.noteField("name", nil)
	for _, a := range r.span.GetAttributes() {
		seen.noteField(ownPrefix+a.GetKey(), nil)
	}
	for _, a := range r.resource.GetAttributes() {
		seen.noteField(resourcePrefix+a.GetKey(), nil)
	}
	return fmt.Errorf("the spans have no key; the fields seen are %s: name the key's with --field key=NAME (access.fields.key in the policy)", strings.Join(seen.names(), ", "))
}
