package redis

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/input/collect"
	"github.com/keyheat/keyheat/internal/policy"
)

// A node is the state of one server's polls. A saturated server answers once in a round of all
// its clients, so a poll is two pipelines: one that reads, and one that depends on what was read.
type node struct {
	client    *client
	monitor   policy.Monitoring
	bystander bystander

	counts

	hotKeys hotKeys
	logs    [len(logKinds)]commandLog
	slots   slotStats
	sizes   keySizes
	bursts  means
}

// poll keeps its counts through a failure, so that the next answer tells what held the server up.
func (n *node) poll(ctx context.Context) (collect.Poll, error) {
	asked, pipe := time.Now(), new(pipeline)
	general, commands := pipe.add("info"), pipe.add("info", "commandstats")
	session := n.hotKeys.ask(pipe)
	var logs [len(logKinds)]*command
	for kind := range n.logs {
		logs[kind] = n.logs[kind].ask(pipe, kind, n.server)
	}
	slots := n.slots.ask(pipe, n.needsSlots())
	n.own += len(*pipe)
	if err := n.client.run(ctx, *pipe, general); err != nil {
		return n.heldByScript(err)
	}
	n.server = parseInfo(general.text() + commands.text())
	if n.server["loading"] == "1" {
		n.before = totals{}
		return collect.Poll{}, errors.New("it is loading its data")
	}

	now := n.server.totals(time.Now())
	seen := n.since(now)
	var entries []logEntry
	for kind := range n.logs {
		entries = append(entries, n.logs[kind].read(logs[kind], kind, seen.poll.Requests)...)
	}
	n.hotKeys.read(session, now, seen)
	// Where each answer takes seconds and the slow log says why, a second pipeline would only delay the page.
	stalled := time.Since(asked) > collect.Period && 2*slowMicros(entries) > seen.poll.TimeMS*microsPerMS
	if !stalled {
		n.followUp(ctx, slots, entries, seen)
	}
	for _, entry := range entries {
		seen.log(entry, n.sizes.heaviest(entry.sources()))
	}
	seen.settle()
	return *seen.poll, nil
}

// followUp sends what depends on the first pipeline's answers. If that fails, the next poll says what is wrong.
func (n *node) followUp(ctx context.Context, slots *command, entries []logEntry, seen *sightings) {
	pipe := new(pipeline)
	started := n.hotKeys.start(pipe, seen.poll)
	named := askSlotKeys(pipe, n.slots.read(slots))
	firstSlots := n.slots.ask(pipe, slots == nil && n.needsSlots()) // so that the next poll has them to compare with
	sized := n.sizes.ask(pipe, entries)
	n.own += len(*pipe)
	if n.client.run(ctx, *pipe, nil) != nil {
		return
	}
	started()
	named(seen)
	sized()
	if firstSlots != nil {
		n.slots.read(firstSlots)
	}
	if n.monitor == policy.MonitorAlways && n.bursts.offered() {
		n.burst(ctx, seen)
	}
}

// heldByScript makes a poll of a BUSY answer. The server serves nobody, and does not say which key the script has.
func (n *node) heldByScript(err error) (collect.Poll, error) {
	if !strings.HasPrefix(err.Error(), "BUSY ") || n.reported.IsZero() {
		return collect.Poll{}, err
	}
	p := collect.Poll{From: n.reported, Until: time.Now(), Gauges: map[series.Kind]float64{series.CPU: 1}}
	n.reported, p.TimeMS = p.Until, float64(p.Until.Sub(p.From).Milliseconds())
	switch {
	case strings.Contains(err.Error(), "SCRIPT KILL"):
		p.Uses = []collect.Use{{Command: "EVAL", TimeMS: p.TimeMS}}
	case strings.Contains(err.Error(), "FUNCTION KILL"):
		p.Uses = []collect.Use{{Command: "FCALL", TimeMS: p.TimeMS}}
	}
	return p, nil
}

// needsSlots is true of a busy node that offers nothing better. Reading them all takes the server milliseconds.
func (n *node) needsSlots() bool {
	const busyEnough = 0.4
	return n.server.clustered() && n.busy >= busyEnough && !n.hotKeys.offered() && n.monitor != policy.MonitorAlways
}
