package summary

import (
	"fmt"
	"math"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/slots"
	"github.com/keyheat/keyheat/internal/base/stored"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/internal/summary/flush"
	"github.com/keyheat/keyheat/sketch"
)

// The tags of the sections that end a summary.
const (
	absorbedSection     = 1
	descriptionsSection = 2
)

// Seal trims the window to its heaviest keys and its sample's size, and encodes it.
func (w *Window) Seal(start int64) flush.Part {
	w.keys.Trim(keysShipped)
	w.apartKeys.Trim(keysShipped)
	w.sample.shrink(SampleRows)

	const typicalEntryBytes = 56
	out := stored.Writer{Data: make([]byte, 0, typicalEntryBytes*(w.keys.Len()+len(w.sample.rows)+len(w.partitions.all)))}
	out.Numbers(w.records, uint64(w.has))
	w.writePartitions(&out)
	writeKeys(&out, w.keys)
	writeKeys(&out, w.apartKeys)
	w.writeSample(&out, start)
	for _, distinct := range w.distincts() {
		out.Sketch(distinct)
	}
	out.Sections(append(w.absorbed.seal(), w.sample.sealDescriptions()...)...)
	return flush.Part{Start: start, Records: w.records, Data: out.Data}
}

// Decode replaces the window with a part's summary. After an error it is empty.
func (w *Window) Decode(part flush.Part) error {
	w.reset()
	in := stored.NewReader(part.Data)
	w.records, w.has = in.Number(), ingest.Field(in.Number())
	if part.Version1 {
		w.readVersion1(in, part.Start)
	} else {
		w.readVersion2(in)
	}
	if !in.Done() {
		w.reset()
		return fmt.Errorf("window summary: %w", stored.ErrCorrupt)
	}
	return nil
}

func (w *Window) readVersion2(in *stored.Reader) {
	w.readPartitions(in, measure.Count, func(p *Partition) {
		if in.Flag() {
			origin := w.partitions.originOf(p)
			origin.Requests, origin.Errors = in.Number(), in.Number()
			in.Sketch(&origin.Latency)
		}
	})
	for _, keys := range []*sketch.Multi[keyDetail]{w.keys, w.apartKeys} {
		in.Sketch(keys)
		w.readDetails(in, keys)
	}
	w.readSample(in)
	for _, distinct := range w.distincts() {
		in.Sketch(distinct)
	}
	for _, section := range in.Sections() {
		whole := true
		switch section.Tag {
		case absorbedSection:
			whole = w.absorbed.read(section.Data)
		case descriptionsSection:
			whole = w.sample.readDescriptions(section.Data)
		}
		if !whole {
			in.Fail()
		}
	}
}

func (w *Window) writePartitions(out *stored.Writer) {
	out.Numbers(uint64(len(w.partitions.all)))
	for i := range w.partitions.all {
		p := &w.partitions.all[i]
		out.Text(p.Name)
		out.Numbers(p.Load[:]...)
		out.Numbers(p.Hits)
		out.Sketch(&p.Latency)
		out.Flag(p.Origin != nil)
		if p.Origin != nil {
			out.Numbers(p.Origin.Requests, p.Origin.Errors)
			out.Sketch(&p.Origin.Latency)
		}
	}
}

// readPartitions reads what every version has of each partition, and leaves the rest to finish.
func (w *Window) readPartitions(in *stored.Reader, measures int, finish func(*Partition)) {
	for i := range int32(in.Count()) {
		name := in.Bytes()
		if i >= firstPartition && w.partitions.id(name) != i {
			in.Fail()
			return
		}
		p := &w.partitions.all[i]
		for m := range measures {
			p.Load[m] = in.Number()
		}
		p.Hits = in.Number()
		in.Sketch(&p.Latency)
		finish(p)
	}
}

func writeKeys(out *stored.Writer, keys *sketch.Multi[keyDetail]) {
	out.Sketch(keys)
	for i := range keys.Len() {
		d := keys.Detail(i)
		out.Numbers(d.hits, d.lead, uint64(d.partition), uint64(d.Rule), uint64(d.Slot))
	}
}

func (w *Window) readDetails(in *stored.Reader, keys *sketch.Multi[keyDetail]) {
	for i := range keys.Len() {
		d := keys.Detail(i)
		d.hits, d.lead, d.partition = in.Number(), in.Number(), int32(in.Below(len(w.partitions.all)))
		d.Provenance = readProvenance(in)
	}
}

func readProvenance(in *stored.Reader) place.Provenance {
	return place.Provenance{Rule: uint32(in.Number() & math.MaxUint32), Slot: uint16(in.Below(slots.Count + 1))}
}

func (w *Window) writeSample(out *stored.Writer, start int64) {
	out.Signed(start)
	out.Numbers(uint64(len(w.sample.rows)))
	for i := range w.sample.rows {
		r := &w.sample.rows[i]
		out.Signed(r.At - start)
		out.Numbers(uint64(r.Flags), uint64(r.Rule), uint64(r.Slot))
		out.Amounts(float32(r.Weight), r.Count, r.LatencyMS, r.CostMS, r.Bytes)
		text := w.sample.text[r.textAt:]
		for _, length := range r.lengths[:inlineNames] {
			out.Bytes(text[:length])
			text = text[length:]
		}
	}
}

func (w *Window) readSample(in *stored.Reader) {
	start := in.Signed()
	for range in.Below(2 * SampleRows) {
		facts := Facts{At: start + in.Signed(), Flags: Flags(in.Number()), Provenance: readProvenance(in)}
		facts.Weight, facts.Count = float64(in.Amount()), in.Amount()
		facts.LatencyMS, facts.CostMS, facts.Bytes = in.Amount(), in.Amount(), in.Amount()
		var given names
		for i := range inlineNames {
			given[i] = in.Bytes()
		}
		if facts.Weight == 0 {
			in.Fail()
			return
		}
		w.sample.name(w.sample.appendRow(&facts), &given)
	}
}
