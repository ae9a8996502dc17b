package goredis

import (
	"context"
	"reflect"
	"runtime"
	"sync"
	"time"
	"weak"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
)

// failoverAddress is what go-redis has for the address of a client that follows Sentinel.
const failoverAddress = "FailoverClient"

// Instrument reports to c each key of each command that rdb sends, with the node's address as its partition.
// Values are never reported, only their sizes. A script or a function counts by its declared keys, and as a write
// unless it is run read-only. A command that keyheat does not know has no keys. The keys of one round trip share its
// time equally, and a blocking command has none. GET, GETEX, MGET and HGETALL are hits or misses.
//
// A command's time leaves out the wait for the pool, a dial and the back-off before a retry. A command has failed if it
// timed out, lost its connection or got a reply about the server's state, such as OOM or BUSY. Any other error is the
// caller's. A command that never left the pool's queue, or that go-redis's client-side cache answered, is not reported.
//
// A write invalidates the key in every [client.Cache] of c, before it is sent and after it ends, even if it fails.
// FLUSHDB, FLUSHALL and SWAPDB invalidate every key in the same way, unless a script sends them.
//
// While limit_key applies to a key, a command over the limit fails with a [*client.LimitError] and is not sent.
// A pipeline or a transaction is refused whole, or not at all. An auto-pipeliner's commands are refused one by one, and
// never under FullDuplex, where a hook cannot stop them. A transaction that spans round trips, on a [redis.Conn], is
// never refused.
//
// A cluster client or a ring may be in use already: its present nodes are instrumented, and so are later ones. For that,
// Instrument asks a cluster for its nodes, and waits up to 2 seconds. If the cluster does not answer, or a ring's
// shard is down, it tries again in the background as commands pass. Until it succeeds, commands to the nodes that it
// missed are neither reported nor invalidate anything. A Sentinel client reports no partition, and neither does a
// type other than [*redis.Client], [*redis.ClusterClient] and [*redis.Ring].
//
// A second call with the same c and rdb does nothing. A wrapper of an instrumented client, or a copy that WithTimeout
// has made of it, is instrumented already, and would count twice if it were passed here.
func Instrument(c *client.Client, rdb redis.UniversalClient) {
	reporter := (*core.Client)(c)
	switch rdb := rdb.(type) {
	case *redis.Client:
		instrumentNode(reporter, rdb)
	case *redis.ClusterClient:
		instrumentCluster(reporter, rdb)
	case *redis.Ring:
		instrumentRing(reporter, rdb)
	default:
		instrumentOther(reporter, rdb)
	}
}

func instrumentNode(c *core.Client, node *redis.Client) {
	if !isFirstCall(c, node) {
		return
	}
	address := node.Options().Addr
	if address == failoverAddress {
		address = ""
	}
	node.AddHook(&flushHook{client: c})
	node.AddHook(&nodeHook{client: c, address: address, hasCache: hasCache(node)})
}

func hasCache(rdb redis.UniversalClient) bool {
	node, ok := rdb.(interface{ Options() *redis.Options })
	return ok && (node.Options().ClientSideCache != nil || node.Options().ClientSideCacheConfig != nil)
}

func instrumentCluster(c *core.Client, cluster *redis.ClusterClient) {
	if !isFirstCall(c, cluster) {
		return
	}
	cluster.OnNewNode(func(node *redis.Client) { instrumentNode(c, node) })
	instrumentRouter(c, cluster, func(ctx context.Context) bool {
		err := cluster.ForEachShard(ctx, func(_ context.Context, node *redis.Client) error {
			instrumentNode(c, node)
			return nil
		})
		return err == nil
	})
}

func instrumentRing(c *core.Client, ring *redis.Ring) {
	if !isFirstCall(c, ring) {
		return
	}
	ring.OnNewNode(func(node *redis.Client) { instrumentNode(c, node) })
	instrumentRouter(c, ring, func(context.Context) bool {
		live := ring.GetShardClients()
		for _, node := range live {
			instrumentNode(c, node)
		}
		return len(live) >= len(ring.Options().Addrs)
	})
}

func instrumentRouter(c *core.Client, router redis.UniversalClient, hookNodes func(context.Context) bool) {
	hook := &routerHook{client: c, hookNodes: hookNodes}
	router.AddHook(hook)
	select {
	case <-hook.search():
	case <-time.After(maxSearchWait):
	}
}

// instrumentOther cannot hold rdb weakly, so it remembers it until c is closed.
func instrumentOther(c *core.Client, rdb redis.UniversalClient) {
	if reflect.ValueOf(rdb).Comparable() {
		pair := pairing[redis.UniversalClient]{weak.Make(c), rdb}
		if _, isKnown := instrumented.LoadOrStore(pair, nil); isKnown {
			return
		}
		c.OnClose(func(context.Context) error {
			instrumented.Delete(pair)
			return nil
		})
	}
	rdb.AddHook(&flushHook{client: c})
	rdb.AddHook(&nodeHook{client: c, hasCache: hasCache(rdb)})
}

// instrumented has a pairing for each live go-redis client that has a hook, since go-redis cannot list its hooks.
var instrumented sync.Map

type pairing[R comparable] struct {
	client weak.Pointer[core.Client]
	redis  R
}

func pairingOf[R any](c *core.Client, rdb *R) pairing[weak.Pointer[R]] {
	return pairing[weak.Pointer[R]]{weak.Make(c), weak.Make(rdb)}
}

func isFirstCall[R redis.Client | redis.ClusterClient | redis.Ring](c *core.Client, rdb *R) bool {
	pair := pairingOf(c, rdb)
	_, isKnown := instrumented.LoadOrStore(pair, nil)
	if !isKnown {
		runtime.AddCleanup(rdb, instrumented.Delete, any(pair))
	}
	return !isKnown
}
