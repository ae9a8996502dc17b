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
	bursts  bursts

	received float64 // bytes, since the server began
}

// poll keeps its counts through a failure, so that the next answer tells what held the server up.
func (n *node) poll(ctx context.Context) (collect.Poll, error) {
	asked, pipe := time.Now(), new(pipeline)
	general, commands := pipe.add("info"), pipe.add("info", "commandstats")
	session := n.hotKeys.ask(pipe, "hotkeys", "get")
	var logs [len(logKinds)]*command
	for kind := range n.logs {
		logs[kind] = n.logs[kind].ask(pipe, kind, n.server)
	}
	slots := n.slots.ask(pipe, n.needsSlots())
	sized := n.sizes.ask(pipe)
	n.own += len(*pipe)
	if err := n.client.run(ctx, *pipe, general); err != nil {
		return n.heldByScript(err)
	}
	sized()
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
	if n.server.isValkey() {
		n.hotKeys.readRates(session, seen)
	} else {
		n.hotKeys.read(session, now, seen)
	}
	harm := n.bystander.harm(now.at)
	harm.storm = n.inEvictionStorm(seen)
	seen.sample = n.bursts.current(seen, harm.found || harm.storm || n.monitor == policy.MonitorAlways)
	n.wantSizes(entries, seen)
	// Where each answer takes seconds and the slow log says why, a second pipeline would only delay the page.
	stalled := time.Since(asked) > collect.Period && 2*slowMicros(entries) > seen.poll.TimeMS*microsPerMS
	if !stalled || (len(n.sizes.databases) > 1 && len(n.sizes.wanted) > 0) {
		n.followUp(ctx, slots, seen)
	}
	for _, entry := range entries {
		seen.log(entry, n.sizes.heaviest(entry.sources()))
	}
	if n.needsBurst(harm, seen) {
		n.bursts.begin(ctx, n.client.endpoint, time.Now())
	}
	seen.settle(&n.sizes)
	return *seen.poll, nil
}

func (n *node) wantSizes(entries []logEntry, seen *sightings) {
	n.sizes.home, n.sizes.databases = n.client.database, n.server.databases(n.client.database)
	n.sizes.wantNames(entries, seen.leadingTracked())
	if seen.sample != nil {
		for _, id := range seen.sample.worthSizing(seen.commands) {
			n.sizes.want(id)
		}
	}
}

func (n *node) needsBurst(harm harm, seen *sightings) bool {
	before := n.received
	n.received = n.server.sum("total_net_input_bytes")
	switch {
	case n.monitor == policy.MonitorNever, seen.span() > 0 && wouldStall(n.received-before, seen, harm.round):
		return false
	case n.monitor == policy.MonitorAlways, harm.storm:
		return true
	}
	return n.bursts.unexplained(seen.account(&n.sizes)) && harm.found && seen.span() > 0
}

// followUp sends what depends on the first pipeline's answers. If that fails, the next poll says what is wrong.
func (n *node) followUp(ctx context.Context, slots *command, seen *sightings) {
	pipe := new(pipeline)
	n.hotKeys.free = n.hotKeys.free && !n.bursts.suffice()
	started := n.hotKeys.start(pipe, seen.poll)
	named := askSlotKeys(pipe, n.slots.read(slots))
	firstSlots := n.slots.ask(pipe, slots == nil && n.needsSlots()) // so that the next poll has them to compare with
	sized := n.sizes.ask(pipe)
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

// needsSlots is true of a busy node that offers nothing better. Reading them all takes the server
// milliseconds, and a saturated one takes seconds to send them.
func (n *node) needsSlots() bool {
	const busyEnough = 0.4
	sampled := n.bursts.offered() && (n.monitor == policy.MonitorAlways || (n.monitor == policy.MonitorAuto && n.bystander.harm(time.Now()).found))
	return n.server.clustered() && n.busy >= busyEnough && !n.hotKeys.tracks() && !sampled
}
