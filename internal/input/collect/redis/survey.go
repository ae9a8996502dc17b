package redis

import (
	"context"
	"fmt"
	"strings"

	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/input/collect"
	"github.com/keyheat/keyheat/internal/policy"
)

// Survey asks the node that the URL names. A cluster's other nodes are taken to be like it.
func (c *Collector) Survey(ctx context.Context) (collect.Survey, error) {
	seed := member{address: c.seed.address}
	client := c.clientOf(seed)
	defer client.close()
	found, err := readLayout(ctx, client, seed)
	if err != nil {
		return collect.Survey{}, c.explain(seed.address, err)
	}
	pipe := new(pipeline)
	server := found.server
	o := offers{hotKeys: pipe.add("hotkeys", "get"), slowLog: pipe.add("slowlog", "get", 1)}
	if server.isValkey() {
		o.largeLog = pipe.add("commandlog", "get", 1, "large-reply")
	}
	if found.clustered {
		o.slots = pipe.add("cluster", "slot-stats", "orderby", "cpu-usec", "limit", 1)
	}
	if err := client.run(ctx, *pipe, nil); err != nil {
		return collect.Survey{}, c.explain(seed.address, err)
	}
	if c.monitor == policy.MonitorAlways {
		_, err := client.burst(ctx)
		o.monitors, o.monitorRefused = !isRefusal(err), isRefusal(err)
	}
	survey := o.survey(found)
	survey.Server = phrase.Line(server.product()) + " at " + seed.address
	if found.clustered && found.refusal == nil {
		survey.Server += ", in a cluster of " + phrase.Count(len(found.members), "node")
	}
	return survey, nil
}

// offers are a node's answers to each means of seeing keys.
type offers struct {
	hotKeys, slowLog, largeLog, slots *command
	monitors, monitorRefused          bool
}

func (o offers) survey(found layout) (s collect.Survey) {
	server := found.server
	sees := func(text string) { s.Sees = append(s.Sees, text) }
	misses := func(format, why string) { s.Misses = append(s.Misses, fmt.Sprintf(format, why)) }
	tracks := answered(o.hotKeys) && !server.isValkey()
	countsSlots := found.clustered && answered(o.slots)

	sees("each node's CPU, commands and bytes (INFO)")
	if tracks {
		sees("the keys that take the most time and bytes (HOTKEYS)")
	}
	if tracks && parseSession(o.hotKeys.reply).active {
		sees("a HOTKEYS session that is running already, which keyheat reads and leaves alone")
	}
	if answered(o.slowLog) {
		sees("the keys and callers of slow commands (SLOWLOG)")
	} else {
		misses("the keys of slow commands: %s", whyNot("SLOWLOG", "+slowlog|get", o.slowLog.err))
	}
	if server.isValkey() && answered(o.largeLog) {
		sees("the keys of large requests and replies (COMMANDLOG)")
	}
	if countsSlots && !tracks && !o.monitors {
		sees("a busy node's busiest slots (CLUSTER SLOT-STATS)")
	}
	if found.refusal != nil {
		misses("the cluster's other nodes: %s", whyNot("CLUSTER NODES", "+cluster|nodes", found.refusal))
	}

	const remedy = ". --monitor, or collect.monitor, samples them in short bursts of MONITOR"
	const cheapKeys = "which keys the cheap commands are for: %s"
	switch {
	case o.monitors:
		sees("each key's requests (short bursts of MONITOR)")
	case o.monitorRefused:
		misses("how many requests a key gets: %s", "the server refuses MONITOR, or the user needs +monitor")
	case tracks:
		misses("how many requests a key gets, unless they are slow: %s", "HOTKEYS does not count them")
	case countsSlots:
		misses(cheapKeys, "only their slot is known, unless it holds one key"+remedy)
	case found.clustered && server.isValkey():
		misses(cheapKeys, "slot statistics need cluster-slot-stats-enabled, and +cluster|slot-stats"+remedy)
	case server.isValkey():
		misses(cheapKeys, "Valkey has no HOTKEYS session"+remedy)
	default:
		misses(cheapKeys, whyNot("HOTKEYS", "+hotkeys", o.hotKeys.err)+remedy)
	}
	return s
}

func whyNot(command, right string, refusal error) string {
	if strings.HasPrefix(refusal.Error(), "NOPERM") {
		return "the user needs " + right
	}
	return "this server has no " + command
}
