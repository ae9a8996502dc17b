package summary

import (
	"bytes"

	"github.com/keyheat/keyheat/internal/base/stored"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/sketch"
)

const absorbedCounters = 1024

// Absorbed counts one key's reads or writes that one remedy kept from the store.
type Absorbed struct {
	Key      string
	Remedy   string // empty if the record named none
	Write    bool
	Requests uint64 // at least
	RuleMark uint32
}

// absorbedTable keeps demand apart from load. Its names are "r" or "w", the remedy, a space and the key.
type absorbedTable struct {
	counts *sketch.Multi[place.Provenance] // nil until there is some, as few sources have
	name   []byte
}

func (t *absorbedTable) used() *sketch.Multi[place.Provenance] {
	if t.counts == nil {
		t.counts = sketch.NewMulti[place.Provenance](absorbedCounters, 1)
	}
	return t.counts
}

func (t *absorbedTable) add(r *place.Request) {
	op := byte('r')
	if r.Write {
		op = 'w'
	}
	t.name = append(t.name[:0], op)
	t.name = append(t.name, r.Remedy...)
	t.name = append(t.name, ' ')
	t.name = append(t.name, r.Key...)
	requests := [...]uint64{min(r.Absorbed, r.Count)}
	if detail, _ := t.used().Add(t.name, requests[:]); detail != nil {
		*detail = r.Provenance
	}
}

func (t *absorbedTable) len() int {
	if t.counts == nil {
		return 0
	}
	return t.counts.Len()
}

func (t *absorbedTable) merge(other *absorbedTable) {
	if other.len() > 0 {
		t.used().Merge(other.counts, func(into, from *place.Provenance) { *into = *from })
	}
}

func (t *absorbedTable) reset() {
	if t.counts != nil {
		t.counts.Reset()
	}
}

func (t *absorbedTable) size() int {
	if t.counts == nil {
		return 0
	}
	return t.counts.Size()
}

// seal returns no section for an empty table.
func (t *absorbedTable) seal() []stored.Section {
	if t.len() == 0 {
		return nil
	}
	t.counts.Trim(keysShipped)
	var out stored.Writer
	out.Sketch(t.counts)
	for i := range t.counts.Len() {
		p := t.counts.Detail(i)
		out.Numbers(uint64(p.Rule), uint64(p.Slot))
	}
	return []stored.Section{{Tag: absorbedSection, Data: out.Data}}
}

func (t *absorbedTable) read(data []byte) (whole bool) {
	in := stored.NewReader(data)
	in.Sketch(t.used())
	for i := range t.counts.Len() {
		*t.counts.Detail(i) = readProvenance(in)
	}
	return in.Done()
}

// Absorbed lists the demand that was no load, for the keys that had the most.
func (w *Window) Absorbed() (all []Absorbed) {
	counts := w.absorbed.counts
	for i := range w.absorbed.len() {
		head, key, named := bytes.Cut(counts.Key(i), []byte(" "))
		if !named || len(head) == 0 {
			continue
		}
		requests, _ := counts.Bounds(i, 0)
		all = append(all, Absorbed{Key: string(key), Remedy: string(head[1:]), Write: head[0] == 'w', Requests: requests, RuleMark: counts.Detail(i).Rule})
	}
	return all
}
