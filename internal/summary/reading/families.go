package reading

import (
	"maps"
	"math/bits"
	"strings"

	"github.com/zeebo/xxh3"
)

const (
	// manyNames is how many of a position's 64 bits some 32 different names set.
	manyNames    = 25
	maxPositions = 4096
	// maxParts is how many parts of a key are looked at.
	maxParts       = 16
	partSeparators = "/:#|.?=&"
)

// Families learns which positions in a key vary, from how many names each has had. So a slug needs no pattern.
type Families struct {
	// Names has a bit for each name seen at a position, by the hash of what comes before that.
	Names map[uint64]uint64 `json:"names,omitempty"`
	// Varying counts the positions that have come to vary. A key's family changes only when this does.
	Varying int64 `json:"varying,omitempty"`
}

// Learn notes the names in a sample's keys.
func (f *Families) Learn(s *Sample) {
	if f.Names == nil {
		f.Names = map[uint64]uint64{}
	}
	for i := range s.Rows {
		if one := &s.Rows[i]; !one.declared {
			f.walk(one.shape, f.note)
		}
	}
	if len(f.Names) >= maxPositions {
		maps.DeleteFunc(f.Names, func(_, names uint64) bool { return !varies(names) })
	}
}

func varies(names uint64) bool { return bits.OnesCount64(names) >= manyNames }

func (f *Families) note(position uint64, name string) {
	names, known := f.Names[position]
	more := names | 1<<(xxh3.HashString(name)%64)
	if more == names || (!known && len(f.Names) >= maxPositions) {
		return
	}
	if f.Names[position] = more; varies(more) {
		f.Varying++
	}
}

// walk returns a key's shape with a * at each position that varies, and shows fixed the names at the others.
// The first of several parts never varies: scanners alone would make it.
func (f *Families) walk(shape string, fixed func(position uint64, name string)) string {
	var family []byte // nil while it is the same as the shape
	var position uint64
	at := len(shape) - len(strings.TrimLeft(shape, partSeparators))
	for part := 0; at < len(shape) && part < maxParts; part++ {
		end := len(shape)
		if i := strings.IndexAny(shape[at:], partSeparators); i >= 0 {
			end = at + i
		}
		name, next := shape[at:end], min(end+1, len(shape))
		switch {
		case name == "*", part == 0 && end < len(shape):
		case varies(f.Names[position]):
			if family == nil {
				family = []byte(shape[:at])
			}
			name = "*"
		case fixed != nil:
			fixed(position, name)
		}
		if family != nil {
			family = append(append(family, name...), shape[end:next]...)
		}
		position, at = xxh3.HashStringSeed(name, position+uint64(shape[next-1])*uint64(next-end)), next
	}
	if family == nil {
		return shape
	}
	return string(family) + shape[at:]
}
