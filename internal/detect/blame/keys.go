package blame

import (
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/detect/baseline"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// A KeyWork is one key's work, in milliseconds a second.
type KeyWork struct {
	reading.Subject
	MS float64
}

// Work returns that of each key with a few records in the last seconds, and of all requests.
// It is what blame goes by, and has no waiting in it. Behind a proxy it is the origin's.
func Work(r *reading.Reading, usual *baseline.Baselines) (keys []KeyWork, all float64) {
	if r.Summary.Has()&(ingest.FieldLatency|ingest.FieldCost) == 0 || (!usual.Known(r.Limits) && !r.Source.Collected()) {
		return nil, 0
	}
	e := &examination{Reading: r, place: reading.WholeSource, span: r.Span(r.End-int64(max(r.Limits.FireAfter, r.Limits.Window)), r.End)}
	if usual.In(r, reading.Origin).WorkMS > usual.In(r, reading.WholeSource).WorkMS {
		e.place = reading.Origin
	}
	e.gather(nil)
	all = e.rate(e.all.workMS)
	for i := range e.subjects {
		if s := &e.subjects[i]; s.Field == reading.Key {
			own, _ := ownCost(&s.tally, e.all.without(&s.tally))
			keys, all = append(keys, KeyWork{s.Subject, e.rate(s.workMS + own)}), all+e.rate(own)
		}
	}
	return keys, all
}
