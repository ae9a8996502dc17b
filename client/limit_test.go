package client_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
	"github.com/keyheat/keyheat/client/internal/keyheattest"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

func TestARefusalIsTypedAbsorbedAndHidesTheKey(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		f.keyheat.SetHotlist(entry{Key: hotKey, Class: "transactional", Apply: []remedy{limitKey(2)}})
		want(f, "the first", f.client.Allow(f.Context(), hotKey), nil)
		err := f.client.Allow(f.Context(), hotKey)
		limited, ok := errors.AsType[*client.LimitError](err)
		if !ok {
			f.Fatalf("the second: got %v", err)
		}
		want(f, "error", *limited, client.LimitError{Key: hotKey, RetryAfter: 500 * time.Millisecond})
		want(f, "its text has the key", strings.Contains(err.Error(), hotKey), false)
		want(f, "another key", f.client.Allow(f.Context(), "product:2"), nil)

		pass(limited.RetryAfter)
		want(f, "after RetryAfter", f.client.Allow(f.Context(), hotKey), nil)
		want(f, "absorbed", f.keyheat.Records().Of(hotKey).Absorbed(core.LimitKey), 1)

		f.keyheat.SetHotlist()
		want(f, "once it is off", f.client.Allow(f.Context(), hotKey), nil)
	})
}

func TestALimitIsOnTheRequestsThatTheHotlistNames(t *testing.T) {
	requests := []client.Request{{Op: "get"}, {Op: "hgetall"}, {}, {Op: "set", Write: true}, {Write: true}}
	for _, test := range []struct{ of, op, want string }{
		{"", "", "xxxxx"},
		{"a later server's word", "", "xxxxx"},
		{"reads", "", "xxx.."},
		{"writes", "", "...xx"},
		{"reads", "HGETALL", ".xx.."},
	} {
		onVirtualTime(t, func(f *fixture) {
			f.keyheat.SetHotlist(entry{Key: hotKey, Apply: []remedy{{Action: core.LimitKey, Rate: 1, Of: test.of, Op: test.op}}})
			want(f, "the first", f.client.Allow(f.Context(), hotKey), nil)
			want(f, "one of unknown kind is refused", f.client.Allow(f.Context(), hotKey) != nil, true)
			var got strings.Builder
			for _, r := range requests {
				r.Key = hotKey
				got.WriteString(map[bool]string{true: ".", false: "x"}[f.client.AllowRequest(f.Context(), r) == nil])
			}
			want(f, "refused under "+test.of+" "+test.op, got.String(), test.want)
		})
	}
}

func TestRequestsThatPassTogetherArePaidForAfterwards(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		c, ctx := (*core.Client)(f.client), f.Context()
		f.keyheat.SetHotlist(entry{Key: hotKey, Apply: []remedy{limitKey(2)}}, entry{Key: "other", Apply: []remedy{limitKey(2)}})
		want(f, "more than the burst", c.AllowAll(ctx, slices.Repeat([]core.Use{{Key: hotKey}}, 10)), nil)
		limited, ok := errors.AsType[*client.LimitError](c.AllowAll(ctx, []core.Use{{Key: "other"}, {Key: hotKey}}))
		want(f, "the next waits for all ten", ok && limited.RetryAfter == 5*time.Second, true)
		want(f, "the other key was not charged", c.Allow(ctx, "other", false), nil)
	})
}

// A fleet is several processes under one limit. Its keyheat tells the demand of 4 s before.
type fleet struct {
	*testing.T
	keyheat   *keyheattest.Server
	processes []*client.Client
	demands   []int // the fleet's, in each second so far
}

const fleetRate = 200

func newFleet(t *testing.T, size int) *fleet {
	f := &fleet{T: t, keyheat: keyheattest.New(t)}
	for range size {
		f.processes = append(f.processes, f.keyheat.NewClient())
	}
	pass(time.Millisecond) // so that no request is at the instant of a post
	return f
}

// second has each process ask at its rate for a second, and returns how many each let through.
func (f *fleet) second(rates ...int) (admitted []int, total int) {
	const steps, lag = 20, 4
	if n := len(f.demands); n >= lag {
		f.keyheat.Publish(entry{Key: hotKey, Apply: []remedy{limitKey(fleetRate)}, Demand: float64(f.demands[n-lag])})
	}
	admitted = make([]int, len(rates))
	demand := 0
	for range steps {
		for i, rate := range rates {
			for range rate / steps {
				demand++
				if f.processes[i].Allow(f.Context(), hotKey) == nil {
					f.processes[i].Report(f.Context(), client.Request{Key: hotKey})
					admitted[i]++
					total++
				}
			}
		}
		time.Sleep(time.Second / steps)
	}
	f.demands = append(f.demands, demand)
	return admitted, total
}

func (f *fleet) settle(rates ...int) {
	for range 10 {
		f.second(rates...)
	}
}

func TestTheRateIsSharedByDemand(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		f := newFleet(t, 3)
		f.settle(1500, 400, 100)
		admitted, _ := f.second(1500, 400, 100)
		for i, share := range []int{150, 40, 10} {
			wantBetween(t, "admitted", admitted[i], share-1, share+1)
		}
	})
}

func TestAJumpInDemandDoesNotOverAdmit(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		f := newFleet(t, 4)
		f.settle(100, 100, 100, 100)
		for range 12 {
			_, total := f.second(1000, 1000, 1000, 1000)
			wantBetween(t, "admitted in a second", total, 20, fleetRate*11/10)
		}
		_, total := f.second(1000, 1000, 1000, 1000)
		wantBetween(t, "admitted at last", total, fleetRate-4, fleetRate+4)
	})
}

func TestANewProcessIsNotShutOut(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		f := newFleet(t, 2)
		f.settle(1000, 0)
		admitted, _ := f.second(1000, 1000)
		wantBetween(t, "at first", admitted[1], 3, 5)
		f.settle(1000, 1000)
		admitted, _ = f.second(1000, 1000)
		wantBetween(t, "later", admitted[1], 99, 101)
	})
}

func TestAShareStaysWhileKeyheatIsDown(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		f := newFleet(t, 2)
		f.settle(200, 200)
		f.keyheat.Override(keyheattest.HotlistPath, hang)
		f.settle(1000, 1000)
		_, total := f.second(1000, 1000)
		wantBetween(t, "admitted", total, fleetRate-2, fleetRate+2)
	})
}

func TestAShareIsNeverAboveTheWholeRate(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		for range 8 {
			f.report(1000, client.Request{Key: hotKey})
			pass(time.Second)
		}
		f.keyheat.SetHotlist(entry{Key: hotKey, Apply: []remedy{limitKey(40)}, Demand: 1})
		admitted := 0
		for range 1000 {
			if f.client.Allow(f.Context(), hotKey) == nil {
				admitted++
			}
			time.Sleep(time.Millisecond)
		}
		wantBetween(f, "admitted, with the burst", admitted, 49, 50)
	})
}

func TestACacheLimitsOnlyTheLoadsThatItPassesOnAndChargesEachOnce(t *testing.T) {
	for name, apply := range map[string][]remedy{"alone": {limitKey(1)}, "in a flight": {limitKey(1), coalesce}} {
		t.Run(name, func(t *testing.T) {
			onVirtualTime(t, func(f *fixture) {
				cache := f.hotCache(apply...)
				hooked := func(ctx context.Context) (int64, error) { return 1, f.client.Allow(ctx, hotKey) }
				f.get(cache, hooked)
				_, err := cache.Get(f.Context(), hotKey, hooked)
				_, limited := errors.AsType[*client.LimitError](err)
				want(f, "the second load is refused", limited, true)
				records := f.keyheat.Records()
				want(f, "load", records.Load(), 1)
				want(f, "refused", records.Absorbed(core.LimitKey), 1)
			})
		})
	}
	t.Run("hits and sharers", func(t *testing.T) {
		onVirtualTime(t, func(f *fixture) {
			cache, db := f.hotCache(limitKey(0.1), localCache(time.Minute)), &store{delay: time.Second}
			leader := startGet(f.Context(), cache, db.load)
			want(f, "a sharer", f.get(cache, db.load), 1)
			want(f, "the leader", <-leader, result{value: 1})
			want(f, "a hit", f.get(cache, db.load), 1)
		})
	})
}

func TestARefreshOverTheLimitIsSkippedAndIsNoDemand(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		cache, db := f.hotCache(limitKey(0.1), localCache(time.Second), serveStale(time.Minute)), new(store)
		f.get(cache, db.load)
		pass(2 * time.Second)
		want(f, "stale", f.get(cache, db.load), 1)
		want(f, "refused", f.keyheat.Records().Absorbed(core.LimitKey), 0)
		pass(9 * time.Second)
		want(f, "loads", db.loads.Load(), 1)
		f.get(cache, db.load)
		synctest.Wait()
		want(f, "loads once it may", db.loads.Load(), 2)
	})
}
