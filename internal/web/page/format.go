package page

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/keyheat/keyheat/internal/base/phrase"
)

const maxNameRunes = 160

// name makes visible what the template's escaping of HTML would leave hidden.
func name(text string) string { return phrase.Printable(text, maxNameRunes) }

// encoded carries a text to the script as it is, whatever it holds.
func encoded(text string) string { return url.PathEscape(text) }

// rowID lets the script tell a row from the one that takes its place.
func rowID(names ...string) string {
	return fmt.Sprintf("row-%x", xxh3.HashString(strings.Join(names, "\x00")))
}

// kindOf returns a change's kind, unless its title begins with it.
func kindOf(kind, title string) string {
	if first, _, _ := strings.Cut(title, " "); strings.EqualFold(first, kind) {
		return ""
	}
	return name(kind)
}

// link returns the address if it is a web page's.
func link(address string) string {
	if u, err := url.Parse(address); err == nil && (u.Scheme == "http" || u.Scheme == "https") {
		return address
	}
	return ""
}

func amount(x float64, measure string) string { return phrase.Unit(measure).Amount(x) }

// A part is a position or a length in a drawing, from 0 to 1. The content
// security policy forbids style attributes, so drawings are SVG in percentages.
type part float64

func partOf(x, whole float64) part {
	if whole <= 0 {
		return 0
	}
	return part(min(max(x/whole, 0), 1))
}

func (p part) String() string { return fmt.Sprintf("%.2f%%", float64(p)*100) }
