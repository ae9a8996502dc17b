package page

import (
	"io"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/subject"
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
	Worst                 []anchor // prose
	Tone                  tone
	Headline              []anchor // prose
	Caveats               []string
}

// WriteSearch writes the list of past and present incidents.
func WriteSearch(w io.Writer, live Live, search Search) error {
	doc := searchDocument{document: live.document("./"), Search: search}
	doc.Tone, doc.Verdict = toneResolved, phrase.Count(len(search.Found)+search.Omitted, "incident")
	for _, s := range live.Sources {
		doc.Tabs = append(doc.Tabs, tab{Name: s.Source})
	}
	doc.Rows = live.foundRows(search.Found, doc.Root)
	return templates.ExecuteTemplate(w, "search.html", doc)
}

func (l Live) foundRows(incidents []alert.Incident, root string) (rows []foundRow) {
	for _, in := range incidents {
		row := foundRow{
			ID: name(in.ID), Link: incidentLink(root, in.ID), Badge: name(string(in.Severity)), Tone: toneOf(in),
			When: "firing " + wording.Since(&in, l.clock()), Headline: linker{root, in.Source}.headline(&in),
			Caveats: append(wording.CameBack(&in, l.clock()), handlingOf(&in)...),
		}
		if in.State == alert.Resolved {
			row.Badge, row.Tone, row.When = "resolved", toneResolved, wording.Period(&in, l.clock())
			row.Caveats = append([]string{"was a " + name(string(in.Severity))}, row.Caveats...)
			if worst := wording.Worst(&in, l.clock()); worst != "" {
				row.Worst = linker{root, in.Source}.prose(worst, subject.NamedBy(&in)...)
			}
		} else if in.Mitigated {
			row.Badge += ", mitigated"
		}
		rows = append(rows, row)
	}
	return rows
}
