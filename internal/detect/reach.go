package detect

import (
	"maps"
	"slices"
	"time"

	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

const (
	// A collector tells of an outage every few seconds. A node that it no longer mentions has left the cluster.
	outageLapse = 6 * time.Second
	// A node's first polls after an outage may show too little to judge by.
	settlesWithin = 5 * time.Second
)

// outages are the times, by node, for which a collector got no answer.
type outages map[string]outage

type outage struct {
	Since int64 `json:"since"`
	Until int64 `json:"until"` // when it was last reported
	Over  bool  `json:"over,omitempty"`
}

// noteOutages takes a collector's reports as they come, since they bring no window to wait for.
func (d *Detector) noteOutages(samples []series.Sample) {
	if d.state.Outages == nil {
		d.state.Outages = outages{}
	}
	all := d.state.Outages
	for _, sample := range samples {
		if sample.Kind != series.Unreachable {
			continue
		}
		node, _ := phrase.SpellKey(sample.Partition)
		o, known := all[node]
		switch {
		case sample.Value == 0 && known:
			o.Over = true
		case sample.Value == 0, !known && len(all) >= summary.MaxPartitions:
			continue
		case known && o.lasts(sample.UnixNano):
			o.Until = sample.UnixNano
		default:
			o = outage{Since: sample.UnixNano, Until: sample.UnixNano}
		}
		all[node] = o
	}
	maps.DeleteFunc(all, func(_ string, o outage) bool {
		return !o.lasts(d.state.Clock.Now) && !o.hides(d.state.Clock.Watermark)
	})
}

func (o outage) lasts(now int64) bool { return !o.Over && time.Duration(now-o.Until) < outageLapse }

func (o outage) hides(windowStart int64) bool { return windowStart < o.Until+int64(settlesWithin) }

// outOfSight lists the places whose calm in a window proves nothing.
func (all outages) outOfSight(windowStart int64) (places []reading.Place) {
	for node, o := range all {
		if o.hides(windowStart) {
			places = append(places, reading.PlaceOf(node), reading.WholeSource)
		}
	}
	return places
}

// unreachable lists some of the nodes that give no answer now, and why.
func (d *Detector) unreachable() (listed []status.Unreachable) {
	nodes, _ := d.state.Outages.lasting(d.state.Clock.Now)
	for _, node := range nodes[:min(len(nodes), status.MaxPartitions)] {
		listed = append(listed, status.Unreachable{Node: node, Since: reading.Moment(d.state.Outages[node].Since), Problem: d.state.Notes.Problem(node)})
	}
	return listed
}

// lasting names the nodes that give no answer now, and says when the first of them stopped.
func (all outages) lasting(now int64) (nodes []string, since int64) {
	since = now
	for _, node := range slices.Sorted(maps.Keys(all)) {
		if all[node].lasts(now) {
			nodes, since = append(nodes, node), min(since, all[node].Since)
		}
	}
	return nodes, since
}
