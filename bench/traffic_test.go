package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"sort"
	"strconv"
	"time"
)

const zipfKeys = 1_000_000

// zipfRanks draws ranks below zipfKeys, the k-th in proportion to k^-exponent.
func zipfRanks(length int, exponent float64) []int32 {
	rng := rand.New(rand.NewPCG(1, 2))
	cumulative, sum := make([]float64, zipfKeys), 0.0
	for k := range cumulative {
		sum += math.Pow(float64(k+1), -exponent)
		cumulative[k] = sum
	}
	ranks := make([]int32, length)
	for i := range ranks {
		ranks[i] = int32(sort.SearchFloat64s(cumulative, rng.Float64()*sum))
	}
	return ranks
}

// traffic writes log lines with every field that a verdict uses.
type traffic struct {
	rng        *rand.Rand
	ranks      []int32
	partitions int
	written    int
}

func newTraffic(partitions int) *traffic {
	return &traffic{rng: rand.New(rand.NewPCG(3, 4)), ranks: zipfRanks(1<<21, 1), partitions: partitions}
}

func (t *traffic) nextKey() int {
	t.written++
	return int(t.ranks[t.written%len(t.ranks)])
}

func (t *traffic) appendJSON(b []byte, at time.Time, key int) []byte {
	number := func(text string, n int) { b = strconv.AppendInt(append(b, text...), int64(n), 10) }
	b = at.UTC().AppendFormat(append(b, `{"ts":"`...), "2006-01-02T15:04:05.000Z07:00")
	number(`","key":"product:`, 10_000_000+key)
	op, cache := "read", `,"cache":"hit"`
	if draw := t.rng.IntN(100); draw < 10 {
		op, cache = "write", ""
	} else if draw < 15 {
		cache = `,"cache":"miss"`
	}
	b = append(append(b, `","op":"`...), op...)
	number(`","partition":"p`, key*7919%t.partitions)
	number(`","tenant":"tenant-`, t.rng.IntN(1000))
	number(`","client":"web","version":"v`, 41+t.rng.IntN(2))
	number(`","bytes":`, 200+t.rng.IntN(1600))
	number(`,"latency_ms":`, 1+t.rng.IntN(3))
	number(`.`, 10+t.rng.IntN(90))
	return append(append(append(b, `,"throttled":false`...), cache...), '}')
}

func (t *traffic) appendCombined(b []byte, at time.Time, key int) []byte {
	return fmt.Appendf(b, `198.51.100.%d - - [%s] "GET /products/%d HTTP/1.1" 200 %d "https://shop.example/" "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"`,
		t.rng.IntN(256), at.UTC().Format("02/Jan/2006:15:04:05 -0700"), 10_000_000+key, 200+t.rng.IntN(1600))
}
