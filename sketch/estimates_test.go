package sketch

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestDistinctCountsTheUnionOfOverlappingParts(t *testing.T) {
	for _, n := range []int{0, 1, 100, 300, 5000, 200_000} {
		var first, second, decoded Distinct
		for i := range n {
			if first.Add(fmt.Append(nil, i/2)); i >= n/4 {
				second.Add(fmt.Append(nil, i))
			}
		}
		data, _ := second.AppendBinary(nil)
		if err := decoded.UnmarshalBinary(data); err != nil {
			t.Fatal(err)
		}
		first.Merge(&decoded)
		if got := float64(first.Estimate()); math.Abs(got-float64(n)) > 0.05*float64(n) {
			t.Errorf("estimated %v of %d", got, n)
		}
		if first.Reset(); first.Estimate() != 0 {
			t.Errorf("%d left after a reset", first.Estimate())
		}
	}
}

func TestLatencyQuantilesAreWithinAnEighth(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 3))
	var halves [2]Latency
	values := make([]float64, 10_000)
	for i := range values {
		values[i] = math.Exp(2*rng.NormFloat64() + 3)
		halves[i%2].Add(values[i], 3)
	}
	halves[0].Merge(&halves[1])
	slices.Sort(values)
	for _, percent := range []int{1, 50, 99} {
		want := values[percent*100-1]
		if got := halves[0].Quantile(float64(percent) / 100); math.Abs(got-want) > want/8 {
			t.Errorf("p%d is %v, want %v", percent, got, want)
		}
	}
}

func TestLatencyClampsWhatIsOutOfRange(t *testing.T) {
	var l Latency
	for _, ms := range []float64{-1, 0, 1e12, math.Inf(1)} {
		l.Add(ms, 1)
	}
	if low, high := l.Quantile(0.5), l.Quantile(0.75); l.Count() != 4 || low > 0.02 || high < 200_000 {
		t.Errorf("%d values, from %v to %v", l.Count(), low, high)
	}
}
