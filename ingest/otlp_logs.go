package ingest

import (
	"cmp"
	"strconv"
	"strings"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"

	"github.com/keyheat/keyheat/internal/base/jsontext"
	"github.com/keyheat/keyheat/internal/base/linesize"
	"github.com/keyheat/keyheat/internal/base/otlp"
)

// A mapping's path says with these whose attribute it means.
const (
	ownPrefix      = "attributes."
	resourcePrefix = "resource."
)

// maxFlattenedBytes bounds the time that a message takes, since its resource is read again with each record.
const maxFlattenedBytes = 8 * linesize.MaxBatch

// A logRecordReader hands each log record to the other formats, as one plain object:
//
//	{<resource attributes>, <attributes>, "timeUnixNano": ..., "body": ...}
//
// A body that is a map has its entries at the top too. Later names win.
type logRecordReader struct {
	contents
	record    logspb.LogRecord
	resource  *resourcepb.Resource
	object    []byte
	shared    int // of the object's bytes, those from the resource
	flattened int // bytes, in the message so far
	text      []byte
}

func (r *logRecordReader) read(p *Parser, item otlp.Item, records []Record) ([]Record, error) {
	if err := item.Decode(&r.record); err != nil {
		return records, err
	}
	if p.settings.Format == "keys" {
		r.resource, r.object = nil, otlp.AppendText(r.object[:0], r.record.GetBody())
	} else {
		r.flatten(p, item.Resource)
	}
	if len(r.object) > linesize.Max {
		return records, Oversized
	}
	r.flattened += len(r.object)
	found, err := r.parser(p).parse(r.object, records)
	for i := len(records); i < len(found); i++ { // the next record takes the object's memory
		for _, text := range found[i].Texts() {
			if len(*text) > 0 && len(p.buffer) <= maxMessageNameBytes { // past that, the message is refused
				*text = p.keep(*text, nil)
			}
		}
	}
	return found, err
}

func (r *logRecordReader) flatten(p *Parser, resource *resourcepb.Resource) {
	if resource != r.resource {
		r.resource, r.object = resource, append(r.object[:0], '{')
		r.addAttributes(p, resourcePrefix, resource.GetAttributes())
		r.shared = len(r.object)
	}
	r.object = r.object[:r.shared]
	r.addAttributes(p, ownPrefix, r.record.GetAttributes())
	r.addMembers(r.record.GetBody().GetKvlistValue().GetValues())
	if at := cmp.Or(r.record.GetTimeUnixNano(), r.record.GetObservedTimeUnixNano()); at != 0 {
		r.object = append(strconv.AppendUint(append(r.object, `"timeUnixNano":`...), at, 10), ',')
	}
	r.addMember("body", r.record.GetBody())
	r.close()
}

// addAttributes repeats an attribute under its prefix if it, or something in it, is mapped that way.
func (r *logRecordReader) addAttributes(p *Parser, prefix string, attributes []*commonpb.KeyValue) {
	r.addMembers(attributes)
	for _, a := range attributes {
		for _, c := range p.choices {
			if name, found := strings.CutPrefix(c.path, prefix); found && strings.HasPrefix(name, a.GetKey()) {
				r.addMember(prefix+a.GetKey(), a.GetValue())
			}
		}
	}
}

func (r *logRecordReader) addMembers(members []*commonpb.KeyValue) {
	for _, m := range members {
		r.addMember(m.GetKey(), m.GetValue())
	}
}

func (r *logRecordReader) addMember(name string, value *commonpb.AnyValue) {
	if len(r.object) > linesize.Max { // it will be refused
		return
	}
	r.object = append(jsontext.AppendQuoted(r.object, name[:min(len(name), linesize.Max)]), ':')
	r.addValue(value)
	r.object = append(r.object, ',')
}

// addValue writes every scalar as a string, which a mapping reads alike, and of an array the first element.
func (r *logRecordReader) addValue(value *commonpb.AnyValue) {
	switch elements := value.GetArrayValue().GetValues(); {
	case value.GetKvlistValue() != nil:
		r.object = append(r.object, '{')
		r.addMembers(value.GetKvlistValue().GetValues())
		r.close()
	case len(elements) > 0:
		r.object = append(r.object, '[')
		r.addValue(elements[0])
		r.object = append(r.object, ']')
	default:
		r.text = otlp.AppendText(r.text[:0], value)
		r.object = jsontext.AppendQuoted(r.object, r.text[:min(len(r.text), linesize.Max)])
	}
}

func (r *logRecordReader) close() {
	if last := len(r.object) - 1; r.object[last] == ',' {
		r.object = r.object[:last]
	}
	r.object = append(r.object, '}')
}
