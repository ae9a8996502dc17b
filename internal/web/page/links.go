package page

import (
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/subject"
)

// A longer name is linked to by its id, since a key can outgrow the limit on a request's headers.
const maxLinkedNameBytes = 512

// A linker leads to the pages of one source's keys, groups and partitions.
// The zero one gives no links, since a report has no server.
type linker struct{ root, source string }

func (l linker) to(s subject.Subject) string {
	if l.root == "" || s.Name == "" {
		return ""
	}
	path, parameter := "groups?source="+url.QueryEscape(l.source)+"&of="+url.QueryEscape(s.Of), "name"
	if s.Of == subject.OfKey {
		path, parameter = "keys?source="+url.QueryEscape(l.source), "key"
	}
	value := s.Name
	switch {
	case len(s.Name) > maxLinkedNameBytes:
		parameter, value = "id", s.ID()
	case s.KeyBase64 != "":
		parameter, value = "key_base64", s.KeyBase64
	}
	return l.root + path + "&" + parameter + "=" + url.QueryEscape(value)
}

// name is for the template "name".
func (l linker) name(s subject.Subject) anchor { return anchor{phrase.Ends(s.Name), l.to(s)} }

// inHeadline links a name of wording.HeadlineSpans.
func (l linker) inHeadline(in *alert.Incident, name string) string {
	named := subject.NamedBy(in)
	i := slices.IndexFunc(named, func(s subject.Subject) bool { return s.Name == name || s.Name == "role "+name })
	if i < 0 {
		return ""
	}
	return l.to(named[i])
}

// headline is an incident's, for the template "prose".
func (l linker) headline(in *alert.Incident) (pieces []anchor) {
	for _, span := range wording.HeadlineSpans(in) {
		pieces = append(pieces, anchor{Text: span.Words}, anchor{phrase.Ends(span.Name), l.inHeadline(in, span.Name)})
	}
	return pieces
}

// prose is for the template "prose". It links each subject where a printable sentence first names it.
func (l linker) prose(text string, subjects ...subject.Subject) []anchor {
	pieces := []anchor{{Text: text}}
	longestFirst := func(x, y subject.Subject) int { return len(y.Name) - len(x.Name) } // as a key's name may hold its prefix's
	for _, s := range slices.SortedStableFunc(slices.Values(subjects), longestFirst) {
		if link := l.to(s); link != "" {
			pieces = linkFirst(pieces, link, phrase.Name(s.Name), phrase.Ends(s.Name))
		}
	}
	return pieces
}

func linkFirst(pieces []anchor, link string, spellings ...string) []anchor {
	for i, piece := range pieces {
		for _, name := range spellings {
			if at := indexOfWord(piece.Text, name); at >= 0 && piece.Link == "" {
				return slices.Replace(pieces, i, i+1, anchor{Text: piece.Text[:at]}, anchor{name, link}, anchor{Text: piece.Text[at+len(name):]})
			}
		}
	}
	return pieces
}

// indexOfWord passes over a word that is only part of a longer name or of a figure.
func indexOfWord(text, word string) int {
	for from := 0; ; from++ {
		at := strings.Index(text[from:], word)
		if at < 0 {
			return -1
		}
		from += at
		before, _ := utf8.DecodeLastRuneInString(text[:from])
		after, _ := utf8.DecodeRuneInString(strings.TrimLeft(text[from+len(word):], ".,:;)"))
		if (from == 0 || before == '(' || unicode.IsSpace(before)) && (after == utf8.RuneError || after == '\'' || unicode.IsSpace(after)) {
			return from
		}
	}
}
