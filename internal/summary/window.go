// Package summary folds access records into summaries of one source and one
// window, which merge in any order.
package summary

import (
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/sketch"
)

const (
	keyCounters = 4096
	keysShipped = 256 // in each measure
)

// A Window summarizes one source over one window of event time.
type Window struct {
	records    uint64
	has        ingest.Field
	partitions partitionTable
	keys       *sketch.Multi[keyDetail]
	apartKeys  *sketch.Multi[keyDetail] // those with a capacity of their own
	sample     sample
	absorbed   absorbedTable

	distinctKeys, distinctTenants, distinctMissed, distinctWritten sketch.Distinct

	// Running totals, which tell the sample what is unusual. They are not stored.
	folded, requests, bytes uint64
}

// NewWindow returns an empty summary.
func NewWindow() *Window {
	return &Window{
		partitions: newPartitionTable(),
		keys:       sketch.NewMulti[keyDetail](keyCounters, measure.Count),
		apartKeys:  sketch.NewMulti[keyDetail](keyCounters, measure.Count),
	}
}

// add is the path of every record, and allocates nothing.
func (w *Window) add(r *place.Request, keys *keyQueue) {
	w.has |= r.Has
	requests := r.Load[measure.Requests]
	if r.Absorbed > 0 && !r.Rest {
		w.absorbed.add(r)
	}
	if requests == 0 && r.Count > 0 { // a client absorbed them all, or they are no requests
		if place.IsLookups(r.Record) {
			w.addLookups(r)
		}
		return
	}
	flags := flagsOf(r)
	var hits uint64
	if flags&Hit != 0 {
		hits = requests
	}

	id := w.partitions.id(r.Partition)
	counted := id
	if r.Apart {
		counted = servedApart
	}
	p := &w.partitions.all[counted]
	p.Load.Add(&r.Load)
	p.Hits += hits
	if flags&Timed != 0 {
		timed := requests
		if flags&(Uncounted|Costed) == Uncounted { // a probe
			timed = 1
		}
		p.Latency.Add(r.LatencyMS, timed)
	}
	if flags&ToOrigin != 0 {
		w.partitions.originOf(p).add(r)
	}
	if len(r.Tenant) > 0 {
		w.distinctTenants.Add(r.Tenant)
	}
	w.addToSample(r, flags, p)
	if !r.Rest {
		keys.add(w, r, id, flags)
	}
}

// addLookups adds no requests to the store. Its misses are requests to the origin alone.
func (w *Window) addLookups(r *place.Request) {
	id := w.partitions.id(r.Partition)
	p := &w.partitions.all[id]
	if r.Cache == ingest.CacheHit {
		p.Hits += r.Count
		return
	}
	p.Load[measure.Misses] += r.Count
	atOrigin := *r
	atOrigin.Load[measure.Requests] = r.Count
	w.partitions.originOf(p).add(&atOrigin)
	w.addToSample(&atOrigin, flagsOf(r), p)
}

func (w *Window) addToSample(r *place.Request, flags Flags, p *Partition) {
	const longestMS = 1e9
	w.folded++
	w.requests += r.Load[measure.Requests]
	w.bytes += r.Load[measure.Bytes]
	weight := float64(int64(max(r.Load[measure.Requests], 1)))
	var facts Facts // a literal would be built aside and copied, which stalls
	facts.At, facts.Provenance = r.UnixNano+int64(w.folded), r.Provenance
	facts.Weight, facts.Count, facts.Bytes = weight, float32(weight), float32(int64(r.Bytes))
	facts.LatencyMS, facts.CostMS = within(r.LatencyMS, longestMS), within(r.CostMS, longestMS)
	facts.Flags = flags | flagIf(facts.LatencyMS > leadingFactor*p.lastLatencyMS, leading) |
		flagIf(r.Bytes*w.requests > bulkyFactor*w.bytes, bulky) |
		flagIf(p.Load[measure.Requests]*uint64(len(w.Partitions())) > crowdedFactor*w.requests, crowded)
	p.lastLatencyMS = facts.LatencyMS
	if kept := w.sample.place(&facts); kept != nil {
		w.sample.name(kept, &names{r.Key, r.Partition, r.Tenant, r.Client, r.Version, r.Caller, r.Op, r.Route})
		w.sample.makeRoom()
	}
}

func within(ms, most float64) float32 {
	switch {
	case ms > most:
		return float32(most)
	case ms > 0:
		return float32(ms)
	}
	return 0
}

func (w *Window) distincts() [4]*sketch.Distinct {
	return [...]*sketch.Distinct{&w.distinctKeys, &w.distinctTenants, &w.distinctMissed, &w.distinctWritten}
}

// Merge adds another summary of the same source and window.
func (w *Window) Merge(other *Window) {
	w.records += other.records
	w.has |= other.has
	ids := w.partitions.merge(&other.partitions)
	join := func(into, from *keyDetail) {
		into.hits += from.hits
		into.Provenance = from.Provenance
		into.vote(ids[from.partition], from.lead)
	}
	w.keys.Merge(other.keys, join)
	w.apartKeys.Merge(other.apartKeys, join)
	w.sample.merge(&other.sample)
	w.absorbed.merge(&other.absorbed)
	for i, distinct := range w.distincts() {
		distinct.Merge(other.distincts()[i])
	}
}

func (w *Window) reset() {
	w.records, w.has = 0, 0
	w.partitions.reset()
	w.keys.Reset()
	w.apartKeys.Reset()
	w.sample.reset()
	w.absorbed.reset()
	w.folded, w.requests, w.bytes = 0, 0, 0
	for _, distinct := range w.distincts() {
		distinct.Reset()
	}
}

func (w *Window) size() int {
	return w.keys.Size() + w.apartKeys.Size() + w.sample.size() + w.partitions.size() + w.absorbed.size()
}
