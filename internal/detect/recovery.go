package detect

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// maxHeldEndings is how many ended incidents a recovery keeps.
const maxHeldEndings = 1000

// A Recovery squares a detector that has lost its checkpoint with what was published before.
// The detector folds the summaries again in silence, and then says only what differs.
type Recovery struct {
	detector  *Detector
	told      map[string]alert.Incident // the latest update of each, by id
	toldUntil time.Time
	ended     map[string]alert.Incident // in folding again, and not yet told
}

// Recover takes the latest published update of each of the source's firing and recent incidents.
func (d *Detector) Recover(told []alert.Incident) *Recovery {
	r := &Recovery{detector: d, told: map[string]alert.Incident{}, ended: map[string]alert.Incident{}}
	for _, in := range told {
		r.told[in.ID] = in
		if in.At.After(r.toldUntil) {
			r.toldUntil = in.At
		}
	}
	return r
}

// Hold takes the place of Take while the summaries are folded again. Store no checkpoint meanwhile.
func (r *Recovery) Hold() {
	for _, in := range r.detector.Take().Updates {
		told, known := r.told[in.ID]
		switch {
		case in.State != alert.Resolved:
			delete(r.ended, in.ID) // if it has come back
		case known && told.State == alert.Firing:
			r.ended[in.ID] = in
		case !known && in.StartedAt.After(r.toldUntil) && len(r.ended) < maxHeldEndings:
			r.ended[in.ID] = in
		}
	}
}

// Finish carries on or ends each incident that was firing, and reports those that are new. Take has the updates.
func (r *Recovery) Finish(now time.Time) {
	r.Hold()
	d := r.detector
	untold := d.firing()
	var lost []alert.Incident
	for _, told := range inOrder(r.told) {
		if told.State == alert.Firing && r.ended[told.ID].ID == "" {
			lost = append(lost, told)
		}
	}
	// An id comes from the subject and the start, which differs if retention has taken the first summaries.
	for _, same := range []func(a, b *alert.Incident) bool{sameID, sameSubject} {
		lost = slices.DeleteFunc(lost, func(told alert.Incident) bool {
			i := slices.IndexFunc(untold, func(in *alert.Incident) bool { return same(&told, in) && !demotes(&told, in) })
			if i >= 0 {
				r.carryOn(untold[i], &told)
				untold = slices.Delete(untold, i, i+1)
			}
			return i >= 0
		})
	}
	for _, told := range lost {
		r.forget(told, now)
	}
	for _, in := range inOrder(r.ended) {
		in.Seq = r.told[in.ID].Seq
		d.incidents.Publish(&in)
	}
	for _, in := range untold {
		told, taken := r.told[in.ID]
		switch in.Seq = 0; {
		case taken && told.State == alert.Resolved && in.ReopenedAt.After(told.At):
			in.Seq = told.Seq
		case taken:
			in.ID, in.ReopenedAt = d.incidents.Blank(reading.Ref(in.ID), now.UnixNano()).ID, time.Time{}
		}
		d.incidents.Publish(in)
	}
}

func (r *Recovery) carryOn(in, told *alert.Incident) {
	nothingNew := in.ID == told.ID && in.Seq == told.Seq && in.At.Equal(told.At)
	if !nothingNew {
		in.ID, in.Seq, in.StartedAt = told.ID, told.Seq, told.StartedAt
		if told.ReopenedAt.After(in.ReopenedAt) {
			in.ReopenedAt = told.ReopenedAt
		}
		r.detector.incidents.Publish(in)
	}
}

func (r *Recovery) forget(in alert.Incident, now time.Time) {
	summary, detail := wording.Forgotten(&in)
	in.State, in.EndedAt, in.At, in.Backfill = alert.Resolved, in.At, now.UTC(), false
	in.Summary, in.Details = summary, []string{detail}
	r.detector.incidents.Retire(in)
}

// firing returns the detector's own copy of each open incident's latest update.
func (d *Detector) firing() (open []*alert.Incident) {
	for _, in := range d.state.Ledger.Open {
		open = append(open, &in.Latest)
	}
	for _, notice := range []*alert.Incident{d.state.Supply.Notice, d.state.Volume.Notice, d.state.Skew.Notice, d.state.Skipped.Notice} {
		if notice != nil {
			open = append(open, notice)
		}
	}
	return open
}

func sameID(a, b *alert.Incident) bool { return a.ID == b.ID }

func sameSubject(a, b *alert.Incident) bool {
	if a.Key != "" || b.Key != "" {
		return a.Key == b.Key && a.KeyBase64 == b.KeyBase64
	}
	if a.Kind == alert.NoData {
		return b.Kind == alert.NoData && noticeSubject(a.Evidence.Reason) == noticeSubject(b.Evidence.Reason)
	}
	return a.Kind == b.Kind && a.Partition == b.Partition
}

// demotes reports a page that would become a notice, which never happens under one id.
func demotes(told, next *alert.Incident) bool {
	return told.Severity == alert.Page && next.Severity == alert.Notice
}

func inOrder(incidents map[string]alert.Incident) []alert.Incident {
	return slices.SortedFunc(maps.Values(incidents), func(a, b alert.Incident) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.ID, b.ID)) })
}
