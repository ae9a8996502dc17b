package rediscmd

import (
	"bytes"
	"strings"

	"github.com/keyheat/keyheat/internal/base/digits"
)

// A MonitorLine is one command as MONITOR prints it. Its parts point into the text that was parsed.
type MonitorLine struct {
	Time, Database []byte
	Client         []byte   // without its port
	Words          [][]byte // the command and its arguments, with their escapes
}

// FromScript reports a call that a script made, which shows no address.
func (l *MonitorLine) FromScript() bool { return string(l.Client) == "lua" }

// Parse reports whether the text is such a line. It reuses the memory of Words.
func (l *MonitorLine) Parse(text []byte) bool {
	at, rest, _ := bytes.Cut(text, []byte(" ["))
	origin, rest, found := bytes.Cut(rest, []byte(`] "`))
	db, client, _ := bytes.Cut(origin, []byte(" "))
	if port := bytes.LastIndexByte(client, ':'); port > 0 && digits.All(client[port+1:]) {
		client = client[:port]
	}
	l.Time, l.Database, l.Client = at, db, client
	return found && len(at) > 0 && digits.Is(at[0]) && bytes.IndexByte(at, ' ') < 0 && digits.All(db) && l.split(rest)
}

// split finds the quoted words of text, which starts inside the first.
func (l *MonitorLine) split(text []byte) bool {
	l.Words = l.Words[:0]
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			l.Words = append(l.Words, text[:i])
			var more bool
			if text, more = bytes.CutPrefix(text[i+1:], []byte(` "`)); !more {
				return len(text) == 0
			}
			i = -1
		}
	}
	return false
}

// AppendUnescaped undoes the escapes with which Redis prints binary text.
func AppendUnescaped(out, word []byte) []byte {
	for i := 0; i < len(word); i++ {
		c := word[i]
		if c == '\\' && i+1 < len(word) {
			i++
			if value, ok := digits.HexByte(word[i+1:]); ok && word[i] == 'x' {
				c, i = value, i+2
			} else if n := strings.IndexByte("nrtab", word[i]); n >= 0 {
				c = "\n\r\t\a\b"[n]
			} else {
				c = word[i]
			}
		}
		out = append(out, c)
	}
	return out
}
