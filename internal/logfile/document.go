package logfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// isDocument reports whether a stream is an array of JSON objects, or objects
// that each span several lines.
func isDocument(in *bufio.Reader) bool {
	var opener byte
	for n := 1; ; n++ {
		head, err := in.Peek(n)
		if err != nil {
			return false
		}
		switch c := head[n-1]; {
		case c <= ' ':
		case opener == 0 && (c == '[' || c == '{'):
			opener = c
		case opener == '{':
			return c == '"' && bytes.ContainsAny(bytes.TrimSpace(head), "\r\n")
		default:
			return opener == '[' && c == '{'
		}
	}
}

// documentLines rewrites JSON documents as one object a line, holding none of
// them. The line breaks inside an object are written after it, so that each
// object keeps the number of the line on which it began.
type documentLines struct {
	from *bufio.Reader

	inArray   bool
	depth     int // inside the current object
	inString  bool
	escaped   bool
	indenting bool
	unended   bool // an object has been written, but no line break after it
	inJunk    bool // the line so far is no object
	held      int  // line breaks inside the current object
	owed      int  // line breaks to write now
}

func (d *documentLines) Read(p []byte) (n int, err error) {
	for n < len(p) {
		if d.owed > 0 {
			p[n], d.unended, d.inJunk = '\n', false, false
			n, d.owed = n+1, d.owed-1
			continue
		}
		if n > 0 && d.from.Buffered() == 0 {
			break
		}
		c, err := d.from.ReadByte()
		if errors.Is(err, io.EOF) && (d.inArray || d.depth > 0) {
			if d.unended {
				d.owed++
				continue
			}
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return n, err
		}
		if d.keep(c) {
			p[n] = c
			n++
		}
	}
	return n, nil
}

func (d *documentLines) keep(c byte) bool {
	if d.depth == 0 {
		return d.keepBetween(c)
	}
	if d.indenting = c == '\n' || c == '\r' || d.indenting && (c == ' ' || c == '\t'); d.indenting {
		if c == '\n' {
			d.held++
			d.inString = false // no string spans lines, so a lost quote spoils one object only
		}
		return false
	}
	switch {
	case d.escaped:
		d.escaped = false
	case d.inString:
		d.inString, d.escaped = c != '"', c == '\\'
	case c == '"':
		d.inString = true
	case c == '{' || c == '[':
		d.depth++
	case c == '}' || c == ']':
		if d.depth--; d.depth == 0 {
			d.owed, d.held, d.unended = d.held, 0, true
		}
	}
	return true
}

// keepBetween handles what lies outside every object.
func (d *documentLines) keepBetween(c byte) bool {
	switch {
	case c == '\n':
		d.owed++
	case c == '[' && !d.inArray || c == ']' && d.inArray:
		d.inArray = !d.inArray
	case c <= ' ' || c == ',':
	case d.unended || c == '{' && d.inJunk:
		d.owed++
		_ = d.from.UnreadByte()
	case c == '{':
		d.depth = 1
		return true
	default: // for the parser to count
		d.inJunk = true
		return true
	}
	return false
}
