// Package postmortem tells how one incident went: as a timeline, and as the draft of a post-mortem.
package postmortem

import (
	"cmp"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/oncall"
)

// A Record is all that is known of one incident.
type Record struct {
	Latest   alert.Incident // annotated
	Story    history.Story
	Acks     []alert.Acknowledgement
	Silences []alert.Silence // that held at some time during it
}

// Of adds what people have done to an incident's latest update and its story.
func Of(latest alert.Incident, story history.Story, decisions *oncall.Decisions, now time.Time) Record {
	r := Record{Latest: decisions.Annotate(latest, now), Story: story, Acks: decisions.Acknowledgements(latest.ID)}
	until := now
	if latest.State == alert.Resolved {
		until = latest.At
	}
	r.Silences = decisions.During(&latest, latest.StartedAt, until)
	if latest.Worst == nil { // an earlier release did not keep it
		r.Latest.Worst = wording.AsWorst(cmp.Or(story.Gravest, &latest))
	}
	return r
}

// Gravest returns the incident with the verdict and the evidence of its gravest update, and the outcome of its latest.
// The last verdict is often only that of a store which is recovering.
func (r Record) Gravest() alert.Incident {
	latest := &r.Latest
	if r.Story.Gravest == nil {
		return *latest
	}
	in := *r.Story.Gravest
	if wording.Headline(&in) == wording.Headline(latest) {
		if alertinfo.BlamedChange(&in) == nil && alertinfo.BlamedChange(latest) != nil { // word of a change may come late
			in.Changes, in.Remedies, in.WontHelp = latest.Changes, latest.Remedies, latest.WontHelp
		}
		if in.Measure == latest.Measure {
			in.Evidence.PeakRate = max(in.Evidence.PeakRate, latest.Evidence.PeakRate)
		}
	}
	in.Seq, in.State, in.At, in.EndedAt, in.ReopenedAt = latest.Seq, latest.State, latest.At, latest.EndedAt, latest.ReopenedAt
	in.Impact, in.Worst, in.Evidence.Unconfirmed = latest.Impact, latest.Worst, latest.Evidence.Unconfirmed
	in.Apply, in.Switches, in.Mitigation = latest.Apply, latest.Switches, nil
	in.Acknowledged, in.Silenced, in.Related = latest.Acknowledged, latest.Silenced, latest.Related
	return in
}

// Current returns the latest update while the incident fires, and the Gravest once it is over.
func (r Record) Current() alert.Incident {
	if r.Latest.State == alert.Resolved {
		return r.Gravest()
	}
	return r.Latest
}

// firstPage returns when the incident first paged. It is zero if that is not on record.
func (r Record) firstPage() time.Time {
	i := slices.IndexFunc(r.Story.Turns, func(t history.Turn) bool { return t.Severity == alert.Page })
	if i < 0 || r.Story.Turns[0].Seq > 1 {
		return time.Time{}
	}
	return r.Story.Turns[i].At
}
