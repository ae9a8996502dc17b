package redis

import (
	"time"

	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/input/collect"
)

// frozenAfter is in polls. keyheat's own commands move each total that a gauge or a rate is taken from.
const frozenAfter = 5

// counts follow a node's totals from one poll to the next.
type counts struct {
	server   info
	before   totals
	reported time.Time // the end of the last poll, which may be later than before
	busy     float64   // at least, if the CPU is unknown
	own      int       // commands that keyheat has polled with since before

	cpu, commands, bytes figure
	losses               losses
	copied               copied // in the last poll
}

// A figure is a total that a server may leave out, or give without counting.
type figure struct {
	given bool
	still int // polls for which it has not moved
}

// advance reports whether the total's gain is that of this poll. One that has stood still may be catching up.
func (f *figure) advance(before, now float64) bool {
	wasMoving := f.still == 0
	if f.still++; now > before {
		f.still = 0
	}
	return wasMoving && f.still == 0
}

func (f *figure) known() bool { return f.given && f.still < frozenAfter }

// since begins a poll with the totals since the last answer. It has no From if they cannot be told.
func (n *node) since(now totals) *sightings {
	probes, ownBytes := n.client.meter.take()
	before, from, ownCommands := n.before, n.reported, float64(n.own)+probes
	n.before, n.reported, n.own, n.copied = now, now.at, 0, copied{}
	n.cpu.given, n.commands.given, n.bytes.given = now.busyMicros[0] > 0, now.commands > 0, now.bytes > 0
	p := &collect.Poll{Until: now.at, Gauges: map[series.Kind]float64{}}
	seen := newSightings(p, n.server.clustered())
	if !now.follows(before) {
		n.losses.note(now, 0, 0)
		return seen
	}
	gain := func(now, before float64) float64 { return max(now-before, 0) }
	n.losses.note(now, gain(now.evicted, before.evicted), gain(now.expired, before.expired))
	n.busy, seen.commands = now.busySince(before), now.byCommand.since(before.byCommand)
	p.From, p.Lost = from, n.losses.sum()
	if n.cpu.advance(before.busyMicros[0], now.busyMicros[0]) {
		p.Gauges[series.CPU] = n.busy
	}
	if n.commands.advance(before.commands, now.commands) {
		p.Requests = uint64(gain(now.commands, before.commands+ownCommands))
		p.Hits, p.Misses = uint64(gain(now.hits, before.hits)), uint64(gain(now.misses, before.misses))
	}
	if n.bytes.advance(before.bytes, now.bytes) {
		p.Bytes = gain(now.bytes, before.bytes+ownBytes+gain(now.streamBytes, before.streamBytes))
	}
	p.TimeMS = min(seen.commands.micros(), float64(now.at.Sub(from).Microseconds())) / microsPerMS
	if share, known := seen.commands.writeShare(); known {
		p.Gauges[series.WriteShare] = share
	}
	n.copied = n.server.copied(seen.commands)
	return seen
}
