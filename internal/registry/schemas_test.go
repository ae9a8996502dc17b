package registry

import (
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/keyheat/keyheat/internal/testkit"
)

var quiet = slog.New(slog.DiscardHandler)

func TestFailureIsRememberedAndThenTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		fetches := 0
		s := newSchemas(func(schemaID) (*schema, error) {
			fetches++
			if fetches == 1 {
				return nil, Unavailable
			}
			return &schema{}, nil
		}, slog.New(slog.NewTextHandler(&log, nil)))
		for second := range 10 {
			_, err := s.find(schemaID{number: 1})
			if failed := err != nil; failed != (second < 5) {
				t.Errorf("after %d s: got %v", second, err)
			}
			time.Sleep(time.Second)
		}
		if fetches != 2 || !strings.Contains(log.String(), string(Unavailable)) {
			t.Errorf("%d fetches, and the log is %q", fetches, log.String())
		}
	})
}

func TestSlowRegistryIsOfUseOnceItAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSchemas(func(schemaID) (*schema, error) {
			time.Sleep(2 * longestWait)
			return &schema{}, nil
		}, quiet)
		began := time.Now()
		_, err := s.find(schemaID{number: 1})
		if !errors.Is(err, Unavailable) || time.Since(began) != longestWait {
			t.Errorf("got %v after %v", err, time.Since(began))
		}
		time.Sleep(longestWait + time.Millisecond)
		_, err = s.find(schemaID{number: 1})
		testkit.Must(t, err)
	})
}

func TestFloodOfUnknownIDsNeitherStallsNorEvicts(t *testing.T) {
	for _, latency := range []time.Duration{0, 50 * time.Millisecond, longestWait - time.Millisecond, lookupTimeout} {
		synctest.Test(t, func(t *testing.T) {
			var fetches atomic.Int32
			known := schemaID{guid: "known"}
			s := newSchemas(func(id schemaID) (*schema, error) {
				if id == known {
					return &schema{}, nil
				}
				fetches.Add(1)
				time.Sleep(latency)
				return nil, UnknownSchema
			}, quiet)
			const seconds, work = 60, 2 * time.Millisecond
			var worked time.Duration
			for id, began := 1, time.Now(); time.Since(began) < seconds*time.Second; id++ {
				_, err := s.find(known)
				testkit.Must(t, err)
				_, err = s.find(schemaID{number: id})
				if err == nil || len(s.lookups) > 201 {
					t.Fatalf("got %v, with %d lookups remembered", err, len(s.lookups))
				}
				time.Sleep(work)
				worked += work
			}
			time.Sleep(lookupTimeout)
			if stalled := seconds*time.Second - worked; stalled > longestWait+(seconds+2)*waitPerSecond || fetches.Load() > lookupBurst+seconds*lookupsPerSecond {
				t.Errorf("at a latency of %v: stalled for %v, with %d fetches", latency, stalled, fetches.Load())
			}
		})
	}
}

func TestCacheKeepsToItsLimits(t *testing.T) {
	for bytes, want := range map[int]int{1: maxCachedSchemas, maxSchemaBytes: maxCachedBytes / maxSchemaBytes} {
		synctest.Test(t, func(t *testing.T) {
			s := newSchemas(func(schemaID) (*schema, error) { return &schema{bytes: bytes}, nil }, quiet)
			for id := range 2 * maxCachedSchemas {
				_, err := s.find(schemaID{number: id})
				testkit.Must(t, err)
				time.Sleep(time.Second)
			}
			if len(s.cached) != want || len(s.lookups) != 0 {
				t.Errorf("it holds %d schemas of %d bytes, and %d lookups", len(s.cached), bytes, len(s.lookups))
			}
		})
	}
}
