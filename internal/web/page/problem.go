package page

import (
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/keyheat/keyheat/internal/base/phrase"
)

// The parameters of pages: those that people type, and those that links carry.
var (
	typedParameters   = []string{"at", "since", "span", "by", "of", "state"}
	carriedParameters = []string{"source", "key", "key_base64", "name", "id"}
)

// A Problem is why a page cannot be shown. Its texts are printable.
type Problem struct {
	Root         string
	Now          time.Time
	Heading, Why string
	// Retry labels a link that asks again.
	Retry string
	// Correct is a query that the reader may put right.
	Correct url.Values
}

type problemDocument struct {
	document
	Why, Retry     string
	Typed, Carried []field
	Choices        []choice
}

type field struct{ Name, Value string }

// A choice is a link among its alternatives.
type choice struct {
	anchor
	Chosen bool
}

func (p Problem) document(begun document) problemDocument {
	doc := problemDocument{document: begun, Retry: p.Retry}
	doc.Tone, doc.Verdict, doc.Still = toneUnknown, p.Heading, true
	if p.Why != "" {
		doc.Why = phrase.Capital(strings.TrimSuffix(p.Why, ".")) + "."
	}
	doc.Typed, doc.Carried = fieldsOf(p.Correct, typedParameters), fieldsOf(p.Correct, carriedParameters)
	return doc
}

func fieldsOf(query url.Values, names []string) (fields []field) {
	for _, name := range names {
		if value := query.Get(name); value != "" {
			fields = append(fields, field{name, value})
		}
	}
	return fields
}

// WriteProblem writes a page that shows nothing but the problem, so anyone may see it.
func WriteProblem(w io.Writer, p Problem) error {
	return templates.ExecuteTemplate(w, "problem.html", p.document(Live{Now: p.Now}.document(p.Root)))
}

// WriteSourceChoice writes a problem with a link to the same page for each source.
func WriteSourceChoice(w io.Writer, live Live, p Problem, query url.Values) error {
	p.Why = "Choose one of these."
	doc := p.document(live.document(p.Root))
	for _, s := range live.Sources {
		query.Set("source", s.Source)
		doc.Choices = append(doc.Choices, choice{anchor: anchor{s.Source, "?" + query.Encode()}})
	}
	return templates.ExecuteTemplate(w, "problem.html", doc)
}
