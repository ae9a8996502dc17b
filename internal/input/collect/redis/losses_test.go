package redis

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/keyheat/keyheat/alert"
)

func TestOnlyLossesBeyondTheUsualPaceCount(t *testing.T) {
	const day, hour = 86_400, 3600
	// A stretch is so many seconds in which keys are evicted and expire at these paces.
	type stretch struct{ seconds, evictions, expiries float64 }
	for name, c := range map[string]struct {
		before  stretch // keyheat's first poll
		watched []stretch
		want    alert.LostKeys // to within 5% and 100 keys
	}{
		"steady loss, from the first poll": {stretch{day, 500, 10}, []stretch{{60, 500, 10}}, alert.LostKeys{}},
		"a daily swell":                    {stretch{day, 500, 2000}, []stretch{{hour, 650, 2600}, {hour, 800, 3200}}, alert.LostKeys{}},
		"a storm on top of it":             {stretch{day, 500, 10}, []stretch{{60, 500, 10}, {10, 1500, 10}}, alert.LostKeys{Evicted: 15_000}},
		"a mass expiry beside eviction":    {stretch{day, 500, 10}, []stretch{{60, 500, 10}, {1, 500, 20_000}, {60, 500, 10}}, alert.LostKeys{Expired: 20_000}},
		"a storm that has lasted":          {stretch{day, 0, 0}, []stretch{{hour / 2, 1000, 0}}, alert.LostKeys{Evicted: 121_000}},
		"one that keyheat came late to":    {stretch{300, 1000, 0}, []stretch{{10, 1000, 0}}, alert.LostKeys{Evicted: 10_000}},
		"a cache that filled up hours ago": {stretch{day, 0, 0}, []stretch{{3 * hour, 1000, 0}}, alert.LostKeys{}},
	} {
		var (
			n                = &node{client: &client{}}
			random           = rand.New(rand.NewPCG(1, 2))
			uptime           = c.before.seconds
			evicted, expired = c.before.evictions * uptime, c.before.expiries * uptime
		)
		about := func(mean float64) float64 { return max(math.Round(mean+random.NormFloat64()*math.Sqrt(mean)), 0) }
		poll := func() alert.LostKeys {
			return pollOf(n, int64(uptime), fmt.Sprintf("run_id:a uptime_in_seconds:%.0f evicted_keys:%.0f expired_keys:%.0f db0:keys=900000", uptime, evicted, expired)).Lost
		}
		got := poll()
		for _, s := range c.watched {
			for range int(s.seconds) {
				uptime, evicted, expired = uptime+1, evicted+about(s.evictions), expired+about(s.expiries)
				got = poll()
			}
		}
		near := func(got, want uint64) bool { return math.Abs(float64(got)-float64(want)) <= 0.05*float64(want)+100 }
		if !near(got.Evicted, c.want.Evicted) || !near(got.Expired, c.want.Expired) || got.Deleted != 0 {
			t.Errorf("%s: got %+v, want about %+v", name, got, c.want)
		}
	}
}
