package replay

import (
	"slices"
	"testing"
)

func TestAheadSortsWithinItsDepthAndReadsNoFurther(t *testing.T) {
	const depth, total = 10, 1000
	read := 0
	a := newAhead(func(yield func(int64, error) bool) {
		for read < total && yield(int64(read/depth*depth+depth-1-read%depth), nil) { // each run of ten is reversed
			read++
		}
	}, depth, func(at int64) int64 { return at }, func(int64) int { return 1 })
	defer a.stop()

	var got []int64
	for upTo := 7; len(got) < total; upTo += 7 {
		if got = slices.AppendSeq(got, a.before(int64(upTo))); len(got) != min(upTo, total) || read > len(got)+2*depth {
			t.Fatalf("before %d it has given %d items and read %d", upTo, len(got), read)
		}
	}
	if !slices.IsSorted(got) {
		t.Errorf("got %v", got)
	}
}
