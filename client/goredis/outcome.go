package goredis

import (
	"context"
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/client"
)

// An outcome is how a command ended, as far as the store's health goes.
type outcome uint8

const (
	answered  outcome = iota
	rejected          // the store answered with an error that is the caller's, such as WRONGTYPE or a script's own
	failed            // by the store, the network or a deadline
	abandoned         // by its caller, so it tells nothing of the store
	notRun            // it was not sent, or go-redis sends it again elsewhere or in another form
)

func (o outcome) isTimed() bool { return o != abandoned && o != notRun }

func outcomeOf(cmd redis.Cmder, err error) outcome {
	if err != nil && errors.Is(err, context.DeadlineExceeded) && blocks(cmd) {
		return abandoned
	}
	return outcomeOfError(err)
}

func outcomeOfError(err error) outcome {
	switch {
	case err == nil, errors.Is(err, redis.Nil), errors.Is(err, redis.TxFailedErr):
		return answered
	case errors.Is(err, context.Canceled):
		return abandoned
	case isUnsent(err), hasCode(err, "MOVED ", "ASK ", "NOSCRIPT"):
		return notRun
	}
	if reply, ok := errors.AsType[redis.Error](err); ok && !isStoresTrouble(reply.Error()) {
		return rejected
	}
	return failed
}

func isUnsent(err error) bool {
	_, isRefused := errors.AsType[*client.LimitError](err) // by the hook of another keyheat client
	return isRefused || errors.Is(err, redis.ErrClosed) || errors.Is(err, redis.ErrPoolTimeout) ||
		errors.Is(err, redis.ErrPoolExhausted) || strings.HasPrefix(err.Error(), "redis: can't marshal")
}

// isStoresTrouble knows the replies that tell of the server's state. A script can make up any other.
func isStoresTrouble(reply string) bool {
	switch code, _, _ := strings.Cut(reply, " "); code {
	case "OOM", "BUSY", "LOADING", "MISCONF", "READONLY", "MASTERDOWN", "NOREPLICAS", "CLUSTERDOWN", "TRYAGAIN":
		return true
	case "ERR", "EXECABORT": // either may quote its cause
		return strings.HasPrefix(reply, "ERR max number of clients") || strings.Contains(reply, "OOM command not allowed")
	}
	return false
}

func hasCode(err error, codes ...string) bool {
	for _, code := range codes {
		if redis.HasErrorPrefix(err, code) {
			return true
		}
	}
	return false
}

// describeReply adds the size of what a read returned for one of its keys, and whether a look-up found it.
func describeReply(request *client.Request, cmd redis.Cmder, a access, err error) {
	bytes, found := replyFor(cmd, a.place)
	if errors.Is(err, redis.Nil) {
		bytes, found = 0, false
	}
	request.Bytes += bytes
	switch a.op {
	case "get", "getex", "mget", "hgetall": // others find nothing for ordinary reasons, such as an empty queue
		request.Hit, request.Miss = found, !found
	}
}

func replyFor(cmd redis.Cmder, place int) (bytes int, found bool) {
	switch cmd := cmd.(type) {
	case *redis.StringCmd:
		return len(cmd.Val()), true
	case *redis.SliceCmd:
		return itemsFor(cmd, cmd.Val(), place)
	case *redis.StringSliceCmd:
		for _, item := range cmd.Val() {
			bytes += len(item)
		}
	case *redis.ZSliceCmd:
		for _, item := range cmd.Val() {
			member, _ := item.Member.(string)
			bytes += len(member)
		}
	case *redis.MapStringStringCmd:
		for field, value := range cmd.Val() {
			bytes += len(field) + len(value)
		}
		return bytes, len(cmd.Val()) > 0
	case *redis.Cmd:
		return untypedReplyFor(cmd, place)
	}
	return bytes, true
}

func untypedReplyFor(cmd *redis.Cmd, place int) (bytes int, found bool) {
	switch reply := cmd.Val().(type) {
	case string:
		return len(reply), true
	case []any:
		return itemsFor(cmd, reply, place)
	case map[any]any:
		return 0, len(reply) > 0
	}
	return 0, true
}

func itemsFor(cmd redis.Cmder, items []any, place int) (bytes int, found bool) {
	if cmd.Name() == "mget" && place < len(items) {
		return sizeOf(items[place : place+1]), items[place] != nil
	}
	return sizeOf(items), len(items) > 0
}
