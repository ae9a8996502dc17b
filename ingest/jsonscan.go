package ingest

import (
	"bytes"
	"strconv"

	"github.com/keyheat/keyheat/internal/base/jsontext"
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
	leadPattern
	lead        []byte
	next, other *member // the last two members that followed this one
	binding     *binding
	inside      *scope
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
	if depth >= jsontext.MaxNesting {
		return jsontext.TooDeep
	}
	for last := &in.start; ; {
		i, last = p.row.fillAsExpected(text, i, last)
		if i < len(text) && text[i] == '}' {
			return i + 1
		}
		if last, i = s.nextMember(text, i, in, last); last == nil {
			return i
		}
		if i = s.value(p, text, i, last.binding, last.inside, depth+1); i < 0 {
			return i
		}
	}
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
	if at = jsontext.SkipSpace(text, at); at < len(text) && text[at] == '}' {
		return nil, at + 1
	}
	if !first {
		if at == len(text) || text[at] != ',' {
			return nil, jsontext.Invalid
		}
		at = jsontext.SkipSpace(text, at+1)
	}
	name, end := jsontext.ReadName(text, at)
	if end < 0 {
		return nil, jsontext.Invalid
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
		m = &member{leadPattern: patternOf(lead), lead: bytes.Clone(lead)}
		in.byLead[string(lead)] = m
	}
	s.path = jsontext.AppendUnescaped(append(s.path[:0], in.prefix...), name)
	m.binding, m.inside = s.mapping[string(s.path)], nil
	if len(s.path) > 0 {
		m.inside = s.scopes[string(s.path)]
	}
	return m
}

func (s *scanner) value(p *Parser, text []byte, i int, b *binding, inside *scope, depth int) (end int) {
	if i = jsontext.SkipSpace(text, i); i == len(text) {
		return jsontext.Invalid
	}
	switch text[i] {
	case '"':
		end, escaped := jsontext.SkipString(text, i+1)
		if end > 0 && escaped && b != nil {
			p.row.set(b, p.unescape(text[i+1:end-1]))
		} else if end > 0 {
			p.row.set(b, text[i+1:end-1])
		}
		return end
	case '{', '[':
		return s.container(p, text, i, b, inside, depth)
	}
	if end = jsontext.SkipLiteral(text, i); end > 0 && text[i] == 'n' {
		p.row.set(b, nil)
	} else if end > 0 {
		p.row.set(b, text[i:end])
	}
	return end
}

func (s *scanner) container(p *Parser, text []byte, i int, b *binding, inside *scope, depth int) (end int) {
	switch {
	case inside == nil:
		end = jsontext.SkipValue(text, i, depth)
	case text[i] == '{':
		end = s.object(p, text, i, inside, depth)
	default:
		index := int64(0)
		end = jsontext.EachValue(text, i, depth, func(_ []byte, at int) int {
			s.path = strconv.AppendInt(append(s.path[:0], inside.prefix...), index, 10)
			index++
			return s.value(p, text, at, s.mapping[string(s.path)], s.scopes[string(s.path)], depth+1)
		})
	}
	// An object is no name. As any other role's value it is read, or refused.
	if end > 0 && b != nil && (b.role != roleKey || b.unit == asItem) && !b.role.isLabel() {
		p.row.set(b, text[i:end])
	}
	return end
}
