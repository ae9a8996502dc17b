package jsontext

import (
	"bytes"
	"fmt"

	"github.com/keyheat/keyheat/internal/base/digits"
)

// AppendRepaired appends the JSON that a template meant to write, as nginx's log_format
// does without escape=json: \xHH for a byte, and a bare "-", nothing or a list for a number. Python writes a bare NaN.
// The result may still be invalid.
func AppendRepaired(out, text []byte) []byte {
	for i := 0; i < len(text); {
		c := text[i]
		out = append(out, c)
		i++
		switch c {
		case '"':
			out, i = repairString(out, text, i)
		case ':':
			out, i = repairNumber(out, text, SkipSpace(text, i))
		}
	}
	return out
}

// repairString starts after the opening quote, and ends after the closing one.
func repairString(out, text []byte, i int) (_ []byte, end int) {
	for i < len(text) {
		c := text[i]
		if c == '"' {
			return append(out, c), i + 1
		}
		if _, size := readEscape(text[i:]); size > 0 {
			out, i = append(out, text[i:i+size]...), i+size
			continue
		}
		i++
		if c == '\\' && i < len(text) && text[i] == 'x' {
			if value, ok := digits.HexByte(text[i+1:]); ok {
				c, i = value, i+3
			}
		}
		switch {
		case c == '"' || c == '\\':
			out = append(out, '\\', c)
		case c < ' ':
			out = fmt.Appendf(out, `\u%04x`, c)
		default:
			out = append(out, c)
		}
	}
	return out, i
}

// repairNumber puts in quotes what stands for a member's number and is none.
func repairNumber(out, text []byte, i int) (_ []byte, end int) {
	if bytes.HasPrefix(text[i:], []byte("NaN")) {
		return append(out, "null"...), i + len("NaN")
	}
	end = i
	for end < len(text) && among(text[end], "0123456789.,:- ") {
		end++
	}
	if end == len(text) {
		return out, i
	}
	bare := bytes.TrimRight(text[i:end], " ")
	switch {
	case text[end] == '"' && bytes.HasSuffix(bare, []byte(",")):
		bare = bytes.TrimRight(bare[:len(bare)-1], " ")
	case text[end] != '}' || bytes.HasSuffix(bare, []byte(",")):
		return out, i
	}
	if len(bare) > 0 && SkipLiteral(bare, 0) == len(bare) {
		return out, i
	}
	return append(append(append(out, '"'), bare...), '"'), i + len(bare)
}
