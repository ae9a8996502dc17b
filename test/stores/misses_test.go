//go:build integration

package stores

import (
	"context"
	"crypto/rand"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit"
)

// There are so many that a reader which does not fill them again takes long to come round.
const cachedUsers = 20_000

// startCache has its users read about 1,000 times a second.
func startCache(t *testing.T) *redisServer {
	s := startRedis(t, redis8, "--maxmemory", "16mb", "--maxmemory-policy", "volatile-ttl")
	s.eachUser("'set', key, 'someone', 'ex', 3600")
	var next int
	s.batches(t, 20, func(ctx context.Context, pipe redis.Pipeliner) {
		next = (next + 1) % cachedUsers
		pipe.Get(ctx, "user:"+strconv.Itoa(next))
	})
	return s
}

func (s *redisServer) eachUser(arguments string) {
	script := "for i = 0, ARGV[1] - 1 do local key = 'user:'..i redis.call(" + arguments + ") end return 1"
	testkit.Must(s.t, s.Eval(s.t.Context(), script, nil, cachedUsers).Err())
}

// batches sends so many commands, 50 times a second.
func (s *redisServer) batches(t *testing.T, size int, add func(context.Context, redis.Pipeliner)) {
	repeat(t, 1, 20*time.Millisecond, func(ctx context.Context) {
		pipe := s.Pipeline()
		for range size {
			add(ctx, pipe)
		}
		_, _ = pipe.Exec(ctx) // a miss is an error
	})
}

// churn fills the memory with keys that are never read.
func (s *redisServer) churn(t *testing.T) {
	value := strings.Repeat("x", 20_000)
	s.batches(t, 10, func(ctx context.Context, pipe redis.Pipeliner) {
		pipe.Set(ctx, "export:"+rand.Text(), value, 2*time.Hour)
	})
}

func (w *watcher) requireNoPage() {
	w.t.Helper()
	for _, update := range w.updates() {
		if update.Severity == alert.Page {
			w.t.Fatalf("it has paged: %s", update.Summary)
		}
	}
}

func TestMissesPageOnlyWhenTheyAreOfLostKeys(t *testing.T) {
	t.Parallel()
	const toLearn = 40 * time.Second
	for name, c := range map[string]struct {
		trouble func(*testing.T, *redisServer)
		lost    func(*alert.LostKeys) uint64
	}{
		"an eviction storm": {
			func(t *testing.T, s *redisServer) { s.churn(t) },
			func(lost *alert.LostKeys) uint64 { return lost.Evicted },
		},
		"a mass expiry": {
			func(_ *testing.T, s *redisServer) { s.eachUser("'pexpire', key, 500") },
			func(lost *alert.LostKeys) uint64 { return lost.Expired },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startCache(t)
			w := watch(t, s.url())
			time.Sleep(toLearn)
			w.requireNoPage()
			c.trouble(t, s)
			if page := w.firstPage(); page.Kind != alert.MassExpiry || page.Evidence.Lost == nil || c.lost(page.Evidence.Lost) < cachedUsers/10 {
				t.Errorf("got %s, with %+v", page.Summary, page.Evidence.Lost)
			}
		})
	}
	t.Run("steady eviction, and then a scan for absent keys", func(t *testing.T) {
		t.Parallel()
		s := startCache(t)
		s.eachUser("'persist', key") // so they are never evicted
		s.churn(t)
		w := watch(t, s.url())
		time.Sleep(toLearn)
		s.batches(t, 40, func(ctx context.Context, pipe redis.Pipeliner) { pipe.Get(ctx, "absent:"+rand.Text()) })
		s.awaitCalls("slowlog|get", 20)
		w.requireNoPage()
		testkit.ExpectParts(t, s.do("info stats"), "!evicted_keys:0\r", "!keyspace_misses:0\r")
	})
}
