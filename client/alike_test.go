package client_test

import (
	"context"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
)

// hotAndCold runs a test whose checks must hold whatever applies to hotKey.
func hotAndCold(t *testing.T, test func(*fixture)) {
	for name, apply := range map[string][]remedy{
		"cold":      nil,
		"coalesced": {coalesce},
		"cached":    {localCache(time.Hour), cacheAbsent(time.Hour)},
		"stale":     {serveStale(time.Hour)},
	} {
		t.Run(name, func(t *testing.T) {
			onVirtualTime(t, func(f *fixture) {
				f.keyheat.SetHotlist(mutable(hotKey, apply...))
				test(f)
			})
		})
	}
}

// keyWith is a key for hotKey that holds something more.
type keyWith[T comparable] struct{ more T }

func (keyWith[T]) StoreKey() string { return hotKey }

func loadZero[K comparable, V any](context.Context, K) (V, error) {
	var zero V
	return zero, nil
}

func panicOf(f func()) (text string) {
	defer func() {
		if crash := recover(); crash != nil {
			text = fmt.Sprint(crash)
		}
	}()
	f()
	return ""
}

// refusalOf returns why NewCache refuses these types and options, or "".
func refusalOf[K comparable, V any](f *fixture, options ...client.CacheOption) string {
	return panicOf(func() { client.NewCache(f.client, loadZero[K, V], options...) })
}

func TestAWrongUseFailsInNewCache(t *testing.T) {
	type (
		name  string
		day   time.Time
		plain struct {
			Name    string
			Sizes   [3]float64
			At      time.Time
			On      day
			Network netip.Prefix
		}
		nested struct{ Parts [2]struct{ Tags []string } }
	)
	onVirtualTime(t, func(f *fixture) {
		for i, refusal := range []string{
			refusalOf[string, plain](f),
			refusalOf[keyWith[plain], int](f),
			refusalOf[string, nested](f, client.Immutable()),
			refusalOf[string, []byte](f, client.Clone(slices.Clone[[]byte])),
		} {
			want(f, fmt.Sprint("right use ", i), refusal, "")
		}
		for _, test := range [][2]string{
			{refusalOf[name, int](f), "StoreKey() string"},
			{refusalOf[int, int](f), "StoreKey() string"},
			{refusalOf[*keyWith[int], int](f), "must hold its data itself"},
			{refusalOf[keyWith[*string], int](f), "by *string"},
			{refusalOf[client.StoreKeyer, int](f), "must hold its data itself"},
			{refusalOf[string, map[string]int](f), "client.Clone"},
			{refusalOf[string, *plain](f), "client.Clone"},
			{refusalOf[string, any](f), "client.Clone"},
			{refusalOf[string, func()](f), "client.Clone"},
			{refusalOf[string, nested](f), "share the []string"},
			{refusalOf[string, []byte](f, client.Clone[[]byte](nil)), "client.Clone"},
			{refusalOf[string, []byte](f, client.Clone(strings.Clone)), "was given a func(string) string"},
			{refusalOf[string, int](f, client.SizeOf(func(string) int { return 0 })), "SizeOf takes a func(int) int"},
			{panicOf(func() { client.NewCache[string, int](f.client, nil) }), "needs a loader"},
		} {
			if !strings.Contains(test[0], test[1]) {
				f.Errorf("got %q, want a panic with %q", test[0], test[1])
			}
		}
	})
}

func TestEachTenantGetsItsOwnValue(t *testing.T) {
	hotAndCold(t, func(f *fixture) {
		prices := client.NewCache(f.client, func(_ context.Context, key keyWith[string]) (string, error) {
			time.Sleep(time.Second)
			return key.more + "'s price", nil
		})
		for range 3 {
			for _, tenant := range []string{"acme", "globex", "acme"} {
				go func() {
					price, _ := prices.Get(f.Context(), keyWith[string]{tenant})
					want(f, "the price", price, tenant+"'s price")
				}()
			}
			pass(2 * time.Second)
		}
	})
}

func TestEveryValueAndLoadOfAStoreKeyIsDroppedTogether(t *testing.T) {
	type cache = *client.Cache[keyWith[int], int64]
	for name, drop := range map[string]func(*fixture, cache){
		"a write":     func(f *fixture, _ cache) { f.report(1, client.Request{Key: hotKey, Write: true}) },
		"Invalidate":  func(_ *fixture, c cache) { c.Invalidate(keyWith[int]{-1}) },
		"a flush":     func(f *fixture, _ cache) { (*core.Client)(f.client).InvalidateAll() },
		"a short TTL": func(f *fixture, _ cache) { f.keyheat.SetHotlist(mutable(hotKey, localCache(time.Minute))) },
	} {
		t.Run(name, func(t *testing.T) {
			onVirtualTime(t, func(f *fixture) {
				f.keyheat.SetHotlist(mutable(hotKey, localCache(time.Hour)))
				db := &store{delay: time.Second}
				cache := client.NewCache(f.client, func(ctx context.Context, _ keyWith[int]) (int64, error) { return db.load(ctx) })
				read := func(tenant int) int64 {
					value, _ := cache.Get(f.Context(), keyWith[int]{tenant})
					return value
				}
				want(f, "kept", fmt.Sprint(read(0), read(1), read(0), read(1)), "1 2 1 2")
				go read(2)
				synctest.Wait()
				drop(f, cache)
				pass(time.Second)
				want(f, "afterwards", fmt.Sprint(read(0), read(1), read(2)), "4 5 6")
			})
		})
	}
}

func TestAKeyIsCopiedFromItsCallersBuffer(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		f.keyheat.SetHotlist(mutable(hotKey, localCache(time.Hour)))
		loads := 0
		cache := client.NewCache(f.client, func(_ context.Context, key keyWith[[1]string]) (string, error) {
			time.Sleep(time.Second)
			loads++
			return key.more[0] + "'s", nil
		})
		buffer := []byte("ann")
		go func() {
			_, _ = cache.Get(f.Context(), keyWith[[1]string]{[1]string{unsafe.String(&buffer[0], len(buffer))}})
		}()
		synctest.Wait()
		copy(buffer, "bob")
		value, _ := cache.Get(f.Context(), keyWith[[1]string]{[1]string{"ann"}})
		want(f, "value", value, "ann's")
		want(f, "loads", loads, 1)
	})
}

func TestAKeyThatHoldsANaNIsLoadedAlone(t *testing.T) {
	hotAndCold(t, func(f *fixture) {
		db := new(store)
		cache := client.NewCache(f.client, func(ctx context.Context, _ keyWith[float64]) (int64, error) { return db.load(ctx) })
		for read := range int64(2) {
			value, _ := cache.Get(f.Context(), keyWith[float64]{math.NaN()})
			want(f, "value", value, read+1)
		}
	})
}

func TestALoaderSeesOnlyTheValuesThatAreChosen(t *testing.T) {
	type (
		userKey  struct{}
		traceKey struct{}
	)
	traceOnly := client.ContextValues(func(caller context.Context) context.Context {
		return context.WithValue(context.Background(), traceKey{}, caller.Value(traceKey{}))
	})
	hotAndCold(t, func(f *fixture) {
		ctx := context.WithValue(context.WithValue(f.Context(), userKey{}, "ann"), traceKey{}, "t1")
		var loads store
		for seen, options := range map[string][]client.CacheOption{"<nil> <nil>": nil, "<nil> t1": {traceOnly}} {
			cache := client.NewCache(f.client, func(ctx context.Context, key string) (int64, error) {
				want(f, "the values", fmt.Sprintf("%v %v", ctx.Value(userKey{}), ctx.Value(traceKey{})), seen)
				derived, cancel := context.WithCancel(ctx)
				defer cancel()
				f.client.Report(derived, client.Request{Key: key})
				return loads.load(ctx)
			}, options...)
			for range 2 { // the second may refresh
				_, _ = cache.Get(ctx, hotKey)
				pass(time.Second)
			}
		}
		want(f, "load, counted once", f.keyheat.Records().Load(), uint64(loads.loads.Load()))
	})
}

func TestALoadIsCountedOnceThroughAnotherClientsCache(t *testing.T) {
	hotAndCold(t, func(f *fixture) {
		inner := client.NewCache(f.keyheat.NewClient(), func(ctx context.Context, key string) (int, error) {
			f.client.Report(ctx, client.Request{Key: key, Partition: "hooked"})
			return 0, nil
		})
		_, _ = client.NewCache(f.client, inner.Get).Get(f.Context(), hotKey)
		records := f.keyheat.Records()
		want(f, "by the hook", records.Where(func(r record) bool { return r.Partition == "hooked" }).Load(), 1)
		want(f, "with the other client's own", records.Load(), 2)
	})
}

func TestACallerMayChangeAClonedValue(t *testing.T) {
	hotAndCold(t, func(f *fixture) {
		cache := client.NewCache(f.client, func(context.Context, string) ([]string, error) {
			time.Sleep(time.Second)
			return []string{"stored"}, nil
		}, client.Clone(slices.Clone[[]string]))
		for range 3 {
			for range 3 {
				go func() {
					value, _ := cache.Get(f.Context(), hotKey)
					want(f, "value", value[0], "stored")
					value[0] = "changed"
				}()
			}
			pass(2 * time.Second)
		}
	})
}

func TestAFaultyCloneShowsWhileColdAndLaterCostsNothing(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		clones := 0
		load := func(context.Context, string) ([]int, error) { return []int{1}, nil }
		cache := client.NewCache(f.client, load, client.Clone(func([]int) []int {
			clones++
			return nil
		}))
		first, _ := cache.Get(f.Context(), hotKey)
		want(f, "what the clone left of the first value", len(first), 0)
		for range 500 {
			_, _ = cache.Get(f.Context(), hotKey)
		}
		want(f, "clones", clones, 100)
	})
}

func TestAPanicReachesTheCaller(t *testing.T) {
	hotAndCold(t, func(f *fixture) {
		crashing := client.NewCache(f.client, func(context.Context, string) (int, error) { panic("in the loader") })
		want(f, "the loader's", panicOf(func() { _, _ = crashing.Get(f.Context(), hotKey) }), "in the loader")
		cloning := client.NewCache(f.client, loadZero[string, int], client.Clone(func(int) int { panic("in the clone") }))
		want(f, "the clone's", panicOf(func() { _, _ = cloning.Get(f.Context(), hotKey) }), "in the clone")
	})
}

func TestAnErrorComesWithNoValue(t *testing.T) {
	hotAndCold(t, func(f *fixture) {
		for _, failure := range []error{errStore, client.ErrNotFound} {
			cache := client.NewCache(f.client, (&store{err: failure}).loadKey)
			for range 2 {
				value, err := cache.Get(f.Context(), hotKey)
				want(f, "result", result{value: value, err: err}, result{err: failure})
			}
		}
	})
}

func TestOnlyItsOwnContextEndsARead(t *testing.T) {
	hotAndCold(t, func(f *fixture) {
		read := func(timeout time.Duration, load func(context.Context, string) (int64, error)) result {
			ctx := f.Context()
			if timeout > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, timeout)
				defer cancel()
			}
			value, err := client.NewCache(f.client, func(loading context.Context, key string) (int64, error) {
				_, hasDeadline := loading.Deadline()
				want(f, "the load has a deadline", hasDeadline, timeout > 0)
				return load(loading, key)
			}).Get(ctx, hotKey)
			return result{value: value, err: err}
		}
		want(f, "a slow load", read(0, (&store{delay: 40 * time.Second}).loadKey), result{value: 1})
		want(f, "within its deadline", read(time.Minute, (&store{delay: 40 * time.Second}).loadKey), result{value: 1})
		want(f, "past it", read(time.Second, (&store{delay: time.Minute}).loadKey), result{err: context.DeadlineExceeded})
		deaf := func(context.Context, string) (int64, error) {
			time.Sleep(2 * time.Second)
			return 1, nil
		}
		want(f, "past it, by a loader that takes no notice", read(time.Second, deaf), result{err: context.DeadlineExceeded})
		pass(time.Second)

		cache := client.NewCache(f.client, new(store).loadKey)
		ctx, cancel := context.WithCancel(f.Context())
		_, _ = cache.Get(ctx, hotKey)
		cancel()
		_, err := cache.Get(ctx, hotKey)
		want(f, "once it has ended, though there may be a copy", err, context.Canceled)
	})
}
