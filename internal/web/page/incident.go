package page

import (
	"cmp"
	"io"
	"slices"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
	"github.com/keyheat/keyheat/internal/state/oncall"
	"github.com/keyheat/keyheat/internal/state/status"
)

type incidentDocument struct {
	document
	Card    card
	Actions *actions
	Updates []updateRow // newest first
}

// actions are the forms for a firing incident.
type actions struct {
	Off              string // why there are none
	Incident, Source string
	Subject          string // the key, or the family or prefix in its place; percent-encoded
	SubjectKind      string
}

type updateRow struct {
	Seq                  int
	When, Badge, Summary string
	Tone                 tone
}

// WriteIncident writes the page of one incident, from its updates. The oldest is first.
func WriteIncident(w io.Writer, live Live, updates []alert.Incident) error {
	in := live.Decisions.Annotate(updates[len(updates)-1], live.Now)
	source := live.sourceOf(&in)
	doc := incidentDocument{document: live.document("../")}
	doc.Card = live.card(in, source, doc.Root)
	doc.Card.Open, doc.Card.Page = true, anchor{}
	doc.Tone, doc.Verdict = doc.Card.Tone, "Incident "+name(in.ID)+" has resolved"
	for i, update := range slices.Backward(updates) {
		row := updateRow{update.Seq, live.clock().format(update.At), name(string(update.Severity)), line(update.Summary), toneOf(update)}
		last := alert.Incident{}
		if i > 0 {
			last = updates[i-1]
		}
		if !update.ReopenedAt.Equal(last.ReopenedAt) {
			row.Summary = wording.Again(&update, row.Summary)
		}
		if switches := wording.Switches(&last, &update); switches != "" {
			row.Summary += ". " + line(switches)
		}
		if update.State == alert.Resolved {
			row.Badge, row.Tone = "resolved", toneResolved
		}
		doc.Updates = append(doc.Updates, row)
	}
	if in.State == alert.Resolved {
		doc.Sections = live.sectionDuring(&in)
		return templates.ExecuteTemplate(w, "incident.html", doc)
	}
	doc.Verdict, doc.Actions = "Incident "+name(in.ID)+" is firing", live.actionsFor(&in)
	if warning := wording.Warning(source, live.clock().words()); warning != "" {
		doc.Warnings = []string{warning}
	}
	doc.Outages = live.outages(source)
	doc.Silences = live.silenceRows(slices.DeleteFunc(live.Decisions.During(&in, live.Now, live.Now), func(s alert.Silence) bool { return !oncall.Active(&s, live.Now) }))
	doc.Sections = []section{live.presentSection(source, doc.Root)}
	return templates.ExecuteTemplate(w, "incident.html", doc)
}

// sourceOf takes a source that nobody watches any more for one that went stale at the incident's last update.
func (l Live) sourceOf(in *alert.Incident) status.Source {
	i := slices.IndexFunc(l.Sources, func(s status.Source) bool { return s.Source == in.Source })
	if i < 0 {
		return status.Source{Snapshot: status.Snapshot{Source: in.Source, Published: in.At}, State: status.Stale}
	}
	return l.Sources[i]
}

func (l Live) actionsFor(in *alert.Incident) *actions {
	d := &actions{Incident: in.ID, Source: in.Source, Subject: encoded(alertinfo.KeyOrFamily(in)), SubjectKind: "key"}
	if in.Key == "" {
		d.SubjectKind = "group of keys"
	}
	if !l.TakesWrites {
		d.Off = "To acknowledge or silence from here, set http.tokens in the policy. Until then, use keyheat ack and keyheat silence."
	}
	if err := l.Loading.Decisions.Problem(); err != nil {
		d.Off = "Silences and acknowledgements are not available: " + line(err.Error())
	}
	return d
}

// sectionDuring shows the source as it was in the middle of an incident, if that is still on record.
func (l Live) sectionDuring(in *alert.Incident) []section {
	opened := alertinfo.LastOpened(in) // the middle of the whole may be calm
	middle := opened.Add(cmp.Or(in.EndedAt, in.At).Sub(opened) / 2)
	if s, known := l.sectionAt(l.sourceOf(in), middle, []alert.Incident{*in}, "../"); known {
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
