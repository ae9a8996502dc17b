package jsontext

import (
	"unicode/utf16"
	"unicode/utf8"

	"github.com/keyheat/keyheat/internal/base/digits"
)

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
		high, highOK := digits.HexByte(text[2:])
		low, lowOK := digits.HexByte(text[min(4, len(text)):])
		if highOK && lowOK {
			return rune(high)<<8 | rune(low), 6
		}
	}
	return 0, 0
}

// AppendUnescaped decodes the inside of a string. Bytes that are not UTF-8 stay.
func AppendUnescaped(out, text []byte) []byte {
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

// AppendQuoted writes a string, and keeps bytes that are not UTF-8. encoding/json would replace them, and make different keys one.
func AppendQuoted[T string | []byte](out []byte, text T) []byte {
	const hex = "0123456789abcdef"
	out = append(out, '"')
	for i := range len(text) {
		switch b := text[i]; {
		case b == '"' || b == '\\':
			out = append(out, '\\', b)
		case b < ' ':
			out = append(out, '\\', 'u', '0', '0', hex[b>>4], hex[b&0xf])
		default:
			out = append(out, b)
		}
	}
	return append(out, '"')
}
