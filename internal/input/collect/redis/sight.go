package redis

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/input/collect"
	"github.com/keyheat/keyheat/internal/policy"
)

// A sight puts into words what a node shows. They name no node, so that a cluster's are said once.
type sight collect.Survey

func (s *sight) sees(what string) { s.Sees = append(s.Sees, what) }

func (s *sight) misses(what, why string) { s.Misses = append(s.Misses, what+": "+why) }

// sight goes by what the node has learnt so far, for a survey and for each poll.
func (n *node) sight(probed bool) collect.Survey {
	var s sight
	if probed {
		s.sees("how long requests wait (probes of its own)")
	} else {
		s.misses("how long requests wait", "the server refuses the probes (the user needs +ping, and a second connection)")
	}
	s.ofTotals(n)
	s.ofLogs(n)
	s.ofCheapKeys(n)
	return collect.Survey(s)
}

func (s *sight) ofTotals(n *node) {
	var counted, uncounted []string
	sort := func(name string, known bool) {
		if known {
			counted = append(counted, name)
		} else {
			uncounted = append(uncounted, name)
		}
	}
	switch server := n.server; {
	case server.isDragonfly():
		s.misses("a node's CPU or its commands' time", "Dragonfly adds up all its threads, and their waits")
	case server.spins():
		s.misses("a node's CPU", "with io-threads, this version spins while it waits")
	default:
		sort("CPU", n.cpu.known())
	}
	sort("commands", n.commands.known())
	sort("bytes", n.bytes.known())
	if len(n.server.commandStats()) == 0 && !n.server.isDragonfly() {
		sort("time by command", false)
	}
	if len(counted) > 0 {
		s.sees("each node's " + phrase.List(counted) + " (INFO)")
	}
	if n.commands.known() && n.server["keyspace_misses"] != "" && n.server["evicted_keys"] != "" {
		s.sees("the misses that follow evictions or expiry (INFO)")
	} else {
		sort("misses", false)
	}
	if len(uncounted) > 0 {
		s.misses("a node's "+english.WordSeries(uncounted, "or"), "its INFO has no such figure, or one that does not move")
	}
}

func (s *sight) ofLogs(n *node) {
	if n.logs[slowLog].offered() {
		s.sees("the keys and callers of slow commands (SLOWLOG)")
	} else {
		s.misses("the keys of slow commands", n.client.whyNot("slowlog", "+slowlog|get"))
	}
	if n.server.isValkey() && n.logs[slowLog+1].offered() {
		s.sees("the keys of large requests and replies (COMMANDLOG)")
	}
	if !n.sizes.offered() {
		s.misses("how large a key is", n.client.whyNot("memory", "+memory|usage %R~*"))
	}
}

func (s *sight) ofCheapKeys(n *node) {
	const cheapKeys = "which keys the cheap commands are for"
	tracks := n.hotKeys.tracks() && n.hotKeys.starts.offered()
	switch {
	case tracks && n.server.isValkey():
		s.sees("the keys that get the most requests (HOTKEYS)")
	case tracks:
		s.sees("the keys that take the most time and bytes (HOTKEYS)")
	case n.server.clustered() && n.slots.offered() && n.monitor != policy.MonitorAlways:
		s.sees("a busy node's busiest slots (CLUSTER SLOT-STATS)")
	}
	if tracks && n.hotKeys.last.active {
		s.sees("a HOTKEYS session that is running already, which keyheat reads and leaves alone")
	}

	noBursts := "the server refuses MONITOR, or the user needs +monitor"
	switch {
	case n.monitor == policy.MonitorNever:
		noBursts = "MONITOR is turned off (--monitor, or collect.monitor)"
	case !n.bursts.offered():
	case !n.commands.known():
		noBursts = "a sample by MONITOR needs a count of commands"
	case n.monitor == policy.MonitorAlways:
		s.sees("each key's requests (short bursts of MONITOR)")
		return
	default:
		s.sees("each key's requests while harm has no culprit, if the server then allows it (short bursts of MONITOR)")
		if !tracks {
			s.misses(cheapKeys+", until somebody is hurt", n.whyNoHotKeys())
		}
		return
	}
	switch {
	case !tracks:
		s.misses(cheapKeys, n.whyNoHotKeys()+"; "+noBursts)
	case !n.server.isValkey():
		s.misses("how many requests a key gets, unless they are slow", noBursts)
	}
}

func (n *node) whyNoHotKeys() string {
	switch {
	case !n.hotKeys.tracks() && n.hotKeys.offered():
		return "HOTKEYS lists none (see hotkeys-top-k)"
	case !n.server.mayHaveHotKeys():
		return "this server has no HOTKEYS"
	}
	return n.client.whyNot("hotkeys", "+hotkeys")
}

// whyNot allows for Memorystore, which answers NOPERM to a command that no user may have.
func (c *client) whyNot(command, right string) string {
	if c.lacksRight[command] {
		return fmt.Sprintf("the user needs %s, if the service allows %s", right, strings.ToUpper(command))
	}
	return "this server has no " + strings.ToUpper(command)
}

// unseenNodes are the blind spots of the store as a whole. Of the replicas that cannot be read, it names the first.
func (l layout) unseenNodes(unread map[member]string) []string {
	var s sight
	switch {
	case hasCode(l.refusal, "NOPERM"):
		s.misses("the cluster's other nodes", "the user needs +cluster|nodes, if the service allows it")
	case l.refusal != nil:
		s.misses("the cluster's other nodes", "this server has no CLUSTER NODES")
	case !l.clustered && l.server.isReplica():
		s.misses("this replica's primary", "give the primary's URL to watch both")
	}
	if l.unlisted > 0 {
		s.misses(phrase.Count(l.unlisted, "replica"), "INFO gives no address that keyheat can use")
	}
	if len(unread) > 0 {
		first := slices.MinFunc(slices.Collect(maps.Keys(unread)), member.compare)
		what := "the replica at " + phrase.Line(first.address)
		if len(unread) > 1 {
			what += fmt.Sprintf(", and %d more", len(unread)-1)
		}
		s.misses(what, unread[first])
	}
	return s.Misses
}
