package ingest

import (
	"slices"
	"strings"
)

// columns are the named places of a text format.
type columns struct {
	names    []string
	bindings []*binding
	bound    []boundColumn
}

// A boundColumn repeats what fill needs of its binding, to save a load for each cell.
type boundColumn struct {
	index   int
	binding *binding
	oneRole bool
}

func newColumns(names string, table []source, s *settings) columns {
	list := strings.Fields(names)
	c := columns{names: list, bindings: newMapping(table, s).columns(list)}
	for i, b := range c.bindings {
		if b != nil {
			c.bound = append(c.bound, boundColumn{i, b, b.next == nil})
		}
	}
	return c
}

func (c *columns) columnNames() []string { return c.names }

// fill starts a row from cells in the order of the names. Any beyond them are ignored.
func (c *columns) fill(p *Parser, cells [][]byte) {
	p.row.reset()
	for _, column := range c.bound {
		switch i, b := column.index, column.binding; {
		case i >= len(cells):
		case column.oneRole && len(cells[i]) > 1:
			p.row.put(b, cells[i]) // of two columns for one role, the later is the better
		default:
			p.row.set(b, cells[i])
		}
	}
}

// httpTable has the column names that the text formats of HTTP servers share.
func httpTable(more ...source) []source {
	return slices.Concat([]source{
		{role: roleKey, names: "request", unit: asRequest},
		{role: roleTime, names: "time"},
		{role: roleStatus, names: "status"},
		{role: roleBytes, names: "bytes"},
	}, more)
}

// A wordReader reads a format whose columns are words apart by spaces.
type wordReader struct {
	columns
	cells      [][]byte
	hostOfSome bool // only some of its requests show their host
	// split appends a line's cells. It fails if the line is not of its format.
	split func(p *Parser, cells [][]byte, line []byte) ([][]byte, error)
}

func (r *wordReader) read(p *Parser, line []byte, records []Record) (_ []Record, err error) {
	if line[0] == '{' {
		return records, Malformed
	}
	if r.cells, err = r.split(p, r.cells[:0], line); err != nil {
		return records, err
	}
	if r.fill(p, r.cells); r.hostOfSome {
		p.row.named |= roleTenant.bit()
	}
	return buildRequest(p, records)
}

// maxWords is above the number of columns in any wordReader's format.
const maxWords = 32

// buildRequest is build for a format whose lines all have a place for the request.
func buildRequest(p *Parser, records []Record) ([]Record, error) {
	if p.row.named.has(roleKey) && !p.row.filled.has(roleKey) {
		return records, NotRequest
	}
	return p.build(records)
}
