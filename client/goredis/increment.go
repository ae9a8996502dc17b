package goredis

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// A onceCmd is one that go-redis does not send again after a lost reply. It still follows MOVED and ASK.
type onceCmd struct{ *redis.IntCmd }

func (onceCmd) NoRetry() bool { return true }

// sendOnce runs a command at most once. It repeats only one that Redis has said it did not run, as in a failover.
func sendOnce(ctx context.Context, rdb redis.UniversalClient, arguments ...any) (int64, error) {
	const firstRest, lastRest = 16 * time.Millisecond, 64 * time.Millisecond
	for rest := firstRest; ; rest *= 2 {
		cmd := onceCmd{redis.NewIntCmd(ctx, arguments...)}
		err := rdb.Process(ctx, cmd)
		if err == nil || rest > lastRest || !hasCode(err, "LOADING ", "READONLY ", "CLUSTERDOWN ", "MASTERDOWN ", "TRYAGAIN ") {
			return cmd.Val(), err
		}
		select {
		case <-time.After(rest):
		case <-ctx.Done():
			return 0, err
		}
	}
}

// A log must outlive every retry of what it records, with a margin for a request that is held up on its way.
const (
	batchRetryLimit = 12 * time.Hour
	batchLogLife    = 24 * time.Hour
)

// The log is written first, because a script that fails half way is not undone.
var incrementScript = redis.NewScript(`
local counter, log = KEYS[1], KEYS[2]
local amount, sequence, life, isPastExpiry = ARGV[1], ARGV[2], ARGV[3], ARGV[4] == '1'
local last = redis.call('hget', log, '0') or '0'
if tonumber(sequence) <= tonumber(last) then return 0 end
redis.call('hset', log, '0', sequence)
redis.call('pexpire', log, life)
if isPastExpiry and redis.call('exists', counter) == 0 then return 0 end
local sum = redis.pcall('incrby', counter, amount)
if type(sum) == 'table' then
	redis.call('hset', log, '0', last)
	return sum
end
return 1`)

// An increment takes effect once, however often it is sent, as long as its log records no other until it is settled.
type increment struct {
	key      string
	amount   int64
	log      string
	sequence uint64
	// expiresAt is when the key was to expire, or zero. The amount then goes with it, rather than make it anew with no TTL.
	expiresAt time.Time
}

func (i increment) send(ctx context.Context, rdb redis.Scripter) error {
	isPastExpiry := !i.expiresAt.IsZero() && time.Now().After(i.expiresAt)
	keys := []string{i.key, i.log}
	return runThroughMigration(ctx, rdb, incrementScript, keys, i.amount, i.sequence, batchLogLife.Milliseconds(), isPastExpiry).Err()
}
