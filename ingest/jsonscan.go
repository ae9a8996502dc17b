package ingest

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"
)

// Limits on what a scanner remembers. Past them it is slower, and still right.
const (
	maxMembers   = 1024
	maxLeadBytes = 128
)

// A scanner checks a JSON object and puts its mapped values in a row.
//
// It is fast because logs repeat themselves. All that lies between two values,
// such as `,"key":`, is a member's lead, and each member remembers which came
// after it. A lead is remembered only once it has been checked in full, and only
// for its own object, so matching its bytes proves both syntax and name.
type scanner struct {
	mapping mapping
	scopes  map[string]*scope // by the path of each object or array that holds a mapped value
	members int
	path    []byte
}

// A scope is an object or array at one path.
type scope struct {
	prefix string // its path and a dot
	start  member // stands before the first member
	byLead map[string]*member
	spare  member // stands for any member that is not remembered
}

type member struct {
	words, masks [2]uint64 // the first 16 bytes of the lead
	lead         []byte
	next, other  *member // the last two members that followed this one
	binding      *binding
	inside       *scope
}

func newScanner(m mapping) *scanner {
	s := &scanner{mapping: m, scopes: map[string]*scope{"": {byLead: map[string]*member{}}}}
	for path := range m {
		for i := 1; i < len(path); i++ {
			if path[i] == '.' {
				s.scopes[path[:i]] = &scope{prefix: path[:i+1], byLead: map[string]*member{}}
			}
		}
	}
	return s
}

// leads reports whether text starts with the member's lead.
func (m *member) leads(text []byte) bool {
	return m != nil && bytes.HasPrefix(text, m.lead)
}

// object scans the object that opens at i.
func (s *scanner) object(p *Parser, text []byte, i int, in *scope, depth int) int {
	if depth >= MaxNesting {
		return tooDeep
	}
	for last := &in.start; ; {
		m, rest := last.next, text[i:]
		if m != nil && len(rest) > 8 && len(m.lead) <= 16 &&
			binary.LittleEndian.Uint64(rest)&m.masks[0] == m.words[0] &&
			wordAt(rest, 8)&m.masks[1] == m.words[1] {
			i += len(m.lead)
		} else if len(rest) > 0 && rest[0] == '}' {
			return i + 1
		} else if m, i = s.nextMember(text, i, in, last); m == nil {
			return i
		}
		last = m

		// Most values are strings without escapes, or plain numbers, and need no call.
		var end int
		start, next := i, invalid
		if i < len(text) && text[i] == '"' {
			for start, end = i+1, i+1; end < len(text); end += 8 {
				if marks := special(wordAt(text, end)); marks != 0 {
					end += bits.TrailingZeros64(marks) >> 3
					break
				}
			}
			if end < len(text) && text[end] == '"' {
				next = end + 1
			}
		} else if end = skipPlainNumber(text, i); end > i {
			next = end
		}
		switch b := m.binding; {
		case next == invalid:
			if next = s.value(p, text, i, b, m.inside, depth+1); next < 0 {
				return next
			}
		case b == nil:
		case b.next == nil && end-start > 1 && !p.row.filled.has(b.role):
			p.row.put(b, text[start:end])
		default:
			p.row.set(b, text[start:end])
		}
		i = next
	}
}

// wordAt returns the eight bytes at i, with zeros for those past the end. No
// lead or string holds a zero, so both stop there. A very short text is all zeros.
func wordAt(text []byte, i int) uint64 {
	if over := i + 8 - len(text); over > 0 {
		if len(text) < 8 {
			return 0
		}
		return binary.LittleEndian.Uint64(text[len(text)-8:]) >> (8 * uint(over) & 63)
	}
	return binary.LittleEndian.Uint64(text[i:])
}

// skipPlainNumber skips a number such as 12 or 0.5, and returns i at any other value.
func skipPlainNumber(text []byte, i int) int {
	end := i
	for end < len(text) && isDigit(text[end]) {
		end++
	}
	if end == i || text[i] == '0' && end > i+1 {
		return i
	}
	if end+1 < len(text) && text[end] == '.' && isDigit(text[end+1]) {
		end += 2
		for end < len(text) && isDigit(text[end]) {
			end++
		}
	}
	if end == len(text) || text[end]|0x20 == 'e' {
		return i
	}
	return end
}

// nextMember reads the lead at i. At the object's end or on an error it returns
// nil, with the result of the scan.
func (s *scanner) nextMember(text []byte, i int, in *scope, last *member) (*member, int) {
	if last.next.leads(text[i:]) {
		return last.next, i + len(last.next.lead)
	}
	if last.other.leads(text[i:]) {
		return last.other, i + len(last.other.lead)
	}
	first := last == &in.start
	at := i
	if first {
		at++
	}
	if at = skipSpace(text, at); at < len(text) && text[at] == '}' {
		return nil, at + 1
	}
	if !first {
		if at == len(text) || text[at] != ',' {
			return nil, invalid
		}
		at = skipSpace(text, at+1)
	}
	name, end := readName(text, at)
	if end < 0 {
		return nil, invalid
	}
	m := in.byLead[string(text[i:end])]
	if m == nil {
		m = s.learn(in, text[i:end], name)
	}
	if m != &in.spare {
		last.next, last.other = m, last.next
	}
	return m, end
}

func (s *scanner) learn(in *scope, lead, name []byte) *member {
	m := &in.spare
	if s.members < maxMembers && len(lead) <= maxLeadBytes {
		s.members++
		m = &member{lead: bytes.Clone(lead)}
		for i, c := range lead[:min(len(lead), 16)] {
			m.words[i/8] |= uint64(c) << (i % 8 * 8)
			m.masks[i/8] |= 0xff << (i % 8 * 8)
		}
		in.byLead[string(lead)] = m
	}
	s.path = appendUnescaped(append(s.path[:0], in.prefix...), name)
	m.binding, m.inside = s.mapping[string(s.path)], nil
	if len(s.path) > 0 {
		m.inside = s.scopes[string(s.path)]
	}
	return m
}

func (s *scanner) value(p *Parser, text []byte, i int, b *binding, inside *scope, depth int) (end int) {
	if i = skipSpace(text, i); i == len(text) {
		return invalid
	}
	switch text[i] {
	case '"':
		end, escaped := skipString(text, i+1)
		if end > 0 && escaped && b != nil {
			start := len(p.buffer)
			p.buffer = appendUnescaped(p.buffer, text[i+1:end-1])
			p.row.set(b, p.buffer[start:])
		} else if end > 0 {
			p.row.set(b, text[i+1:end-1])
		}
		return end
	case '{', '[':
		return s.container(p, text, i, b, inside, depth)
	}
	if end = skipLiteral(text, i); end > 0 && text[i] == 'n' {
		p.row.set(b, nil)
	} else if end > 0 {
		p.row.set(b, text[i:end])
	}
	return end
}

func (s *scanner) container(p *Parser, text []byte, i int, b *binding, inside *scope, depth int) (end int) {
	switch {
	case inside == nil:
		end = skipValue(text, i, depth)
	case text[i] == '{':
		end = s.object(p, text, i, inside, depth)
	default:
		index := int64(0)
		end = eachValue(text, i, depth, func(_ []byte, at int) int {
			s.path = strconv.AppendInt(append(s.path[:0], inside.prefix...), index, 10)
			index++
			return s.value(p, text, at, s.mapping[string(s.path)], s.scopes[string(s.path)], depth+1)
		})
	}
	// An object is no name. As any other role's value it is read, or refused.
	if end > 0 && b != nil && b.role != roleKey && !b.role.isLabel() {
		p.row.set(b, text[i:end])
	}
	return end
}
