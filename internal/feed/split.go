package feed

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/ingest"
)

const (
	readBytes = 64 << 10
	blanks    = " \t"
	lineEnds  = "\r\n"
	// An array's punctuation, and the byte-order marks of joined files, only separate documents.
	separators = blanks + lineEnds + "[],\xef\xbb\xbf"
)

var (
	errNotObject = fmt.Errorf("%w: not a JSON object", ingest.Malformed)
	errCutShort  = fmt.Errorf("%w: the JSON object is cut short", ingest.Malformed)
	errTooLong   = fmt.Errorf("%w: the JSON object is over %d MiB", ingest.Oversized, MaxDocumentBytes>>20)
	errTooDeep   = fmt.Errorf("%w: the JSON is nested over %d deep", ingest.Oversized, ingest.MaxNesting)
)

// A document is a valid JSON object, or the reason why there is none at a line.
type document struct {
	text []byte
	line int
	err  error
}

// A splitter finds the objects in a stream. It exists because json.Decoder
// cannot go on after an error, and has no limit on size.
type splitter struct {
	reader    io.Reader // nil once there is no more
	err       error
	buffer    []byte
	linesDone int
}

func (s *splitter) documents(yield func(document) bool) {
	for indent := s.skip(blanks); ; {
		c, more := s.peek(0)
		switch {
		case !more:
			return
		case among(c, lineEnds):
			s.skip(lineEnds)
			indent = s.skip(blanks)
			continue
		case among(c, separators):
			s.drop(1)
			continue
		}
		doc := document{line: s.linesDone + 1}
		size, err := s.measureObject()
		if doc.err = err; err == nil {
			doc.text, doc.err = s.buffer[:size], checkSyntax(s.buffer[:size])
		}
		// Braces that pair up across lines may belong to two broken documents.
		if err != nil || doc.err != nil && bytes.ContainsAny(doc.text, lineEnds) {
			indent = s.skipBroken(indent, c == '{')
		} else {
			s.drop(size)
		}
		if !yield(doc) {
			return
		}
	}
}

func checkSyntax(object []byte) error {
	if json.Valid(object) {
		return nil
	}
	return fmt.Errorf("%w: %w", ingest.Malformed, json.Unmarshal(object, &struct{}{})) // it quotes one character at most
}

// measureObject finds the brace that closes the object at the buffer's start.
func (s *splitter) measureObject() (size int, err error) {
	if s.buffer[0] != '{' {
		return 0, errNotObject
	}
	depth, previous, quoted, escaped := 0, byte('['), false, false
	for i := range MaxDocumentBytes {
		c, more := s.peek(i)
		switch {
		case !more, quoted && among(c, lineEnds):
			return 0, errCutShort
		case escaped:
			escaped = false
		case quoted:
			quoted, escaped = c != '"', c == '\\'
		case c <= ' ':
			continue
		case c == '"':
			quoted = true
		case c == '{' && !among(previous, ":[,"):
			return 0, errCutShort
		case c == '{' || c == '[':
			if depth++; depth > ingest.MaxNesting {
				return 0, errTooDeep
			}
		case c == '}' || c == ']':
			if depth--; depth == 0 {
				return i + 1, nil
			}
		}
		previous = c
	}
	return 0, errTooLong
}

// skipBroken drops the rest of the line and, of a pretty-printed object, the
// lines that continue it. It returns the indentation of the line that follows.
func (s *splitter) skipBroken(indent int, isObject bool) int {
	for {
		for c, more := s.peek(0); more && !among(c, lineEnds); c, more = s.peek(0) {
			if end := bytes.IndexAny(s.buffer, lineEnds); end >= 0 {
				s.drop(end)
			} else {
				s.drop(len(s.buffer))
			}
		}
		s.skip(lineEnds)
		next := s.skip(blanks)
		if c, more := s.peek(0); !more || !isObject || next <= indent && !among(c, `"}]`) {
			return next
		}
	}
}

// skip drops a run of bytes from the set, and returns its length.
func (s *splitter) skip(set string) (n int) {
	for c, more := s.peek(0); more && among(c, set); c, more = s.peek(0) {
		s.drop(1)
		n++
	}
	return n
}

func (s *splitter) drop(n int) {
	s.linesDone += bytes.Count(s.buffer[:n], []byte{'\n'})
	s.buffer = s.buffer[n:]
}

func (s *splitter) peek(i int) (c byte, more bool) {
	for i >= len(s.buffer) {
		if s.reader == nil {
			return 0, false
		}
		s.fill()
	}
	return s.buffer[i], true
}

func (s *splitter) fill() {
	if len(s.buffer) == cap(s.buffer) {
		s.buffer = slices.Grow(s.buffer, readBytes)
	}
	n, err := s.reader.Read(s.buffer[len(s.buffer):cap(s.buffer)])
	s.buffer = s.buffer[:len(s.buffer)+n]
	if err != nil {
		s.reader = nil
	}
	if !errors.Is(err, io.EOF) {
		s.err = err
	}
}

func among(c byte, set string) bool { return strings.IndexByte(set, c) >= 0 }
