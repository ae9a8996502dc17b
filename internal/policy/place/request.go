package place

import (
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/slots"
)

// A Placer applies a source's policy to its input.
type Placer interface {
	// Place fills all of r but its load from a record. r is valid until the next call.
	Place(r *Request, record *ingest.Record)
	// Weigh sets the load of a request that has been placed.
	Weigh(r *Request)
	// MarkRule gives a placed request the mark of its key's rule, so that the key can be shown under another name.
	MarkRule(r *Request)
	// Change returns a change as the source may show it, unless its scope leaves the source out.
	Change(change correlate.Change) (correlate.Change, bool)
}

// A Request is a record as the policy places and weighs it. Its own names hide
// the record's, which may be ones that the policy redacts.
type Request struct {
	*ingest.Record
	Placement
	Key, Partition, Tenant, Client, Caller, Op, Route []byte
	Load                                              measure.Load
}

// Take gives the request a record, and that record's own names.
func (r *Request) Take(record *ingest.Record) {
	r.Record, r.Key, r.Partition, r.Tenant = record, record.Key, record.Partition, record.Tenant
	r.Client, r.Caller = record.Client, record.Caller
	r.Op, r.Route = record.Op, record.Route
}

// Place returns a record with the names that the policy shows, which are valid until the placer's next call.
func (r *Request) Place(placer Placer, record *ingest.Record) (ingest.Record, Placement) {
	placer.Place(r, record)
	placed := *record
	placed.Key, placed.Partition, placed.Tenant, placed.Caller = r.Key, r.Partition, r.Tenant, r.Caller
	placed.Client, placed.Op, placed.Route = r.Client, r.Op, r.Route
	return placed, r.Placement
}

// A Placement is what the policy makes of a real key. It travels with a record that is redacted before it is folded.
type Placement struct {
	Provenance
	Apart bool // the key has a capacity of its own
}

// MaxSlot is the highest Slot.
const MaxSlot = slots.Count

// Provenance is what cannot be worked out from a key once it is redacted.
type Provenance struct {
	Rule uint32 // the mark of the rule in force, or 0
	Slot uint16 // from 1, or 0 outside Redis Cluster
}
