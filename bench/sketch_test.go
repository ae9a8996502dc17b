package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"unsafe"

	"github.com/apache/datasketches-go/frequencies"
	"github.com/go-kratos/aegis/topk"
	"github.com/zeebo/xxh3"

	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/sketch"
)

const (
	counters     = 1024
	streamLength = 1 << 22
	keyBytes     = 20
)

type sameHash struct{}

func (sameHash) Hash(key string) uint64 { return xxh3.HashString(key) }

// A keyStream holds its keys end to end, so that no side pays to make one.
type keyStream struct {
	keys    []byte
	weights []uint16
}

func newKeyStream(exponent float64, weighted bool) keyStream {
	s, rng := keyStream{}, rand.New(rand.NewPCG(5, 6))
	for _, rank := range zipfRanks(streamLength, exponent) {
		s.keys, s.weights = fmt.Appendf(s.keys, "product:%012d", rank), append(s.weights, 1)
		if weighted {
			s.weights[len(s.weights)-1] = uint16(1 + rng.IntN(16))
		}
	}
	return s
}

func (s keyStream) key(i int) []byte  { return s.keys[i*keyBytes:][:keyBytes] }
func (s keyStream) text(i int) string { return unsafe.String(&s.keys[i*keyBytes], keyBytes) }

func BenchmarkSketch(b *testing.B) {
	var results []string
	product := 1.0
	cases := []struct {
		name     string
		exponent float64
		weighted bool
	}{{"Zipf 0.8", 0.8, false}, {"1.0", 1, false}, {"1.2", 1.2, false}, {"weighted", 1, true}}
	for _, c := range cases {
		s := newKeyStream(c.exponent, c.weighted)
		var ours, dataSketches, aegis []float64
		for range rounds {
			top := sketch.NewTopK(counters)
			ours = append(ours, cpuOf(func() {
				for i, weight := range s.weights {
					top.Add(s.key(i), uint64(weight))
				}
			}))
			checkBounds(b, s, top)
			items, err := frequencies.NewFrequencyItemsSketchWithMaxMapSize[string](counters, sameHash{}, nil)
			testkit.Must(b, err)
			dataSketches = append(dataSketches, cpuOf(func() {
				for i, weight := range s.weights {
					_ = items.UpdateMany(s.text(i), int64(weight)) // only a negative weight fails
				}
			}))
			keeper := topk.NewHeavyKeeper(100, counters, 4, 0.925, 0)
			aegis = append(aegis, cpuOf(func() {
				for i, weight := range s.weights[:streamLength/8] {
					keeper.Add(s.text(i), uint32(weight))
				}
			})*8)
		}
		ns := func(seconds []float64) float64 { return median(seconds) * 1e9 / streamLength }
		product *= min(ns(dataSketches), ns(aegis)) / ns(ours)
		results = append(results, fmt.Sprintf("%s: %.0f, %.0f and %.0f ns", c.name, ns(ours), ns(dataSketches), ns(aegis)))
	}
	row("sketch update", "DataSketches; aegis", "%.1f times as fast as the faster (%s)", math.Pow(product, 1/float64(len(cases))), strings.Join(results, "; "))
}

func checkBounds(b *testing.B, s keyStream, top *sketch.TopK) {
	exact := map[string]uint64{}
	for _, item := range top.Top(100) {
		exact[item.Key] = 0
	}
	for i, weight := range s.weights {
		if total, listed := exact[s.text(i)]; listed {
			exact[s.text(i)] = total + uint64(weight)
		}
	}
	for _, item := range top.Top(100) {
		if exact[item.Key] < item.Low || exact[item.Key] > item.High {
			b.Fatalf("%+v, but it weighs %d", item, exact[item.Key])
		}
	}
}
