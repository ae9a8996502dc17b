package client_test

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/keyheattest"
)

// benchClient posts and polls as usual. Its hotlist has a key, as during an incident.
func benchClient(tb testing.TB) *client.Client {
	keyheat := keyheattest.New(tb)
	keyheat.Override(keyheattest.RecordsPath, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusNoContent)
	})
	keyheat.Publish(mutable(hotKey, localCache(time.Hour)))
	return keyheat.NewClient()
}

func keysOf(count int) []string {
	keys := make([]string, count)
	for i := range keys {
		keys[i] = "customer:" + strconv.Itoa(1e6+i)
	}
	return keys
}

var partitions = [...]string{"p0", "p1", "p2", "p3", "p4", "p5", "p6", "p7"}

// A workload takes its keys in turn, so that none is heavier than another: the sketch's worst case.
type workload struct {
	client *client.Client
	keys   []string
	next   uint
	sent   uint
}

func (w *workload) report() {
	w.client.Report(context.Background(), client.Request{
		Key: w.keys[w.next], Partition: partitions[w.next%8], Write: w.sent%16 == 0, Hit: true,
		Bytes: int(100 + w.sent%512), Latency: time.Duration(200+w.sent%256) * time.Microsecond,
	})
	w.sent++
	w.next++
	if w.next == uint(len(w.keys)) {
		w.next = 0
	}
}

type customerKey struct{ key, field string }

func (k customerKey) StoreKey() string { return k.key }

func TestReportingAndHitsDoNotAllocate(t *testing.T) {
	c := benchClient(t)
	w := workload{client: c, keys: keysOf(10_000)}
	want(t, "allocations a report", testing.AllocsPerRun(20_000, w.report), 0)

	cache := client.NewCache(c, new(store).loadKey)
	want(t, "allocations a hit", testing.AllocsPerRun(20_000, func() { _, _ = cache.Get(t.Context(), hotKey) }), 0)

	byTenant := client.NewCache(c, loadZero[keyWith[string], int])
	want(t, "allocations a hit by a StoreKeyer", testing.AllocsPerRun(20_000, func() { _, _ = byTenant.Get(t.Context(), keyWith[string]{"acme"}) }), 0)
	cold := client.NewCache(c, loadZero[customerKey, int])
	want(t, "allocations a cold read by a StoreKeyer", testing.AllocsPerRun(20_000, func() { _, _ = cold.Get(t.Context(), customerKey{"customer:1", "name"}) }), 1)
	want(t, "allocations a cold read", testing.AllocsPerRun(20_000, func() { _, _ = cache.Get(t.Context(), "customer:1") }), 1)
}

// Run these with -cpu 1,2,... to see how they scale.

func BenchmarkReport(b *testing.B) {
	for _, keyCount := range []int{1, 1000, 1_000_000} {
		b.Run(fmt.Sprint("keys=", keyCount), func(b *testing.B) {
			c := benchClient(b)
			cache := client.NewCache(c, new(store).loadKey) // which writes must keep true
			defer cache.Invalidate(hotKey)
			keys := keysOf(keyCount)
			b.ReportAllocs()
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				w := workload{client: c, keys: keys}
				for pb.Next() {
					w.report()
				}
			})
		})
	}
}

func BenchmarkHit(b *testing.B) {
	ctx := context.Background()
	b.Run("otter", func(b *testing.B) {
		cache := otter.Must(&otter.Options[string, int64]{
			MaximumSize:      10_000,
			ExpiryCalculator: otter.ExpiryWriting[string, int64](time.Hour),
		})
		defer cache.StopAllGoroutines()
		cache.Set(hotKey, 1)
		b.ReportAllocs()
		b.ResetTimer()
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				if _, ok := cache.GetIfPresent(hotKey); !ok {
					b.Error("a miss")
				}
			}
		})
	})
	b.Run("keyheat", func(b *testing.B) {
		cache := client.NewCache(benchClient(b), new(store).loadKey)
		kept, _ := cache.Get(ctx, hotKey)
		b.ReportAllocs()
		b.ResetTimer()
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				if value, _ := cache.Get(ctx, hotKey); value != kept {
					b.Error("a miss")
				}
			}
		})
	})
}

func BenchmarkGetOfAKeyThatIsNotHot(b *testing.B) {
	for name, firstKey := range map[string]string{"no copies": "customer:2", "beside a copy": hotKey} {
		b.Run(name, func(b *testing.B) {
			ctx := context.Background()
			cache := client.NewCache(benchClient(b), func(context.Context, string) (int64, error) { return 1, nil })
			_, _ = cache.Get(ctx, firstKey)
			b.ReportAllocs()
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					_, _ = cache.Get(ctx, "customer:1")
				}
			})
		})
	}
}
