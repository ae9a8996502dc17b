package remedy

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/keyheat/keyheat/internal/policy/secrets"
)

// A stranger's name enters a command only through this file. Whatever could mean something to SQL, a shell, a server's
// settings or a regular expression is spelt as an escape, so the name stays text even if it is pasted into the wrong one.

const (
	// A terminal cuts a line at 1,000.
	maxCommandBytes = 950
	// A log may have cut a longer name.
	maxNameBytes = 256
)

var (
	plainName = regexp.MustCompile(`^\w+([ .-]\w+)*$`)
	// A hash of keyheat's, or what a family makes of one.
	hashedPart = regexp.MustCompile(`~([0-9a-f]{12}|\*)`)
	// This is how an incident spells a byte that is not UTF-8.
	strayByte = regexp.MustCompile(`\\x[89a-f][0-9a-f]`)
)

// isWhole reports a name that is neither hidden nor cut, so that a server would know it.
func isWhole(name string) bool {
	return len(name) <= maxNameBytes && utf8.ValidString(name) && !strings.Contains(name, "\x00") && !hashedPart.MatchString(name) && !secrets.IsMasked(name)
}

// fitting leaves out a command that is too long for a message.
func fitting(command string) string {
	if len(command) > maxCommandBytes {
		return ""
	}
	return command
}

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// sqlString is read alike whether or not standard_conforming_strings is on.
func sqlString(name string) string {
	if plainName.MatchString(name) {
		return "'" + name + "'"
	}
	return "E'" + escapeRunes(name, `\u%04x`, `\U%08x`) + "'"
}

func sqlIdentifier(name string) string {
	if plainName.MatchString(name) {
		return `"` + name + `"`
	}
	return `U&"` + escapeRunes(name, `\%04x`, `\+%06x`) + `"`
}

func escapeRunes(name, short, long string) string {
	var out strings.Builder
	for _, r := range name {
		switch {
		case isAlphanumeric(r) || r == '_':
			out.WriteRune(r)
		case r <= 0xffff:
			fmt.Fprintf(&out, short, r)
		default:
			fmt.Fprintf(&out, long, r)
		}
	}
	return out.String()
}

// regexLiteral matches just the text, in PCRE and between single quotes. It has none of the escapes that nginx itself reads, such as \\ and \t.
func regexLiteral(text string) string {
	var out strings.Builder
	for _, c := range []byte(text) {
		switch {
		case isAlphanumeric(rune(c)) || strings.IndexByte("/_-:=,%", c) >= 0:
			out.WriteByte(c)
		case c == '.' || c == '?':
			out.WriteString(`\` + string(c))
		default:
			fmt.Fprintf(&out, `\x%02x`, c)
		}
	}
	return out.String()
}
