package stream

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/registry"
)

// AccessParser returns one that also reads Avro, if the policy names a schema registry.
func (c *Cluster) AccessParser(config ingest.Config) *AccessParser {
	p := NewAccessParser(config)
	p.unframer.Schemas = c.schemas
	return p
}

// Unframe returns a feed's record with the value that its parser reads. It leaves the original as it is.
func (c *Cluster) Unframe(record *kgo.Record) (*kgo.Record, error) {
	if !registry.MayBeFramed(record) {
		return record, nil
	}
	unframer := registry.Unframer{Schemas: c.schemas}
	value, err := unframer.Unframe(record)
	if err != nil {
		return nil, err
	}
	unframed := *record
	unframed.Value = value
	return &unframed, nil
}
