package logfile

import (
	"bytes"
	"errors"
	"sync"
	"time"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/linesize"
	"github.com/keyheat/keyheat/internal/input/reject"
	"github.com/keyheat/keyheat/internal/summary/eventtime"
)

const (
	maxTitleLines = 20  // above a header
	maxRowLines   = 256 // of one CSV row
)

// A worker parses one chunk at a time, and owns the memory of its entries.
type worker struct {
	chunk
	parser    *ingest.Parser
	file      int
	needsTime bool
	live      bool
	busy      sync.WaitGroup

	entries    []Entry
	rejections []rejection
	skipped    int // rejections since the last entry
	has        ingest.Field

	records  []ingest.Record
	begun    bool   // a header or a record has been seen
	openRow  []byte // the lines so far of a CSV row that ends inside quotes
	openLine int64
	lastLine int64
}

type rejection struct {
	line int64
	why  ingest.Reason
}

func (w *worker) parse() {
	w.parser.Release()
	w.entries, w.rejections, w.skipped = w.entries[:0], w.rejections[:0], 0
	if w.live {
		w.parser.Expect(time.Now().UnixNano())
	}
	if w.oversized {
		w.reject(w.line-1, ingest.Oversized)
	}
	if len(w.pieces) > 0 {
		w.parsePieces()
	} else {
		w.parseLines(w.text, w.line)
	}
	for w.end != nil && w.openRow != nil {
		w.abandonRow()
	}
	if w.end != nil {
		w.records = w.parser.End(w.records[:0])
		w.enter(w.lastLine)
	} else if w.live {
		w.records = w.parser.Flush(w.records[:0])
		w.enter(w.lastLine)
	}
}

func (w *worker) parsePieces() {
	start := 0
	for _, p := range w.pieces {
		err := p.err
		if err == nil {
			err = w.parseLine(w.text[start:p.end], p.line)
		}
		if err != nil {
			w.reject(p.line, err)
		}
		start = p.end
	}
}

func (w *worker) parseLines(text []byte, number int64) {
	for ; len(text) > 0; number++ {
		line := text
		if i := bytes.IndexByte(text, '\n'); i >= 0 {
			line, text = text[:i], text[i+1:]
		} else {
			text = nil
		}
		if w.openRow != nil {
			w.continueRow(line)
		} else if err := w.parseLine(line, number); err != nil {
			if errors.Is(err, ingest.Malformed) && w.parser.Unfinished(line) {
				w.openRow, w.openLine = bytes.Clone(line), number
			} else {
				w.reject(number, err)
			}
		}
	}
}

func (w *worker) parseLine(line []byte, number int64) (err error) {
	w.records, err = w.parser.Parse(line, w.records[:0])
	w.lastLine = number
	if !w.begun && err == nil && w.parser.Format() != "" {
		w.begun = true
		if len(w.records) == 0 && w.parser.Format() == "csv" && number <= maxTitleLines {
			w.rejections, w.skipped = w.rejections[:0], 0 // they were a title
		}
	}
	w.enter(number)
	return err
}

// enter accounts for what the parser has just given.
func (w *worker) enter(number int64) {
	for _, why := range w.parser.Skipped() {
		w.reject(number, why)
	}
	for i := range w.records {
		record := &w.records[i]
		if w.needsTime && record.Has&ingest.FieldTime == 0 {
			w.reject(number, eventtime.NoTime)
			continue
		}
		w.has |= record.Has
		if n := len(w.entries); n < cap(w.entries) {
			w.entries = w.entries[:n+1]
		} else {
			w.entries = append(w.entries, Entry{})
		}
		e := &w.entries[len(w.entries)-1]
		e.Record, e.Line, e.File, e.Skipped = *record, number, w.file, w.skipped
		w.skipped = 0
	}
}

// continueRow adds a line to a CSV row whose quoted field holds a line break.
func (w *worker) continueRow(line []byte) {
	w.openRow = append(append(bytes.TrimSuffix(w.openRow, []byte("\r")), '\n'), line...)
	switch {
	case len(w.openRow) > linesize.Max || bytes.Count(w.openRow, []byte("\n")) >= maxRowLines:
		w.abandonRow()
	case bytes.IndexByte(line, '"') < 0 || w.parser.Unfinished(w.openRow):
	default:
		err := w.parseLine(w.openRow, w.openLine)
		if errors.Is(err, ingest.Malformed) {
			w.abandonRow()
			return
		}
		if w.openRow = nil; err != nil {
			w.reject(w.openLine, err)
		}
	}
}

// abandonRow rejects the line whose quote never closed, and only that line.
func (w *worker) abandonRow() {
	_, rest, found := bytes.Cut(w.openRow, []byte("\n"))
	w.openRow = nil
	w.reject(w.openLine, ingest.Malformed)
	if found {
		w.parseLines(append(rest, '\n'), w.openLine+1)
	}
}

func (w *worker) reject(line int64, err error) {
	w.rejections = append(w.rejections, rejection{line, reject.ReasonOf(err)})
	w.skipped++
}
