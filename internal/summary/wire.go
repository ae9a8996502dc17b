package summary

import (
	"encoding"
	"encoding/binary"
	"slices"
)

// A writer appends uvarints, and byte strings behind their length.
type writer struct{ data []byte }

func (w *writer) numbers(numbers ...uint64) {
	for _, n := range numbers {
		w.data = binary.AppendUvarint(w.data, n)
	}
}

func (w *writer) signed(n int64) { w.data = binary.AppendVarint(w.data, n) }

func (w *writer) flag(set bool) {
	if w.data = append(w.data, 0); set {
		w.data[len(w.data)-1] = 1
	}
}

func (w *writer) text(s string) { w.data = append(binary.AppendUvarint(w.data, uint64(len(s))), s...) }

func (w *writer) bytes(b []byte) { w.data = append(binary.AppendUvarint(w.data, uint64(len(b))), b...) }

func (w *writer) sketch(s encoding.BinaryAppender) {
	start := len(w.data)
	w.data, _ = s.AppendBinary(w.data) // no sketch fails to encode
	var length [binary.MaxVarintLen64]byte
	w.data = slices.Insert(w.data, start, binary.AppendUvarint(length[:0], uint64(len(w.data)-start))...)
}

// A reader undoes a writer. After a failure it returns zeros, so that callers check once.
type reader struct {
	data   []byte
	failed bool
}

func (r *reader) fail() { r.data, r.failed = nil, true }

func (r *reader) number() uint64 {
	n, size := binary.Uvarint(r.data)
	if size <= 0 {
		r.fail()
		return 0
	}
	r.data = r.data[size:]
	return n
}

func (r *reader) below(limit int) int {
	n := r.number()
	if n >= uint64(limit) {
		r.fail()
		return 0
	}
	return int(n)
}

// count reads a number of items, each of which takes at least a byte.
func (r *reader) count() int { return r.below(len(r.data)) }

func (r *reader) signed() int64 {
	zigzag := r.number()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

func (r *reader) flag() bool { return r.number() != 0 }

func (r *reader) text() string { return string(r.bytes()) }

func (r *reader) bytes() []byte {
	length := r.count()
	if length > len(r.data) {
		r.fail()
		return nil
	}
	b := r.data[:length:length]
	r.data = r.data[length:]
	return b
}

func (r *reader) sketch(into encoding.BinaryUnmarshaler) {
	if into.UnmarshalBinary(r.bytes()) != nil {
		r.fail()
	}
}

func (r *reader) done() bool { return !r.failed && len(r.data) == 0 }
