package goredis

import (
	"context"
	"fmt"
	"io"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
	"github.com/keyheat/keyheat/client/internal/keyheattest"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

func outcomeText(records keyheattest.Records) string {
	var words []string
	for _, r := range records {
		flags := map[string]bool{"hit": r.Hit, "miss": r.Miss, "failed": r.Failed, "write": r.Write}
		words = append(words, fmt.Sprint(r.Count))
		for _, flag := range []string{"write", "hit", "miss", "failed"} {
			if flags[flag] {
				words = append(words, flag)
			}
		}
	}
	return strings.Join(words, " ")
}

func TestOutcomes(t *testing.T) {
	for _, test := range []struct {
		command string
		err     error
		want    string
	}{
		{"get", nil, "1 hit"},
		{"get", redis.Nil, "1 miss"},
		{"hget", redis.Nil, "1"},
		{"lpop", redis.Nil, "1 write"},
		{"get", io.EOF, "1 failed"},
		{"get", replyError("OOM"), "1 failed"},
		{"get", replyError("LOADING Redis is loading the dataset in memory"), "1 failed"},
		{"get", replyError("ERR max number of clients reached"), "1 failed"},
		{"get", replyError("NOPERM this user has no permissions"), "1"},
		{"restore", replyError("BUSYKEY Target key name already exists."), "1 write"},
		{"get", redis.ErrPoolTimeout, ""},
		{"get", redis.ErrPoolExhausted, ""},
		{"get", context.DeadlineExceeded, "1 failed"},
		{"blpop", context.DeadlineExceeded, "1 write"},
		{"get", context.Canceled, "1"},
		{"set", redis.TxFailedErr, "1 write"},
		{"get", replyError("MOVED 1 127.0.0.1:2"), ""},
		{"get", redis.ErrClosed, ""},
	} {
		keyheat := keyheattest.New(t)
		rdb := answeredClient(t, keyheat.NewClient(), func(context.Context, redis.Cmder) error { return test.err })
		want(t, "error", rdb.Do(t.Context(), test.command, "a", 0).Err(), test.err)
		want(t, fmt.Sprint(test.command, " with ", test.err), outcomeText(keyheat.Records().Of("a")), test.want)
	}
}

func TestEachCommandIsReportedUnderItsName(t *testing.T) {
	keyheat := keyheattest.New(t)
	rdb := answeredClient(t, keyheat.NewClient(), func(context.Context, redis.Cmder) error { return nil })
	rdb.HGetAll(t.Context(), "a")
	rdb.Del(t.Context(), "a", "b")
	rdb.Do(t.Context(), "ZREVRANGEBYLEX", "a", "+", "-")
	want(t, "load", fmt.Sprint(keyheat.Records().LoadByOp()), "map[del:2 hgetall:1 zrevrangebylex:1]")
}

func TestACommandWhoseDeadlineHadPassedIsNoLoad(t *testing.T) {
	keyheat := keyheattest.New(t)
	rdb := answeredClient(t, keyheat.NewClient(), func(ctx context.Context, _ redis.Cmder) error { return ctx.Err() })
	ctx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	rdb.Get(ctx, "a")
	want(t, "load", keyheat.Records().Load(), 0)
}

func TestTimeIsSharedAndWaitingIsLeftOut(t *testing.T) {
	virtualtime.Test(t, func(t *testing.T) {
		keyheat, ctx := keyheattest.New(t), t.Context()
		rdb := answeredClient(t, keyheat.NewClient(), func(context.Context, redis.Cmder) error {
			time.Sleep(8 * time.Millisecond)
			return nil
		})
		rdb.Get(ctx, "alone")
		rdb.Del(ctx, "half", "other half")
		rdb.BLPop(ctx, time.Second, "queue")
		rdb.XRead(ctx, &redis.XReadArgs{Streams: []string{"waited", "$"}, Block: time.Second})
		rdb.XRead(ctx, &redis.XReadArgs{Streams: []string{"polled", "0"}, Block: -1})
		pipeline := rdb.Pipeline()
		for range 10 {
			pipeline.Get(ctx, "piped")
		}
		_, err := pipeline.Exec(ctx)
		testkit.Must(t, err)

		records := keyheat.Records()
		for key, ms := range map[string]float64{"alone": 8, "half": 4, "queue": 0, "waited": 0, "polled": 8, "piped": 8} {
			want(t, key, math.Round(records.Of(key)[0].LatencyMS), ms)
		}
	})
}

func TestAContextThatALaterHookKeepsStaysItsCallers(t *testing.T) {
	type tenant struct{}
	var kept []context.Context
	rdb := answeredClient(t, keyheattest.New(t).NewClient(), func(ctx context.Context, _ redis.Cmder) error {
		kept = append(kept, ctx)
		return nil
	})
	for i := range 3 * contextsAtOnce {
		rdb.Get(context.WithValue(t.Context(), tenant{}, i), "a")
	}
	for i, ctx := range kept {
		want(t, "tenant", ctx.Value(tenant{}), any(i))
		want(t, "error", ctx.Err(), nil)
	}
}

func TestAWriteInvalidatesBeforeAndAfterEvenIfItFails(t *testing.T) {
	for name, write := range map[string]func(context.Context, *redis.Client){
		"alone": func(ctx context.Context, rdb *redis.Client) { rdb.Set(ctx, "a", 1, 0) },
		"in a pipeline": func(ctx context.Context, rdb *redis.Client) {
			_, _ = rdb.Pipelined(ctx, func(p redis.Pipeliner) error { return p.MSet(ctx, "b", 1, "a", 1).Err() })
		},
	} {
		for _, failure := range []error{nil, io.EOF, context.Canceled, replyError("MOVED 1 127.0.0.1:2")} {
			keyheat := keyheattest.New(t)
			c := keyheat.NewClient()
			keyheat.SetHotlist(hot("a", "mutable", localCache))
			get := countingCache(t, c, "a")
			want(t, "first load", get(), 1)
			want(t, "copy", get(), 1)
			write(t.Context(), answeredClient(t, c, func(context.Context, redis.Cmder) error {
				want(t, name+": load during the write", get(), 2)
				return failure
			}))
			want(t, fmt.Sprint(name, ": load after ", failure), get(), 3)
		}
	}
}

// countingCache returns a read through a cache, whose value is the count of its loads.
func countingCache(t *testing.T, c *client.Client, key string) func() int {
	loads := 0
	cache := client.NewCache(c, func(context.Context, string) (int, error) {
		loads++
		return loads, nil
	})
	return func() int {
		value, err := cache.Get(t.Context(), key)
		testkit.Must(t, err)
		return value
	}
}

func TestATransactionSentByHandIsNotRefusedAndInvalidatesAtExec(t *testing.T) {
	keyheat, ctx := keyheattest.New(t), t.Context()
	c := keyheat.NewClient()
	keyheat.SetHotlist(hot("limited", "transactional", oneEver), hot("a", "mutable", localCache))
	useUpLimit(t, c, "limited")
	get := countingCache(t, c, "a")
	rdb := answeredClient(t, c, succeed)
	conn := rdb.Conn()
	defer conn.Close()

	testkit.Must(t, conn.Do(ctx, "multi").Err())
	testkit.Must(t, conn.Incr(ctx, "a").Err())
	testkit.Must(t, conn.Incr(ctx, "limited").Err())
	want(t, "refused on another connection", isRefusal(rdb.Incr(ctx, "limited").Err()), true)
	want(t, "load before EXEC", get(), 1)
	testkit.Must(t, conn.Do(ctx, "exec").Err())
	want(t, "load after EXEC", get(), 2)
	want(t, "refused afterwards", isRefusal(conn.Incr(ctx, "limited").Err()), true)
}

func TestInstrumentingTwiceCountsOnceForEachClient(t *testing.T) {
	type wrapper struct{ *redis.Client }
	for _, wrap := range []func(*redis.Client) redis.UniversalClient{
		func(rdb *redis.Client) redis.UniversalClient { return rdb },
		func(rdb *redis.Client) redis.UniversalClient { return wrapper{rdb} },
	} {
		rdb := wrap(redis.NewClient(&redis.Options{Addr: neverDialled}))
		servers := []*keyheattest.Server{keyheattest.New(t), keyheattest.New(t)}
		for _, keyheat := range servers {
			c := keyheat.NewClient()
			Instrument(c, rdb)
			runtime.GC()
			Instrument(c, rdb)
		}
		rdb.AddHook(answerer(succeed))
		rdb.Get(t.Context(), "a")
		for _, keyheat := range servers {
			want(t, "load", keyheat.Records().Load(), 1)
		}
		testkit.Must(t, rdb.Close())
	}
}

func TestASentinelClientHasNoPartition(t *testing.T) {
	keyheat := keyheattest.New(t)
	rdb := redis.NewFailoverClient(&redis.FailoverOptions{MasterName: "main", SentinelAddrs: []string{neverDialled}})
	defer rdb.Close()
	Instrument(keyheat.NewClient(), rdb)
	rdb.AddHook(answerer(succeed))
	rdb.Get(t.Context(), "a")
	want(t, "load", keyheat.Records().Where(func(r record) bool { return r.Partition == "" }).Load(), 1)
}

func TestInstrumentLetsGoOfAClosedClient(t *testing.T) {
	c := keyheattest.New(t).NewClient()
	rdb := redis.NewClient(&redis.Options{Addr: neverDialled})
	Instrument(c, rdb)
	pair := pairingOf((*core.Client)(c), rdb)
	isRemembered := func() bool {
		runtime.GC()
		_, ok := instrumented.Load(pair)
		return ok
	}
	want(t, "remembered while in use", isRemembered(), true)
	testkit.Must(t, rdb.Close())
	await(t, "remembered afterwards", isRemembered, false)
}

// The command is made once, and an answerer takes the server's place, so what is left is the hook.
func BenchmarkHook(b *testing.B) {
	ctx := b.Context()
	pipeline := make([]redis.Cmder, 10)
	for i := range pipeline {
		pipeline[i] = redis.NewStringCmd(ctx, "get", fmt.Sprint("product:", i))
	}
	hook := &nodeHook{client: (*core.Client)(keyheattest.New(b).NewClient()), address: neverDialled}
	for _, cmd := range []redis.Cmder{
		redis.NewStringCmd(ctx, "get", "product:1"),
		redis.NewStatusCmd(ctx, "set", "product:1", make([]byte, 1000), "ex", 60),
	} {
		b.Run(cmd.Name(), func(b *testing.B) {
			process := hook.ProcessHook(succeed)
			b.ReportAllocs()
			for b.Loop() {
				_ = process(ctx, cmd)
			}
		})
	}
	b.Run("pipeline of 10", func(b *testing.B) {
		process := hook.ProcessPipelineHook(func(context.Context, []redis.Cmder) error { return nil })
		b.ReportAllocs()
		for b.Loop() {
			_ = process(ctx, pipeline)
		}
	})
}
