package page

import (
	"io"
	"strings"

	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/internal/state/search"
	"github.com/keyheat/keyheat/internal/state/subject"
)

type foundDocument struct {
	document
	Matches   []matchRow
	Incidents []foundRow
	More      bool
	// Anyway leads to the typed key's page on each source, which bounds the rate of a key that was never listed.
	Anyway []choice
}

type matchRow struct {
	Kind, Source, Seen string
	Name               anchor
}

// OnlyLink leads to the one thing that a search has found.
func OnlyLink(found search.Result) string {
	if len(found.Incidents) > 0 {
		return incidentLink("./", found.Incidents[0].ID)
	}
	return linker{"./", found.Matches[0].Source}.to(found.Matches[0].Subject)
}

// WriteFound writes what the search box has found. unread says why the history is incomplete.
func WriteFound(w io.Writer, live Live, found search.Result, unread error) error {
	doc := foundDocument{document: live.document("./"), More: found.More}
	doc.Still, doc.Sought, doc.Tone, doc.Warnings = true, found.Text, toneResolved, unreadWarning(unread)
	for _, m := range found.Matches {
		row := matchRow{Kind: m.Of, Source: m.Source, Name: linker{doc.Root, m.Source}.name(m.Subject), Seen: "last seen " + live.clock().Format(m.LastSeen)}
		if m.Present {
			row.Seen = "seen now"
		}
		if m.Incidents > 0 {
			row.Seen += ", " + phrase.Count(m.Incidents, "incident")
		}
		doc.Matches = append(doc.Matches, row)
	}
	doc.Incidents = live.foundRows(live.Decisions.AnnotateAll(found.Incidents, live.Now), doc.Root)
	switch all := len(doc.Matches) + len(doc.Incidents); {
	case found.Text == "":
		doc.Verdict = "Search"
	case all == 0:
		doc.Verdict = "Nothing on record matches"
		if _, redacted := place.Hidden(live.Policy.Sources, live.Policy.Secret(), strings.TrimSpace(found.Text)); redacted {
			doc.Sought = ""
		}
	case found.More:
		doc.Verdict = "The first " + phrase.Count(all, "match")
	default:
		doc.Verdict = phrase.Count(all, "match")
	}
	if found.Text != "" && len(doc.Incidents) == 0 && !found.More {
		doc.Anyway = live.keyOnEachSource(strings.TrimSpace(found.Text), doc.Root)
	}
	return templates.ExecuteTemplate(w, "found.html", doc)
}

func (l Live) keyOnEachSource(typed, root string) (choices []choice) {
	for _, source := range l.Policy.Sources {
		key := subject.Key(phrase.SpellKey(place.Key(source, l.Policy.Secret(), typed)))
		if len(key.Name) <= maxLinkedNameBytes { // no id leads to what is not on record
			choices = append(choices, choice{anchor: anchor{source.Name, linker{root, source.Name}.to(key)}})
		}
	}
	return choices
}

func unreadWarning(err error) []string {
	if err == nil {
		return nil
	}
	return []string{"The history is not available, so this page may lack the past: " + phrase.Line(err.Error())}
}
