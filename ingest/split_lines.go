package ingest

import (
	"bytes"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/keyheat/keyheat/internal/base/linesize"
)

const (
	// Docker and containerd split a line into pieces of this length.
	pieceBytes = 16 << 10
	// A character that is cut in two grows when it is written as JSON.
	pieceSlack = 16
	// So many containers may be in the middle of a line at once, with linesize.Max among them.
	maxSplitLines = 64
)

// A splitLine is the pieces so far of a line that a container runtime has split.
type splitLine struct {
	origin    uint64 // of its container and stream
	text      []byte
	oversized bool
}

// A piece is what a container runtime logs as one line.
type piece struct {
	head, text []byte
	stream     []byte
	partial    bool // more of its line follows
}

// criPiece reads "TIME stdout P text", where F in place of P ends the line.
// Its stream keeps the space before it, and so is not that of an envelope around it.
func criPiece(line []byte) (_ piece, found bool) {
	at := bytes.IndexByte(line, ' ')
	end := at + len(" stdout P")
	if at < 0 || end > len(line) {
		return piece{}, false
	}
	switch string(line[at:end]) {
	case " stdout P", " stdout F", " stderr P", " stderr F":
		start := min(end+1, len(line))
		return piece{line[:start], bytes.TrimRight(line[start:], "\r\n"), line[at : end-2], line[end-1] == 'P'}, true
	}
	return piece{}, false
}

// envelopePiece reads the line of an envelope. Docker marks a piece only by its length and its lack of a line break.
// A shipper that joins CRI's pieces may keep the first one's P, so that counts only on what is short enough.
func (r *row) envelopePiece() piece {
	text := r.cells[roleLine].text
	partial := len(text) >= pieceBytes && text[len(text)-1] != '\n'
	if r.filled.has(rolePieceTag) {
		partial = string(r.cells[rolePieceTag].text) == "P"
	}
	return piece{text: text, stream: r.text(roleStream), partial: partial && len(text) <= pieceBytes+pieceSlack}
}

// origin tells apart the streams whose pieces may be mingled.
func (p *Parser) origin(one piece) uint64 {
	return xxh3.HashSeed(one.stream, xxh3.Hash(p.defaults.text(roleContainer)))
}

// awaited returns the index of the line that a piece goes on with, or -1.
func (p *Parser) awaited(one piece) int {
	if len(p.splitLines) == 0 {
		return -1
	}
	origin := p.origin(one)
	return slices.IndexFunc(p.splitLines, func(l splitLine) bool { return l.origin == origin })
}

func (p *Parser) isSplit(one piece) bool { return one.partial || p.awaited(one) >= 0 }

// parsePiece holds a piece back until the last of its line comes, and then parses the whole.
func (p *Parser) parsePiece(one piece, records []Record) ([]Record, error) {
	line := splitLine{origin: p.origin(one)}
	if i := p.awaited(one); i >= 0 {
		line = p.splitLines[i]
		p.splitLines = slices.Delete(p.splitLines, i, i+1)
	}
	line.text = append(line.text, one.text...)
	if line.oversized = line.oversized || len(line.text) > linesize.Max; line.oversized {
		line.text = nil
	}
	switch {
	case one.partial:
		p.hold(line)
		return records, nil
	case line.oversized:
		return records, Oversized
	}
	found, err := p.parse(p.keep(one.head, line.text), records)
	if err == nil || !mayBeAnother(err) {
		return found, err
	}
	// If the earlier line's end went astray, this is a line of its own.
	if found, alone := p.parse(p.keep(one.head, one.text), records); alone == nil {
		p.skipped = append(p.skipped, Malformed)
		return found, nil
	}
	return records, err
}

// hold makes room by dropping the lines that have waited longest.
func (w *workspace) hold(line splitLine) {
	w.everHeld++
	w.splitLines = append(w.splitLines, line)
	size := 0
	for _, l := range w.splitLines {
		size += len(l.text)
	}
	for size > linesize.Max || len(w.splitLines) > maxSplitLines {
		size -= len(w.splitLines[0].text)
		w.splitLines, w.skipped = slices.Delete(w.splitLines, 0, 1), append(w.skipped, Malformed)
	}
}

// End is Flush for the end of a log. Skipped then tells of each split line that was never finished.
func (p *Parser) End(records []Record) []Record {
	records = p.Flush(records)
	for range p.splitLines {
		p.skipped = append(p.skipped, Malformed)
	}
	p.splitLines = nil
	return records
}
