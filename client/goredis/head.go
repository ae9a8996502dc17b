package goredis

import (
	"context"
	cryptorand "crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	headVersion = 2
	maxShards   = 256
	// endedHeadLife is how long a head outlasts its split, so that a process can tell one that ended from one that was evicted.
	endedHeadLife = time.Minute
)

var (
	errBadHead   = errors.New("the record of its shards cannot be read")
	errHeadMoved = errors.New("other processes keep changing its shards")
)

// A phase is how far a split has come. It only goes forward.
type phase string

const (
	opening   phase = "opening"   // the shards are being made, and take no adds yet
	open      phase = "open"      // the shards take adds, unless they are sealed
	inherited phase = "inherited" // the shards are version 1's, which cannot be sealed
	folded    phase = "folded"    // the key has all that the shards took, and they may be deleted
	ended     phase = "ended"     // the shards are gone
)

// A head is the record of a counter's split, which is kept as JSON in the key's slot. It is a stored format.
// Version 1 kept only the count of shards there. Its processes cannot read this, and so they stop splitting the key.
type head struct {
	Version  int    `json:"version"`
	Revision int64  `json:"revision"`
	Phase    phase  `json:"phase"`
	ID       string `json:"id,omitempty"` // empty for version 1's shards
	// Folded has, for each shard, how much of its sum has been added to the key.
	Folded []int64 `json:"folded,omitempty"`
	// At is when a writer last tended the split, or when it was inherited, in milliseconds by Redis's clock.
	At     int64 `json:"at"`
	IsLost bool  `json:"lost,omitempty"`
}

func newHead(shards int, now time.Time) head {
	return head{Phase: opening, ID: cryptorand.Text(), Folded: make([]int64, shards), At: now.UnixMilli()}
}

func parseHead(text string, now time.Time) (h head, err error) {
	if text == "" {
		return head{Phase: ended}, nil
	}
	if count, err := strconv.Atoi(text); err == nil && count >= 1 && count <= maxShards {
		return head{Phase: inherited, Folded: make([]int64, count-1), At: now.UnixMilli()}, nil // the key was the first shard
	}
	err = json.Unmarshal([]byte(text), &h)
	isPhase := slices.Contains([]phase{opening, open, inherited, folded, ended}, h.Phase)
	if err != nil || h.Version != headVersion || !isPhase || len(h.Folded) > maxShards {
		return head{}, errBadHead
	}
	return h, nil
}

// holdsAdds reports whether the shards may have something that the key lacks.
func (h head) holdsAdds() bool { return h.Phase == open || h.Phase == inherited }

// A view is a counter's key and head at one instant.
type view struct {
	head
	key    string
	stored string // the head as Redis had it, or empty if there was none
	value  string
	exists bool
	// These are known only if there is a head, or the view is a full one.
	ttl time.Duration // negative if there is none
	now time.Time     // by Redis's clock
}

func (v view) shards() shardSet { return shardSet{key: v.key, id: v.ID, count: len(v.Folded)} }

func (v view) age() time.Duration { return v.now.Sub(time.UnixMilli(v.At)) }

func (v view) isPermanent() bool { return v.exists && v.ttl < 0 }

// Reads are scripts so that they go to primaries, whatever the client's ReadOnly says.
// With one key, this reads only that one. A key of the wrong type reads as text that is no number.
var viewScript = redis.NewScript(`
local value, head = redis.pcall('get', KEYS[1]), KEYS[2] and redis.call('get', KEYS[2])
local view = {head or '', value and '1' or '0', type(value) == 'string' and value or ''}
if head or ARGV[1] == '1' then
	local time = redis.call('time')
	view[4] = string.format('%d', math.min(redis.call('pttl', KEYS[1]), 1e12)) -- which a time.Duration can hold
	view[5] = string.format('%d', time[1] * 1000 + math.floor(time[2] / 1000))
end
return view`)

const storedField, existsField, valueField, ttlField, timeField = 0, 1, 2, 3, 4

func (c *Counter) readView(ctx context.Context, key string, isFull bool) (v view, err error) {
	fields, err := viewScript.Run(ctx, c.redis, []string{key, headKey(key)}, isFull).StringSlice()
	if isMoving(err) {
		fields, err = c.readApart(ctx, key)
	}
	if err != nil {
		return view{}, err
	}
	if len(fields) <= valueField {
		return view{}, errBadHead
	}
	v = view{key: key, stored: fields[storedField], exists: fields[existsField] == "1", value: fields[valueField]}
	if len(fields) > timeField {
		ttl, _ := strconv.ParseInt(fields[ttlField], 10, 64) // the script wrote both as integers
		now, _ := strconv.ParseInt(fields[timeField], 10, 64)
		v.ttl, v.now = time.Duration(ttl)*time.Millisecond, time.UnixMilli(now)
	}
	v.head, err = parseHead(v.stored, v.now)
	return v, err
}

// readApart reads one key at a time, which is all that a slot allows while it moves.
// The head has a new revision after each fold, so if it is the same before and after, the value goes with it.
func (c *Counter) readApart(ctx context.Context, key string) ([]string, error) {
	var reads [3][]string
	for i, name := range []string{headKey(key), key, headKey(key)} {
		var err error
		if reads[i], err = viewScript.Run(ctx, c.redis, []string{name}, true).StringSlice(); err != nil {
			return nil, err
		}
	}
	before, fields, after := reads[0], reads[1], reads[2]
	if before[valueField] != after[valueField] {
		return nil, errHeadMoved
	}
	fields[storedField] = after[valueField]
	return fields, nil
}

// An effect is what a change of the head does to the key, in the same step.
type effect struct {
	kind   string
	amount int64
}

var noEffect, deleteKey = effect{}, effect{kind: "delete"}

func addIfExists(n int64) effect { return effect{kind: "add", amount: n} }
func addOrCreate(n int64) effect { return effect{kind: "create", amount: n} }

// The key is changed before the head, because that may fail, and a script that fails half way is not undone.
var swapScript = redis.NewScript(`
local counter, head = KEYS[1], KEYS[2]
local old, new, life, effect, amount = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
if (redis.call('get', head) or '') ~= old then return 0 end
if effect == 'add' and redis.call('exists', counter) == 0 then return 0 end
if effect == 'delete' then redis.call('del', counter) end
if amount ~= '0' then
	local sum = redis.pcall('incrby', counter, amount)
	if type(sum) == 'table' then return sum end
end
if new == '' then return 1 end
redis.call('set', head, new)
if life ~= '0' then redis.call('pexpire', head, life) end
return 1`)

// swap replaces the head if it is still as v has it, and returns v with the new one. Else it returns errHeadMoved,
// which it may also do if it succeeded and the reply was lost.
func (c *Counter) swap(ctx context.Context, v view, next head, e effect) (view, error) {
	next.Version, next.Revision = headVersion, v.Revision+1
	text, err := json.Marshal(next)
	if err != nil {
		return v, err
	}
	var life time.Duration
	if next.Phase == ended && !next.IsLost {
		life = endedHeadLife
		if v.stored == "" {
			text = nil // a counter that was never split gets no head
		}
	}
	if e != noEffect {
		c.client.Invalidate(v.key)
		defer c.client.Invalidate(v.key)
	}
	keys := []string{v.key, headKey(v.key)}
	isSwapped, err := runThroughMigration(ctx, c.redis, swapScript, keys, v.stored, string(text), life.Milliseconds(), e.kind, e.amount).Bool()
	if err == nil && !isSwapped {
		err = errHeadMoved
	}
	v.head, v.stored = next, string(text)
	return v, err
}

// untilSettled repeats a step that begins by reading the head, for as long as others change it first.
func untilSettled(step func() error) (err error) {
	const maxAttempts = 20
	for range maxAttempts {
		if err = step(); !errors.Is(err, errHeadMoved) {
			break
		}
	}
	return err
}
