// Package goredis reports a service's Redis commands to keyheat, and applies the remedies that live in Redis.
//
//	rdb := redis.NewClient(&redis.Options{Addr: "redis:6379"})
//	defer rdb.Close()
//	c, err := client.New(client.Config{URL: "http://keyheat:9477", Source: "shop"})
//	if err != nil {
//		return err
//	}
//	defer c.Close() // before rdb, so that batches can still be sent
//
//	goredis.Instrument(c, rdb)
//
// [Instrument] reports every command that has keys, invalidates local copies on a write, and applies limit_key.
// [Shared] is a look-aside cache for a fleet, with lease, ttl_jitter, early_refresh and cache_absent.
// [Counter] applies split_key and batch_writes. They work on one node, a cluster or a ring, with go-redis v9.
//
// # Keys in Redis
//
// Shared and Counter run Lua scripts, and keep keys of their own, so an ACL must allow EVAL, EVALSHA and ~keyheat:*.
//
//	keyheat:lease:{KEY}            the holder's token, for half of MaxWait at a time
//	keyheat:absent:{KEY}           the origin has no KEY, for cache_absent's ttl_ms
//	keyheat:shards:{KEY}           the record of a counter's split, until a minute after it ends; if it is lost, until Reset
//	keyheat:shard:{N}:ID:KEY       one of its shards, until the split ends
//	keyheat:splits                 the splits that have shards
//	keyheat:batch:WRITER:{KEY}     one Counter's last batch to a key, for a day
//
// N is a number that places the name in the right slot. For a KEY that holds a closing brace, {KEY} becomes {N}:KEY.
// These keys are never limited, and never named to keyheat: commands on them count only as load on their node.
//
// While a cluster moves a key's slot, it refuses scripts with several keys. Flush, Reset and Invalidate then wait, for
// up to 10 seconds, and a Get that misses fetches without the lease. Add and Total do not wait.
package goredis
