package evidence_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/keyheat/keyheat/internal/explain/evidence"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// firstPeriod gives the first period that is claimed in some seconds, and after how many.
func firstPeriod(seconds int, flares func(second int) bool) (period time.Duration, after int) {
	history := evidence.Flares{}
	for second := 1; second <= seconds; second++ {
		if !flares(second) {
			continue
		}
		var r reading.Reading
		r.Start, r.End = int64(second)*int64(time.Second), int64(second+1)*int64(time.Second)
		history.Note("k", &r)
		if period := history.Period("k", time.Second); period > 0 {
			return period, second
		}
	}
	return 0, seconds
}

func TestRandomFlaresHaveNoPeriod(t *testing.T) {
	const incidents = 500
	random := rand.New(rand.NewPCG(1, 2))
	for _, odds := range []float64{0.01, 0.05, 0.2, 0.5, 0.8} {
		var claims int
		for range incidents {
			if period, _ := firstPeriod(1800, func(int) bool { return random.Float64() < odds }); period > 0 {
				claims++
			}
		}
		if claims > incidents/50 {
			t.Errorf("at odds of %v a second, %d of %d incidents were given a period", odds, claims, incidents)
		}
	}
}

func TestATimerIsFoundInAFewTurns(t *testing.T) {
	for every, turns := range map[int]int{5: 8, 10: 6, 60: 4, 300: 4} {
		period, after := firstPeriod(3600, func(second int) bool { return second%every == 0 })
		if period != time.Duration(every)*time.Second || after > turns*every {
			t.Errorf("a timer of %d s was given %v after %d s", every, period, after)
		}
	}
}
