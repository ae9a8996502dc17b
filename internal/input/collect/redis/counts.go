package redis

import (
	"time"

	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/input/collect"
)

// counts follow a node's totals from one poll to the next.
type counts struct {
	server   info
	before   totals
	reported time.Time // the end of the last poll, which may be later than before
	busy     float64
	own      int // commands that keyheat has sent since before
}

// since begins a poll with the totals since the last answer. It has no From if they cannot be told.
func (n *node) since(now totals) *sightings {
	before, from, own := n.before, n.reported, float64(n.own)
	n.before, n.reported, n.own = now, now.at, 0
	p := &collect.Poll{Until: now.at, Gauges: map[series.Kind]float64{}}
	seen := newSightings(p, n.server.clustered())
	if !now.follows(before) {
		return seen
	}
	n.busy, seen.commands = now.busySince(before), now.byCommand.since(before.byCommand)
	p.From, p.Gauges[series.CPU] = from, n.busy
	p.Requests = uint64(max(now.commands-before.commands-own, 0))
	p.Bytes = max(now.bytes-before.bytes, 0)
	p.TimeMS = min(seen.commands.micros(), float64(now.at.Sub(from).Microseconds())) / microsPerMS
	if share, known := seen.commands.writeShare(); known {
		p.Gauges[series.WriteShare] = share
	}
	return seen
}
