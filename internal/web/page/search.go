package page

import (
	"io"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/explain/wording"
)

// A Search is what someone asked of the past incidents, and the answer.
type Search struct {
	Source, Key, Since string
	Found              []alert.Incident
	Omitted            int
}

type searchDocument struct {
	document
	Search Search
	Rows   []foundRow
}

type foundRow struct {
	ID, Link, Badge, When string
	Tone                  tone
	Headline              []clause
	Caveats               []string
}

// WriteSearch writes the list of past and present incidents.
func WriteSearch(w io.Writer, live Live, search Search) error {
	doc := searchDocument{document: live.document("./"), Search: search}
	doc.Tone, doc.Verdict = toneResolved, count(len(search.Found)+search.Omitted, "incident")
	for _, s := range live.Sources {
		doc.Tabs = append(doc.Tabs, tab{Name: s.Source})
	}
	for _, in := range search.Found {
		row := foundRow{
			ID: name(in.ID), Link: incidentLink(doc.Root, in.ID), Badge: name(string(in.Severity)), Tone: toneOf(in),
			When: "firing " + wording.Since(&in, live.clock().words()), Headline: headlineOf(in),
			Caveats: append(wording.CameBack(&in, live.clock().words()), handlingOf(&in)...),
		}
		if in.State == alert.Resolved {
			row.Tone, row.When = toneResolved, wording.Period(&in, live.clock().words())
		}
		doc.Rows = append(doc.Rows, row)
	}
	return templates.ExecuteTemplate(w, "search.html", doc)
}
