package ingest

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/keyheat/keyheat/internal/base/digits"
)

// A look-up waits for the write that it may belong to for this long, and behind this many others.
const longestLookupWait, maxLookupsHeld = 100 * time.Millisecond, 64

// A memcachedReader reads the output of `watch fetchers mutations deletions`.
//
// memcached looks a key up before it stores or deletes it, and logs that as it logs a client's
// get. So with Config.Lookahead, each look-up waits for the next line from its connection.
type memcachedReader struct {
	columns
	held  []memcachedEvent // oldest first
	spare [][]byte         // the lines of those that have gone
}

type memcachedEvent struct {
	line                                             []byte
	at, kind, command, key, status, size, connection []byte
	internal                                         bool  // a look-up that a write began with
	micros                                           int64 // 0 if its time is bad
}

func newMemcachedReader(s *settings) reader {
	return &memcachedReader{columns: newColumns("ts key op cache size", []source{
		{role: roleTime, names: "ts", unit: micros}, {role: roleKey, names: "key"}, {role: roleOp, names: "op"},
		{role: roleCache, names: "cache"}, {role: roleBytes, names: "size", guess: true},
	}, s)}
}

func parseMemcachedEvent(line []byte) memcachedEvent {
	e := memcachedEvent{line: line}
	for pair := range bytes.SplitSeq(line, []byte(" ")) {
		switch name, value, _ := bytes.Cut(pair, []byte("=")); string(name) {
		case "ts":
			e.at = value
		case "type":
			e.kind = value
		case "cmd":
			e.command = value
		case "key":
			e.key = value
		case "status":
			e.status = value
		case "size":
			e.size = value
		case "cfd":
			e.connection = value
		}
	}
	// The fraction is a count without leading zeros: 1.5 is five microseconds past the second.
	second, fraction, _ := bytes.Cut(e.at, []byte("."))
	if digits.All(second) && digits.All(fraction) && len(second) <= 11 && len(fraction) <= 6 {
		whole, _ := digits.Leading(second)
		part, _ := digits.Leading(fraction)
		e.micros = int64(whole*1e6 + part)
	}
	return e
}

func (e *memcachedEvent) is(kind string) bool { return string(e.kind) == kind }

func (r *memcachedReader) read(p *Parser, line []byte, records []Record) ([]Record, error) {
	if string(line) == "OK" {
		return records, nil
	}
	if !bytes.HasPrefix(line, []byte("ts=")) || !bytes.Contains(line, []byte(" gid=")) {
		return records, Malformed
	}
	e := parseMemcachedEvent(line)
	if !e.is("item_get") && !e.is("item_store") && !e.is("deleted") {
		return records, NotRequest
	}
	own, err := r.build(p, &e, records)
	if err != nil || !p.Lookahead {
		return own, err
	}
	record := own[len(records)]
	r.markLookupOf(&e)
	records = r.release(p, records, func(held *memcachedEvent) bool {
		overdue := time.Duration(e.micros-held.micros).Abs()*time.Microsecond > longestLookupWait
		return held.internal || overdue || len(r.held) >= maxLookupsHeld || (!e.is("deleted") && bytes.Equal(held.connection, e.connection))
	})
	if !e.is("item_get") || len(line) > MaxLabelBytes {
		return append(records, record), nil
	}
	r.hold(line)
	p.everHeld++
	return records, nil
}

// markLookupOf finds the look-up that a write began with. A deletion names no connection.
func (r *memcachedReader) markLookupOf(e *memcachedEvent) {
	for i, held := range slices.Backward(r.held) {
		stores := e.is("item_store") && bytes.Equal(held.connection, e.connection)
		deletes := e.is("deleted") && string(held.status) == "found"
		if (stores || deletes) && bytes.Equal(held.key, e.key) {
			r.held[i].internal = true
			return
		}
	}
}

func (r *memcachedReader) hold(line []byte) {
	var own []byte
	if n := len(r.spare); n > 0 {
		own, r.spare = r.spare[n-1], r.spare[:n-1]
	}
	r.held = append(r.held, parseMemcachedEvent(append(own[:0], line...)))
}

func (r *memcachedReader) remove(i int) {
	r.spare = append(r.spare, r.held[i].line)
	r.held = slices.Delete(r.held, i, i+1)
}

func (r *memcachedReader) release(p *Parser, records []Record, due func(*memcachedEvent) bool) []Record {
	for i := 0; i < len(r.held); {
		if !due(&r.held[i]) {
			i++
			continue
		}
		e := parseMemcachedEvent(p.keep(r.held[i].line, nil))
		e.internal = r.held[i].internal
		r.remove(i)
		var err error
		records, err = r.build(p, &e, records)
		if why, failed := errors.AsType[Reason](err); failed {
			p.skipped = append(p.skipped, why)
		}
	}
	return records
}

func (r *memcachedReader) flush(p *Parser, records []Record) []Record {
	return r.release(p, records, func(*memcachedEvent) bool { return true })
}

func (r *memcachedReader) build(p *Parser, e *memcachedEvent, records []Record) ([]Record, error) {
	op, status := p.join(nil, 'r', nil), e.status
	if !e.is("item_get") {
		op, status = p.join(nil, 'w', nil), nil
	}
	size := e.size
	if e.internal {
		status, size = nil, nil
	}
	at := p.join(e.at, '?', nil) // for the clock to refuse
	if e.micros != 0 {
		start := len(p.buffer)
		p.buffer = strconv.AppendInt(p.buffer, e.micros, 10)
		at = p.buffer[start:]
	}
	r.fill(p, [][]byte{at, p.unpercent(e.key), op, status, size})
	found, err := p.build(records)
	if err == nil {
		record := &found[len(records)]
		record.Internal = e.internal
		if p.choice(roleOp) == nil && p.choice(roleOpName) == nil {
			record.Op = e.opName()
		}
	}
	return found, err
}

// opName is empty for memcached's own look-up, which no client asked for.
func (e *memcachedEvent) opName() []byte {
	switch {
	case e.internal:
		return nil
	case e.is("item_get"):
		return e.kind[len("item_"):]
	}
	return opNameIn(e.command)
}
