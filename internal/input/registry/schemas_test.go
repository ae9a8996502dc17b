package registry

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/maypok86/otter/v2"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

var quiet = slog.New(slog.DiscardHandler)

// onVirtualTime gives a test an Unframer whose registry is a function, and the count of its lookups.
func onVirtualTime(t *testing.T, fetch func(schemaID) (*schema, error), test func(*testing.T, *Unframer, *atomic.Int32)) {
	virtualtime.Test(t, func(t *testing.T) {
		var lookups atomic.Int32
		s := newSchemas(func(_ context.Context, id schemaID) (*schema, error) {
			lookups.Add(1)
			return fetch(id)
		}, quiet)
		defer cacheOf(s).StopAllGoroutines()
		test(t, &Unframer{Schemas: s}, &lookups)
		time.Sleep(time.Hour) // for the lookups to end
	})
}

func loadWithin(u *Unframer, patience time.Duration, ids ...uint32) (ready int, _ *Wait) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var records []*kgo.Record
	for _, id := range ids {
		records = append(records, prefixed(id, "\x02"))
	}
	return u.Load(ctx, records)
}

func TestWaitEndsSoonAfterAnOutageAndSparesTheRegistry(t *testing.T) {
	var up atomic.Bool
	fetch := func(schemaID) (*schema, error) {
		if !up.Load() {
			return nil, errors.New("it is down")
		}
		return &schema{}, nil
	}
	onVirtualTime(t, fetch, func(t *testing.T, u *Unframer, lookups *atomic.Int32) {
		_, wait := loadWithin(u, time.Second, 1)
		const seconds = 600
		for range seconds * 20 {
			if wait.Over() || !strings.HasSuffix(wait.Error(), "schema 1: it is down") {
				t.Fatalf("the wait is over, or says %q", wait)
			}
			time.Sleep(time.Second / 20)
		}
		up.Store(true)
		for range 2 {
			time.Sleep(retryFailureAfter)
			wait.Over()
		}
		if !wait.Over() || lookups.Load() > seconds+2 {
			t.Errorf("over: %v, after %d lookups", wait.Over(), lookups.Load())
		}
	})
}

func TestSlowRegistryIsAskedOnceAndKeepsNoReaderWaiting(t *testing.T) {
	const latency, patience = 2 * rejectionKept, 50 * time.Millisecond
	fetch := func(schemaID) (*schema, error) {
		time.Sleep(latency)
		return &schema{}, nil
	}
	onVirtualTime(t, fetch, func(t *testing.T, u *Unframer, lookups *atomic.Int32) {
		began := time.Now()
		_, wait := loadWithin(u, patience, 1)
		if wait == nil || time.Since(began) != patience {
			t.Fatalf("got %v after %v", wait, time.Since(began))
		}
		for !wait.Over() && time.Since(began) < 2*latency {
			time.Sleep(time.Second)
		}
		if ready, _ := loadWithin(u, 0, 1); ready != 1 || lookups.Load() != 1 || time.Since(began) > latency+time.Second {
			t.Errorf("%d ready after %v and %d lookups", ready, time.Since(began), lookups.Load())
		}
	})
}

func TestLackedSchemaIsAskedForAgainWithoutHoldingItsValues(t *testing.T) {
	var registered atomic.Bool
	fetch := func(schemaID) (*schema, error) {
		time.Sleep(time.Second / 2)
		if !registered.Load() {
			return nil, UnknownSchema
		}
		return nil, BadSchema // which tells the answers apart
	}
	onVirtualTime(t, fetch, func(t *testing.T, u *Unframer, _ *atomic.Int32) {
		if _, wait := loadWithin(u, time.Second, 1); wait != nil {
			t.Fatal(wait)
		}
		for second := range 70 {
			registered.Store(second >= 60)
			_, wait := loadWithin(u, 0, 1)
			_, err := u.Unframe(prefixed(1, "\x02"))
			if wait != nil || second <= 60 && !errors.Is(err, UnknownSchema) || second > 66 && !errors.Is(err, BadSchema) {
				t.Fatalf("after %d s: got %v and %v", second, wait, err)
			}
			time.Sleep(time.Second)
		}
	})
}

func TestValuesPastTheRateOfLookupsWait(t *testing.T) {
	onVirtualTime(t, func(schemaID) (*schema, error) { return &schema{}, nil }, func(t *testing.T, u *Unframer, lookups *atomic.Int32) {
		var ids []uint32
		for id := range uint32(3 * lookupBurst) {
			ids = append(ids, id+1)
		}
		began := time.Now()
		ready, wait := loadWithin(u, time.Millisecond, ids...)
		if ready != lookupBurst || !errors.Is(wait.cause, errTooManyLookups) {
			t.Fatalf("%d are ready, and the next waits as %v", ready, wait)
		}
		ready, wait = loadWithin(u, time.Minute, ids...)
		if ready != len(ids) || int(lookups.Load()) != len(ids) || time.Since(began).Round(time.Second) != 2*lookupBurst/lookupsPerSecond*time.Second {
			t.Errorf("%d are ready after %v and %d lookups: %v", ready, time.Since(began), lookups.Load(), wait)
		}
	})
}

func TestFloodOfUnknownIDsEvictsNoSchema(t *testing.T) {
	var ofKnown atomic.Int32
	fetch := func(id schemaID) (*schema, error) {
		if id.number == 1 {
			ofKnown.Add(1)
			return &schema{}, nil
		}
		return nil, UnknownSchema
	}
	onVirtualTime(t, fetch, func(t *testing.T, u *Unframer, _ *atomic.Int32) {
		for id := range uint32(3 * maxCachedSchemas) {
			if _, wait := loadWithin(u, time.Second, id+1); wait != nil {
				t.Fatal(wait)
			}
		}
		if ready, _ := loadWithin(u, time.Second, 1); ready != 1 || ofKnown.Load() != 1 {
			t.Errorf("the known schema was looked up %d times", ofKnown.Load())
		}
	})
}

func TestCacheKeepsToItsLimits(t *testing.T) {
	for bytes, want := range map[int]int{1: maxCachedSchemas, maxSchemaBytes: maxCachedBytes / maxSchemaBytes} {
		onVirtualTime(t, func(schemaID) (*schema, error) { return &schema{bytes: bytes}, nil }, func(t *testing.T, u *Unframer, _ *atomic.Int32) {
			for id := range uint32(2 * maxCachedSchemas) {
				if _, wait := loadWithin(u, time.Second, id+1); wait != nil {
					t.Fatal(wait)
				}
			}
			synctest.Wait()
			cacheOf(u.Schemas).CleanUp()
			if got := cacheOf(u.Schemas).EstimatedSize(); got != want {
				t.Errorf("it holds %d schemas of %d bytes, want %d", got, bytes, want)
			}
		})
	}
}

func cacheOf(s *Schemas) *otter.Cache[schemaID, answer] {
	return s.answers.(*otter.Cache[schemaID, answer])
}
