package client_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
	"github.com/keyheat/keyheat/client/internal/keyheattest"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

type record = keyheattest.Record

func TestPostedLinesParseWithEveryField(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		keyheat := keyheattest.New(t)
		c := keyheat.NewClient(func(cfg *client.Config) { cfg.Service, cfg.Version = `ca"rt`, "v42" })
		for _, r := range []client.Request{
			{Key: "hit", Partition: "p3", Hit: true, Bytes: 100, Latency: time.Millisecond, Units: 0.5},
			{Key: "hit", Partition: "p3", Hit: true, Bytes: 300, Latency: 2 * time.Millisecond, Units: 1},
			{Key: "miss", Op: "hgetall", Miss: true},
			{Key: "throttled", Write: true, Throttled: true, Failed: true},
			{Key: "failed", Op: strings.Repeat("o", 300), Failed: true},
			{Key: "negative", Bytes: -1, Latency: -1, Units: math.NaN()},
			{Key: "vast", Bytes: math.MaxInt32, Latency: math.MaxInt64, Units: math.Inf(1), Partition: strings.Repeat("p", 256)},
			{Partition: "p4"},
		} {
			c.Report(t.Context(), r)
		}
		for range 9 {
			(*core.Client)(c).Absorb("absorbed", core.BatchWrites, true)
		}
		pass(time.Second)

		wanted := []record{
			{Key: "hit", Count: 2, Partition: "p3", Hit: true, Bytes: 200, LatencyMS: 1.5, Units: 0.75},
			{Key: "miss", Op: "hgetall", Count: 1, Miss: true},
			{Key: "throttled", Count: 1, Write: true, Throttled: true},
			{Key: "failed", Count: 1, Failed: true},
			{Key: "negative", Count: 1},
			{Key: "vast", Count: 1, Bytes: math.MaxInt32, LatencyMS: 600_000, Units: 1e6},
			{Rest: true, Count: 1, Partition: "p4"},
			{Key: "absorbed", Count: 9, Absorbed: 9, Write: true, Remedy: "batch_writes"},
		}
		posted := keyheat.Posted()
		if len(posted) != len(wanted) {
			t.Fatalf("got %+v", posted)
		}
		for _, w := range wanted {
			w.Client, w.Version = `ca"rt`, "v42"
			w.End, w.Span = time.Unix(0, time.Now().UnixNano()), time.Second
			want(t, "record", posted.Of(w.Key)[0], w)
		}
	})
}

func TestAKeyKeepsItsBytes(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		keys := []string{"-", "null", "12", " ", "é\u2028", `\u0041`, "\xff\"\xfe", strings.Repeat("\x01", 16<<10)}
		var every []byte
		for b := range 256 {
			every = append(every, byte(b))
		}
		keys = append(keys, string(every))
		for _, key := range keys {
			f.report(1, client.Request{Key: key})
		}
		f.report(2, client.Request{Key: strings.Repeat("x", 16<<10+1)})

		records := f.keyheat.Records()
		for _, key := range keys {
			want(f, fmt.Sprintf("load of %.20q", key), records.Of(key).Load(), 1)
		}
		want(f, "rest", records.Of("").Load(), 2)
	})
}

func TestAKeyWithNoLatencyDoesNotDiluteTheMean(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		f.report(9, client.Request{Key: hotKey})
		f.report(1, client.Request{Key: hotKey, Latency: 8 * time.Millisecond})
		timed := f.keyheat.Records().Where(func(r record) bool { return r.LatencyMS == 8 })
		want(f, "requests at 8 ms", timed.Load(), 1)
	})
}

// A ledger sums requests by what must be conserved, or bounded.
type ledger map[record]sums

type sums struct{ count, bytes, ms, units float64 }

func (l ledger) add(r record) {
	n := float64(r.Count)
	group := record{Partition: r.Partition, Write: r.Write, Hit: r.Hit, Throttled: r.Throttled, Remedy: r.Remedy}
	named := group
	named.Key = r.Key
	for _, id := range slices.Compact([]record{group, named}) {
		s := l[id]
		l[id] = sums{s.count + n, s.bytes + n*float64(r.Bytes), s.ms + n*r.LatencyMS, s.units + n*r.Units}
	}
}

func randomRecord(random *rand.Rand, keys *rand.Zipf) record {
	r := record{Key: "k" + strconv.FormatUint(keys.Uint64(), 10), Count: 1, Write: random.IntN(4) == 0}
	if random.IntN(10) == 0 {
		r.Remedy = core.LimitKey.String()
		return r
	}
	r.Partition = "p" + strconv.Itoa(random.IntN(4))
	r.Hit = random.IntN(2) == 0
	r.Throttled = random.IntN(20) == 0
	r.Bytes = random.Uint64N(5000)
	r.LatencyMS = float64(random.IntN(20))
	r.Units = float64(random.IntN(4)) / 2
	return r
}

func (f *fixture) send(r record) {
	if r.Remedy != "" {
		(*core.Client)(f.client).Absorb(r.Key, core.LimitKey, r.Write)
		return
	}
	f.client.Report(f.Context(), client.Request{
		Key: r.Key, Partition: r.Partition, Write: r.Write, Hit: r.Hit, Throttled: r.Throttled,
		Bytes: int(r.Bytes), Latency: time.Duration(r.LatencyMS) * time.Millisecond, Units: r.Units,
	})
}

func TestTotalsAreConservedAndNoKeyIsOverstated(t *testing.T) {
	const listed = "k700"
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			onVirtualTime(t, func(f *fixture) {
				f.keyheat.SetHotlist(entry{Key: listed})
				random := rand.New(rand.NewPCG(seed, 0))
				keys := rand.NewZipf(random, 1.01+random.Float64()/2, 1+50*random.Float64(), 100<<(2*seed))
				sent := ledger{}
				var senders sync.WaitGroup
				for range 4 {
					batch := make([]record, 6000)
					for i := range batch {
						batch[i] = randomRecord(random, keys)
						sent.add(batch[i])
					}
					senders.Go(func() {
						for _, r := range batch {
							f.send(r)
						}
					})
				}
				f.keyheat.Records() // a post in the midst of them
				senders.Wait()

				posted := ledger{}
				for _, r := range f.keyheat.Records() {
					posted.add(r)
				}
				for id, p := range posted {
					wantBetween(f, fmt.Sprintf("count of %+v", id), p.count, 1, sent[id].count)
				}
				for id, s := range sent {
					if id.Key == "" || id.Key == listed {
						wantConserved(f, id, posted[id], s)
					}
				}
			})
		})
	}
}

// wantConserved allows for means being rounded: bytes to a whole one, and the others to seven digits.
func wantConserved(t testing.TB, id record, got, sent sums) {
	t.Helper()
	name := fmt.Sprintf(" of %+v", id)
	want(t, "count"+name, got.count, sent.count)
	wantBetween(t, "bytes"+name, got.bytes, sent.bytes-sent.count/2, sent.bytes+sent.count/2)
	wantBetween(t, "time"+name, got.ms, sent.ms*(1-1e-6), sent.ms*(1+1e-6))
	wantBetween(t, "units"+name, got.units, sent.units*(1-1e-6), sent.units*(1+1e-6))
}

func TestAKeyThatIsHeavyInAnyMeasureIsNamedInASmallPost(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		f.keyheat.SetHotlist(entry{Key: "listed"})
		usual := client.Request{Bytes: 100, Latency: time.Millisecond, Units: 1}
		for i := range 50_000 {
			usual.Key = strconv.Itoa(i)
			if i%20 == 0 {
				usual.Key = "popular"
			}
			f.report(1, usual)
			if i == 25_000 {
				f.report(1, client.Request{Key: "slow", Latency: 2 * time.Second})
				f.report(1, client.Request{Key: "large", Bytes: 1 << 20})
				f.report(1, client.Request{Key: "costly", Units: 2000})
				f.report(1, client.Request{Key: "listed"})
			}
		}
		records := f.keyheat.Records()
		wantBetween(f, "popular", records.Of("popular").Load(), 2400, 2500)
		for _, key := range []string{"slow", "large", "costly", "listed"} {
			want(f, key, records.Of(key).Load(), 1)
		}
		want(f, "load", records.Load(), 50_004)
		wantBetween(f, "records", len(records), 6, 402)
	})
}

func TestMemoryIsBoundedWhateverTheKeysAndPartitions(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	onVirtualTime(t, func(f *fixture) {
		const n = 20_000 // of 8 KiB each: 160 MiB
		long := strings.Repeat("x", 8<<10)
		before := testkit.LiveHeap()
		for i := range n {
			f.report(1, client.Request{Key: strconv.Itoa(i) + long, Partition: strconv.Itoa(i)})
		}
		wantBetween(f, "MiB gained", (testkit.LiveHeap()-before)>>20, -8, 8)
		records := f.keyheat.Records()
		want(f, "load", records.Load(), n)
		wantBetween(f, "records", len(records), 1, 2*1024+401)
	})
}

func TestManyLongHotKeysAreSplitAmongPosts(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		key := strings.Repeat("k", 16<<10)
		f.keyheat.SetHotlist(entry{Key: key})
		for i := range 300 {
			f.report(1, client.Request{Key: key, Partition: strconv.Itoa(i)})
		}
		want(f, "load", f.keyheat.Records().Of(key).Load(), 300)
		want(f, "posts", f.keyheat.Calls(keyheattest.RecordsPath), 3)
	})
}

func TestPostsComeOnceASecondAndNotWhileIdle(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		pass(time.Minute + 50*time.Millisecond)
		want(f, "posts while idle", f.keyheat.Calls(keyheattest.RecordsPath), 0)
		for range 50 {
			f.report(1, client.Request{Key: hotKey})
			pass(100 * time.Millisecond)
		}
		want(f, "posts", f.keyheat.Calls(keyheattest.RecordsPath), 5)
		for _, r := range f.keyheat.Posted() {
			want(f, "count", r.Count, 10)
			want(f, "span", r.Span, time.Second)
		}
	})
}

func TestAFailedPostIsDropped(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		f.keyheat.Override(keyheattest.RecordsPath, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusServiceUnavailable)
		})
		f.report(5, client.Request{Key: hotKey})
		pass(time.Second)
		f.keyheat.Override(keyheattest.RecordsPath, nil)
		f.report(2, client.Request{Key: hotKey})
		pass(time.Second)
		want(f, "load", f.keyheat.Posted().Load(), 2)
		want(f, "errors", len(f.heard()), 1)
	})
}

func TestAfterAConflictOnlyWhatWasAbsorbedIsSentForAMinute(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		f.keyheat.Override(keyheattest.RecordsPath, func(w http.ResponseWriter, _ *http.Request) {
			f.keyheat.Override(keyheattest.RecordsPath, nil)
			w.WriteHeader(http.StatusConflict)
		})
		second := func() {
			f.report(1, client.Request{Key: hotKey})
			for range 10 {
				(*core.Client)(f.client).Absorb(hotKey, core.LocalCache, false)
			}
			pass(time.Second)
		}
		for range 60 {
			second()
		}
		want(f, "absorbed", f.keyheat.Posted().Absorbed(core.LocalCache), 600)
		want(f, "load", f.keyheat.Posted().Load(), 0)
		second()
		want(f, "load after a minute", f.keyheat.Posted().Load(), 1)
		want(f, "errors", len(f.heard()), 0)
	})
}

func TestMoreMetersThanTheQueueHoldsAreAllCounted(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		const meters = 70_000
		for range meters {
			meter := (*core.Client)(f.client).NewMeter(hotKey, core.LocalCache)
			meter.Count()
			meter.Count()
		}
		want(f, "absorbed", f.keyheat.Records().Absorbed(core.LocalCache), 2*meters)
	})
}

func TestEndlessOperationsCostNoPartitionAndNoRequest(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		keyheat := keyheattest.New(t)
		c := keyheat.NewClient()
		const requests = 100_000 // more than every stripe's groups together
		for i := range requests {
			c.Report(t.Context(), client.Request{Partition: "p" + strconv.Itoa(i%500), Op: "op" + strconv.Itoa(i)})
		}
		posted := keyheat.Records()
		want(t, "load with its partition", posted.Where(func(r record) bool { return r.Partition != "" }).Load(), requests)
		if len(posted) > requests/2 {
			t.Errorf("%d records were posted", len(posted))
		}
	})
}
