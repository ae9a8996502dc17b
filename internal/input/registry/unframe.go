package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/jsontext"
)

// The reasons for which a framed value is dropped, besides ingest.Oversized and ingest.Malformed.
const (
	NoRegistry    ingest.Reason = "no_registry"
	UnknownSchema ingest.Reason = "unknown_schema"
	BadSchema     ingest.Reason = "bad_schema"
	Protobuf      ingest.Reason = "protobuf"
	BadAvro       ingest.Reason = "bad_avro"
)

var (
	errNoRegistry = fmt.Errorf("%w: the value is framed by a schema registry, and is not JSON: set kafka.schema_registry in the policy to read Avro", NoRegistry)
	errProtobuf   = fmt.Errorf("%w: the value is Protobuf, which keyheat does not read: send it as Avro or JSON", Protobuf)
	errNotJSON    = fmt.Errorf("%w: the value has a JSON schema, and is not a whole JSON object", ingest.Malformed)
	errNotLoaded  = errors.New("the value's schema was not loaded before it")
)

// An Unframer reads values for one goroutine.
type Unframer struct {
	Schemas *Schemas // nil if the policy names no registry

	loaded map[schemaID]answer // by the last Load, since the cache may let go of them at any time
	avro   transcoder
}

// Load gets the schemas of some records, and waits for the registry until ctx ends. Unframe can then read
// as many as are ready, from the first. If that is not all of them, the Wait says what the next one lacks.
func (u *Unframer) Load(ctx context.Context, records []*kgo.Record) (ready int, _ *Wait) {
	if u == nil || u.Schemas == nil {
		return len(records), nil
	}
	u.loaded = map[schemaID]answer{}
	for i, record := range records {
		if !MayBeFramed(record) || record.Attrs.IsControl() {
			continue
		}
		id, body, framed := frameOf(record)
		if _, known := u.loaded[id]; !framed || known || isJSON(body) {
			continue
		}
		found := u.Schemas.find(ctx, id)
		if found.failed() {
			return i, &Wait{u.Schemas, id, found.err}
		}
		u.loaded[id] = found
	}
	return len(records), nil
}

// Loaded holds the schemas of one Load, and never changes.
type Loaded struct {
	schemas *Schemas
	answers map[schemaID]answer
}

// Loaded returns the schemas of the last Load, for another goroutine's unframer to use.
func (u *Unframer) Loaded() Loaded { return Loaded{u.Schemas, u.loaded} }

// Use stands in for a Load that another unframer has made.
func (u *Unframer) Use(l Loaded) { u.Schemas, u.loaded = l.schemas, l.answers }

// Unframe returns a loaded record's value as text, which is valid until the next call. A value with
// no frame is returned as it is. The error wraps an ingest.Reason, and quotes nothing of the value.
func (u *Unframer) Unframe(record *kgo.Record) ([]byte, error) {
	if !MayBeFramed(record) {
		return record.Value, nil
	}
	id, body, framed := frameOf(record)
	if !framed {
		return record.Value, nil
	}
	if isJSON(body) {
		return body, nil
	}
	text, err := u.decode(id, body)
	if err != nil && isText(record.Value) {
		return record.Value, nil
	}
	return text, err
}

func isJSON(body []byte) bool {
	body = bytes.TrimSpace(body)
	return jsontext.OpensObjects(body) && jsontext.SkipValue(body, 0, 0) == len(body)
}

func (u *Unframer) decode(id schemaID, body []byte) ([]byte, error) {
	if u.Schemas == nil {
		return nil, errNoRegistry
	}
	found, loaded := u.loaded[id]
	switch {
	case !loaded:
		return nil, errNotLoaded
	case found.err != nil:
		return nil, found.err
	case found.schema.language == sr.TypeProtobuf:
		return nil, errProtobuf
	case found.schema.language == sr.TypeJSON:
		return nil, errNotJSON
	}
	text, err := u.avro.transcode(found.schema.root, body)
	if err != nil {
		return nil, fmt.Errorf("%w (schema %v)", err, id)
	}
	return text, nil
}
