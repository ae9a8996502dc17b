package goredis

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/internal/core"
)

// A nodeHook limits, invalidates for and reports the commands that go to one server.
type nodeHook struct {
	client   *core.Client
	address  string
	hasCache bool // go-redis's client-side cache is on

	// openMultis counts the transactions that span round trips. A pipeline cannot tell whether it is part of one.
	openMultis atomic.Int64
	// isLost is set once a pipeline has left a transaction open. No later command can tell whether it is part of that.
	isLost atomic.Bool
}

func (h *nodeHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (h *nodeHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	// go-redis calls ProcessHook anew for each Conn and Tx, so this is the state of one connection.
	var multi openMulti
	return func(ctx context.Context, cmd redis.Cmder) error {
		keys := findKeys(cmd)
		defer keys.release()
		if len(keys.accesses) == 0 {
			err := offTheClock(ctx, func() error { return next(ctx, cmd) })
			h.follow(&multi, cmd, err)
			return err
		}
		note := noteOf(ctx, h.client)
		isQueued := multi.queue(keys.accesses)
		if note == nil && !isQueued && !h.isLost.Load() {
			if err := allow(ctx, h.client, keys.accesses); err != nil {
				return err
			}
		}
		sending := h.begin(ctx, note, keys)
		err := next(sending.watched, cmd)
		sending.end(!blocksAs(keys.accesses[0].op, cmd))
		sending.report(ctx, cmd, keys.accesses, err)
		return err
	}
}

func (h *nodeHook) follow(multi *openMulti, cmd redis.Cmder, err error) {
	wasOpen := multi.isOpen.Load()
	multi.follow(h.client, cmd, err)
	switch isOpen := multi.isOpen.Load(); {
	case isOpen && !wasOpen:
		h.openMultis.Add(1)
	case wasOpen && !isOpen:
		h.openMultis.Add(-1)
	}
}

func (h *nodeHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		keys := findKeys(cmds...)
		defer keys.release()
		if leavesMultiOpen(cmds) {
			h.isLost.Store(true)
		}
		if len(keys.accesses) == 0 {
			return offTheClock(ctx, func() error { return next(ctx, cmds) })
		}
		note := noteOf(ctx, h.client)
		if note == nil && h.openMultis.Load() == 0 && !h.isLost.Load() {
			allowed, refusal := allowPipeline(ctx, h.client, cmds, keys.accesses)
			if refusal != nil {
				return sendRest(withNote(ctx, h.client, admitted), h.ProcessPipelineHook(next), allowed, refusal)
			}
		}
		sending := h.begin(ctx, note, keys)
		err := next(sending.watched, cmds)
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
	account   *storeAccount // its note's, if it has one
	keys      int
	isTooLate bool // its context had ended before it began
	watch     *stopwatch
	watched   *watchedContext
	latency   time.Duration // each key's share
}

func (h *nodeHook) begin(ctx context.Context, note *note, keys *keyFinder) roundTrip {
	trip := roundTrip{nodeHook: h, purpose: admitted, keys: len(keys.accesses), isTooLate: ctx.Err() != nil}
	if note != nil {
		trip.purpose, trip.account = note.purpose, &note.account
		note.node.Store(&h.address)
	}
	if trip.purpose == admitted {
		for _, a := range keys.accesses {
			h.invalidate(a)
		}
	}
	trip.watch, trip.watched = &keys.watch, keys.watch.start(ctx)
	return trip
}

func (h *nodeHook) invalidate(a access) {
	if a.write {
		h.client.Invalidate(a.key)
	}
}

func (t *roundTrip) end(isTimed bool) {
	t.watched.watch.Store(nil)
	if isTimed {
		t.latency = t.watch.storeTime() / time.Duration(t.keys)
	}
}

func (t *roundTrip) reportPipeline(ctx context.Context, cmds []redis.Cmder, accesses []access, err error) {
	whole := failureOfAll(cmds, err)
	for command, accesses := range byCommand(accesses) {
		t.report(ctx, cmds[command], accesses, cmp.Or(cmds[command].Err(), whole))
	}
}

// outcome adds what the stopwatch has seen to what the error says.
func (t *roundTrip) outcome(cmd redis.Cmder, writes bool, err error) outcome {
	switch result, phase := outcomeOf(cmd, err), t.watch.phase.Load(); {
	case result == answered && t.hasCache && !writes && phase == checked: // it never asked for a connection
		return notRun
	case err == nil:
		return result
	case t.isTooLate, phase == gaveUp:
		return notRun
	case errors.Is(err, redis.ErrPoolTimeout) && t.watch.hadTurn(): // on a retry, so an attempt has failed
		return failed
	case errors.Is(err, context.DeadlineExceeded) && t.watch.mostlyQueued():
		return abandoned
	default:
		return result
	}
}

// report takes the accesses of one command.
func (t *roundTrip) report(ctx context.Context, cmd redis.Cmder, accesses []access, err error) {
	result := t.outcome(cmd, accesses[0].write, err)
	request := client.Request{Partition: t.address, Op: accesses[0].op, Failed: result == failed}
	if result.isTimed() {
		request.Latency = t.latency
	}
	switch {
	case t.purpose == reportedByCaller:
		t.account.add(request.Latency*time.Duration(len(accesses)), request.Failed)
	case t.purpose == bookkeeping && result == notRun:
	case t.purpose == bookkeeping:
		request.Write = accesses[0].write
		request.Latency *= time.Duration(len(accesses))
		report(ctx, t.client, request)
	case result == notRun:
		t.client.PassOver(ctx)
		for _, a := range accesses {
			t.invalidate(a)
		}
	default:
		for i, a := range accesses {
			// Only MGET says which key each part of its reply came from.
			hasReply := result == answered && (i == 0 || a.op == "mget")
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
