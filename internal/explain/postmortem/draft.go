package postmortem

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/links"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

// Draft returns a post-mortem in Markdown, with what only people can say left to them. statusURL may be empty.
func (r Record) Draft(statusURL string) string {
	in := r.Gravest()
	d := draft{clock: phrase.Clock{Now: in.StartedAt}}
	fmt.Fprintf(&d, "# Post-mortem: %s\n\n", plain(wording.Headline(&in)))
	fmt.Fprintf(&d, "A draft, from keyheat's record of incident %s on %s. Times are UTC.\n", plain(phrase.Name(in.ID)), in.StartedAt.UTC().Format("2 January 2006"))
	if page := links.Incident(statusURL, in.ID); page != "" {
		fmt.Fprintf(&d, "Its chart is at %s.\n", autolink(page))
	}
	d.list("Summary", r.summary(&in, d.clock))
	d.list("Impact", []string{wording.Worst(&in, d.clock), cmp.Or(wording.Impact(&in), noImpact(&in))})
	d.list("Cause", r.cause(&in, d.clock))
	d.timeline(r)
	d.advice(&in)
	d.list("Related incidents", related(&in))
	d.WriteString("\n## Lessons\n\nTo be written: what went well, what went badly, and where we were lucky.\n")
	return d.String()
}

type draft struct {
	strings.Builder
	clock phrase.Clock
}

// list leaves out the empty items, and the whole section if there is no other.
func (d *draft) list(heading string, items []string) {
	items = phrase.NonEmpty(items...)
	if len(items) > 0 {
		fmt.Fprintf(d, "\n## %s\n\n", heading)
	}
	for _, item := range items {
		fmt.Fprintf(d, "- %s\n", plain(phrase.Line(item)))
	}
}

func (r Record) summary(in *alert.Incident, clock phrase.Clock) []string {
	after := func(what string, at time.Time) string {
		if at.Before(in.StartedAt) { // which a zero time is
			return ""
		}
		return fmt.Sprintf("%s at %s, %s after it began.", what, clock.Format(at), at.Sub(in.StartedAt).Round(time.Second))
	}
	items := []string{"It began at " + clock.Format(in.StartedAt) + ".", after("It paged", r.firstPage())}
	if len(r.Acks) > 0 {
		items = append(items, after("It was first acknowledged", r.Acks[0].At))
	}
	if !in.ReopenedAt.IsZero() {
		items = append(items, after("It last came back", in.ReopenedAt))
	}
	if in.State == alert.Firing {
		items = append(items, "It was still firing at "+clock.Format(in.At)+", so this draft is not complete.")
	} else {
		items = append(items, after("It ended", alertinfo.Ended(in)), wording.Unconfirmed(in))
	}
	if in.Severity == alert.Notice {
		items = append(items, "It was only a notice, and paged nobody.")
	}
	if in.Rule != nil && in.Rule.Owner != "" {
		items = append(items, "The key's owner is "+phrase.Name(in.Rule.Owner)+".")
	}
	return items
}

func noImpact(in *alert.Incident) string {
	if in.Impact != nil || in.Evidence.Hurts == alert.HurtsNobody {
		return "No request was seen to be hurt."
	}
	return "keyheat has no count of the requests that were hurt."
}

func (r Record) cause(in *alert.Incident, clock phrase.Clock) (items []string) {
	if gravest := r.Story.Gravest; gravest != nil {
		items = append(items, "The verdict at "+clock.Format(gravest.At)+" was: "+cmp.Or(gravest.Summary, wording.Headline(gravest))+".")
	}
	items = append(items, in.Details...)
	if change := alertinfo.BlamedChange(in); change != nil {
		return append(items, "What changed: "+changeEvent(*change).Text)
	}
	if in.Kind != alert.NoData {
		items = append(items, "No known change is tied to it.")
	}
	return items
}

func (d *draft) timeline(r Record) {
	d.WriteString("\n## Timeline\n\n")
	for _, e := range r.Timeline() {
		fmt.Fprintf(d, "- %s **%s.** %s", d.clock.Format(e.At), phrase.Capital(string(e.Kind)), plain(e.Text))
		if e.Link != "" {
			d.WriteString(" " + autolink(e.Link))
		}
		d.WriteString("\n")
	}
	if gaps := r.Gaps(); gaps != "" {
		d.WriteString("\n" + gaps + "\n")
	}
}

func (d *draft) advice(in *alert.Incident) {
	section := func(heading, bullet string, remedies []alert.Remedy) {
		if len(remedies) > 0 {
			fmt.Fprintf(d, "\n## %s\n\n", heading)
		}
		for _, remedy := range remedies {
			fmt.Fprintf(d, "%s %s\n", bullet, plain(phrase.Line(remedy.Text)))
			if lines := wording.CommandLines(remedy.Command); len(lines) > 0 {
				fence := fenceFor(strings.Join(lines, "\n"), "```")
				fmt.Fprintf(d, "  %s\n  %s\n  %s\n", fence, strings.Join(lines, "\n  "), fence)
			}
		}
	}
	without := func(now bool) []alert.Remedy {
		return slices.DeleteFunc(slices.Clone(in.Remedies), func(r alert.Remedy) bool { return r.Now == now })
	}
	section("Advised at the time", "-", without(false))
	section("Action items", "- [ ]", without(true))
	section("What would not help", "-", in.WontHelp)
}

func related(in *alert.Incident) []string {
	items := []string{wording.Recurs(in)}
	for _, r := range in.Related {
		items = append(items, wording.Relation(r)+" (incident "+phrase.Name(r.ID)+")")
	}
	return items
}
