package ingest

import (
	"math"

	"github.com/keyheat/keyheat/internal/base/action"
	"github.com/keyheat/keyheat/internal/base/digits"
)

// sumRoles are what only a store's own figures, or a record that was summed, has.
const sumRoles roles = 1<<roleCost | 1<<roleTotalCost | 1<<roleSpan | 1<<roleAbsorbed

func (p *Parser) readAmounts(record *Record) error {
	r := &p.row
	record.Count = 1
	if r.filled.has(roleTotalCost) {
		if _, ok := p.amount(roleTotalCost); ok {
			record.Count = 0
		}
	}
	if r.filled.has(roleCount) {
		least := float64(record.Count)
		count, ok := p.number(r.cells[roleCount].text)
		if ok && least <= count && count <= MaxCount && count == math.Trunc(count) {
			record.Count = uint64(count)
		} else if err := p.refuse(roleCount, BadValue); err != nil {
			return err
		}
	}
	times := float64(max(record.Count, 1))
	if r.filled.has(roleBytes) {
		if size, ok := p.size(&r.cells[roleBytes]); ok && size*times <= MaxBytes {
			record.Bytes = uint64(int64(size + 0.5))
			record.Has |= FieldBytes
		} else if err := p.refuse(roleBytes, BadValue); err != nil {
			return err
		}
	}
	if r.filled.has(roleLatency) {
		if ms, ok := p.latency(&r.cells[roleLatency]); ok {
			record.LatencyMS = ms
			record.Has |= FieldLatency
		} else if err := p.refuseLatency(); err != nil {
			return err
		}
	}
	if r.filled.has(roleUnits) {
		if units, ok := p.number(r.cells[roleUnits].text); ok && units*times <= MaxBytes {
			record.Units = units
			record.Has |= FieldUnits
		} else if err := p.refuse(roleUnits, BadValue); err != nil {
			return err
		}
	}
	if r.filled&sumRoles != 0 {
		return p.readSums(record)
	}
	return nil
}

// refuseLatency passes over the -1 that many proxies log for a request that reached no server.
func (p *Parser) refuseLatency() error {
	if text := string(p.row.cells[roleLatency].text); text == "-1" || text == "-1.0" {
		return nil
	}
	return p.refuse(roleLatency, BadValue)
}

// readSums needs the count. A total cost is shared among the requests that reached the store.
func (p *Parser) readSums(record *Record) error {
	r := &p.row
	if r.filled.has(roleAbsorbed) {
		absorbed, ok := p.amount(roleAbsorbed)
		if ok && absorbed <= float64(record.Count) && absorbed == math.Trunc(absorbed) {
			record.Absorbed = uint64(absorbed)
		} else if err := p.refuseAmount(roleAbsorbed); err != nil {
			return err
		}
	}
	if record.Absorbed > 0 && r.filled.has(roleRemedy) {
		record.Remedy = action.Named(r.cells[roleRemedy].text)
	}
	for _, which := range [...]role{roleSpan, roleCost, roleTotalCost} {
		if !r.filled.has(which) {
			continue
		}
		ms, ok := p.amount(which)
		switch {
		case !ok:
			if err := p.refuseAmount(which); err != nil {
				return err
			}
		case which == roleSpan:
			record.SpanMS = ms
		case which == roleCost:
			record.CostMS = ms
			record.Has |= FieldCost
		default:
			record.CostMS = ms / float64(max(record.Count-record.Absorbed, 1))
			record.Has |= FieldCost
		}
	}
	return nil
}

// refuseAmount is refuse, and remembers what looks like a number but is passed over, as 1,300.5 is.
func (p *Parser) refuseAmount(which role) error {
	c := &p.row.cells[which]
	if c.by.guess && (digits.Is(c.text[0]) || c.text[0] == '-') {
		p.ignored |= which.bit()
	}
	return p.refuse(which, BadValue)
}

// amount reads one of sumRoles, if the row has it. A word under a guessed name
// is passed over before it is parsed, since a failed parse allocates.
func (p *Parser) amount(which role) (float64, bool) {
	c := &p.row.cells[which]
	switch {
	case !p.row.filled.has(which), c.by.guess && !digits.Is(c.text[0]):
		return 0, false
	case which == roleAbsorbed:
		return p.number(c.text)
	}
	return p.latency(c)
}
