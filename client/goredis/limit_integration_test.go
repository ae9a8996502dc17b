//go:build integration

package goredis

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/client/internal/core"
	"github.com/keyheat/keyheat/internal/testkit"
)

func TestTransfersUnderALimitKeepTheirSum(t *testing.T) {
	onEachKind(t, func(t *testing.T, d *deployment) {
		const accounts = 30 // so that a transfer spans the nodes
		ctx := t.Context()
		_, rdb := d.service()
		d.keyheat.SetHotlist(hot("from", "transactional", oneEver))
		for i := range 3 {
			cmds, err := rdb.Pipelined(ctx, func(p redis.Pipeliner) error {
				for account := range accounts {
					p.Incr(ctx, fmt.Sprint("to:", account))
				}
				return p.DecrBy(ctx, "from", accounts).Err()
			})
			want(t, "refused", isRefusal(err), i > 0)
			for _, cmd := range cmds {
				want(t, "each is refused", isRefusal(cmd.Err()), i > 0)
			}
		}
		want(t, "credits", d.calls("incr"), accounts)
		want(t, "debits", d.calls("decrby"), 1)
	})
}

func TestALimitSparesTheRequestsThatAreNotTheLoad(t *testing.T) {
	onEachKind(t, func(t *testing.T, d *deployment) {
		ctx := t.Context()
		c, rdb := d.service()
		reads, oneOp := oneEver, oneEver
		reads.Of, oneOp.Of, oneOp.Op = "reads", "reads", "HGETALL"
		d.keyheat.SetHotlist(hot("price", "mutable", reads), hot("cart", "mutable", oneOp))
		useUpLimit(t, c, "price")
		useUpLimit(t, c, "cart")
		want(t, "GET is refused", isRefusal(rdb.Get(ctx, "price").Err()), true)
		want(t, "HGETALL is refused", isRefusal(rdb.HGetAll(ctx, "cart").Err()), true)
		testkit.Must(t, errors.Join(rdb.Set(ctx, "price", 1, 0).Err(), rdb.Del(ctx, "price").Err(),
			rdb.HSet(ctx, "cart", "a", 1).Err(), rdb.HGet(ctx, "cart", "a").Err()))
	})
}

func TestACommandThatFullDuplexHasSentIsNotRefused(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"node", "cluster"} {
		d, ctx := deploy(t, kind), t.Context()
		c, rdb := d.service()
		d.keyheat.SetHotlist(hot("hot", "none", oneEver))
		useUpLimit(t, c, "hot")
		auto, err := rdb.AutoPipelineWithOptions(&redis.AutoPipelineOptions{FullDuplex: true})
		testkit.Must(t, err)
		for range 20 {
			testkit.Must(t, auto.Incr(ctx, "hot").Err())
		}
		records := d.keyheat.Records()
		want(t, kind+": sent", d.calls("incr"), 20)
		want(t, kind+": load", records.Load(), 20)
		want(t, kind+": reported as refused", records.Absorbed(core.LimitKey), 0)
	}
}

func TestARefusalDoesNotSpreadToTheRestOfALargeAutoPipeline(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "node"), t.Context()
	c, rdb := d.service()
	d.keyheat.SetHotlist(hot("hot", "none", oneEver))
	useUpLimit(t, c, "hot")
	auto, err := rdb.AutoPipelineWithOptions(&redis.AutoPipelineOptions{MaxBatchBytes: 64})
	testkit.Must(t, err)
	var calling sync.WaitGroup
	for range 100 {
		calling.Go(func() { want(t, "refused", isRefusal(auto.Incr(ctx, "hot").Err()), true) })
		calling.Go(func() { want(t, "error of another key", auto.Incr(ctx, "cold").Err(), nil) })
	}
	calling.Wait()
}

// A meddledConn calls afterWrite, if it is set, and then loses the reply.
type meddledConn struct {
	net.Conn
	afterWrite *atomic.Pointer[func()]
	name       string // of the command that it waits for
}

func (c meddledConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if bytes.Contains(p, []byte(c.name)) {
		if meddle := c.afterWrite.Swap(nil); meddle != nil {
			(*meddle)()
			_ = c.Close()
		}
	}
	return n, err
}

func meddlingDialer(name string, afterWrite *atomic.Pointer[func()]) dialer {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return meddledConn{conn, afterWrite, name}, err
	}
}

func TestARetryIsNotRefusedByALimitThatBeganMeanwhile(t *testing.T) {
	onEachKind(t, func(t *testing.T, d *deployment) {
		var afterWrite atomic.Pointer[func()]
		c, rdb := d.keyheat.NewClient(), d.connect(meddlingDialer("incr", &afterWrite))
		Instrument(c, rdb)
		afterWrite.Store(new(func() {
			d.keyheat.SetHotlist(hot("hot", "none", oneEver))
			useUpLimit(t, c, "hot")
		}))
		testkit.Must(t, rdb.Incr(t.Context(), "hot").Err())
		want(t, "the next is refused", isRefusal(rdb.Incr(t.Context(), "hot").Err()), true)
	})
}

func TestNoPartOfATransactionThatSpansRoundTripsIsRefused(t *testing.T) {
	t.Parallel()
	d, ctx := deploy(t, "node"), t.Context()
	c, rdb := d.service()
	d.keyheat.SetHotlist(hot("hot", "none", oneEver))
	useUpLimit(t, c, "hot")
	conn := rdb.(*redis.Client).Conn()
	defer conn.Close()
	piped := func(args ...any) error {
		_, err := conn.Pipelined(ctx, func(p redis.Pipeliner) error { return p.Do(ctx, args...).Err() })
		return err
	}
	testkit.Must(t, errors.Join(conn.Do(ctx, "multi").Err(), piped("incr", "hot"), conn.Do(ctx, "exec").Err()))
	want(t, "refused afterwards", isRefusal(piped("incr", "hot")), true)
	testkit.Must(t, errors.Join(piped("multi"), conn.Do(ctx, "incr", "hot").Err(), piped("exec")))
	want(t, "sent", d.calls("incr"), 2)
}
