package verdict

import (
	"slices"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/detect/baseline"
	"github.com/keyheat/keyheat/internal/explain/evidence"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// MaxPlaces is how many partitions are examined in one window, and how many places one incident accounts for.
const MaxPlaces = 64

// A Finding is one verdict in one window. It is never changed once it is made.
type Finding struct {
	evidence.Case

	// Opens says that its harm is enough for a new incident. Otherwise it only keeps one open.
	Opens bool
	// Exact says that it rests on one key's or one cache's own counts, and needs no second look.
	Exact bool
	Began int64
	// FedSince is set if only the feed shows the harm, to the start of the time that its sample covers.
	FedSince int64
	Places   []reading.Place

	// Subject is the key, or else the place. A group that hurts only itself is its own subject.
	Subject  reading.Ref
	Culprits []reading.Ref // every name of what is to blame, the chief one first
	Within   []reading.Ref // the groups that hold nearly all of its key's requests
	Family   reading.Subject
}

// identify gives a finding the names by which an incident follows it.
func (f *Finding) identify(r *reading.Reading) {
	for _, name := range f.Names {
		f.Culprits = append(f.Culprits, name.Ref())
		if halves := name.Halves(); len(halves) > 1 {
			f.Culprits = append(f.Culprits, halves[0].Ref(), halves[1].Ref())
		}
	}
	switch {
	case f.Key != nil, f.Hurts == alert.HurtsItself:
		f.Subject = f.Culprits[0]
	case f.AtOrigin():
		f.Subject = baseline.Misses
	case f.Kind == alert.HotPartition, f.Objective != nil:
		f.Subject = reading.Ref(f.Place)
	default:
		f.Subject = reading.Ref(f.Kind)
	}
	if f.Key == nil {
		return
	}
	var rows []*reading.Row
	for one := range f.Span.Rows(reading.WholeSource) {
		if one.Key == f.Key.Name {
			rows = append(rows, one)
		}
	}
	if len(rows) == 0 {
		rows = append(rows, r.RowOf(f.Key.Name))
	}
	f.Family = rows[0].WidestFamily()
	for field := reading.Command; field <= reading.Op; field++ {
		group := rows[0].Subject(field)
		if group.ID != 0 && float64(len(slices.DeleteFunc(slices.Clone(rows), group.Has))) <= (1-baseline.WhollyShare)*float64(len(rows)) {
			f.Within = append(f.Within, group.Ref())
		}
	}
}

// Clarity orders the verdicts that one cause can pass through, by how exactly they name it.
type Clarity int

// The clarities, the vaguest first.
const (
	NodeAtFault Clarity = iota
	LoadAtFault
	GroupNamed // or a kind of miss
	KeyNamed
	Stampeding
)

// Clarity says how exactly the finding names its cause.
func (f *Finding) Clarity() Clarity { return ClarityOf(f.Kind, f.Fault) }

// ClarityOf is Clarity for a stored verdict. One with no fault has a culprit.
func ClarityOf(kind alert.Kind, fault alert.Fault) Clarity {
	switch {
	case kind == alert.Stampede:
		return Stampeding
	case kind == alert.HotKey:
		return KeyNamed
	case kind == alert.MassExpiry, kind == alert.MissFlood, fault == "":
		return GroupNamed
	case fault == alert.FaultLoad:
		return LoadAtFault
	}
	return NodeAtFault
}
