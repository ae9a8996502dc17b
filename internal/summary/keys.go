package summary

import (
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/sketch"
)

// keyDetail covers the requests since the key was last listed.
type keyDetail struct {
	hits uint64
	// A majority vote: lead is how far partition is ahead of all others together.
	lead      uint64
	partition int32
	place.Provenance
}

func (d *keyDetail) vote(partition int32, requests uint64) {
	switch {
	case partition == d.partition:
		d.lead += requests
	case requests > d.lead:
		d.partition, d.lead = partition, requests-d.lead
	default:
		d.lead -= requests
	}
}

const queuedKeys, queuedKeyBytes = 128, 16 << 10

// A keyQueue holds back the counting of one window's keys, since they are quicker to look up together.
type keyQueue struct {
	window *Window
	length int
	keys   [queuedKeys]sketch.Key
	counts [queuedKeys]keyCount
	text   []byte
}

type keyCount struct {
	load measure.Load
	place.Provenance
	partition int32
	flags     Flags
}

func (q *keyQueue) add(w *Window, r *place.Request, partition int32, flags Flags) {
	if q.window != w || q.length == queuedKeys || len(q.text) >= queuedKeyBytes {
		q.drain()
		q.window = w
	}
	q.keys[q.length] = sketch.KeyOf(r.Key).AppendTo(&q.text)
	count := &q.counts[q.length]
	count.load, count.Provenance, count.partition, count.flags = r.Load, r.Provenance, partition, flags
	q.length++
}

// drain must come before the window's keys are read.
func (q *keyQueue) drain() {
	if q.length == 0 {
		return
	}
	q.window.keys.Prefetch(q.keys[:q.length])
	for i, key := range q.keys[:q.length] {
		q.window.addKey(key, &q.counts[i])
	}
	q.window, q.length, q.text = nil, 0, q.text[:0]
}

func (w *Window) addKey(key sketch.Key, count *keyCount) {
	keys, requests := w.keys, count.load[measure.Requests]
	if count.flags&Apart != 0 {
		keys = w.apartKeys
	}
	detail, known := keys.AddKey(key, count.load[:])
	if detail != nil {
		if count.flags&Hit != 0 {
			detail.hits += requests
		}
		detail.Provenance = count.Provenance
		detail.vote(count.partition, max(requests, 1))
	}
	if !known {
		w.distinctKeys.AddKey(key)
	}
	if count.flags&Miss != 0 {
		w.distinctMissed.AddKey(key)
	}
	if count.flags&Write != 0 {
		w.distinctWritten.AddKey(key)
	}
}
