package ingest

import (
	"math/bits"
)

// A row holds one line's values by role, as text. Every format fills a row, and
// build alone gives it meaning.
type row struct {
	cells  [numRoles]cell
	filled roles // the cells that hold a value; the others are stale
	named  roles // filled, and those that were there but empty
}

type cell struct {
	text []byte
	by   *binding
}

func (r *row) reset() { r.filled, r.named = 0, 0 }

// set offers text to each role of a name. Logs write "-" for no value.
func (r *row) set(b *binding, text []byte) {
	for ; b != nil; b = b.next {
		bit, c := b.role.bit(), &r.cells[b.role]
		r.named |= bit
		if len(text) <= 1 && (len(text) == 0 || text[0] == '-' && (b.role != roleKey || b.unit != plain)) {
			continue
		}
		if r.filled&bit == 0 || b.rank <= c.by.rank {
			r.put(b, text)
		}
	}
}

// put is set for one role, and a text that is known to win.
func (r *row) put(b *binding, text []byte) {
	r.cells[b.role] = cell{text, b}
	r.filled |= b.role.bit()
	r.named |= b.role.bit()
}

// text is nil for a role that the row lacks.
func (r *row) text(which role) []byte {
	if !r.filled.has(which) {
		return nil
	}
	return r.cells[which].text
}

// fillFrom takes from defaults what the row lacks.
func (r *row) fillFrom(defaults *row) {
	for lacking := defaults.filled &^ r.filled; lacking != 0; lacking &= lacking - 1 {
		i := bits.TrailingZeros64(uint64(lacking))
		r.cells[i] = defaults.cells[i]
	}
	r.filled |= defaults.filled
	r.named |= defaults.named
}

func (r *row) saysRest() bool {
	if !r.filled.has(roleRest) {
		return false
	}
	yes, _ := parseFlag(r.cells[roleRest].text)
	return yes
}

// build appends the record that the parser's row describes.
func (p *Parser) build(records []Record) ([]Record, error) {
	rest := !p.row.filled.has(roleKey)
	if rest && !p.row.saysRest() {
		return records, NoKey
	}
	if p.defaults.named != 0 {
		p.row.fillFrom(&p.defaults)
	}
	n := len(records)
	records = append(records, Record{})
	record := &records[n]
	record.Rest = rest
	err := p.readNames(record)
	if err == nil {
		err = p.readAmounts(record)
	}
	if err == nil {
		err = p.readOutcome(record)
	}
	if err == nil && p.row.filled.has(roleTime) {
		err = p.readTime(record)
	}
	if err != nil {
		return records[:n], err
	}
	p.matched |= p.row.named
	return records, nil
}

// refuse notes which value is at fault, unless its name was only a guess, or it stands for no value.
func (p *Parser) refuse(r role, why Reason) error {
	by := p.row.cells[r].by
	if by.guess || why == BadValue && isPlaceholder(p.row.cells[r].text) {
		return nil
	}
	p.clues.culprit = by
	return why
}

func (p *Parser) readNames(record *Record) error {
	r := &p.row
	if r.filled.has(roleKey) {
		record.Key = r.cells[roleKey].text
		if r.cells[roleKey].by.unit != plain || r.filled.has(roleQuery) {
			if err := p.readTarget(record); err != nil {
				return err
			}
		}
	}
	if r.filled.has(roleOp) {
		if op := &r.cells[roleOp]; !record.setVerb(op.text) && op.by.unit == asMethod {
			record.setMethod(op.text)
		} else if record.Op == nil && r.serviceNamesOp() {
			record.Op = unknownVerb(op.text)
		}
	}
	if len(record.Key) > 0 && record.Key[0] == '/' && (record.Write || record.Op == nil || r.filled.has(roleGRPCStatus)) {
		p.readCall(record)
	}
	if r.filled&(roleOpName.bit()|roleRoute.bit()|roleHost.bit()) != 0 {
		r.readDescription(record)
		p.readHost(record)
	}
	if r.filled.has(rolePartition) {
		record.Partition = r.cells[rolePartition].text
		record.Has |= FieldPartition
		if r.cells[rolePartition].by.chosen() {
			if record.Partition = r.serverAtFault(); record.Partition == nil {
				record.Has &^= FieldPartition
			}
		}
	}
	if r.filled.has(roleTenant) {
		record.Tenant = r.cells[roleTenant].text
		record.Has |= FieldTenant
	}
	if r.filled.has(roleClient) {
		record.Client = r.cells[roleClient].text
		record.Has |= FieldClient
	}
	if r.filled.has(roleVersion) {
		record.Version = r.cells[roleVersion].text
		record.Has |= FieldVersion
	}
	if len(record.Key) > MaxKeyBytes ||
		max(len(record.Partition), len(record.Tenant), len(record.Client), len(record.Version)) > MaxLabelBytes {
		return Oversized
	}
	if r.filled&callerRoles != 0 {
		return p.readCaller(record)
	}
	return nil
}

// serviceNamesOp is false for an HTTP log's method, in which any visitor can write anything.
func (r *row) serviceNamesOp() bool {
	return r.cells[roleOp].by.chosen() || !r.filled.has(roleKey) || r.cells[roleKey].by.unit == plain
}

// readDescription reads the names that say what kind of request a record is. A bad one costs only itself.
func (r *row) readDescription(record *Record) {
	if r.filled.has(roleOpName) {
		record.Op = opNameIn(r.cells[roleOpName].text)
	}
	if route := r.cells[roleRoute].text; r.filled.has(roleRoute) && len(route) <= MaxRouteBytes {
		record.Route = route
	}
}
