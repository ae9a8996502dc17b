package summary

import (
	"slices"

	"github.com/keyheat/keyheat/internal/base/stored"
)

// A row's first names are stored with it. The others, its operation and its route, describe what kind of request
// it is. They have a section of their own, so that a release which does not know them can still read the rest.
const inlineNames = 6

// namesOf returns a row's names, which point into the sample's text.
func (s *sample) namesOf(r *row) (all names) {
	text := s.text[r.textAt:]
	for i, length := range r.lengths {
		all[i], text = text[:length], text[length:]
	}
	return all
}

func (r *row) isDescribed() bool { return slices.Max(r.lengths[inlineNames:]) > 0 }

// sealDescriptions returns no section if no row has one.
func (s *sample) sealDescriptions() []stored.Section {
	if !slices.ContainsFunc(s.rows, func(r row) bool { return r.isDescribed() }) {
		return nil
	}
	const typicalBytes = 8
	out := stored.Writer{Data: make([]byte, 0, typicalBytes*len(s.rows))}
	for i := range s.rows {
		all := s.namesOf(&s.rows[i])
		for _, name := range all[inlineNames:] {
			out.Bytes(name)
		}
	}
	return []stored.Section{{Tag: descriptionsSection, Data: out.Data}}
}

// readDescriptions lays the text out afresh, since each row's names must lie end to end.
func (s *sample) readDescriptions(data []byte) (whole bool) {
	in := stored.NewReader(data)
	described := sample{text: s.spareText[:0]}
	for i := range s.rows {
		all := s.namesOf(&s.rows[i])
		for j := inlineNames; j < nameCount; j++ {
			all[j] = in.Bytes()
		}
		described.name(&s.rows[i], &all)
	}
	s.text, s.spareText = described.text, s.text
	return in.Done()
}
