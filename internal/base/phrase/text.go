package phrase

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Limits in runes, so that one long string cannot crowd out the rest.
const (
	maxNameRunes = 100
	maxLineRunes = 1000
)

// Name makes a stranger's name for something fit to stand in a sentence.
func Name(text string) string { return Printable(text, maxNameRunes) }

// Ends is Name for a list, in which long names often differ only at their ends. It cuts the middle.
func Ends(text string) string {
	const head, tail = 100, 59
	spelt := []rune(Whole(text))
	if len(spelt) <= head+1+tail {
		return string(spelt)
	}
	return string(spelt[:head]) + "…" + string(spelt[len(spelt)-tail:])
}

// Whole spells out whatever would not show as itself, and cuts nothing.
func Whole(text string) string { return spell(text, unicode.IsGraphic) }

// Line makes a stranger's sentence fit to show.
func Line(text string) string { return Printable(text, maxLineRunes) }

// Printable spells out whatever would not show as itself, and cuts the result to maxRunes.
func Printable(text string, maxRunes int) string {
	spelt := Whole(text)
	if utf8.RuneCountInString(spelt) <= maxRunes {
		return spelt
	}
	return string([]rune(spelt)[:max(maxRunes-1, 0)]) + "…"
}

// SpellKey returns a key as JSON can carry it. When the key is not UTF-8, text
// spells the stray bytes as \xNN and exact holds the whole key in base64.
func SpellKey(key string) (text, exact string) {
	if utf8.ValidString(key) {
		return key, ""
	}
	return spell(key, func(rune) bool { return true }), base64.StdEncoding.EncodeToString([]byte(key))
}

// spell writes as escapes the bytes that are not UTF-8, and the runes that keep refuses.
func spell(text string, keep func(rune) bool) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case size == 1 && (r == utf8.RuneError || !keep(r)):
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case !keep(r):
			fmt.Fprintf(&out, `\u{%x}`, r)
		default:
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

// Entry lays out an entry of a terminal's log: a dated first line, and the others indented.
func Entry(at time.Time, label, id, summary string, others []string) string {
	first := fmt.Sprintf("%s %s [%s] %s", at.UTC().Format(time.DateTime), label, id, summary)
	return strings.Join(Lines(append([]string{first}, others...)), "\n    ")
}

// Lines is Line for each of several.
func Lines(texts []string) (lines []string) {
	for _, text := range texts {
		lines = append(lines, Line(text))
	}
	return lines
}

// Names lists the first few of some strangers' names, and counts the rest.
func Names(names []string, most int) string {
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, Name(name))
	}
	if more := len(names) - len(shown); more > 0 {
		shown = append(shown, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(shown, ", ")
}

// NonEmpty returns the texts that say something.
func NonEmpty(texts ...string) []string {
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return text == "" })
}
