package series

import (
	"encoding/hex"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/internal/base/stored"
)

// runningAt has so many requests of up to 10 ms, and of 100 to 200 ms.
func runningAt(second int64, quick, slow uint64) Sample {
	s := counterAt(second, 1, 0)
	s.Kind, s.Latencies = LatencyP99, new(Histogram)
	s.Latencies.Add(Bucket{100, 200, slow})
	s.Latencies.Add(Bucket{0, 10, quick})
	return s
}

func TestARunningHistogramGivesTheP99OfItsLatestRequests(t *testing.T) {
	for name, c := range map[string]struct {
		totals [][3]uint64 // second, quick and slow
		want   string
	}{
		"a long calm past hides nothing": {[][3]uint64{{0, 1e9, 0}, {10, 1e9 + 1000, 0}, {20, 1e9 + 1900, 100}}, "- 9.9 190"},
		"a bad past is over":             {[][3]uint64{{0, 0, 5000}, {10, 1000, 5000}}, "- 9.9"},
		"one in a hundred is no p99":     {[][3]uint64{{0, 0, 0}, {10, 99, 1}}, "- 10"},
		"few requests add up":            {[][3]uint64{{0, 0, 0}, {10, 0, 1}, {20, 50, 1}, {30, 99, 1}}, "- - - 10"},
		"reset":                          {[][3]uint64{{0, 500, 500}, {10, 9000, 0}, {20, 10000, 0}}, "- - 9.9"},
		"repeat and late":                {[][3]uint64{{10, 100, 0}, {10, 100, 0}, {5, 0, 0}, {20, 1100, 0}}, "- - - 9.9"},
		"long gap":                       {[][3]uint64{{0, 0, 0}, {3600, 0, 500}, {3610, 1000, 500}}, "- - 9.9"},
	} {
		var rates Rates
		var got []string
		for _, total := range c.totals {
			text := "-"
			if s, ok := rates.Convert(runningAt(int64(total[0]), total[1], total[2])); ok && s.Latencies == nil {
				text = fmt.Sprintf("%.4g", s.Value)
			}
			got = append(got, text)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}

func TestLargeHistogramsTakeTheRoomOfManyCounters(t *testing.T) {
	s := runningAt(0, 0, 0)
	for i := float32(0); s.Latencies.Add(Bucket{i, i + 1, 1}); {
		i++
	}
	var rates Rates
	for s.Series = range uint64(maxCounters) {
		rates.Convert(s)
	}
	if want := maxCounters / s.Weight(); len(s.Latencies.Buckets) != MaxBuckets || len(rates.last) != want {
		t.Fatalf("it holds %d histograms of %d buckets, want %d", len(rates.last), len(s.Latencies.Buckets), want)
	}
	s.UnixNano += int64(2 * maxGap)
	if rates.Convert(s); len(rates.last) != 1 || rates.weight != s.Weight()-1 {
		t.Errorf("after the others lapsed it holds %d, of weight %d", len(rates.last), rates.weight)
	}
}

// Summaries of version 2 and batches of version 1 hold a histogram in this form.
func TestAStoredHistogramStillOpens(t *testing.T) {
	data, err := hex.DecodeString("80c8edf4e799de983102703101020001010200c140e807c29003c3900103")
	if in := stored.NewReader(data); err != nil || !reflect.DeepEqual(ReadWhole(in), runningAt(5, 1000, 3)) || !in.Done() {
		t.Errorf("it does not: %v", err)
	}
}

func TestAWholeSampleIsStored(t *testing.T) {
	for _, want := range []Sample{counterAt(5, 7, 1e15+1), runningAt(5, 1<<40, 3)} {
		var out stored.Writer
		want.WriteWhole(&out)
		if in := stored.NewReader(out.Data); !reflect.DeepEqual(ReadWhole(in), want) || !in.Done() {
			t.Errorf("%+v did not come back", want)
		}
	}
}
