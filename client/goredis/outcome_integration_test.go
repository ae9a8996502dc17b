//go:build integration

package goredis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/client/internal/keyheattest"
	"github.com/keyheat/keyheat/internal/testkit"
)

// ownWait is how long these tests make a command wait within the service.
const ownWait = 100 * time.Millisecond

func failures(records keyheattest.Records) uint64 {
	return records.Where(func(r record) bool { return r.Failed }).Load()
}

func instrumentedNode(t *testing.T, options redis.Options) (*server, *keyheattest.Server, *redis.Client) {
	t.Parallel()
	s, keyheat := startServer(t), keyheattest.New(t)
	options.Addr = s.address()
	options.ReadTimeout = cmp.Or(options.ReadTimeout, testkit.Patience)
	rdb := redis.NewClient(&options)
	t.Cleanup(func() { _ = rdb.Close() })
	Instrument(keyheat.NewClient(), rdb)
	return s, keyheat, rdb
}

// wantWaitLeftOut compares with the call's own length, so that it holds however slow the machine is.
func wantWaitLeftOut(t *testing.T, keyheat *keyheattest.Server, key string, call func() error) {
	t.Helper()
	began := time.Now()
	testkit.Must(t, call())
	atMost := time.Since(began) - ownWait
	records := keyheat.Records().Of(key)
	if len(records) != 1 || records[0].Failed || records[0].LatencyMS == 0 || records[0].LatencyMS > atMost.Seconds()*1000 {
		t.Errorf("got %+v, want one success of at most %v", records, atMost)
	}
}

func TestTheCallersErrorsAreLoadButNoFailures(t *testing.T) {
	onEachKind(t, func(t *testing.T, d *deployment) {
		ctx := t.Context()
		c, rdb := d.service()
		testkit.Must(t, d.admin.Set(ctx, "text", "a", 0).Err())
		_, aborted := rdb.TxPipelined(ctx, func(p redis.Pipeliner) error {
			return errors.Join(p.Get(ctx, "text").Err(), p.Do(ctx, "set", "text").Err())
		})
		for i, err := range []error{
			aborted,
			rdb.Eval(ctx, "return redis.error_reply('SOLDOUT')", []string{"text"}).Err(),
			rdb.Eval(ctx, "return nil + 1", []string{"text"}).Err(),
			rdb.LPush(ctx, "text", 1).Err(),
			rdb.Incr(ctx, "text").Err(),
			rdb.Set(ctx, "unsent", struct{}{}, 0).Err(),
			NewCounter(c, rdb).Add(ctx, "text", 1),
		} {
			want(t, fmt.Sprint("call ", i, " has an error"), err != nil, true)
		}
		records := d.keyheat.Records()
		want(t, "load", records.Of("text").Load(), 7)
		want(t, "failures", failures(records), 0)
	})
}

func TestOOMAndBUSYAreFailures(t *testing.T) {
	s, keyheat, rdb := instrumentedNode(t, redis.Options{MaxRetries: -1})
	ctx := t.Context()
	testkit.Must(t, s.ConfigSet(ctx, "maxmemory", "1").Err())
	rdb.Set(ctx, "full", 1, 0)
	rdb.Eval(ctx, "return redis.call('set', KEYS[1], 1)", []string{"full"})
	want(t, "failures by OOM", failures(keyheat.Records().Of("full")), 2)

	testkit.Must(t, s.ConfigSet(ctx, "maxmemory", "0").Err())
	testkit.Must(t, s.ConfigSet(ctx, "lua-time-limit", "1").Err())
	killer := s.Conn() // no connection can be set up while the server is busy
	defer killer.Close()
	testkit.Must(t, killer.Ping(ctx).Err())
	var looping sync.WaitGroup
	looping.Go(func() { s.Eval(ctx, "while true do end", nil) })
	await(t, "busy", func() bool { return hasCode(rdb.Get(ctx, "busy").Err(), "BUSY") }, true)
	testkit.Must(t, killer.ScriptKill(ctx).Err())
	looping.Wait()
	want(t, "failures by BUSY", failures(keyheat.Records().Of("busy")), 1)
}

func TestATimeoutAndALostServerAreFailures(t *testing.T) {
	s, keyheat, rdb := instrumentedNode(t, redis.Options{MaxRetries: -1, ContextTimeoutEnabled: true})
	get := func(key string) {
		await(t, key+" is a failure", func() bool { // a busy machine can use up the deadline before the command is sent
			ctx, cancel := context.WithTimeout(t.Context(), ownWait)
			defer cancel()
			rdb.Set(ctx, key, 1, 0)
			return failures(keyheat.Records().Of(key)) > 0
		}, true)
	}
	testkit.Must(t, rdb.Ping(t.Context()).Err())
	testkit.Must(t, s.Do(t.Context(), "client", "pause", 600_000, "write").Err())
	get("stalled")
	s.ShutdownNoSave(t.Context())
	get("lost")
}

// holdPool takes a pool's only connection.
func holdPool(t *testing.T, rdb *redis.Client) (release func()) {
	conn := rdb.Conn()
	testkit.Must(t, conn.Ping(t.Context()).Err())
	return func() { _ = conn.Close() }
}

func TestACommandThatNeverLeftThePoolsQueueIsNotReported(t *testing.T) {
	_, keyheat, rdb := instrumentedNode(t, redis.Options{PoolSize: 1, PoolTimeout: ownWait, MaxRetries: -1})
	defer holdPool(t, rdb)()
	want(t, "error", rdb.Get(t.Context(), "a").Err(), redis.ErrPoolTimeout)
	ctx, cancel := context.WithTimeout(t.Context(), ownWait/10)
	defer cancel()
	want(t, "one past its deadline has an error", rdb.Get(ctx, "a").Err() != nil, true)
	want(t, "load", keyheat.Records().Load(), 0)
}

// A countingContext tells when go-redis has asked twice for its Done, which it does once it waits in the pool.
type countingContext struct {
	context.Context
	asked *atomic.Int32
}

func (c countingContext) Done() <-chan struct{} {
	c.asked.Add(1)
	return c.Context.Done()
}

func TestTheWaitForThePoolIsNotTheStoresTime(t *testing.T) {
	_, keyheat, rdb := instrumentedNode(t, redis.Options{PoolSize: 1, PipelinePoolSize: -1, PoolTimeout: testkit.Patience})
	for key, call := range map[string]func(context.Context) error{
		"alone": func(ctx context.Context) error { return rdb.Incr(ctx, "alone").Err() },
		"piped": func(ctx context.Context) error {
			_, err := rdb.Pipelined(ctx, func(p redis.Pipeliner) error { return p.Incr(ctx, "piped").Err() })
			return err
		},
	} {
		release, ctx := holdPool(t, rdb), countingContext{t.Context(), new(atomic.Int32)}
		go func() {
			for ctx.asked.Load() < 2 && t.Context().Err() == nil {
				time.Sleep(time.Millisecond)
			}
			time.Sleep(ownWait)
			release()
		}()
		wantWaitLeftOut(t, keyheat, key, func() error { return call(ctx) })
	}
}

func TestADialIsNotTheStoresTime(t *testing.T) {
	_, keyheat, rdb := instrumentedNode(t, redis.Options{Dialer: func(dialing context.Context, network, address string) (net.Conn, error) {
		time.Sleep(ownWait)
		return new(net.Dialer).DialContext(dialing, network, address)
	}})
	wantWaitLeftOut(t, keyheat, "a", func() error { return rdb.Incr(t.Context(), "a").Err() })
}

func TestABackOffIsNotTheStoresTimeButTheFailedAttemptIs(t *testing.T) {
	var afterWrite atomic.Pointer[func()]
	_, keyheat, rdb := instrumentedNode(t, redis.Options{
		Dialer: meddlingDialer("incr", &afterWrite), MinRetryBackoff: 2 * ownWait, MaxRetryBackoff: 2 * ownWait,
	})
	afterWrite.Store(new(func() { time.Sleep(10 * time.Millisecond) }))
	wantWaitLeftOut(t, keyheat, "a", func() error { return rdb.Incr(t.Context(), "a").Err() })
	want(t, "the first attempt's time counts", keyheat.Records().Of("a")[0].LatencyMS >= 10, true)
}

func TestAHitInTheClientSideCacheIsNotReported(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"node", "cluster"} {
		d, ctx, cache := deploy(t, kind), t.Context(), &redis.ClientSideCacheConfig{}
		address := d.servers[0].address()
		var rdb redis.UniversalClient
		if kind == "node" {
			rdb = redis.NewClient(&redis.Options{Addr: address, ClientSideCacheConfig: cache})
		} else {
			rdb = redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{address}, ClientSideCacheConfig: cache})
		}
		t.Cleanup(func() { _ = rdb.Close() })
		Instrument(d.keyheat.NewClient(), rdb)
		testkit.Must(t, d.admin.Set(ctx, "a", 1, 0).Err())
		for range 100 {
			testkit.Must(t, rdb.Get(ctx, "a").Err())
		}
		want(t, kind+": the cache had hits", d.calls("get") < 100, true)
		want(t, kind+": load", d.keyheat.Records().Load(), d.calls("get"))
	}
}
