package registry

import (
	"bytes"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/jsontext"
)

// The reasons for which a framed value is dropped, besides ingest.Oversized and ingest.Malformed.
const (
	NoRegistry    ingest.Reason = "no_registry"
	Unavailable   ingest.Reason = "registry_unavailable"
	UnknownSchema ingest.Reason = "unknown_schema"
	BadSchema     ingest.Reason = "bad_schema"
	Protobuf      ingest.Reason = "protobuf"
	BadAvro       ingest.Reason = "bad_avro"
)

var (
	errNoRegistry = fmt.Errorf("%w: the value is framed by a schema registry, and is not JSON: set kafka.schema_registry in the policy to read Avro", NoRegistry)
	errProtobuf   = fmt.Errorf("%w: the value is Protobuf, which keyheat does not read: send it as Avro or JSON", Protobuf)
	errNotJSON    = fmt.Errorf("%w: the value has a JSON schema, and is not a whole JSON object", ingest.Malformed)
)

// An Unframer reads values for one goroutine.
type Unframer struct {
	Schemas *Schemas // nil if the policy names no registry

	avro transcoder
}

// Unframe returns a record's value as text, which is valid until the next call. A value with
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
	found, err := u.Schemas.find(id)
	switch {
	case err != nil:
		return nil, err
	case found.language == sr.TypeProtobuf:
		return nil, errProtobuf
	case found.language == sr.TypeJSON:
		return nil, errNotJSON
	}
	text, err := u.avro.transcode(found.root, body)
	if err != nil {
		return nil, fmt.Errorf("%w (schema %v)", err, id)
	}
	return text, nil
}
