package goredis

import (
	"context"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// A shardSet is the shards of one split. Each is a hash, whose sum is all that it has ever taken.
type shardSet struct {
	key   string
	id    string // empty for version 1's, which are plain integers made by their first add
	count int
}

func (s shardSet) name(shard int) string { return shardKey(s.key, s.id, shard) }

// A shardState is what a shard held when it was read.
type shardState struct {
	sum                         int64
	exists, isWritten, isSealed bool
}

// An add never makes a shard, so one that is evicted stays missing, and one that is folded stays gone.
const addToShardSource = `
if redis.call('hget', KEYS[1], 'sealed') ~= '0' then return 0 end
return type(redis.pcall('hincrby', KEYS[1], 'sum', ARGV[1])) == 'number' and 1 or 0`

// Each of these returns a shard's seal and its sum, with an empty string for one that it lacks.
const (
	readShardSource = `
local shard = redis.call('hmget', KEYS[1], 'sealed', 'sum')
return {shard[1] or '', shard[2] or ''}`
	sealShardSource = `
if redis.call('exists', KEYS[1]) == 1 then redis.call('hset', KEYS[1], 'sealed', '1') end` + readShardSource
	readInheritedShardSource = `return {'0', redis.call('get', KEYS[1]) or ''}`
)

// addToShard reports false if the shard did not take the add, because it is sealed, gone or full.
func (c *Counter) addToShard(ctx context.Context, name string, n int64) (isTaken bool, err error) {
	taken, err := sendOnce(withNote(ctx, c.client, bookkeeping), c.redis, "eval", addToShardSource, 1, name, n)
	return taken == 1, err
}

func (c *Counter) makeShards(ctx context.Context, s shardSet) error {
	pipeline := c.redis.Pipeline()
	for shard := range s.count {
		pipeline.HSetNX(ctx, s.name(shard), "sealed", "0")
	}
	_, err := pipeline.Exec(ctx)
	return err
}

func (c *Counter) readShards(ctx context.Context, s shardSet, source string) ([]shardState, error) {
	if s.id == "" {
		source = readInheritedShardSource
	}
	pipeline := c.redis.Pipeline()
	replies := make([]*redis.Cmd, s.count)
	for shard := range replies {
		replies[shard] = pipeline.Eval(ctx, source, []string{s.name(shard)})
	}
	if _, err := pipeline.Exec(ctx); err != nil {
		return nil, err
	}
	states := make([]shardState, s.count)
	for shard, reply := range replies {
		fields, err := reply.StringSlice()
		if err != nil {
			return nil, err
		}
		seal, sum := fields[0], fields[1]
		state := shardState{exists: seal != "", isSealed: seal == "1", isWritten: sum != ""}
		if state.sum, err = strconv.ParseInt(sum, 10, 64); state.isWritten && err != nil {
			return nil, errNotInteger // ParseInt's error quotes the value
		}
		states[shard] = state
	}
	return states, nil
}

// deleteShards takes the split off the list last, so that whoever comes next finishes the work.
func (c *Counter) deleteShards(ctx context.Context, s shardSet) error {
	pipeline := c.redis.Pipeline()
	for shard := range s.count {
		pipeline.Del(ctx, s.name(shard))
	}
	if _, err := pipeline.Exec(ctx); err != nil {
		return err
	}
	return c.redis.HDel(ctx, splitsKey, s.id).Err()
}

func (c *Counter) listSplit(ctx context.Context, s shardSet) error {
	return c.redis.HSet(ctx, splitsKey, s.id, strconv.Itoa(s.count)+":"+s.key).Err()
}

// listedSplits returns one page of the list, and the cursor of the next.
func (c *Counter) listedSplits(ctx context.Context, cursor uint64) (splits []shardSet, next uint64, err error) {
	const pageSize = 256
	fields, next, err := c.redis.HScan(ctx, splitsKey, cursor, "", pageSize).Result()
	for ; len(fields) >= 2; fields = fields[2:] {
		count, key, _ := strings.Cut(fields[1], ":")
		if n, err := strconv.Atoi(count); err == nil && n > 0 && n <= maxShards && fields[0] != "" {
			splits = append(splits, shardSet{key: key, id: fields[0], count: n})
		}
	}
	return splits, next, err
}

// A cluster and a ring can have several nodes. Any other client is taken to have one.
type (
	cluster interface {
		ForEachMaster(context.Context, func(context.Context, *redis.Client) error) error
	}
	ring interface{ GetShardClients() []*redis.Client }
)

func canHaveSeveralNodes(rdb redis.UniversalClient) bool {
	switch rdb.(type) {
	case cluster, ring:
		return true
	}
	return false
}

func hasSeveralNodes(ctx context.Context, rdb redis.UniversalClient) (bool, error) {
	switch rdb := rdb.(type) {
	case cluster:
		var primaries atomic.Int64
		err := rdb.ForEachMaster(ctx, func(context.Context, *redis.Client) error {
			primaries.Add(1)
			return nil
		})
		return primaries.Load() > 1, err
	case ring:
		return len(rdb.GetShardClients()) > 1, nil
	}
	return false, nil
}
