package redis

import (
	"context"
	"errors"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/internal/collect"
)

// A command that the server refuses is asked for again only after this long, since each refusal fills its ACL log.
const askAgainAfter = time.Minute

// A means is one way to see keys, which a server may refuse.
type means struct{ refusedAt time.Time }

func (m *means) offered() bool { return time.Since(m.refusedAt) >= askAgainAfter }

// took reports that a command was asked and answered.
func (m *means) took(reply *goredis.Cmd) bool {
	if reply == nil {
		return false
	}
	// Other errors pass, such as those of a server that is loading or that has lost its primary.
	if goredis.IsPermissionError(reply.Err()) || (reply.Err() != nil && strings.HasPrefix(reply.Err().Error(), "ERR")) {
		m.refuse()
	}
	return answered(reply)
}

func (m *means) refuse() { m.refusedAt = time.Now() }

func answered(reply *goredis.Cmd) bool {
	return reply.Err() == nil || errors.Is(reply.Err(), goredis.Nil)
}

// exec sends a pipeline. It fails if the connection does, or if the one command that is needed does.
func exec(ctx context.Context, pipe goredis.Pipeliner, needed goredis.Cmder) error {
	ctx, cancel := context.WithTimeout(ctx, collect.Timeout)
	defer cancel()
	replies, err := pipe.Exec(ctx)
	if err != nil && (goredis.IsAuthError(err) || !isRefusal(err)) {
		return err
	}
	for _, reply := range replies {
		if reply.Err() != nil && (reply == needed || !isRefusal(reply.Err())) {
			return reply.Err()
		}
	}
	return nil
}

func isRefusal(err error) bool { return errors.As(err, new(goredis.Error)) }

// pairs reads a map, which RESP2 sends as a flat list.
func pairs(reply any) map[string]any {
	list, _ := reply.([]any)
	fields := make(map[string]any, len(list)/2)
	for i := 0; i+1 < len(list); i += 2 {
		name, _ := list[i].(string)
		fields[name] = list[i+1]
	}
	return fields
}

// number is 0 for what is absent, negative or no integer.
func number(reply any) float64 {
	n, _ := reply.(int64)
	return float64(max(n, 0))
}
