package top

import (
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/family"
	"github.com/keyheat/keyheat/internal/policy/place"
)

// A Subject is what a list ranks: keys, or one kind of group.
type Subject int

// The subjects, in the order of their names.
const (
	Keys Subject = iota
	Families
	Tenants
	Clients
	Callers
	Ops
)

// SubjectNames lists the words for the subjects, in order.
func SubjectNames() []string { return []string{"key", "family", "tenant", "client", "caller", "op"} }

func (s Subject) String() string { return SubjectNames()[s] }

// optional reports that a log may lack such names altogether.
func (s Subject) optional() bool { return s != Keys && s != Families }

// A namer finds the name under which each record is counted.
type namer struct {
	of       Subject
	placer   place.Placer
	families family.Namer
	request  place.Request
	buffer   []byte
	found    bool // some record has had a derived name
}

// name is empty if the record has none, and is valid until the next call.
func (n *namer) name(record *ingest.Record) []byte {
	if n.of == Keys && n.placer == nil {
		return record.Key
	}
	return n.derive(record)
}

func (n *namer) derive(record *ingest.Record) []byte {
	r := &n.request
	if n.placer != nil {
		n.placer.Place(r, record)
	} else {
		r.Take(record)
	}
	name := r.Key
	switch n.of {
	case Families:
		if name = r.Route; len(name) == 0 {
			n.buffer = n.families.Append(n.buffer[:0], r.Key)
			name = n.buffer
		}
	case Tenants:
		name = r.Tenant
	case Clients:
		name = r.Client
	case Callers:
		name = r.Caller
	case Ops:
		name = r.Op
	}
	n.found = n.found || len(name) > 0
	return name
}
