package ingest

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"
)

// The functions here each take the index at which a piece of JSON starts, and
// return the index after it, or invalid. They accept what encoding/json does.
const (
	invalid = -1
	tooDeep = -2
)

func skipSpace(text []byte, i int) int {
	for i < len(text) && text[i] <= ' ' && (text[i] == ' ' || text[i] == '\t' || text[i] == '\n' || text[i] == '\r') {
		i++
	}
	return i
}

// special has the top bit set in the first of eight bytes that is a quote, a
// backslash or a control character. Bytes after that one may be marked wrongly.
func special(w uint64) uint64 {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	// Flipping bit 1 turns a quote into 0x20, next to the control characters.
	return ((w ^ ones*0x02 - ones*0x21) | (w ^ ones*'\\' - ones)) &^ w & tops
}

// skipString starts after the opening quote.
func skipString(text []byte, i int) (end int, escaped bool) {
	for i < len(text) {
		if i+8 <= len(text) {
			marks := special(binary.LittleEndian.Uint64(text[i:]))
			if marks == 0 {
				i += 8
				continue
			}
			i += bits.TrailingZeros64(marks) >> 3
		}
		switch c := text[i]; {
		case c == '"':
			return i + 1, escaped
		case c == '\\':
			_, size := readEscape(text[i:])
			if size == 0 {
				return invalid, false
			}
			i, escaped = i+size, true
		case c < ' ':
			return invalid, false
		default:
			i++
		}
	}
	return invalid, false
}

// readEscape reads the escape at the start of text. Its size is 0 if it is none.
func readEscape(text []byte) (r rune, size int) {
	if len(text) < 2 || text[0] != '\\' {
		return 0, 0
	}
	switch c := text[1]; c {
	case '"', '\\', '/':
		return rune(c), 2
	case 'b':
		return '\b', 2
	case 'f':
		return '\f', 2
	case 'n':
		return '\n', 2
	case 'r':
		return '\r', 2
	case 't':
		return '\t', 2
	case 'u':
		high, highOK := hexByte(text[2:])
		low, lowOK := hexByte(text[min(4, len(text)):])
		if highOK && lowOK {
			return rune(high)<<8 | rune(low), 6
		}
	}
	return 0, 0
}

// hexByte reads the two hexadecimal digits at the start of text.
func hexByte(text []byte) (value byte, ok bool) {
	if len(text) < 2 {
		return 0, false
	}
	for _, c := range text[:2] {
		switch {
		case isDigit(c):
			value = value<<4 | (c - '0')
		case c|0x20-'a' < 6:
			value = value<<4 | (c | 0x20 - 'a' + 10)
		default:
			return 0, false
		}
	}
	return value, true
}

// appendUnescaped decodes the inside of a string. Bytes that are not UTF-8 stay.
func appendUnescaped(out, text []byte) []byte {
	for i := 0; i < len(text); {
		r, size := readEscape(text[i:])
		if size == 0 {
			out = append(out, text[i])
			i++
			continue
		}
		i += size
		if utf16.IsSurrogate(r) {
			low, size := readEscape(text[i:])
			if r = utf16.DecodeRune(r, low); r != utf8.RuneError {
				i += size
			}
		}
		out = utf8.AppendRune(out, r)
	}
	return out
}

func skipDigits(text []byte, i int) int {
	start := i
	for i < len(text) && isDigit(text[i]) {
		i++
	}
	if i == start {
		return invalid
	}
	return i
}

func skipNumber(text []byte, i int) int {
	if text[i] == '-' {
		i++
	}
	if i < len(text) && text[i] == '0' {
		i++
	} else if i = skipDigits(text, i); i < 0 {
		return invalid
	}
	if i < len(text) && text[i] == '.' {
		if i = skipDigits(text, i+1); i < 0 {
			return invalid
		}
	}
	if i < len(text) && text[i]|0x20 == 'e' {
		if i++; i < len(text) && (text[i] == '+' || text[i] == '-') {
			i++
		}
		return skipDigits(text, i)
	}
	return i
}

// skipLiteral skips a number, true, false or null.
func skipLiteral(text []byte, i int) int {
	switch rest := text[i:]; {
	case rest[0] <= '9':
		return skipNumber(text, i)
	case len(rest) >= 5 && string(rest[:5]) == "false":
		return i + 5
	case len(rest) >= 4 && (string(rest[:4]) == "true" || string(rest[:4]) == "null"):
		return i + 4
	}
	return invalid
}

// skipValue skips any value that lies inside depth objects and arrays.
func skipValue(text []byte, i, depth int) int {
	if i >= len(text) {
		return invalid
	}
	switch text[i] {
	case '"':
		end, _ := skipString(text, i+1)
		return end
	case '{', '[':
		return eachValue(text, i, depth, func(_ []byte, at int) int { return skipValue(text, at, depth+1) })
	}
	return skipLiteral(text, i)
}

// eachValue walks the object or array at i. Visit gets each member's name,
// still escaped, and the index of its value, and returns the index after it.
func eachValue(text []byte, i, depth int, visit func(name []byte, at int) int) int {
	if depth >= MaxNesting {
		return tooDeep
	}
	closer := text[i] + 2 // in ASCII, for both kinds
	if i = skipSpace(text, i+1); i < len(text) && text[i] == closer {
		return i + 1
	}
	for {
		var name []byte
		if closer == '}' {
			name, i = readName(text, i)
		}
		if i < 0 || i >= len(text) {
			return invalid
		}
		if i = visit(name, i); i < 0 {
			return i
		}
		if i = skipSpace(text, i); i < len(text) && text[i] == closer {
			return i + 1
		} else if i == len(text) || text[i] != ',' {
			return invalid
		}
		i = skipSpace(text, i+1)
	}
}

// readName reads `"name": ` and returns the name still escaped.
func readName(text []byte, i int) (name []byte, end int) {
	if i >= len(text) || text[i] != '"' {
		return nil, invalid
	}
	if end, _ = skipString(text, i+1); end < 0 {
		return nil, invalid
	}
	colon := skipSpace(text, end)
	if colon == len(text) || text[colon] != ':' {
		return nil, invalid
	}
	return text[i+1 : end-1], skipSpace(text, colon+1)
}
