package wording

import (
	"cmp"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

// SharedPage is where an incident goes on once it has joined a group.
const SharedPage = "the page of a related incident"

// RollBack is the action of the remedy that undoes a change.
const RollBack = "roll_back"

// A Page is the incidents that share one message.
type Page struct {
	Incidents []*alert.Incident // the lead first
	Outermost *alert.Incident   // the one whose harm is the users'
	// Cause is a page on a source that the lead's depends on, which names a culprit and is not among the Incidents. It may be nil.
	Cause *alert.Incident
}

// Alone is the page of one incident.
func Alone(in *alert.Incident) Page { return Page{Incidents: []*alert.Incident{in}, Outermost: in} }

// Lead is the incident whose verdict is the page's.
func (p Page) Lead() *alert.Incident { return p.Incidents[0] }

// LedBy returns the page as one of its incidents would lead it, with its own harm.
func (p Page) LedBy(in *alert.Incident) Page {
	others := slices.DeleteFunc(slices.Clone(p.Incidents), func(other *alert.Incident) bool { return other == in })
	return Page{Incidents: append([]*alert.Incident{in}, others...), Outermost: in}
}

// Others are the rest.
func (p Page) Others() []*alert.Incident { return p.Incidents[1:] }

// Line is the page for a medium that has one line: its headline, its brief, and as many of the other incidents as fit in so many bytes.
func (p Page) Line(bytes int) string {
	parts := append([]string{strings.TrimSuffix(Again(p.Lead(), Headline(p.Lead())), ".") + "."}, p.Brief().Lines()...)
	also := p.Also()
	line := strings.Join(slices.Concat(parts, also), " ")
	for left := 1; len(line) > bytes && left <= len(also); left++ {
		line = strings.Join(slices.Concat(parts, also[:len(also)-left], []string{"And " + phrase.Count(left, "more incident") + "."}), " ")
	}
	return line
}

// Also names each of the other incidents.
func (p Page) Also() (lines []string) {
	for _, in := range p.Others() {
		switch {
		case in.State == alert.Resolved:
			lines = append(lines, "Now over: "+Headline(in)+".")
		case in.Severity == alert.Notice:
			lines = append(lines, "Also a notice: "+Summary(in)+".")
		case in == p.Outermost: // whose harm the brief gives
			lines = append(lines, "Also firing: "+Headline(in)+".")
		default:
			lines = append(lines, "Also firing: "+Summary(in)+".")
		}
	}
	return lines
}

// changed is the incident whose change the page tells of. A deploy may be scoped to the outermost's source alone.
func (p Page) changed() *alert.Incident {
	lead, outer := p.Lead(), p.Outermost
	if alertinfo.BlamedChange(lead) == nil && (alertinfo.BlamedChange(outer) != nil || (len(lead.Changes) == 0 && len(outer.Changes) > 0)) {
		return outer
	}
	return lead
}

// Change is the one that the page tells of, or nil.
func (p Page) Change() *correlate.Suspect {
	if changes := p.changed().Changes; len(changes) > 0 {
		return &changes[0]
	}
	return nil
}

// Step is the one thing to do, or nil. That is to undo the page's change, if it is blamed.
func (p Page) Step() *alert.Remedy {
	if step := firstStep(p.changed()); step != nil && step.Action == RollBack {
		return step
	}
	return firstStep(p.Lead())
}

func firstStep(in *alert.Incident) *alert.Remedy {
	if i := slices.IndexFunc(in.Remedies, func(r alert.Remedy) bool { return r.Now && !alertinfo.Applied(in, r.Action) }); i >= 0 {
		return &in.Remedies[i]
	}
	return nil
}

// Onset says when the trouble began, and what changed then.
func (p Page) Onset() string { return onset(p.changed(), shortTitleRunes) }

// Lasted says how long a page that is over went on, and what it did to the users.
func (p Page) Lasted() string {
	whole := *p.Lead()
	for _, in := range p.Others() {
		if in.Severity == alert.Page && in.StartedAt.Before(whole.StartedAt) {
			whole.StartedAt = in.StartedAt
		}
		whole.Evidence.Unconfirmed = cmp.Or(whole.Evidence.Unconfirmed, in.Evidence.Unconfirmed)
	}
	return strings.TrimSpace(lasted(&whole) + " " + Impact(p.Outermost))
}

// Impact counts the requests that an incident has hurt. It is empty if that is unknown, or none.
func Impact(in *alert.Incident) string {
	i := in.Impact
	if i == nil || i.Hurt == 0 {
		return ""
	}
	count := func(n uint64) string { return phrase.Number(float64(n)) }
	all, failed := count(i.Of)+" requests"+onSource(in.Source), " failed"
	if alertinfo.HarmedBy(in, alert.SignalThrottles) || in.Evidence.ThrottleRate > 0 {
		failed = " were throttled or failed"
	}
	switch i.Failed {
	case 0:
		return "About " + count(i.Hurt) + " of " + all + " were slow."
	case i.Hurt:
		return "About " + count(i.Failed) + " of " + all + failed + "."
	}
	return "About " + count(i.Failed) + " of " + all + failed + ", and " + count(i.Hurt-i.Failed) + " more were slow."
}

// Relation words another incident, as seen from the one that it is related to.
func Relation(r alert.Related) string {
	lead := cmp.Or(map[alert.Relation]string{alert.Cause: "On a source that it depends on", alert.Effect: "On a source that depends on it"}[r.Relation], "At the same time")
	return lead + ": " + phrase.Line(cmp.Or(r.Summary, "an incident"+onSource(r.Source)))
}
