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

	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/sketch"
)

const (
	// As in a window's summary.
	ourCounters, keysAtOnce = 4096, 128

	peerCounters = 1024 // in each measure
	streamLength = 1 << 22
	keyBytes     = 20
)

type sameHash struct{}

func (sameHash) Hash(key string) uint64 { return xxh3.HashString(key) }

// A keyStream holds its keys end to end, so that no side pays to make one.
type keyStream struct {
	keys  []byte
	loads [1024]measure.Load // taken in turn
}

// newKeyStream makes reads that each have a size and a time. One in 20 is a miss.
func newKeyStream(exponent float64) *keyStream {
	s, rng := new(keyStream), rand.New(rand.NewPCG(5, 6))
	for _, rank := range zipfRanks(streamLength, exponent) {
		s.keys = fmt.Appendf(s.keys, "product:%012d", rank)
	}
	for i := range s.loads {
		s.loads[i] = measure.Load{
			measure.Requests: 1, measure.Reads: 1, measure.Bytes: 200 + rng.Uint64N(800), measure.Time: 1000 + rng.Uint64N(3000),
			measure.Misses: rng.Uint64N(20) / 19,
		}
	}
	return s
}

func (s *keyStream) key(i int) []byte         { return s.keys[i*keyBytes:][:keyBytes] }
func (s *keyStream) text(i int) string        { return unsafe.String(&s.keys[i*keyBytes], keyBytes) }
func (s *keyStream) load(i int) *measure.Load { return &s.loads[i%len(s.loads)] }

func (s *keyStream) intoMulti(multi *sketch.Multi[struct{}]) {
	var keys [keysAtOnce]sketch.Key
	for start := 0; start < streamLength; start += keysAtOnce {
		for i := range keys {
			keys[i] = sketch.KeyOf(s.key(start + i))
		}
		multi.Prefetch(keys[:])
		for i, key := range keys {
			multi.AddKey(key, s.load(start + i)[:])
		}
	}
}

// intoDataSketches keeps a sketch for each of the first so many measures.
func (s *keyStream) intoDataSketches(b *testing.B, measures int) {
	sketches := make([]*frequencies.ItemsSketch[string], measures)
	for m := range sketches {
		var err error
		sketches[m], err = frequencies.NewFrequencyItemsSketchWithMaxMapSize[string](peerCounters, sameHash{}, nil)
		testkit.Must(b, err)
	}
	for i := range streamLength {
		for m, weight := range s.load(i)[:measures] {
			if weight > 0 {
				_ = sketches[m].UpdateMany(s.text(i), int64(weight)) // only a negative weight fails
			}
		}
	}
}

// BenchmarkSketch times the sketch that run uses, which counts a key in every measure at once. Its peers count one measure each.
func BenchmarkSketch(b *testing.B) {
	exponents := []float64{0.8, 1, 1.2}
	var results []string
	ofAll, ofOne := 1.0, 1.0
	for _, exponent := range exponents {
		s := newKeyStream(exponent)
		var ours, all, one, aegis []float64
		for range rounds {
			multi := sketch.NewMulti[struct{}](ourCounters, measure.Count)
			ours = append(ours, cpuOf(func() { s.intoMulti(multi) }))
			checkBounds(b, s, multi)
			all = append(all, cpuOf(func() { s.intoDataSketches(b, measure.Count) }))
			one = append(one, cpuOf(func() { s.intoDataSketches(b, 1) }))
			keeper := topk.NewHeavyKeeper(100, peerCounters, 4, 0.925, 0)
			aegis = append(aegis, cpuOf(func() {
				for i := range streamLength / 8 {
					keeper.Add(s.text(i), 1)
				}
			})*8)
		}
		ns := func(seconds []float64) float64 { return median(seconds) * 1e9 / streamLength }
		ofAll, ofOne = ofAll*ns(all)/ns(ours), ofOne*ns(one)/ns(ours)
		results = append(results, fmt.Sprintf("Zipf %.1f: %.0f ns (%.0f, %.0f and %.0f ns)", exponent, ns(ours), ns(all), ns(one), ns(aegis)))
	}
	mean := func(product float64) float64 { return math.Pow(product, 1/float64(len(exponents))) }
	row("sketch update, in every measure", "DataSketches in every measure and in one; aegis in one",
		"%.1f and %.1f times as fast as DataSketches. %s", mean(ofAll), mean(ofOne), strings.Join(results, "; "))
}

func checkBounds(b *testing.B, s *keyStream, multi *sketch.Multi[struct{}]) {
	exact := map[string]*measure.Load{}
	for i := range multi.Len() {
		exact[string(multi.Key(i))] = new(measure.Load)
	}
	for i := range streamLength {
		if total := exact[s.text(i)]; total != nil {
			total.Add(s.load(i))
		}
	}
	for i := range multi.Len() {
		for m, weight := range exact[string(multi.Key(i))] {
			if low, high := multi.Bounds(i, m); weight < low || weight > high {
				b.Fatalf("%s weighs %d in %v, and its bounds are %d and %d", multi.Key(i), weight, measure.Measure(m), low, high)
			}
		}
	}
}
