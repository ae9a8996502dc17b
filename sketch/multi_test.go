package sketch

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestMultiBoundsEveryMeasureAndKeepsDetailsWithTheirKeys(t *testing.T) {
	type detail struct {
		key  string
		seen uint64
	}
	for seed := range uint64(100) {
		rng := rand.New(rand.NewPCG(seed, 2))
		merged, exact := NewMulti[detail](12+rng.IntN(100), 3), map[string][3]uint64{}
		for range 4 {
			part := NewMulti[detail](12+rng.IntN(100), 3)
			for i := range 1000 {
				key, weights := randomKey(rng, 3000), [3]uint64{1, rng.Uint64N(1000), uint64(bit(rng.IntN(50) == 0)) << (seed % 34)}
				if i == 900 {
					key, weights[1] = "rare but huge", 1e9
				}
				if d, known := part.Add([]byte(key), weights[:]); d != nil {
					if known != (d.seen > 0) {
						t.Fatalf("seed %d: known is %v with detail %+v", seed, known, d)
					}
					*d = detail{key, d.seen + 1}
				}
				sum := exact[key]
				exact[key] = [3]uint64{sum[0] + weights[0], sum[1] + weights[1], sum[2] + weights[2]}
			}
			part.Trim(2 + rng.IntN(30))
			merged.Merge(part, func(into, from *detail) { *into = detail{from.key, into.seen + from.seen} })
		}
		for i := range merged.Len() {
			key := string(merged.Key(i))
			if low, _ := merged.Bounds(i, 0); *merged.Detail(i) != (detail{key, low}) {
				t.Fatalf("seed %d: %q with %d has detail %+v", seed, key, low, merged.Detail(i))
			}
			for m, truth := range exact[key] {
				if low, high := merged.Bounds(i, m); truth < low || truth > high {
					t.Fatalf("seed %d: %q weighs %d in measure %d, outside %d to %d", seed, key, truth, m, low, high)
				}
			}
			delete(exact, key)
		}
		for key, weights := range exact {
			for m, truth := range weights {
				if truth > merged.Absent(m) || key == "rare but huge" {
					t.Fatalf("seed %d: %q is unlisted with %v, and absent is %d in measure %d", seed, key, weights, merged.Absent(m), m)
				}
			}
		}
	}
}

func TestMultiKeepsItsOwnCapacityWhenItDecodes(t *testing.T) {
	fill := func(s *Multi[int], keys int) {
		for i := range keys {
			s.Add(fmt.Append(nil, "key", i), []uint64{uint64(1 + i)})
		}
	}
	for _, c := range []struct{ own, theirs, least, most int }{{16, 1 << 20, 1, 16}, {1000, 4, 500, 1000}} {
		from, into := NewMulti[int](c.theirs, 1), NewMulti[int](c.own, 1)
		fill(from, 100)
		data, _ := from.AppendBinary(nil)
		if err := into.UnmarshalBinary(data); err != nil || into.Len() != from.Len() {
			t.Fatalf("decoded %d of %d keys: %v", into.Len(), from.Len(), err)
		}
		again, _ := into.AppendBinary(nil)
		if err := from.UnmarshalBinary(again); err != nil {
			t.Fatal(err)
		}
		fill(into, 5000)
		if into.Len() < c.least || into.Len() > c.most {
			t.Errorf("a sketch for %d keys has %d, after it decoded one for %d", c.own, into.Len(), c.theirs)
		}
	}
}
