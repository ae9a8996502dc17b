package logfile

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/keyheat/keyheat/internal/base/linesize"
	"github.com/keyheat/keyheat/internal/base/otlp"
)

// A chunk is a run of whole lines, of JSON documents, or of OTLP messages.
type chunk struct {
	text      []byte
	pieces    []piece
	line      int64 // the number of the first
	oversized bool  // the line before it was too long to keep
	end       error // why no chunk follows
}

// A chunker cuts a stream into chunks.
type chunker struct {
	from     io.Reader
	size     int
	maxLines int
	live     bool // do not wait for more than one line
	shared   bool // the next chunk goes to another parser

	line       int64
	carry      []byte // read, but in no chunk yet
	sawLF      bool
	endsWithCR bool // as on old Macs, and in their spreadsheets
	err        error
	documents  *documents
	messages   *otlp.Stream
}

// read fills c, and reuses its memory.
func (k *chunker) read(c *chunk) {
	if cap(c.text) > 4*max(k.size, len(c.text)) { // it grew for a long line that has passed
		c.text = nil
	}
	c.pieces, c.oversized = c.pieces[:0], false
	switch {
	case k.messages != nil:
		k.readMessages(c)
	case k.documents != nil:
		k.readDocuments(c)
	default:
		k.readLines(c)
	}
}

func (k *chunker) readLines(c *chunk) {
	text := append(slices.Grow(c.text[:0], k.size), k.carry...)
	whole := bytes.LastIndexByte(text, '\n') + 1
	for k.err == nil && (whole == 0 || !k.live && len(text) < k.size || k.shared && mayEndMidLine(text[:whole])) {
		if whole == 0 && len(text) > linesize.Limit(text)+len("\r") {
			if c.oversized {
				break // the next chunk will skip this one
			}
			if k.splitLongLine(text) {
				k.readDocuments(c)
				return
			}
			text, c.oversized = k.skipLine(text), true
			k.line++
			if whole = bytes.LastIndexByte(text, '\n') + 1; k.live {
				break
			}
			continue
		}
		old := len(text)
		text = k.fill(text)
		if i := bytes.LastIndexByte(text[old:], '\n'); i >= 0 {
			whole, k.sawLF = old+i+1, true
		} else if !k.sawLF && (k.err != nil || len(text) >= k.size) && bytes.IndexByte(text[:max(len(text)-1, 0)], '\r') >= 0 {
			k.endsWithCR = true
			replaceCR(text)
			whole, k.sawLF = bytes.LastIndexByte(text, '\n')+1, true
		}
	}
	if errors.Is(k.err, io.EOF) {
		whole = len(text) // the last line may lack its end
	}
	lines := bytes.Count(text[:whole], []byte("\n"))
	more := lines > k.maxLines
	if more {
		whole, lines = 0, k.maxLines
		for range lines {
			whole += bytes.IndexByte(text[whole:], '\n') + 1
		}
	}
	c.text, c.line, c.end = text[:whole], k.line, nil
	k.carry = append(k.carry[:0], text[whole:]...)
	if k.line += int64(lines); !more {
		c.end = describe(k.err, k.line)
	}
}

// mayEndMidLine reports lines whose last is long enough to be a piece of one that a container runtime has split.
func mayEndMidLine(lines []byte) bool {
	const leastPiece = 8 << 10 // CRI-O's
	return leastPiece < len(lines) && len(lines) < 2*linesize.Max && bytes.IndexByte(lines[len(lines)-leastPiece:len(lines)-1], '\n') < 0
}

// fill reads once, up to the next multiple of the chunk's size.
func (k *chunker) fill(text []byte) []byte {
	want := k.size - len(text)%k.size
	text = slices.Grow(text, want)
	room := text[len(text) : len(text)+want]
	var n int
	if n, k.err = k.from.Read(room); k.endsWithCR {
		replaceCR(room[:n])
	}
	return text[:len(text)+n]
}

// skipLine drops the line that text begins, and returns what was read past it.
func (k *chunker) skipLine(text []byte) []byte {
	for k.err == nil {
		text = k.fill(text[:0])
		if _, rest, found := bytes.Cut(text, []byte("\n")); found {
			return append(text[:0], rest...)
		}
	}
	return text[:0]
}

func replaceCR(text []byte) {
	for i, c := range text {
		if c == '\r' {
			text[i] = '\n'
		}
	}
}
