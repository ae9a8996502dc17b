package goredis

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
)

// A nodeHook limits, invalidates for and reports the commands that go to one server.
type nodeHook struct {
	client  *core.Client
	address string
}

func (h *nodeHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (h *nodeHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	// go-redis calls ProcessHook anew for each Conn and Tx, so this is the state of one connection.
	var multi openMulti
	return func(ctx context.Context, cmd redis.Cmder) error {
		keys := findKeys(cmd)
		defer keys.release()
		if len(keys.accesses) == 0 {
			err := next(ctx, cmd)
			multi.follow(h.client, cmd, err)
			return err
		}
		note := noteOf(ctx, h.client)
		isQueued := multi.queue(keys.accesses)
		if note == nil && !isQueued {
			if err := allow(ctx, h.client, keys.accesses); err != nil {
				return err
			}
		}
		sending := h.begin(ctx, note, keys.accesses)
		err := next(ctx, cmd)
		sending.end(!blocks(cmd))
		sending.report(ctx, cmd, keys.accesses, err)
		return err
	}
}

func (h *nodeHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		keys := findKeys(cmds...)
		defer keys.release()
		note := noteOf(ctx, h.client)
		if note == nil {
			allowed, refusal := allowPipeline(ctx, h.client, cmds, keys.accesses)
			if refusal != nil {
				return sendRest(withNote(ctx, h.client, admitted), h.ProcessPipelineHook(next), allowed, refusal)
			}
		}
		sending := h.begin(ctx, note, keys.accesses)
		err := next(ctx, cmds)
		sending.end(!slices.ContainsFunc(cmds, blocks))
		sending.reportPipeline(ctx, cmds, keys.accesses, err)
		return err
	}
}

// failureOfAll returns a pipeline's error if go-redis has yet to give it to any of the commands.
func failureOfAll(cmds []redis.Cmder, err error) error {
	hasError := func(cmd redis.Cmder) bool { return cmd.Err() != nil }
	if err == nil || slices.ContainsFunc(cmds, hasError) {
		return nil
	}
	return err
}

// A roundTrip is one command or pipeline on its way to a server.
type roundTrip struct {
	*nodeHook
	purpose   purpose
	keys      int
	isTooLate bool // its context had ended before it began
	began     time.Duration
	latency   time.Duration // each key's share
}

// epoch lets a hook read only the monotonic clock, which takes half the time of time.Now.
var epoch = time.Now()

func (h *nodeHook) begin(ctx context.Context, note *note, accesses []access) roundTrip {
	trip := roundTrip{nodeHook: h, purpose: admitted, keys: len(accesses), isTooLate: ctx.Err() != nil}
	if note != nil {
		trip.purpose = note.purpose
		note.node.Store(&h.address)
	}
	if trip.purpose == admitted {
		for _, a := range accesses {
			h.invalidate(a)
		}
	}
	trip.began = time.Since(epoch)
	return trip
}

func (h *nodeHook) invalidate(a access) {
	if a.write {
		h.client.Invalidate(a.key)
	}
}

func (t *roundTrip) end(isTimed bool) {
	if isTimed && t.keys > 0 {
		t.latency = (time.Since(epoch) - t.began) / time.Duration(t.keys)
	}
}

func (t *roundTrip) reportPipeline(ctx context.Context, cmds []redis.Cmder, accesses []access, err error) {
	whole := failureOfAll(cmds, err)
	for command, accesses := range byCommand(accesses) {
		t.report(ctx, cmds[command], accesses, cmp.Or(cmds[command].Err(), whole))
	}
}

// report takes the accesses of one command.
func (t *roundTrip) report(ctx context.Context, cmd redis.Cmder, accesses []access, err error) {
	result := outcomeOf(cmd, err)
	if t.isTooLate && err != nil {
		result = notRun
	}
	request := client.Request{Partition: t.address, Op: cmd.Name(), Failed: result == failed}
	if result != abandoned {
		request.Latency = t.latency
	}
	switch {
	case t.purpose == reportedByCaller:
	case t.purpose == bookkeeping && result == notRun:
	case t.purpose == bookkeeping:
		request.Write = accesses[0].write
		request.Latency *= time.Duration(len(accesses))
		report(ctx, t.client, request)
	case result == notRun:
		for _, a := range accesses {
			t.invalidate(a)
		}
	default:
		for i, a := range accesses {
			// Only MGET says which key each part of its reply came from.
			hasReply := result == answered && (i == 0 || cmd.Name() == "mget")
			t.reportKey(ctx, request, cmd, a, hasReply, err)
		}
	}
}

// reportKey also invalidates a key that was written, as every report of a write does.
func (t *roundTrip) reportKey(ctx context.Context, request client.Request, cmd redis.Cmder, a access, hasReply bool, err error) {
	request.Key, request.Write = a.key, a.write
	if a.write {
		request.Bytes = a.sent
	}
	if hasReply {
		describeReply(&request, cmd, a, err)
	}
	report(ctx, t.client, request)
}

func report(ctx context.Context, c *core.Client, request client.Request) {
	(*client.Client)(c).Report(ctx, request)
}
