package page

import (
	"cmp"
	"io"
	"net/url"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/postmortem"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
	"github.com/keyheat/keyheat/internal/state/grouping"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/state/subject"
)

type incidentDocument struct {
	document
	Firing   fold[pointer]
	Card     card
	Desk     *desk
	Standing string
	Events   []eventRow // oldest first
	Gaps     string
	Onward   []anchor
}

// A pointer leads to another incident, which is firing.
type pointer struct {
	ID, Link, Lead string
	Summary        []anchor // prose
	Tone           tone
}

type eventRow struct {
	postmortem.Event
	ID, When, Class string
	Prose           []anchor
}

// WriteIncident writes the page of one incident. It points to those of the firing ones that its reader should know of.
func WriteIncident(w io.Writer, live Live, record postmortem.Record, firing []alert.Incident) error {
	in := record.Current()
	source := live.sourceOf(&in)
	doc := incidentDocument{document: live.document("../"), Gaps: record.Gaps()}
	to := linker{doc.Root, in.Source}

	pointers := grouping.FiringBeside(live.Policy, &in, firing)
	in.Related = slices.DeleteFunc(slices.Clone(in.Related), func(r alert.Related) bool {
		return slices.ContainsFunc(pointers, func(p grouping.Pointer) bool { return p.ID == r.ID })
	})
	doc.Firing = pointerRows(&in, pointers, doc.Root)
	doc.Events = live.eventRows(&record, to)
	doc.Card = live.card(in, source, doc.Root)
	doc.Card.Page, doc.Card.Course = anchor{}, courseOf(&record, doc.Events, to)
	doc.Silences = live.silenceRows(slices.DeleteFunc(live.Decisions.During(&in, live.Now.Add(-endedShownFor), live.Now), live.longEnded), doc.Root)
	then := url.Values{"source": {in.Source}, "at": {heightOf(&in).UTC().Format(time.RFC3339)}}
	doc.Onward = []anchor{{"Post-mortem draft, in Markdown", incidentLink(doc.Root, in.ID) + ".md"}, {"The overview at the time", doc.Root + "?" + then.Encode()}}

	word := phrase.Capital(stateWord(&in, source)) + ": "
	doc.Tone, doc.Verdict, doc.Heading = doc.Card.Tone, word+wording.Headline(&in), slices.Insert(slices.Clone(doc.Card.Headline), 0, clause{Words: word})
	if in.State == alert.Resolved {
		doc.Standing, doc.Sections = "Incident "+name(in.ID)+" has resolved.", live.sectionDuring(&in)
		return templates.ExecuteTemplate(w, "incident.html", doc)
	}
	doc.Standing, doc.Desk = "Incident "+name(in.ID)+" is firing.", live.deskFor(&in)
	if warning := wording.Warning(source, live.clock()); warning != "" {
		doc.Warnings = []string{warning}
	}
	doc.Outages = live.outages(source)
	doc.Sections = []section{live.presentSection(source, doc.Root)}
	return templates.ExecuteTemplate(w, "incident.html", doc)
}

func stateWord(in *alert.Incident, source status.Source) string {
	switch {
	case in.State == alert.Resolved:
		return "resolved"
	case source.State == status.Stale:
		return "stale"
	case in.Mitigated:
		return "mitigated"
	case in.Severity == alert.Notice:
		return "notice"
	}
	return "firing"
}

// pointerRows shows only the most urgent at first, to leave a phone's screen for the incident itself.
func pointerRows(in *alert.Incident, pointers []grouping.Pointer, root string) fold[pointer] {
	var rows []pointer
	for _, p := range pointers {
		summary := linker{root, p.Source}.prose(phrase.Line(cmp.Or(p.Summary, wording.Headline(p.Incident))), subject.NamedBy(p.Incident)...)
		row := pointer{name(p.ID), incidentLink(root, p.ID), "Firing now", summary, toneOf(*p.Incident)}
		switch {
		case p.SameCulprit:
			row.Lead += ", with the same culprit"
		case p.Relation == alert.Cause:
			row.Lead += ", on a source that " + name(in.Source) + " depends on"
		case p.Relation == alert.Effect:
			row.Lead += ", on a source that depends on " + name(in.Source)
		}
		rows = append(rows, row)
	}
	shown := min(len(rows), 1)
	return fold[pointer]{rows[:shown], rows[shown:]}
}

func (l Live) eventRows(record *postmortem.Record, to linker) (rows []eventRow) {
	classes := map[postmortem.Kind]string{
		postmortem.Notice: "notice", postmortem.Page: "page", postmortem.Mitigated: "notice", postmortem.Resolved: "resolved",
		postmortem.Change: "changed", postmortem.Acknowledged: "handled", postmortem.Silenced: "handled", postmortem.Remedy: "remedied",
	}
	named := slices.Concat(subject.MentionedBy(new(record.Gravest())), subject.MentionedBy(&record.Latest))
	for _, s := range record.Silences {
		named = append(named, subject.OfPattern(s.Key))
	}
	for _, e := range record.Timeline() {
		rows = append(rows, eventRow{
			ID: rowID(string(e.Kind), e.At.String(), e.Text), When: l.clock().Format(e.At), Class: cmp.Or(classes[e.Kind], "noted"),
			Event: e, Prose: to.prose(e.Text, named...),
		})
	}
	return rows
}

// sourceOf takes a source that nobody watches any more for one that went stale at the incident's last update.
func (l Live) sourceOf(in *alert.Incident) status.Source {
	i := slices.IndexFunc(l.Sources, func(s status.Source) bool { return s.Source == in.Source })
	if i < 0 {
		return status.Source{Snapshot: status.Snapshot{Source: in.Source, Published: in.At}, State: status.Stale}
	}
	return l.Sources[i]
}

// heightOf returns when an incident was at its worst, or else its middle.
func heightOf(in *alert.Incident) time.Time {
	if in.Worst != nil {
		return in.Worst.At
	}
	opened := alertinfo.LastOpened(in) // the middle of the whole may be calm
	return opened.Add(alertinfo.Ended(in).Sub(opened) / 2)
}

// sectionDuring shows the source as it was at an incident's height, if that is still on record.
func (l Live) sectionDuring(in *alert.Incident) []section {
	if s, known := l.sectionAt(l.sourceOf(in), heightOf(in), []alert.Incident{*in}, "../"); known {
		return []section{s}
	}
	return nil
}

// WriteNoIncident writes the page for an incident that is not known.
func WriteNoIncident(w io.Writer, live Live, id, why string) error {
	doc := live.document("../")
	doc.Tone, doc.Verdict, doc.Remarks = toneUnknown, "Incident "+name(id)+" is not known", []string{phrase.Line(why)}
	return templates.ExecuteTemplate(w, "missing.html", doc)
}
