package summary

import (
	"fmt"
	"math"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/slots"
	"github.com/keyheat/keyheat/internal/stored"
	"github.com/keyheat/keyheat/sketch"
)

// A Part is an encoded summary of some of a window's records. Its format is
// part of the flush's, and shares its version.
type Part struct {
	Start   int64 // of the window, in Unix nanoseconds
	Records uint64
	Data    []byte
}

// Seal trims the window to its heaviest keys and encodes it.
func (w *Window) Seal(start int64) Part {
	w.keys.Trim(keysShipped)
	w.apartKeys.Trim(keysShipped)
	w.facets.sketch.Trim(facetsShipped)

	const typicalEntryBytes = 40
	out := writer{make([]byte, 0, typicalEntryBytes*(w.keys.Len()+w.facets.sketch.Len()+len(w.partitions.all)))}
	out.numbers(w.records, uint64(w.has), uint64(len(w.partitions.all)))
	for i := range w.partitions.all {
		p := &w.partitions.all[i]
		out.text(p.Name)
		out.numbers(p.Load[:]...)
		out.numbers(p.Hits)
		out.sketch(&p.Latency)
	}
	for _, keys := range []*sketch.Multi[keyDetail]{w.keys, w.apartKeys} {
		out.sketch(keys)
		for i := range keys.Len() {
			d := keys.Detail(i)
			out.numbers(d.hits, d.lead, uint64(d.partition), uint64(d.rule), uint64(d.slot))
		}
	}
	out.sketch(w.facets.sketch)
	out.sketch(&w.distinctKeys)
	out.sketch(&w.distinctTenants)
	out.sketch(&w.distinctMissed)
	return Part{Start: start, Records: w.records, Data: out.data}
}

// Decode replaces the window with a part's summary. After an error it is empty.
func (w *Window) Decode(part Part) error {
	w.reset()
	in := reader{data: part.Data}
	w.records, w.has = in.number(), ingest.Field(in.number())
	for i := range int32(in.count()) {
		if name := in.bytes(); i >= firstPartition && w.partitions.id(name) != i {
			in.fail()
			break
		}
		p := &w.partitions.all[i]
		for m := range p.Load {
			p.Load[m] = in.number()
		}
		p.Hits = in.number()
		in.sketch(&p.Latency)
	}
	for _, keys := range []*sketch.Multi[keyDetail]{w.keys, w.apartKeys} {
		in.sketch(keys)
		for i := range keys.Len() {
			d := keys.Detail(i)
			d.hits, d.lead, d.partition = in.number(), in.number(), int32(in.below(len(w.partitions.all)))
			d.rule, d.slot = uint32(in.number()&math.MaxUint32), uint16(in.below(slots.Count+1))
		}
	}
	in.sketch(w.facets.sketch)
	in.sketch(&w.distinctKeys)
	in.sketch(&w.distinctTenants)
	in.sketch(&w.distinctMissed)
	if !in.done() {
		w.reset()
		return fmt.Errorf("window summary: %w", stored.ErrCorrupt)
	}
	return nil
}
