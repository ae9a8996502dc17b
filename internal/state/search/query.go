package search

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/cases"

	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/state/subject"
)

// A shorter part of an id, such as the 42 of a key, would match incidents by chance.
const leastOfID = 4

// A fit says how well a name answers a query.
type fit int

const (
	noFit fit = iota
	everyWord
	partOfName
	wholeName
)

// A query is the words that were typed, without their case.
type query struct{ words []string }

func queryOf(text string) query { return query{strings.Fields(cases.Fold().String(text))} }

func folded(name string) string { return strings.Join(strings.Fields(cases.Fold().String(name)), "") }

func (q query) fitOf(s subject.Subject) fit {
	best := q.fitOfName(s.Of, folded(s.Name))
	if spelt := phrase.Whole(s.Name); spelt != s.Name { // as pages show it
		best = max(best, q.fitOfName(s.Of, folded(spelt)))
	}
	return best
}

func (q query) fitOfID(id string) fit {
	if f := q.fitOfName("incident", folded(id)); f == wholeName || f == partOfName && len(q.bare("incident")) >= leastOfID {
		return f
	}
	return noFit
}

// without drops a first word that only says what is sought, as in "tenant acme".
func (q query) without(kind string) []string {
	if len(q.words) > 1 && q.words[0] == kind {
		return q.words[1:]
	}
	return q.words
}

// bare is without the quotes, brackets and stops that come along when a name is copied from a sentence.
func (q query) bare(kind string) string { return unquoted(strings.Join(q.without(kind), "")) }

func unquoted(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.Is(unicode.Quotation_Mark, r) || strings.ContainsRune("`[]().,#", r) })
}

func (q query) fitOfName(kind, name string) fit {
	typed, bare := strings.Join(q.words, ""), q.bare(kind)
	switch {
	case typed == "":
		return noFit
	case name == typed || name == bare && bare != "":
		return wholeName
	case strings.Contains(name, typed) || bare != "" && strings.Contains(name, bare):
		return partOfName
	}
	// A * stands for anything, and so does the … of a name that a page has cut.
	parts := strings.FieldsFunc(strings.Join(q.without(kind), " "), func(r rune) bool { return r == ' ' || r == '*' || r == '…' })
	if slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(name, cmp.Or(unquoted(part), part)) }) {
		return noFit
	}
	return everyWord
}
