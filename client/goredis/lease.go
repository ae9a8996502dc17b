package goredis

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// maxHold is how long a lease is renewed, so that a fetch that hangs does not keep it for ever.
	maxHold = time.Minute
	// settleTimeout bounds the steps that go on after their caller's context has ended.
	settleTimeout = 5 * time.Second
)

// Every script takes the value's key first, by which a ring routes it, then the lease and the mark of absence.
const scriptKeys = `local key, lease, absent = KEYS[1], KEYS[2], KEYS[3]
`

// A caller that finds its own token is a retry, whose first reply was lost.
var claimScript = redis.NewScript(scriptKeys + `
local token, life, heedsAbsence = ARGV[1], ARGV[2], ARGV[3] == '1'
local value = redis.call('get', key)
if value then return {'found', value} end
if heedsAbsence and redis.call('exists', absent) == 1 then return {'absent', ''} end
local holder = redis.call('get', lease)
if holder and holder ~= token then return {'busy', ''} end
redis.call('set', lease, token, 'px', life)
return {'granted', ''}`)

// A value with more time left than its reader saw has been refreshed since.
var claimRefreshScript = redis.NewScript(scriptKeys + `
local token, life, seenLeft = ARGV[1], ARGV[2], tonumber(ARGV[3])
local left = redis.call('pttl', key)
local holder = redis.call('get', lease)
if left < 0 or left > seenLeft or (holder and holder ~= token) then return {'busy', ''} end
redis.call('set', lease, token, 'px', life)
return {'granted', redis.sha1hex(redis.call('get', key))}`)

var renewScript = redis.NewScript(scriptKeys + `
if redis.call('get', lease) ~= ARGV[1] then return 0 end
return redis.call('pexpire', lease, ARGV[2])`)

// The fence: only the holder may store, and never over a value that someone else has set meanwhile.
var settleScript = redis.NewScript(scriptKeys + `
local token, replaces, verdict, value, life = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
if redis.call('get', lease) ~= token then return 0 end
redis.call('del', lease)
local present = redis.call('get', key)
if present and redis.sha1hex(present) ~= replaces then return 0 end
if verdict == 'found' then
	redis.call('set', key, value, 'px', life)
	redis.call('del', absent)
elseif verdict == 'absent' then
	redis.call('del', key)
	if life ~= '0' then redis.call('set', absent, '', 'px', life) end
end
return 1`)

var invalidateScript = redis.NewScript(scriptKeys + `return redis.call('del', key, lease, absent)`)

// A status is what a claim learns of a key, or what a holder has learnt from its fetch.
type status string

const (
	found   status = "found"
	absent  status = "absent"
	busy    status = "busy"
	granted status = "granted"
	unknown status = "unknown"
)

var errClaimReply = errors.New("the reply is not a status and a value")

// A lease is one caller's bid to be the only one that fetches a key.
type lease struct {
	*Shared
	keys     []string
	token    string
	replaces string // the digest of the value that a refresh set out to replace
}

func scriptKeysOf(key string) []string { return []string{key, leaseKey(key), absentKey(key)} }

func (s *Shared) newLease(key string) *lease {
	return &lease{Shared: s, keys: scriptKeysOf(key), token: rand.Text()}
}

// life is half the wait, so that waiters outlast a dead holder and one of them takes over.
func (l *lease) life() time.Duration { return l.wait / 2 }

// claim takes the lease on a missing key. If the key is there by now, it returns the value.
func (l *lease) claim(ctx context.Context, heedsAbsence bool) (status, string) {
	own := withNote(ctx, l.client, bookkeeping)
	return l.readClaim(ctx, claimScript.Run(own, l.redis, l.keys, l.token, l.life().Milliseconds(), heedsAbsence))
}

// claimRefresh takes the lease on a key that was seen to have some time left.
func (l *lease) claimRefresh(ctx context.Context, left time.Duration) bool {
	own := withNote(ctx, l.client, bookkeeping)
	state, digest := l.readClaim(ctx, claimRefreshScript.Run(own, l.redis, l.keys, l.token, l.life().Milliseconds(), left.Milliseconds()))
	l.replaces = digest
	return state == granted
}

func (l *lease) readClaim(ctx context.Context, cmd *redis.Cmd) (status, string) {
	reply, err := cmd.StringSlice()
	if err == nil && len(reply) != 2 {
		err = errClaimReply
	}
	switch {
	case err == nil:
		return status(reply[0]), reply[1]
	case ctx.Err() != nil:
		l.release(ctx) // it may have been granted
	default:
		l.client.Problem(whileDoing("take a lease", err))
	}
	return unknown, ""
}

// keep renews the lease until stop. If ctx ends first it releases it, even if the fetch takes no notice.
func (l *lease) keep(ctx context.Context) (stop func()) {
	holding, stop := context.WithTimeout(context.WithoutCancel(ctx), max(maxHold, l.wait))
	go func() {
		renewals := time.NewTicker(l.life() / 4)
		defer renewals.Stop()
		for {
			select {
			case <-renewals.C:
				// If this fails the lease may expire, and then the fence holds.
				renewScript.Run(withNote(holding, l.client, bookkeeping), l.redis, l.keys, l.token, l.life().Milliseconds())
			case <-ctx.Done():
				if holding.Err() == nil {
					l.release(ctx)
				}
				return
			case <-holding.Done():
				return
			}
		}
	}()
	return stop
}

// release ends the lease and stores nothing.
func (l *lease) release(ctx context.Context) (held bool) {
	held, _ = l.settle(withNote(ctx, l.client, bookkeeping), unknown, nil, 0)
	return held
}

// settleAbsent removes a value that a refresh has found gone, and remembers the absence unless life is zero.
func (l *lease) settleAbsent(ctx context.Context, life time.Duration) (held bool) {
	held, _ = l.settle(withNote(ctx, l.client, bookkeeping), absent, nil, life)
	return held
}

// settle stores what the holder has learnt, and ends the lease.
// It has not held if it had expired, or if the key was invalidated or set meanwhile.
func (l *lease) settle(ctx context.Context, learnt status, value []byte, life time.Duration) (held bool, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	held, err = settleScript.Run(ctx, l.redis, l.keys, l.token, l.replaces, string(learnt), value, life.Milliseconds()).Bool()
	if err != nil {
		l.client.Problem(whileDoing("end a lease", err))
	}
	return held, err
}
