package goredis

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// maxShards is also the most that a reader will sum.
	maxShards = 256
	// maxGrants bounds the split keys that a Counter remembers.
	maxGrants = 4096
	// grantLife is how often the count is raised again, which restores one that was deleted or lost in a failover.
	grantLife = time.Second
)

// A counter that expires is not split, because its shards would outlive it.
var raiseScript = redis.NewScript(`
local counter, count, wanted = KEYS[1], KEYS[2], tonumber(ARGV[1])
redis.call('strlen', counter) -- fails on the wrong type
if redis.call('pttl', counter) >= 0 then return 1 end
if wanted > tonumber(redis.call('get', count) or '1') then redis.call('set', count, ARGV[1]) end
return wanted`)

// Reads are scripts so that they go to primaries, whatever the client's ReadOnly says.
var readHeadScript = redis.NewScript(`return {redis.call('get', KEYS[1]) or '0', redis.call('get', KEYS[2]) or '1'}`)

const readShardSource = `return redis.call('get', KEYS[1]) or '0'`

var (
	errExpires    = errors.New("it has a TTL, which its shards would outlive")
	errShardCount = errors.New("its count of shards is not a number from 1 to 256")
)

// A grant is how many of a counter's shards its readers are known to sum.
type grant struct {
	shards  int
	wanted  int
	askedAt time.Time
}

type grants struct {
	mu    sync.Mutex
	byKey map[string]grant
}

// check tells one caller a period to ask Redis. The others go on with the last grant meanwhile.
func (g *grants) check(key string, wanted int) (shards int, mustAsk bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	last, isKnown := g.byKey[key]
	age := time.Since(last.askedAt)
	if age < grantLife && last.wanted >= wanted {
		return min(last.shards, wanted), false
	}
	if age > 2*grantLife {
		last.shards = 1
	}
	if !isKnown && len(g.byKey) >= maxGrants {
		clear(g.byKey)
	}
	g.byKey[key] = grant{shards: last.shards, wanted: wanted, askedAt: time.Now()}
	return 1, true
}

func (g *grants) record(key string, shards int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if last, isKnown := g.byKey[key]; isKnown {
		last.shards = shards
		g.byKey[key] = last
	}
}

// writableShards returns how many shards may be written now. The first always may.
func (c *Counter) writableShards(ctx context.Context, key string, wanted int) int {
	wanted = min(wanted, maxShards)
	if wanted <= 1 {
		return 1
	}
	shards, mustAsk := c.grants.check(key, wanted)
	if !mustAsk {
		return shards
	}
	own := withNote(ctx, c.client, bookkeeping)
	shards, err := raiseScript.Run(own, c.redis, []string{key, shardCountKey(key)}, wanted).Int()
	if err == nil && shards < wanted {
		err = errExpires
	}
	if err != nil {
		shards = 1
		c.client.Problem(whileDoing("split a counter", err))
	}
	c.grants.record(key, shards)
	return shards
}

// readHead returns the first shard's value, and the count of shards.
func (c *Counter) readHead(ctx context.Context, key string) (value string, shards int, err error) {
	head, err := runThroughMigration(ctx, c.redis, readHeadScript, []string{key, shardCountKey(key)}).StringSlice()
	if err != nil {
		return "", 0, err
	}
	if len(head) != 2 {
		return "", 0, errShardCount
	}
	shards, err = strconv.Atoi(head[1])
	if err != nil || shards < 1 || shards > maxShards {
		return "", 0, errShardCount
	}
	return head[0], shards, nil
}

// readOtherShards returns the values of all but the first.
func (c *Counter) readOtherShards(ctx context.Context, key string, shards int) ([]string, error) {
	pipeline := c.redis.Pipeline()
	replies := make([]*redis.Cmd, shards-1)
	for i := range replies {
		replies[i] = pipeline.Eval(ctx, readShardSource, []string{shardKey(key, i+1)})
	}
	if _, err := pipeline.Exec(withNote(ctx, c.client, bookkeeping)); err != nil {
		return nil, err
	}
	values := make([]string, len(replies))
	for i, reply := range replies {
		values[i], _ = reply.Val().(string)
	}
	return values, nil
}
