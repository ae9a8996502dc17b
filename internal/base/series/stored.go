package series

import (
	"math"
	"slices"

	"github.com/keyheat/keyheat/internal/base/stored"
)

// Write stores all of a sample but its histogram.
func (s Sample) Write(out *stored.Writer) {
	out.Signed(s.UnixNano)
	out.Text(s.Partition)
	out.Numbers(s.Series, uint64(s.Kind), math.Float64bits(s.Value))
	out.Flag(s.Counter)
}

// Read undoes Write. The kind may be one that a later release has added.
func Read(in *stored.Reader) Sample {
	return Sample{
		UnixNano: in.Signed(), Partition: in.Text(), Series: in.Number(), Kind: Kind(in.Below(math.MaxUint8)),
		Value: math.Float64frombits(in.Number()), Counter: in.Flag(),
	}
}

// WriteWhole stores a sample with any histogram.
func (s Sample) WriteWhole(out *stored.Writer) {
	s.Write(out)
	out.Flag(s.Latencies != nil)
	if s.Latencies != nil {
		stored.WriteAll(out, s.Latencies.Buckets, func(b Bucket) {
			out.Amounts(b.LowMS, b.HighMS)
			out.Numbers(b.Requests)
		})
	}
}

// ReadWhole undoes WriteWhole.
func ReadWhole(in *stored.Reader) Sample {
	s := Read(in)
	if !in.Flag() {
		return s
	}
	buckets := stored.ReadAll(in, func() Bucket { return Bucket{in.Amount(), in.Amount(), in.Number()} })
	if len(buckets) > MaxBuckets || !slices.IsSortedFunc(buckets, compareBounds) {
		in.Fail()
	}
	s.Latencies = &Histogram{buckets}
	return s
}
