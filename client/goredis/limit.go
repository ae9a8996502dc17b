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

// allow asks the limit about accesses that stand or fall together.
// It asks once for each key, or a transaction that names a key more often than the burst allows could never pass.
func allow(ctx context.Context, client *core.Client, accesses []access) error {
	charged := make([]string, 0, 4) // at most the hotlist's keys
	for _, a := range accesses {
		if !isLimited(client, a.key) || slices.Contains(charged, a.key) {
			continue
		}
		if err := client.Allow(ctx, a.key, a.write); err != nil {
			return err
		}
		charged = append(charged, a.key)
	}
	return nil
}

func isLimited(client *core.Client, key string) bool { return client.Remedies(key).Limited }

// allowPipeline gives each refused command its error. If there is one, it returns the first, and the other commands.
// A transaction is refused whole.
func allowPipeline(ctx context.Context, client *core.Client, cmds []redis.Cmder, accesses []access) (allowed []redis.Cmder, refusal error) {
	if slices.ContainsFunc(cmds, isMulti) {
		refusal = allow(ctx, client, accesses)
		if refusal != nil {
			for _, cmd := range cmds {
				cmd.SetErr(refusal)
			}
		}
		return nil, refusal
	}
	for command, accesses := range byCommand(accesses) {
		err := allow(ctx, client, accesses)
		if err == nil {
			continue
		}
		if refusal == nil {
			allowed, refusal = slices.Clone(cmds), err
		}
		cmds[command].SetErr(err)
		allowed[command] = nil
	}
	return slices.DeleteFunc(allowed, func(cmd redis.Cmder) bool { return cmd == nil }), refusal
}

// sendRest sends what the limit has left of a pipeline.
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
