package alert

import (
	"encoding/base64"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Printable makes a stranger's text safe to show on one line: bytes that are
// not UTF-8, control characters and invisible formatting are spelt out. Text
// longer than maxRunes is cut and ends in an ellipsis.
func Printable(text string, maxRunes int) string {
	spelt := spell(text, unicode.IsGraphic)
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
