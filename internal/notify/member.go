package notify

import (
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
	"github.com/keyheat/keyheat/internal/state/grouping"
)

// A member is one incident of a record. It outlives the incident for a while, so that a repeated update is known for one.
type member struct {
	ID         string    `json:"id"`
	Seq        int       `json:"seq"`
	Ended      bool      `json:"ended,omitempty"`
	Offered    time.Time `json:"offered"`              // when it was last offered
	ReopenedAt time.Time `json:"reopened_at,omitzero"` // the latest that it has been offered, in event time
	// Latest is kept while it fires, and then while some destination is owed its record.
	Latest *alert.Incident `json:"latest,omitempty"`

	Quiet  bool        `json:"quiet,omitempty"`  // it fires under a mute or a silence
	Paging bool        `json:"paging,omitempty"` // it is a firing page, and is not Quiet
	Harm   *alert.Harm `json:"harm,omitempty"`   // at first, or when it last got much worse
}

// reopenedBy reports that an update is the first to be offered since the incident came back. The resolution may have been skipped.
func (m *member) reopenedBy(in *alert.Incident) bool {
	if m.Ended && in.State != alert.Resolved {
		return true
	}
	known := m.ReopenedAt
	if m.Latest != nil { // an owner from an earlier release announces a reopening, but saves no ReopenedAt
		known = later(known, m.Latest.At)
	}
	return m.Seq > 0 && in.ReopenedAt.After(known)
}

// take notes an update, and reports whether its harm is much worse.
func (m *member) take(in *alert.Incident, cameBack bool, now time.Time) (worse bool) {
	m.Seq, m.Ended, m.Offered, m.Latest = in.Seq, in.State == alert.Resolved, now, in
	m.ReopenedAt = later(m.ReopenedAt, in.ReopenedAt)
	if cameBack {
		m.Paging, m.Harm = false, nil
	}
	worse = m.Paging && !m.Ended && alertinfo.MuchWorse(m.Harm, in.Harm)
	if worse || m.Harm == nil || !m.Paging {
		m.Harm = in.Harm
	}
	return worse
}

func (r *record) member(id string) *member {
	if i := slices.IndexFunc(r.Members, func(m *member) bool { return m.ID == id }); i >= 0 {
		return r.Members[i]
	}
	return nil
}

func (r *record) paging() bool {
	return slices.ContainsFunc(r.Members, func(m *member) bool { return m.Paging })
}

// compose derives what the destinations are told from the members. While one pages, those that are quiet are left out.
func (d *Dispatcher) compose(r *record) {
	var shown []*alert.Incident
	paging := r.paging()
	for _, m := range r.Members {
		if m.Latest != nil && (!m.Quiet || !paging) {
			shown = append(shown, m.Latest)
		}
	}
	if len(shown) == 0 {
		r.group, r.Latest = nil, nil
		return
	}
	r.group = grouping.Of(d.policy, shown)
	r.Latest, r.Ended = r.group.Lead(), r.group.Lead().State == alert.Resolved
	r.outermost = r.group.Outermost(d.policy)
	if d.sink.Groups() && (len(r.Members) > 1 || r.Latest.Acknowledged != nil) {
		r.Latest = r.speaker()
	}
}

// speaker is the lead, with the whole group's acknowledgement and times.
func (r *record) speaker() *alert.Incident {
	lead := *r.group.Lead()
	lead.Acknowledged = r.acknowledgement()
	for _, in := range r.group {
		if in.Severity != alert.Page {
			continue
		}
		if r.Ended {
			lead.At, lead.EndedAt = later(lead.At, in.At), later(lead.EndedAt, in.EndedAt)
		}
		lead.Backfill = lead.Backfill && in.Backfill
	}
	return &lead
}

// acknowledgement is the latest that was made of one of the members, and not passed on from another alert's incident.
// One from before the group last grew counts only if every page has one, since its maker may not have seen them all.
func (r *record) acknowledgement() (latest *alert.Acknowledgement) {
	whole := !slices.ContainsFunc(r.Members, func(m *member) bool { return m.Paging && !r.owns(m.Latest.Acknowledged) })
	for _, m := range r.Members {
		if m.Latest == nil || m.Latest.Severity != r.group.Lead().Severity || !r.owns(m.Latest.Acknowledged) {
			continue
		}
		if ack := m.Latest.Acknowledged; (whole || ack.At.After(r.Grew)) && (latest == nil || ack.At.After(latest.At)) {
			latest = ack
		}
	}
	return latest
}

func (r *record) owns(ack *alert.Acknowledgement) bool {
	return ack != nil && (ack.With == "" || r.member(ack.With) != nil)
}

// forget lets go of the updates.
func (r *record) forget() {
	r.group, r.Latest = nil, nil
	for _, m := range r.Members {
		m.Latest, m.Paging = nil, false
	}
}
