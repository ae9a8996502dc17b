package summary

import (
	"math"
	"math/bits"
	"slices"
	"unsafe"
)

// SampleRows is how many rows a sealed sample keeps. A window of no more records keeps them all.
const SampleRows = 1024

const (
	// Past this, a sample of long keys keeps fewer rows.
	sampleTextBytes = 256 << 10
	// A stratum keeps this many rows however rare it is, unless there are too many strata for that.
	leastStratumRows = 24
	// Every stratum takes a row, so with more than this some are joined.
	maxStrata = SampleRows * 3 / 4

	slownessOctaves = 24 // from 1/64 ms
	strataCount     = slownessOctaves * int(stratifying+1)
)

// A sample holds some of a window's records, each weighted by the requests that
// it stands for. Only records of one stratum stand for each other: those with the
// same outcome, and latencies within a factor of two. So a rare slow or failed
// request survives beside any number of ordinary ones, and each stratum's total is exact.
// Strata are joined only when one row of each would be too many rows or too much text.
type sample struct {
	rows   []row
	text   []byte
	strata []stratum // empty until the sample is first thinned
	grain  grain     // of the strata

	spareRows []row
	spareText []byte
}

type stratum struct {
	step    float64 // the weight at which a row is full
	open    int32   // the row that is being filled, from 1
	longest uint32  // the most text in one of its rows, when it was last thinned
}

// A grain says which strata are joined into one.
type grain struct {
	ignored     Flags
	octaveShift uint8
}

// grains go from the finest to the coarsest, which tells only outcomes apart.
var grains = [...]grain{{0, 0}, {hints, 0}, {hints, 1}, {hints, 2}, {hints, 3}, {hints, 5}}

// row is a Row whose names lie end to end in the sample's text.
type row struct {
	Facts
	textAt  uint32
	lengths [nameCount]uint32
}

const nameCount = 8

// names are a row's key, partition, tenant, client, version, caller, operation and route.
type names [nameCount][]byte

func (s *sample) stratumOf(f *Facts) *stratum {
	const firstExponent = 127 - 6 // of a float32 of 1/64
	octave := int(math.Float32bits(f.TimeMS())>>23) - firstExponent
	octave = min(max(octave, 0), slownessOctaves-1) >> s.grain.octaveShift
	flags := f.Flags & stratifying &^ s.grain.ignored
	return &s.strata[octave*int(stratifying+1)+int(flags)]
}

// place finds the row that will stand for a record. It returns nil if that row
// keeps the record that it has, and otherwise the row, which then needs its names.
func (s *sample) place(f *Facts) *row {
	if len(s.strata) == 0 {
		return s.appendRow(f)
	}
	stratum := s.stratumOf(f)
	if f.Weight >= stratum.step {
		return s.appendRow(f)
	}
	if stratum.open == 0 || s.rows[stratum.open-1].Weight >= stratum.step {
		stratum.open = int32(len(s.rows)) + 1
		return s.appendRow(f)
	}
	open := &s.rows[stratum.open-1]
	open.Weight += f.Weight
	if draw(f.At, open.Weight)*open.Weight >= f.Weight {
		return nil
	}
	weight := open.Weight
	open.Facts = *f
	open.Weight = weight
	return open
}

func (s *sample) appendRow(f *Facts) *row {
	s.rows = append(s.rows, row{Facts: *f})
	return &s.rows[len(s.rows)-1]
}

// draw returns a number from 0 to 1 that looks random. It depends on the input alone, so a refold repeats it.
func draw(at int64, weight float64) float64 {
	high, low := bits.Mul64(uint64(at)^0x9e3779b97f4a7c15, math.Float64bits(weight)^0xd1b54a32d192ed03)
	return float64(int64((high^low)*0x2545f4914f6cdd1d>>11)) / (1 << 53)
}

func (s *sample) name(r *row, given *names) {
	r.textAt = uint32(len(s.text))
	for i, name := range given {
		if r.lengths[i] = uint32(len(name)); len(name) > 0 {
			s.text = append(s.text, name...)
		}
	}
}

func (r *row) textBytes() (total uint32) {
	for _, length := range r.lengths {
		total += length
	}
	return total
}

// copyRow adds a row whose names are in text.
func (s *sample) copyRow(from *row, text []byte) {
	if to := s.place(&from.Facts); to != nil {
		to.textAt, to.lengths = uint32(len(s.text)), from.lengths
		s.text = append(s.text, text[from.textAt:][:from.textBytes()]...)
	}
}

// makeRoom thins a sample that has grown to twice its sealed size.
func (s *sample) makeRoom() {
	if len(s.rows) >= 2*SampleRows || len(s.text) >= 4*sampleTextBytes {
		s.thin(SampleRows)
	}
}

func (s *sample) merge(other *sample) {
	for i := range other.rows {
		s.copyRow(&other.rows[i], other.text)
		s.makeRoom()
	}
}

// shrink thins a sample that is past so many rows, or past the limit on text.
func (s *sample) shrink(rows int) {
	if len(s.rows) > rows || len(s.text) > sampleTextBytes {
		s.thin(rows)
	}
}

// thin leaves about so many rows, or as many as the limit on text allows.
func (s *sample) thin(rows int) {
	var textBytes int
	for i := range s.rows {
		textBytes += int(s.rows[i].textBytes())
	}
	s.setSteps(max(min(rows, len(s.rows)*sampleTextBytes/max(textBytes, 1)), 1))

	old, oldText := s.rows, s.text
	s.rows, s.text = s.spareRows[:0], s.spareText[:0]
	for i := range old {
		s.copyRow(&old[i], oldText)
	}
	s.spareRows, s.spareText = old, oldText
}

// stratify leaves each stratum's whole weight as its step. It reports whether there is room for a row of each.
func (s *sample) stratify(g grain) bool {
	s.grain = g
	s.strata = slices.Grow(s.strata[:0], strataCount)[:strataCount]
	clear(s.strata)
	var used, textBytes int
	for i := range s.rows {
		r := &s.rows[i]
		stratum := s.stratumOf(&r.Facts)
		if stratum.step == 0 {
			used++
		}
		stratum.step += r.Weight
		longest := max(stratum.longest, r.textBytes())
		textBytes += int(longest - stratum.longest)
		stratum.longest = longest
	}
	return used <= maxStrata && textBytes <= sampleTextBytes
}

// setSteps takes the finest strata that fit, and shares out the rows by the square root of each one's weight.
func (s *sample) setSteps(rows int) {
	for _, g := range grains {
		if s.stratify(g) {
			break
		}
	}
	var used, roots float64
	for _, stratum := range s.strata {
		if stratum.step > 0 {
			used++
			roots += math.Sqrt(stratum.step)
		}
	}
	least := min(leastStratumRows, float64(rows)/(2*used))
	shared := float64(rows) - least*used
	for i := range s.strata {
		if weight := s.strata[i].step; weight > 0 {
			s.strata[i].step = weight / (least + shared*math.Sqrt(weight)/roots)
		}
	}
}

// view returns the rows, which share one copy of the text.
func (s *sample) view() []Row {
	text := string(s.text)
	rows := make([]Row, len(s.rows))
	for i := range s.rows {
		from, to := &s.rows[i], &rows[i]
		to.Facts = from.Facts
		rest := text[from.textAt:]
		for j, name := range [nameCount]*string{&to.Key, &to.Partition, &to.Tenant, &to.Client, &to.Version, &to.Caller, &to.Op, &to.Route} {
			*name, rest = rest[:from.lengths[j]], rest[from.lengths[j]:]
		}
	}
	return rows
}

func (s *sample) reset() { s.rows, s.text, s.strata = s.rows[:0], s.text[:0], s.strata[:0] }

func (s *sample) size() int {
	return (cap(s.rows)+cap(s.spareRows))*int(unsafe.Sizeof(row{})) + cap(s.text) + cap(s.spareText) +
		cap(s.strata)*int(unsafe.Sizeof(stratum{}))
}
