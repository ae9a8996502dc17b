package sketch

import (
	"encoding/binary"
	"slices"

	"github.com/axiomhq/hyperloglog"
	"github.com/zeebo/xxh3"
)

const (
	distinctPrecision = 12
	// Up to here plain hashes are smaller than the registers, and exact.
	maxPlainHashes = 256

	plainForm, denseForm = 0, 1
)

// Distinct counts distinct keys in 6 KiB, by HyperLogLog with a standard error
// of 1.6%. The zero value is empty.
type Distinct struct {
	hashes  []uint64
	dense   *hyperloglog.Sketch
	isDense bool
}

// Add counts a key. It does not allocate once the sketch has grown to its size.
func (d *Distinct) Add(key []byte) { d.add(xxh3.Hash(key)) }

// AddKey is Add for a key that has been hashed.
func (d *Distinct) AddKey(key Key) { d.add(key.hash) }

func (d *Distinct) add(hash uint64) {
	if !d.isDense && len(d.hashes) < maxPlainHashes {
		d.hashes = append(d.hashes, hash)
		return
	}
	if !d.isDense {
		d.densify()
	}
	d.dense.InsertHash(hash)
}

func (d *Distinct) densify() {
	if d.dense == nil {
		d.dense, _ = hyperloglog.NewSketch(distinctPrecision, false) // the precision is valid
	}
	d.dense.Reset()
	for _, hash := range d.hashes {
		d.dense.InsertHash(hash)
	}
	d.hashes, d.isDense = d.hashes[:0], true
}

// Estimate returns the number of distinct keys.
func (d *Distinct) Estimate() uint64 {
	if d.isDense {
		return d.dense.Estimate()
	}
	slices.Sort(d.hashes)
	d.hashes = slices.Compact(d.hashes)
	return uint64(len(d.hashes))
}

// Merge adds other to d.
func (d *Distinct) Merge(other *Distinct) {
	for _, hash := range other.hashes {
		d.add(hash)
	}
	if other.isDense {
		if !d.isDense {
			d.densify()
		}
		_ = d.dense.Merge(other.dense) // every Distinct has the same precision
	}
}

// Reset empties the sketch and keeps its memory.
func (d *Distinct) Reset() { d.hashes, d.isDense = d.hashes[:0], false }

// AppendBinary implements [encoding.BinaryAppender]. It never fails.
func (d *Distinct) AppendBinary(b []byte) ([]byte, error) {
	if d.isDense {
		return d.dense.AppendBinary(append(b, encodingVersion, denseForm))
	}
	b = append(b, encodingVersion, plainForm)
	for _, hash := range d.hashes {
		b = binary.LittleEndian.AppendUint64(b, hash)
	}
	return b, nil
}

// UnmarshalBinary implements [encoding.BinaryUnmarshaler]. After an error the sketch is empty.
func (d *Distinct) UnmarshalBinary(data []byte) error {
	d.Reset()
	data, err := body(data)
	switch {
	case err != nil:
		return err
	case len(data)%8 == 1 && data[0] == plainForm:
		for hash := range slices.Chunk(data[1:], 8) {
			d.add(binary.LittleEndian.Uint64(hash))
		}
		return nil
	case len(data) < 5 || data[0] != denseForm || data[2] != distinctPrecision || data[4] != 0:
		return errCorrupt // the library would take another precision, or its sparse form
	}
	dense := new(hyperloglog.Sketch)
	if dense.UnmarshalBinary(data[1:]) != nil {
		return errCorrupt
	}
	d.dense, d.isDense = dense, true
	return nil
}
