package summary

import (
	"iter"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/sketch"
)

// A Key is a listed key with the bounds on its load.
type Key struct {
	Name      string
	Low, High measure.Load
	Hits      uint64 // at least
	Partition string
	OnOwner   float64 // the least share of its requests that Partition served
	Slot      int     // -1 outside Redis Cluster
	RuleMark  uint32  // of the rule that applied before the key was redacted, or 0
	Apart     bool    // it has a capacity of its own, and is in no partition's totals
}

// Stored returns what the policy needs to find the key's rule.
func (k *Key) Stored() policy.StoredKey { return policy.StoredKey{Name: k.Name, RuleMark: k.RuleMark} }

// Keys returns the listed keys.
func (w *Window) Keys() []Key {
	keys := make([]Key, 0, w.keys.Len()+w.apartKeys.Len())
	for _, listed := range []*sketch.Multi[keyDetail]{w.keys, w.apartKeys} {
		for i := range listed.Len() {
			d := listed.Detail(i)
			key := Key{
				Name: string(listed.Key(i)), Hits: d.hits, Partition: w.partitions.all[d.partition].Name,
				Slot: int(d.Slot) - 1, RuleMark: d.Rule, Apart: listed == w.apartKeys,
			}
			for m := range measure.Count {
				key.Low[m], key.High[m] = listed.Bounds(i, m)
			}
			key.OnOwner = min(float64(d.lead)/float64(max(key.Low[measure.Requests], 1)), 1)
			keys = append(keys, key)
		}
	}
	return keys
}

// KeyRequests yields each listed key with the least requests that it had. It is far cheaper than Keys. The bytes belong to the window.
func (w *Window) KeyRequests() iter.Seq2[[]byte, uint64] {
	return func(yield func([]byte, uint64) bool) {
		for _, listed := range [...]*sketch.Multi[keyDetail]{w.keys, w.apartKeys} {
			for i := range listed.Len() {
				if low, _ := listed.Bounds(i, int(measure.Requests)); !yield(listed.Key(i), low) {
					return
				}
			}
		}
	}
}

// Absent returns the most load that an unlisted key can have.
func (w *Window) Absent() (load measure.Load) {
	for m := range measure.Count {
		load[m] = w.keys.Absent(m)
	}
	return load
}

// Partitions returns the partitions that the records named. The slice belongs to the window.
func (w *Window) Partitions() []Partition { return w.partitions.all[firstPartition:] }

// Total returns the totals of all records, in a partition or not. Its Origin is never nil.
func (w *Window) Total() Partition {
	total := Partition{Origin: new(Origin)}
	for i := range w.partitions.all {
		p := &w.partitions.all[i]
		total.add(p)
		if p.Origin != nil {
			total.Origin.merge(p.Origin)
		}
	}
	return total
}

// Sample returns up to about so many rows, which stand for all of the window's records.
func (w *Window) Sample(rows int) []Row {
	if len(w.sample.rows) <= rows {
		return w.sample.view()
	}
	thinned := sample{rows: w.sample.rows, text: w.sample.text}
	thinned.thin(rows)
	return thinned.view()
}

// Fills estimates how many keys missed, and how many of those were also written.
func (w *Window) Fills() (missed, filled uint64) {
	var either sketch.Distinct
	either.Merge(&w.distinctMissed)
	either.Merge(&w.distinctWritten)
	missed, written := w.distinctMissed.Estimate(), w.distinctWritten.Estimate()
	return missed, min(missed+written-min(either.Estimate(), missed+written), missed, written)
}

// Has returns the optional fields that any record had.
func (w *Window) Has() ingest.Field { return w.has }

// Distinct estimates the numbers of distinct keys, tenants and keys that missed.
func (w *Window) Distinct() (keys, tenants, missed uint64) {
	return w.distinctKeys.Estimate(), w.distinctTenants.Estimate(), w.distinctMissed.Estimate()
}
