package ingest

import (
	"bytes"

	"github.com/keyheat/keyheat/internal/base/rediscmd"
)

// A redisReader reads the output of MONITOR. Its records never point at a value.
//
// MONITOR shows both a script and each call that the script makes. The calls
// are counted and the script is not.
type redisReader struct {
	columns
	line    rediscmd.MonitorLine
	address *binding
}

func newRedisReader(s *settings) reader {
	return &redisReader{address: addressBinding("client", s), columns: newColumns("time db client key op", []source{
		{role: roleTime, names: "time", unit: seconds}, {role: roleKey, names: "key"}, {role: roleOp, names: "op"},
	}, s)}
}

func (r *redisReader) read(p *Parser, line []byte, records []Record) ([]Record, error) {
	if line = bytes.TrimPrefix(line, []byte("+")); string(line) == "OK" {
		return records, nil
	}
	l := &r.line
	if !l.Parse(line) {
		return records, Malformed
	}
	var w word
	command, arguments := rediscmd.Lookup(w.lower(l.Words[0])), l.Words[1:]
	before := len(records)
	keys, written := command.Keys(arguments)
	for i, key := range keys {
		if len(key) == 0 {
			continue
		}
		r.fill(p, [][]byte{l.Time, l.Database, l.Client, p.unquoteRedis(key), l.Words[0]})
		if !l.FromScript() {
			p.row.set(r.address, l.Client)
		}
		var err error
		if records, err = p.build(records); err != nil {
			return records[:before], err
		}
		records[len(records)-1].Write = i < written
	}
	if len(records) == before {
		return records, NotRequest
	}
	return records, nil
}

func (w *workspace) unquoteRedis(text []byte) []byte {
	if bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	start := len(w.buffer)
	w.buffer = rediscmd.AppendUnescaped(w.buffer, text)
	return w.buffer[start:]
}
