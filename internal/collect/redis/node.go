package redis

import (
	"context"
	"errors"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/internal/collect"
	"github.com/keyheat/keyheat/internal/feed/metric"
)

// A command that the server refuses is asked for again only after this long, since each refusal fills its ACL log.
const askAgainAfter = time.Minute

// A node is the state of one server's polls. A saturated server answers once in a round of all
// its clients, so a poll is two pipelines: one that reads, and one that depends on what was read.
type node struct {
	client  *goredis.Client
	monitor bool

	server info
	before totals
	busy   float64
	own    int // commands that keyheat has sent since before

	hotKeys hotKeys
	logs    [len(logKinds)]commandLog
	slots   slotStats
	bursts  means
}

// A means is one way to see keys, which a server may refuse.
type means struct{ refusedAt time.Time }

func (m *means) offered() bool { return time.Since(m.refusedAt) >= askAgainAfter }

// took reports that a command was asked and answered.
func (m *means) took(reply *goredis.Cmd) bool {
	if reply == nil {
		return false
	}
	if !answered(reply) {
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

func (n *node) poll(ctx context.Context) (collect.Poll, error) {
	pipe := n.client.Pipeline()
	general, commands := pipe.Info(ctx), pipe.Info(ctx, "commandstats")
	session := n.hotKeys.ask(ctx, pipe)
	var entries [len(logKinds)]*goredis.Cmd
	for kind := range n.logs {
		entries[kind] = n.logs[kind].ask(ctx, pipe, kind, n.server)
	}
	slots := n.slots.ask(ctx, pipe, n.needsSlots())
	n.own += pipe.Len()
	if err := exec(ctx, pipe, general); err != nil {
		*n = node{client: n.client, monitor: n.monitor, hotKeys: n.hotKeys} // the next count begins afresh
		return collect.Poll{}, err
	}

	n.server = parseInfo(general.Val() + commands.Val())
	now := n.server.totals(time.Now())
	p := n.since(now)
	seen := newSightings(&p, n.server.clustered())
	for kind := range n.logs {
		n.logs[kind].read(entries[kind], kind, seen)
	}
	n.hotKeys.read(session, now, seen)
	busiest := n.slots.read(slots)

	pipe = n.client.Pipeline()
	started := n.hotKeys.start(ctx, pipe, &p)
	named := askSlotKeys(ctx, pipe, busiest)
	firstSlots := n.slots.ask(ctx, pipe, slots == nil && n.needsSlots()) // so that the next poll has them to compare with
	n.own += pipe.Len()
	if exec(ctx, pipe, nil) == nil { // otherwise the next poll says what is wrong
		started()
		named(seen)
		if firstSlots != nil {
			n.slots.read(firstSlots)
		}
	}
	if n.monitor && n.bursts.offered() {
		n.burst(ctx, seen)
	}
	seen.settle()
	return p, nil
}

// needsSlots is true of a busy node that offers nothing better. Reading them all takes the server milliseconds.
func (n *node) needsSlots() bool {
	const busyEnough = 0.4
	return n.server.clustered() && n.busy >= busyEnough && !n.hotKeys.offered() && !n.monitor
}

// since returns the totals from the last poll to this one. It has no From if they cannot be told.
func (n *node) since(now totals) collect.Poll {
	before, own := n.before, float64(n.own)
	n.before, n.own = now, 0
	p := collect.Poll{Until: now.at, Gauges: map[metric.Kind]float64{}}
	if !now.follows(before) {
		return p
	}
	n.busy = now.busySince(before)
	p.From, p.Gauges[metric.CPU] = before.at, n.busy
	p.Requests = uint64(max(now.commands-before.commands-own, 0))
	p.Bytes = max(now.bytes-before.bytes, 0)
	p.TimeMS = min(now.workSince(before), float64(now.at.Sub(before.at).Microseconds())) / microsPerMS
	return p
}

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
