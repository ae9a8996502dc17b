package glob

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAnIndexFindsWhatTryingEachPatternWould(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	text := func(alphabet string, most int) string {
		out := make([]byte, rng.IntN(most+1))
		for i := range out {
			out[i] = alphabet[rng.IntN(len(alphabet))]
		}
		return string(out)
	}
	found := 0
	for range 200 {
		patterns := make([]string, rng.IntN(300))
		for i := range patterns {
			patterns[i] = text("*", 1) + text("aaabbb\x00*", 14) + text("*", 1)
		}
		index := NewIndex(patterns)
		for range 50 {
			key := text("aaabbb\x00", 40)
			want := []int32{-1}
			for i, pattern := range patterns {
				if Match(pattern, key) {
					want = append(want, int32(i))
				}
			}
			if got := index.AppendMatches([]int32{-1}, key); !slices.Equal(got, want) {
				t.Fatalf("%q matches %v of %q, want %v", key, got, patterns, want)
			}
			found += len(want) - 1
		}
	}
	if found == 0 {
		t.Error("no key matched any pattern")
	}
}

// The shapes that generated rules have, each with a key that one of 10,000 matches.
var generated = map[string]string{
	"tenant-%d:*": "tenant-4711:cart:93", "*/shops/%d/checkout": "example.com/shops/4711/checkout",
	"*:org%d:*": "report:org4711:2026", "customer:account:*:f%d": "customer:account:1234567:f4711", "product:%d": "product:4711",
}

func indexOf(shape string) *Index {
	patterns := make([]string, 10_000)
	for i := range patterns {
		patterns[i] = fmt.Sprintf(shape, i)
	}
	return NewIndex(patterns)
}

func TestPatternsThatShareTextAreFiledApart(t *testing.T) {
	for shape, key := range generated {
		index, longest := indexOf(shape), 0
		for _, head := range index.first {
			length := 0
			for ; head != 0; head = index.next[head-1] {
				length++
			}
			longest = max(longest, length)
		}
		if got := index.AppendMatches(nil, key); longest > 16 || !slices.Equal(got, []int32{4711}) {
			t.Errorf("%s: %d patterns share a bucket, and %s matches %v", shape, longest, key, got)
		}
	}
}

func BenchmarkIndex(b *testing.B) {
	for shape, key := range generated {
		index := indexOf(shape)
		b.Run(key, func(b *testing.B) {
			for numbers := []int32(nil); b.Loop(); {
				numbers = index.AppendMatches(numbers[:0], key)
			}
		})
	}
}
