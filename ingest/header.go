package ingest

import (
	"bytes"
	"regexp"

	"github.com/keyheat/keyheat/internal/base/digits"
)

// A header is what syslog, a container runtime or docker compose puts before a program's own line.
type header struct {
	length int // 0 for none
	time   []byte
	syslog bool
}

// beginsWithIPv4 is a quick way to rule out a header.
func beginsWithIPv4(line []byte) bool {
	return len(line) > 3 && digits.Is(line[0]) && (line[3] == '.' || line[2] == '.' || line[1] == '.')
}

func headerOf(line []byte) header {
	rest := withoutPriority(line)
	prioritized := len(rest) < len(line)
	var h header
	switch {
	case prioritized && bytes.HasPrefix(rest, []byte("1 ")):
		h.time, rest = cutWord(rest[1:])
		rest, h.syslog = skipRFC5424Fields(rest), true
	case len(rest) > len("Jan _2 15:04:05 ") && rest[3] == ' ' && rest[6] == ' ' && rest[9] == ':' && rest[12] == ':':
		_, rest = cutWord(rest[len("Jan _2"):])
		rest, _ = skipTag(rest)
		h.syslog = true
	case isISOTime(rest) && rest[10] == 'T':
		h.time, rest = cutWord(rest)
		afterSeconds := h.time[min(len(h.time), len("2006-01-02T15:04:05,")):]
		if len(afterSeconds) > len("999999999+07:00") || bytes.ContainsAny(afterSeconds, ",;|") { // a row of CSV
			return header{}
		}
		rest, h.syslog = skipTag(skipStream(rest))
	default:
		return header{}
	}
	h.length = len(line) - len(bytes.TrimPrefix(bytes.TrimLeft(rest, " \t"), []byte("\ufeff")))
	return h
}

// withoutPriority drops "<134>", and the length that syslog over TCP puts before it.
func withoutPriority(line []byte) []byte {
	rest := line
	if _, n := digits.Leading(line); n > 0 && n < len(line) && line[n] == ' ' {
		rest = line[n+1:]
	}
	if len(rest) == 0 || rest[0] != '<' {
		return line
	}
	_, n := digits.Leading(rest[1:])
	if n == 0 || n+1 == len(rest) || rest[n+1] != '>' {
		return line
	}
	return rest[n+2:]
}

// skipRFC5424Fields skips the host, the program, its process, the message's id and any structured data.
func skipRFC5424Fields(text []byte) []byte {
	for range 4 {
		_, text = cutWord(text)
	}
	if rest, none := bytes.CutPrefix(text, []byte(" - ")); none {
		return rest
	}
	text = bytes.TrimLeft(text, " ")
	for len(text) > 1 && text[0] == '[' && !digits.Is(text[1]) {
		end := 1
		for end < len(text) && (text[end] != ']' || text[end-1] == '\\') {
			end++
		}
		text = text[min(end+1, len(text)):]
	}
	return text
}

// skipTag skips "host program[1]:", of which the host may be missing.
func skipTag(text []byte) (rest []byte, found bool) {
	rest = text
	for range 2 {
		var word []byte
		word, rest = cutWord(rest)
		if bytes.HasSuffix(word, []byte(":")) && !bytes.ContainsAny(word, `{"=`) {
			return rest, true
		}
	}
	return text, false
}

// skipStream skips what CRI puts after the time.
func skipStream(text []byte) []byte {
	text = bytes.TrimPrefix(text, []byte(" stdout F"))
	return bytes.TrimPrefix(text, []byte(" stderr F"))
}

var colouredLabel = regexp.MustCompile(`^\x1b\[[\d;]+m[\w.-]+ *\| ?\x1b\[0m ?`)

// labelLength returns that of the "web-1  | " of docker compose or the "[pod/web/app] " of kubectl, or 0.
func labelLength(line []byte) int {
	if line[0] == '\x1b' {
		return len(colouredLabel.Find(line))
	}
	name, rest := cutWord(line)
	if bytes.HasPrefix(line, []byte("[pod/")) && len(rest) > 0 {
		return len(line) - len(rest) + 1
	}
	rest, found := bytes.CutPrefix(bytes.TrimLeft(rest, " "), []byte("| "))
	if !found || bytes.ContainsAny(name, `{"`) {
		return 0
	}
	return len(line) - len(rest)
}

// timeIn finds the time among the words that a logging library puts before its message, or returns nil.
func timeIn(prefix []byte) []byte {
	const date, dateAndTime = len("2006-01-02"), len("2006-01-02 15:04:05")
	for i := range prefix {
		rest := prefix[i:]
		dated := len(rest) >= dateAndTime && digits.All(rest[:4]) && (rest[4] == '-' || rest[4] == '/') && rest[7] == rest[4] && rest[13] == ':'
		if !dated {
			continue
		}
		end := date + 1 + bytes.IndexAny(rest[date+1:], " \t]|\x1b")
		if end == date {
			return rest
		}
		if zone := rest[end:]; len(zone) >= len(" +0100") && (zone[1] == '+' || zone[1] == '-') && digits.All(zone[2:4]) {
			offset, _ := cutWord(zone)
			end += 1 + len(bytes.TrimRight(offset, "]"))
		}
		return rest[:end]
	}
	// zap, and so Caddy, may write a Unix time.
	if first, _ := cutWord(prefix); len(first) >= len("1.7e+09") && first[0] == '1' && len(bytes.Trim(first, "0123456789.e+")) == 0 {
		return first
	}
	return nil
}
