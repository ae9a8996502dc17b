package goredis

import (
	"context"
	"math/bits"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// A log must outlive every retry of what it records, with a margin for a request that is held up on its way.
const (
	addRetryLimit   = 30 * time.Second
	addLogLife      = 5 * time.Minute
	batchRetryLimit = 12 * time.Hour
	batchLogLife    = 24 * time.Hour
)

// The log is written first, because a script that fails half way is not undone.
var incrementScript = redis.NewScript(`
local counter, log = KEYS[1], KEYS[2]
local amount, lane, sequence, life = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local last = redis.call('hget', log, lane) or '0'
if tonumber(sequence) <= tonumber(last) then return 0 end
redis.call('hset', log, lane, sequence)
redis.call('pexpire', log, life)
local sum = redis.pcall('incrby', counter, amount)
if type(sum) == 'table' then
	redis.call('hset', log, lane, last)
	return sum
end
return 1`)

// An increment takes effect once, however often it is sent, as long as its lane carries no other until it is settled.
type increment struct {
	key      string
	amount   int64
	log      string
	logLife  time.Duration
	lane     int
	sequence uint64
}

func (i increment) send(ctx context.Context, rdb redis.Scripter) error {
	return runThroughMigration(ctx, rdb, incrementScript, []string{i.key, i.log}, i.amount, i.lane, i.sequence, i.logLife.Milliseconds()).Err()
}

// lanesASlot is how many single adds a Counter has in flight in one slot, and so the most fields in a log.
const lanesASlot = 64

// lanes lends out the lowest free lane of a slot, so that a quiet slot's log has one field.
type lanes struct {
	mu     sync.Mutex
	bySlot map[int]*slotLanes // only the slots in use
}

type slotLanes struct {
	places chan struct{}
	busy   uint64
	users  int // with those that wait
}

func (l *lanes) take(ctx context.Context, slot int) (lane int, err error) {
	s := l.enter(slot)
	select {
	case s.places <- struct{}{}:
	case <-ctx.Done():
		err = ctx.Err()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.leave(slot)
		return 0, err
	}
	lane = bits.TrailingZeros64(^s.busy)
	s.busy |= 1 << lane
	return lane, nil
}

func (l *lanes) giveBack(slot, lane int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.bySlot[slot]
	s.busy &^= 1 << lane
	<-s.places
	l.leave(slot)
}

func (l *lanes) enter(slot int) *slotLanes {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.bySlot[slot]
	if s == nil {
		s = &slotLanes{places: make(chan struct{}, lanesASlot)}
		l.bySlot[slot] = s
	}
	s.users++
	return s
}

// leave needs the lock.
func (l *lanes) leave(slot int) {
	s := l.bySlot[slot]
	s.users--
	if s.users == 0 {
		delete(l.bySlot, slot)
	}
}
