package collect

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/internal/testkit/property"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

func TestAPollsRecordsAddUpToItsTotalsAndInventNoRequest(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		amount := func() uint64 { return rapid.Uint64Range(0, 3).Draw(t, "amount") * 12 }
		p := Poll{From: time.Unix(1, 0), Until: time.Unix(2, 0), Requests: amount(), TimeMS: float64(amount())}
		p.Hits, p.Misses = amount(), amount()
		counted := map[string]uint64{}
		for i := range rapid.IntRange(0, 5).Draw(t, "uses") {
			use := Use{Key: fmt.Sprint("key", i), Reads: amount(), Writes: amount(), TimeMS: float64(amount())}
			p.Uses, p.Requests, p.TimeMS = append(p.Uses, use), p.Requests+use.Reads+use.Writes, p.TimeMS+use.TimeMS
			counted[use.Key] = use.Reads + use.Writes
		}
		var all, one measure.Load
		lookups := map[ingest.Cache]uint64{}
		for record := range p.records() {
			if place.IsLookups(&record) {
				lookups[record.Cache] += record.Count
			}
			place.Weigh(&one, &record)
			all.Add(&one)
			if !record.Rest {
				counted[string(record.Key)] -= one[measure.Requests]
			}
		}
		if all[measure.Requests] != p.Requests || math.Abs(float64(all[measure.Time])/measure.MicrosPerMS-p.TimeMS) > 0.01 {
			t.Fatalf("got %v from %+v", all, p)
		}
		if lookups[ingest.CacheHit] != p.Hits || lookups[ingest.CacheMiss] != p.Misses {
			t.Fatalf("got the lookups %v from %+v", lookups, p)
		}
		for key, left := range counted {
			if left != 0 {
				t.Fatalf("%s has other requests than the store counted", key)
			}
		}
	})
}

func TestALoopSaysWhileANodeIsOutOfSight(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		began, last := time.Now(), time.Time{}
		answerAfter := func(wait time.Duration) Poll {
			time.Sleep(wait)
			p := Poll{From: last, Until: time.Now()}
			last = p.Until
			return p
		}
		steps := []func() (Poll, error){
			func() (Poll, error) { return answerAfter(0), nil },
			func() (Poll, error) { return answerAfter(0), nil },
			func() (Poll, error) { return answerAfter(5 * time.Second), nil },
			func() (Poll, error) { return Poll{}, errors.New("refused") },
			func() (Poll, error) {
				stop()
				return Poll{}, ctx.Err()
			},
		}
		var got []string
		Loop(ctx, "n1", func(context.Context) (Poll, error) {
			step := steps[0]
			steps = steps[1:]
			return step()
		}, func(p Poll) { got = append(got, fmt.Sprint(p.Node, " ", p.Until.Sub(began), " ", p.Err)) })
		want := []string{
			"n1 1.2s <nil>", "n1 4.2s its answer is overdue", "n1 5.4s its answer is overdue", "n1 6.6s its answer is overdue", "n1 7.4s <nil>", "n1 7.4s refused",
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
