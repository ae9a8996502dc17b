package goredis

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/client/internal/core"
)

// allow asks the limits about the accesses of one command.
func allow(ctx context.Context, client *core.Client, accesses []access) error {
	uses := limitedUses(client, accesses)
	if uses == nil {
		return nil
	}
	if from := findSender(); from == fullDuplex || from == aRouter {
		return nil
	}
	return client.AllowAll(ctx, uses)
}

func limitedUses(client *core.Client, accesses []access) (uses []core.Use) {
	if !client.HasHotKeys() {
		return nil
	}
	for i := range accesses {
		a := &accesses[i]
		if use := (core.Use{Key: a.key, Op: a.op, Write: a.write}); client.IsLimited(use) {
			uses = append(uses, use)
		}
	}
	return uses
}

func isLimited(client *core.Client, key string) bool { return client.Remedies(key).Limited }

// allowPipeline refuses all of a pipeline or none of it, and gives each refused command its error.
// Only an auto-pipeliner's batch can have both a refusal and commands that are allowed.
func allowPipeline(ctx context.Context, client *core.Client, cmds []redis.Cmder, accesses []access) (allowed []redis.Cmder, refusal error) {
	uses := limitedUses(client, accesses)
	if uses == nil {
		return nil, nil
	}
	if findSender() == autoPipeline {
		return allowEach(ctx, client, cmds, accesses)
	}
	if refusal = client.AllowAll(ctx, uses); refusal != nil {
		for _, cmd := range cmds {
			cmd.SetErr(refusal)
		}
	}
	return nil, refusal
}

func allowEach(ctx context.Context, client *core.Client, cmds []redis.Cmder, accesses []access) (allowed []redis.Cmder, refusal error) {
	allowed = slices.Clone(cmds)
	for command, accesses := range byCommand(accesses) {
		if err := client.AllowAll(ctx, limitedUses(client, accesses)); err != nil {
			refusal = refusalOfOne{err}
			cmds[command].SetErr(refusal)
			allowed[command] = nil
		}
	}
	return slices.DeleteFunc(allowed, func(cmd redis.Cmder) bool { return cmd == nil }), refusal
}

// A refusalOfOne passes for a reply of Redis's. An auto-pipeliner gives any other error to the rest of a large batch.
type refusalOfOne struct{ error }

func (refusalOfOne) RedisError()     {}
func (r refusalOfOne) Unwrap() error { return r.error }

// sendRest sends what the limit has left of an auto-pipeliner's batch.
// Callers ignore redis.Nil, so that must not hide the refusal, and the refusal must not hide a real failure.
func sendRest(ctx context.Context, send redis.ProcessPipelineHook, allowed []redis.Cmder, refusal error) error {
	if len(allowed) == 0 {
		return refusal
	}
	err := send(ctx, allowed)
	if errors.Is(err, redis.Nil) {
		return refusal
	}
	return cmp.Or(err, refusal)
}

// byCommand yields each command's place in its pipeline, with its accesses.
func byCommand(accesses []access) iter.Seq2[int, []access] {
	return func(yield func(int, []access) bool) {
		for rest := accesses; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].command == rest[0].command {
				n++
			}
			if !yield(rest[0].command, rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}
