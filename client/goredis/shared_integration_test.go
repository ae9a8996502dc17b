//go:build integration

package goredis

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
	"github.com/keyheat/keyheat/client/internal/keyheattest"
	"github.com/keyheat/keyheat/internal/testkit"
)

type fetcher = func(context.Context) ([]byte, error)

var patient = MaxWait(testkit.Patience)

func (d *deployment) shared(options ...SharedOption) *Shared {
	c, rdb := d.service()
	return newScriptedShared(c, rdb, options...)
}

type fetcherKey struct{}

// newScriptedShared returns a cache whose origin does what the test has put in each call's context.
func newScriptedShared(c *client.Client, rdb redis.UniversalClient, options ...SharedOption) *Shared {
	fetch := func(ctx context.Context, _ string) ([]byte, error) { return ctx.Value(fetcherKey{}).(fetcher)(ctx) }
	passAll := ContextValues(func(caller context.Context) context.Context { return caller })
	return NewShared(c, rdb, time.Hour, fetch, append(options, passAll)...)
}

func fetching(ctx context.Context, fetch fetcher) context.Context {
	return context.WithValue(ctx, fetcherKey{}, fetch)
}

func returning(value string) fetcher {
	return func(context.Context) ([]byte, error) { return []byte(value), nil }
}

func failing(err error) fetcher {
	return func(context.Context) ([]byte, error) { return nil, err }
}

// get returns the value, or else the text of the error or the panic.
func get(ctx context.Context, s *Shared, key string, fetch fetcher) (result string) {
	defer func() {
		if crash := recover(); crash != nil {
			result = fmt.Sprint("panic: ", crash)
		}
	}()
	value, err := s.Get(fetching(ctx, fetch), key)
	if err != nil {
		return err.Error()
	}
	return string(value)
}

func goGet(ctx context.Context, s *Shared, key string, fetch fetcher) <-chan string {
	result := make(chan string, 1)
	go func() { result <- get(ctx, s, key, fetch) }()
	return result
}

// hold starts a Get, and returns once it is fetching. The fetch ends, as then does, when finish is called.
func hold(ctx context.Context, t *testing.T, s *Shared, key string, then fetcher) (finish func() string) {
	t.Helper()
	began, proceed := make(chan struct{}), make(chan struct{})
	result := goGet(ctx, s, key, func(ctx context.Context) ([]byte, error) {
		close(began)
		<-proceed
		return then(ctx)
	})
	receive(t, began)
	return func() string {
		close(proceed)
		return receive(t, result)
	}
}

// follow starts a Get behind a holder of the same Shared, and returns once it has missed.
func (d *deployment) follow(s *Shared, key string, fetch fetcher) <-chan string {
	before := d.calls("get")
	result := goGet(d.t.Context(), s, key, fetch)
	await(d.t, "the follower has missed", func() bool { return d.calls("get") > before }, true)
	return result
}

const fleetVariable = "KEYHEAT_TEST_FLEET"

func TestMain(m *testing.M) {
	settings := strings.Fields(os.Getenv(fleetVariable))
	if len(settings) == 0 {
		os.Exit(m.Run())
	}
	if err := runFleetMember(settings[0], settings[1], settings[2]); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

// missCounter tells Redis when this process has missed, which it cannot do by its own counters.
type missCounter struct{ admin *redis.Client }

func (m missCounter) DialHook(next redis.DialHook) redis.DialHook { return next }

func (m missCounter) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (m missCounter) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		if cmd.Name() == "get" && errors.Is(err, redis.Nil) {
			m.admin.Incr(ctx, "misses")
		}
		return err
	}
}

// runFleetMember reads product:1, with the lease that the hotlist allows. Its fetch lasts until the test lets it end.
func runFleetMember(address, keyheatURL, wait string) error {
	ctx, cancel := context.WithTimeout(context.Background(), testkit.Patience)
	defer cancel()
	maxWait, err := time.ParseDuration(wait)
	if err != nil {
		return err
	}
	c, err := client.New(client.Config{URL: keyheatURL, Source: keyheattest.Source})
	if err != nil {
		return err
	}
	for !(*core.Client)(c).Remedies("product:1").Lease && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	options := &redis.Options{Addr: address, ReadTimeout: testkit.Patience}
	rdb, admin := redis.NewClient(options), redis.NewClient(options)
	Instrument(c, rdb)
	rdb.AddHook(missCounter{admin})
	value, err := NewShared(c, rdb, time.Hour, func(ctx context.Context, _ string) ([]byte, error) {
		admin.Incr(ctx, "fetches")
		return admin.BLMove(ctx, "origin", "origin", "left", "left", testkit.Patience).Bytes()
	}, MaxWait(maxWait)).Get(ctx, "product:1")
	fmt.Print(string(value))
	return errors.Join(err, c.Close())
}

func (d *deployment) startFleet(size int, wait time.Duration) (fleet []*testkit.Process) {
	d.keyheat.SetHotlist(hot("product:1", "mutable", remedy{Action: core.Lease}))
	keyheat := httptest.NewServer(d.keyheat)
	d.t.Cleanup(keyheat.Close)
	program, err := os.Executable()
	testkit.Must(d.t, err)
	for range size {
		cmd := exec.Command(program)
		cmd.Env = append(os.Environ(), fmt.Sprintf("%s=%s %s %v", fleetVariable, d.servers[0].address(), keyheat.URL, wait))
		fleet = append(fleet, testkit.Start(d.t, cmd))
	}
	return fleet
}

func (d *deployment) valueOf(key string) func() string {
	return func() string { return d.admin.Get(d.t.Context(), key).Val() }
}

func TestTwentyProcessesThatMissTogetherMakeOneFetch(t *testing.T) {
	d := deploy(t, "node")
	fleet := d.startFleet(20, testkit.Patience)
	await(t, "misses", d.valueOf("misses"), "20")
	testkit.Must(t, d.admin.LPush(t.Context(), "origin", "kettle").Err())
	for _, member := range fleet {
		want(t, "exit code", member.Wait(), 0)
		want(t, "value", member.Stdout(), "kettle")
	}
	want(t, "fetches", d.calls("blmove"), 1)
	want(t, "keys left", len(d.keys("keyheat:*")), 0)
	records := d.keyheat.Records()
	want(t, "absorbed", records.Of("product:1").Absorbed(core.Lease), 19)
	want(t, "misses reported", records.Where(func(r record) bool { return r.Miss }).Load(), 1)
	want(t, "load on the key: a miss and its fill", records.Of("product:1").Load(), 2)
	d.namesOnly("product:1")
}

func TestAWaiterTakesOverFromADeadHolder(t *testing.T) {
	t.Parallel()
	d := deploy(t, "node")
	holder := d.startFleet(1, time.Second)[0]
	await(t, "fetches", d.valueOf("fetches"), "1")
	holder.Kill()
	want(t, "value", get(t.Context(), d.shared(patient), "product:1", returning("kettle")), "kettle")
	want(t, "stored, which takes the lease", d.valueOf("product:1")(), "kettle")
}

func TestTheFenceKeepsOutAStaleValue(t *testing.T) {
	onEachKind(t, func(t *testing.T, d *deployment) {
		ctx := t.Context()
		slow, other := d.shared(AlwaysLease(), patient), d.shared(AlwaysLease(), patient)
		for _, key := range []string{"plain", "{tag}ged", "odd}{", "{}", ""} {
			if key == "" && d.kind != "node" {
				continue // go-redis may route it anywhere
			}
			finish := hold(ctx, t, slow, key, returning("stale"))
			want(t, "leases", len(d.keys("keyheat:lease:*")), 1)
			testkit.Must(t, other.Invalidate(ctx, key))
			want(t, "the holder's own result", finish(), "stale")
			want(t, key+" after an invalidation", d.valueOf(key)(), "")

			finish = hold(ctx, t, slow, key, returning("stale"))
			for _, s := range d.servers {
				s.PExpireAt(ctx, leaseKey(key), time.Unix(1, 0)) // the wrong nodes may refuse
			}
			finishNext := hold(ctx, t, other, key, returning("fresh"))
			finish()
			want(t, key+" after an expiry", d.valueOf(key)(), "")
			finishNext()
			want(t, key+" from the next holder", d.valueOf(key)(), "fresh")

			testkit.Must(t, other.Invalidate(ctx, key))
			finish = hold(ctx, t, slow, key, returning("stale"))
			testkit.Must(t, d.admin.Set(ctx, key, "set", 0).Err())
			finish()
			want(t, key+" after a plain SET", d.valueOf(key)(), "set")
		}
	})
}

func TestAReadAfterAnInvalidationDoesNotShareAnOlderFetch(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "node"), t.Context()
	s := d.shared(AlwaysLease(), MaxWait(time.Hour))
	finish := hold(ctx, t, s, "a", returning("stale"))
	testkit.Must(t, d.shared().Invalidate(ctx, "a"))
	follower := d.follow(s, "a", returning("fresh"))
	finish()
	want(t, "the later read", receive(t, follower), "fresh")
}

func TestOneCallersTroubleDoesNotFailTheOthers(t *testing.T) {
	t.Parallel()
	d := deploy(t, "node")
	s := d.shared(AlwaysLease(), MaxWait(time.Hour)) // so that only a release frees the lease

	finish := hold(t.Context(), t, s, "panic", func(context.Context) ([]byte, error) { panic("own") })
	follower := d.follow(s, "panic", returning("value"))
	want(t, "the caller that panicked", finish(), "panic: own")
	want(t, "its follower", receive(t, follower), "value")

	ctx, cancel := context.WithCancel(t.Context())
	finish = hold(ctx, t, s, "cancel", failing(context.Canceled))
	follower = d.follow(s, "cancel", returning("value"))
	cancel()
	want(t, "the follower of a fetch that ignores its context", receive(t, follower), "value")
	want(t, "the caller that left", finish(), "context canceled")

	finish = hold(t.Context(), t, s, "error", failing(errors.New("origin is down")))
	want(t, "the caller whose fetch failed", finish(), "origin is down")
	want(t, "the next caller", get(t.Context(), s, "error", returning("value")), "value")
	want(t, "flights left", len(s.flights.byKey), 0)
}

func TestWaitersInOneProcessShareAPoll(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "node"), t.Context()
	s := d.shared(AlwaysLease(), MaxWait(time.Hour))
	finish := hold(ctx, t, s, "a", returning("value"))
	scripts, gets := d.calls("evalsha"), d.calls("get")
	var waiting sync.WaitGroup
	for range 50 {
		waiting.Go(func() {
			value, _ := s.Get(fetching(ctx, returning("second fetch")), "a")
			want(t, "value", string(value), "value")
			clear(value) // each caller owns its bytes
		})
	}
	await(t, "misses", func() uint64 { return d.calls("get") - gets }, 50)
	want(t, "polls", d.calls("evalsha"), scripts)
	finish()
	waiting.Wait()
	want(t, "absorbed", d.keyheat.Records().Absorbed(core.Lease), 50)
}

func TestTheWaitIsBounded(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "node"), t.Context()
	finish := hold(ctx, t, d.shared(AlwaysLease(), patient), "a", returning("holder's"))
	hasty := d.shared(AlwaysLease(), MaxWait(0))
	finishLeader := hold(ctx, t, hasty, "a", returning("leader's"))
	want(t, "a follower of a slow fetch", get(ctx, hasty, "a", returning("own")), "own")
	want(t, "a waiter for a slow holder", finishLeader(), "leader's")
	want(t, "stored without the lease", d.valueOf("a")(), "")
	finish()
	want(t, "stored by the holder", d.valueOf("a")(), "holder's")
}

func TestAHolderRenewsItsLease(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "node"), t.Context()
	lease := d.shared(MaxWait(time.Second)).newLease("a")
	testkit.Must(t, d.admin.Set(ctx, leaseKey("a"), lease.token, 0).Err())
	defer lease.keep(ctx)()
	await(t, "renewed", func() bool { return d.calls("pexpire") > 0 }, true)
}

func TestGetSurvivesRedisFailing(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "node"), t.Context()
	hear, problems := hearing()
	c, rdb := d.service(hear)
	s := newScriptedShared(c, rdb, AlwaysLease(), MaxWait(time.Hour))

	d.dropEvery.Store(2)
	for _, key := range []string{"a", "b", "c"} {
		want(t, "with lost replies", get(ctx, s, key, returning("value")), "value")
		want(t, "stored", d.valueOf(key)(), "value")
	}
	testkit.Must(t, d.admin.LPush(ctx, "list", "item").Err())
	want(t, "with no GET", get(ctx, s, "list", returning("value")), "value")
	want(t, "OnError", receive(t, problems).Error(), "keyheat: read a shared cache: "+errNotInteger.Error())
	d.isDown.Store(true)
	want(t, "with no lease", get(ctx, s, "d", returning("value")), "value")
}

func TestWithNoRemedyItIsAPlainCache(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "node"), t.Context()
	s := d.shared()
	d.keyheat.SetHotlist(hot("a", "transactional", remedy{Action: core.Lease}, remedy{Action: core.CacheAbsent, TTL: time.Hour}))
	want(t, "absent", get(ctx, s, "a", failing(client.ErrNotFound)), client.ErrNotFound.Error())
	want(t, "miss", get(ctx, s, "a", returning("first")), "first")
	want(t, "hit", get(ctx, s, "a", returning("second")), "first")
	want(t, "it expires", d.admin.TTL(ctx, "a").Val() > 0, true)
	want(t, "scripts", d.calls("evalsha"), 0)
	want(t, "load", d.keyheat.Records().Of("a").Load(), d.calls("get")+d.calls("set"))

	d.keyheat.SetHotlist(hot("a", "mutable", oneEver))
	want(t, "within the limit", get(ctx, s, "a", returning("second")), "first")
	_, err := s.Get(fetching(ctx, returning("second")), "a")
	want(t, "refused", isRefusal(err), true)
	testkit.Must(t, s.Invalidate(ctx, "a"))
	want(t, "keys", len(d.keys("*")), 0)
}

func TestAbsenceIsRememberedBesideTheKey(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "node"), t.Context()
	s, notFound := d.shared(), client.ErrNotFound.Error()
	remember := hot("a", "mutable", remedy{Action: core.CacheAbsent, TTL: time.Hour})
	d.keyheat.SetHotlist(remember)
	want(t, "first", get(ctx, s, "a", failing(client.ErrNotFound)), notFound)
	want(t, "in another process", get(ctx, d.shared(), "a", returning("fetched")), notFound)
	want(t, "absorbed", d.keyheat.Records().Absorbed(core.CacheAbsent), 1)
	want(t, "keys", fmt.Sprint(d.keys("*")), "[keyheat:absent:{a}]")
	want(t, "the mark expires", d.admin.TTL(ctx, absentKey("a")).Val() > 0, true)

	d.keyheat.SetHotlist()
	want(t, "once the remedy is off", get(ctx, s, "a", returning("fetched")), "fetched")
	d.keyheat.SetHotlist(remember)
	want(t, "a value beats the mark", get(ctx, s, "a", returning("again")), "fetched")
	testkit.Must(t, s.Invalidate(ctx, "a"))
	want(t, "after Invalidate", get(ctx, s, "a", returning("again")), "again")
}

func TestJitterOnlyShortens(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "node"), t.Context()
	s := d.shared(AlwaysJitter())
	minutes := map[int]bool{}
	for i := range 100 {
		key := fmt.Sprint(i)
		get(ctx, s, key, returning("value"))
		left := d.admin.PTTL(ctx, key).Val()
		want(t, fmt.Sprint(left, " is in range"), left <= time.Hour && left > 48*time.Minute-testkit.Patience, true)
		minutes[int(left.Minutes())] = true
	}
	want(t, "spread over many minutes", len(minutes) > 6, true)
}

func TestOneCallerRefreshesEarlyWhileOthersAreServed(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "node"), t.Context()
	eager := func() *Shared {
		s := d.shared(AlwaysRefreshEarly(), patient)
		s.fetchTime.observe(200 * 365 * 24 * time.Hour) // so that each read in the second half refreshes
		return s
	}
	store := func(left time.Duration) { testkit.Must(t, d.admin.Set(ctx, "a", "old", left).Err()) }

	store(time.Hour)
	want(t, "in the first half", get(ctx, eager(), "a", returning("new")), "old")
	store(0)
	want(t, "with no TTL", get(ctx, eager(), "a", returning("new")), "old")
	store(5 * time.Minute)
	want(t, "far from expiry for its fetch", get(ctx, d.shared(AlwaysRefreshEarly()), "a", returning("new")), "old")
	want(t, "when the fetch fails", get(ctx, eager(), "a", failing(errors.New("down"))), "old")

	finish := hold(ctx, t, eager(), "a", returning("new"))
	want(t, "during a refresh", get(ctx, eager(), "a", returning("second fetch")), "old")
	want(t, "the refresher", finish(), "new")
	want(t, "stored", d.valueOf("a")(), "new")
	want(t, "with a whole TTL", d.admin.TTL(ctx, "a").Val() > 50*time.Minute, true)

	store(5 * time.Minute)
	finish = hold(ctx, t, eager(), "a", returning("stale"))
	testkit.Must(t, d.admin.Set(ctx, "a", "set", 5*time.Minute).Err())
	finish()
	want(t, "after a plain SET", d.valueOf("a")(), "set")
	want(t, "when the origin has lost it", get(ctx, eager(), "a", failing(client.ErrNotFound)), client.ErrNotFound.Error())
	want(t, "keys", len(d.keys("*")), 0)
}

func TestAsTheLoaderOfACacheEachReadCountsOnce(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "node"), t.Context()
	c, rdb := d.service()
	d.keyheat.SetHotlist(hot("a", "mutable", localCache, remedy{Action: core.Lease}))
	origin := "old"
	shared := NewShared(c, rdb, time.Hour, func(context.Context, string) ([]byte, error) { return []byte(origin), nil }, patient)
	local := client.NewCache(c, shared.Get, client.Immutable())
	read := func() string {
		value, err := local.Get(ctx, "a")
		testkit.Must(t, err)
		return string(value)
	}
	for range 100 {
		want(t, "value", read(), "old")
	}
	reads := d.keyheat.Records().Of("a").Where(func(r record) bool { return !r.Write })
	want(t, "load: the miss, and the hit that is kept", reads.Load(), 2)
	want(t, "absorbed", reads.Absorbed(core.LocalCache), 98)
	origin = "new"
	testkit.Must(t, shared.Invalidate(ctx, "a"))
	want(t, "after Invalidate", read(), "new")
}
