package sketch

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"testing"
)

// zipfStream draws length keys out of distinct, the k-th in proportion to k^-exponent.
func zipfStream(seed uint64, distinct, length int, exponent float64) [][]byte {
	rng := rand.New(rand.NewPCG(seed, 0))
	cumulative, sum := make([]float64, distinct), 0.0
	for k := range cumulative {
		sum += math.Pow(float64(k+1), -exponent)
		cumulative[k] = sum
	}
	stream, arena := make([][]byte, length), make([]byte, 0, 20*length)
	for i := range stream {
		start := len(arena)
		arena = fmt.Appendf(arena, "product:%012d", sort.SearchFloat64s(cumulative, rng.Float64()*sum))
		stream[i] = arena[start:]
	}
	return stream
}

func checkBounds(t *testing.T, sketch *TopK, exact map[string]uint64) {
	t.Helper()
	listed := map[string]bool{}
	for _, item := range sketch.Top(math.MaxInt) {
		if listed[item.Key] {
			t.Fatalf("%q is listed twice", item.Key)
		}
		listed[item.Key] = true
		if truth := exact[item.Key]; truth < item.Low || truth > item.High {
			t.Fatalf("%+v, but its weight is %d", item, truth)
		}
	}
	for key, truth := range exact {
		if low, high := sketch.Bounds([]byte(key)); truth < low || truth > high {
			t.Fatalf("%q weighs %d, outside %d to %d", key, truth, low, high)
		}
		if !listed[key] && truth > sketch.Absent() {
			t.Fatalf("unlisted %q weighs %d, over the absent bound %d", key, truth, sketch.Absent())
		}
	}
}

func randomKey(rng *rand.Rand, distinct int) string {
	n := int(math.Pow(float64(distinct), rng.Float64())) - 1
	return strings.Repeat("\x00\xff", n%9) + strings.TrimPrefix(fmt.Sprint(n), "0") + strings.Repeat("x", n%11)
}

func TestBoundsHoldThroughAddsMergesTrimsAndEncoding(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 1))
			type pair struct {
				sketch *TopK
				exact  map[string]uint64
			}
			var pairs [3]pair
			for i := range pairs {
				pairs[i] = pair{NewTopK(1 + rng.IntN(64)), map[string]uint64{}}
			}
			for range 25 {
				i := rng.IntN(len(pairs))
				p, other := pairs[i], pairs[(i+1)%len(pairs)]
				switch rng.IntN(8) {
				case 0, 1:
					p.sketch.Merge(other.sketch)
					for key, weight := range other.exact {
						p.exact[key] += weight
					}
				case 2:
					p.sketch.Trim(rng.IntN(20))
				case 3:
					data, _ := p.sketch.MarshalBinary()
					if err := p.sketch.UnmarshalBinary(data); err != nil {
						t.Fatal(err)
					}
				case 4:
					other.sketch.Reset()
					clear(other.exact)
				default:
					heaviest := uint64(2) << rng.IntN(36) // some overflow a cell of the filter
					for range rng.IntN(600) {
						key, weight := randomKey(rng, 2000), rng.Uint64N(heaviest)
						p.sketch.Prefetch([]Key{KeyOf([]byte(key))})
						p.sketch.Add([]byte(key), weight)
						p.exact[key] += weight
					}
				}
				checkBounds(t, p.sketch, p.exact)
			}
		})
	}
}

func TestErrorStaysWithinTheStatedShare(t *testing.T) {
	for seed, exponent := range []float64{0, 0.6, 1, 1.4} {
		const capacity, length = 64, 30_000
		sketch, merged := NewTopK(capacity), NewTopK(capacity)
		for i, key := range zipfStream(uint64(seed), 5000, length, exponent) {
			if sketch.Add(key, 1); i%(length/3) == length/3-1 {
				merged.Merge(sketch)
				sketch.Reset()
			}
		}
		widest := merged.Absent()
		for _, item := range merged.Top(capacity) {
			widest = max(widest, item.High-item.Low)
		}
		if widest == 0 || widest > 2*length/capacity {
			t.Errorf("Zipf %v: bounds are %d apart, want 1 to %d", exponent, widest, 2*length/capacity)
		}
	}
}

func TestAKeyThatTurnsHotLateLeads(t *testing.T) {
	sketch := NewTopK(128)
	for i, key := range zipfStream(1, 50_000, 100_000, 0.7) {
		if sketch.Add(key, 1); i >= 95_000 {
			sketch.Add([]byte("late"), 1)
		}
	}
	if top := sketch.Top(1)[0]; top.Key != "late" || top.Low < 4500 || top.Low > 5000 || top.High < 5000 {
		t.Errorf("got %+v, want late with bounds close around 5000", top)
	}
}

func TestKeysWithOneHashStayApart(t *testing.T) {
	sketch := NewTopK(64)
	for i := range uint64(40) {
		sketch.add(7, fmt.Append(nil, "k", i), i+1)
	}
	if got, want := sketch.Top(2), []Item{{"k39", 40, 40}, {"k38", 39, 39}}; !slices.Equal(got, want) || sketch.Len() != 40 {
		t.Errorf("got %v of %d keys, want %v of 40", got, sketch.Len(), want)
	}
}

func TestShortKeysAreComparedInEveryByte(t *testing.T) {
	for key := []byte{}; len(key) < 40; key = append(key, 'k') {
		for i := 0; isShort(key) && i < len(key); i++ {
			other := slices.Clone(key)
			same := sameShort(key, &other[0])
			if other[i]++; !same || sameShort(key, &other[0]) {
				t.Errorf("byte %d of %d is not compared", i, len(key))
			}
		}
	}
}

func TestLongKeysCannotGrowItWithoutLimit(t *testing.T) {
	sketch, exact := NewTopK(1024), map[string]uint64{}
	for i := range 1500 {
		key := fmt.Sprint(i*(i%2), strings.Repeat("x", 10_000))
		sketch.Add([]byte(key), 1)
		exact[key]++
	}
	checkBounds(t, sketch, exact)
	if top := sketch.Top(1)[0]; sketch.Size() > 2<<20 || top.Low != 750 {
		t.Errorf("it holds %d bytes and its top key has %d, want under 2 MiB and 750", sketch.Size(), top.Low)
	}
}

func TestFindsTheTop100OfAMillionKeysIn128KiB(t *testing.T) {
	sketch, exact := NewTopK(1024), map[string]uint64{}
	for _, key := range zipfStream(1, 1_000_000, 1_000_000, 0.8) {
		sketch.Add(key, 1)
		exact[string(key)]++
	}
	weights := slices.SortedFunc(maps.Values(exact), func(a, b uint64) int { return cmp.Compare(b, a) })
	found := 0
	for _, item := range sketch.Top(100) {
		found += bit(exact[item.Key] >= weights[99])
	}
	if found < 99 || sketch.Size() > 128<<10 {
		t.Errorf("found %d of the top 100 in %d bytes", found, sketch.Size())
	}
}

func TestAddDoesNotAllocate(t *testing.T) {
	stream := zipfStream(1, 100_000, 50_000, 0.8)
	single, multi, distinct := NewTopK(256), NewMulti[int](256, 2), new(Distinct)
	if allocations := testing.AllocsPerRun(2, func() {
		for _, key := range stream {
			single.Add(key, 1)
			multi.Add(key, []uint64{1, 9})
			distinct.Add(key)
		}
	}); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkAdd(b *testing.B) {
	for _, exponent := range []float64{0.8, 1, 1.2} {
		b.Run(fmt.Sprint("zipf ", exponent), func(b *testing.B) {
			const length = 1 << 21
			stream, sketch := zipfStream(1, 1_000_000, length, exponent), NewTopK(1024)
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				sketch.Add(stream[i%length], 1)
			}
		})
	}
}
