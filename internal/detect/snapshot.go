package detect

import (
	"maps"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/detect/blame"
	"github.com/keyheat/keyheat/internal/detect/harm"
	"github.com/keyheat/keyheat/internal/explain/evidence"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// statusLifetime outlasts a change of owner.
const statusLifetime = 45 * time.Second

// Status describes the source now. It has a window's loads only where Options.Judged is set.
func (d *Detector) Status() status.Snapshot {
	s, now := d.latest, d.state.Clock.Now
	s.Version, s.Source, s.Capacity = status.Version, d.source.Name, d.source.Capacity.Rates()
	s.Published, s.Expires, s.OpenWindows = reading.Moment(now), reading.Moment(now).Add(statusLifetime), d.open.len()
	if d.open.len() > 0 && d.overdue(d.open.byStart[0], d.limits.PartialAfter) && !d.stray(d.open.byStart[0]) {
		s.WaitingFor, _ = d.state.Clock.waitingFor(d.open.byStart[0], d.lateness())
	}
	s.ReadUntil, s.UsualAgeSeconds = d.readUntil(), d.usualAge().Seconds()
	for _, in := range d.firing() {
		s.Incidents = append(s.Incidents, *in)
	}
	s.Incidents = append(s.Incidents, d.state.Ledger.Resolved...)
	const maxSpells = 16
	s.Usual, s.Spells = d.state.Usual.Describe(d.source, &d.limits), d.state.Journal.Spells()
	s.NoBaseline, s.Spells = !s.Usual.Known, s.Spells[:min(len(s.Spells), maxSpells)]
	s.BlindSpots, s.Unreachable = slices.Sorted(maps.Keys(d.state.Notes.BlindSpots)), d.unreachable()
	s.Cooling, s.Demands, s.Readings = d.incidents.Cooling(), d.incidents.Demands(), d.incidents.Readings()
	for _, change := range slices.Backward(d.state.Changes) {
		if len(s.Changes) < status.MaxChanges && (!d.options.Replay || !change.At.After(s.At)) {
			s.Changes = append(s.Changes, change)
		}
	}
	return s
}

// describe takes the loads of a window for the status page.
func (d *Detector) describe(r *reading.Reading, signs *harm.Signs) {
	var strained []*reading.Partition
	for _, sign := range signs.Partitions {
		if sign.Level > harm.Faint {
			strained = append(strained, sign.Partition)
		}
	}
	d.latest = evidence.Snapshot(r, strained, func(p *reading.Partition) evidence.Health {
		latency, _ := harm.Present(r, p.Place(), alert.SignalLatency)
		return evidence.Health{Strained: slices.Contains(strained, p), LatencyMS: latency, UsualLatencyMS: d.state.Usual.In(r, p.Place()).MeanMS}
	})
	latency, _ := harm.Present(r, reading.WholeSource, alert.SignalLatency)
	d.latest.LatencyMS = evidence.Rounded(latency)
	work, all := blame.Work(r, &d.state.Usual)
	keys := make([]status.Key, len(work))
	for i, key := range work {
		keys[i] = status.Key{Low: evidence.Rounded(key.MS), High: evidence.Rounded(key.MS), Partition: key.Example.Place.Name()}
		keys[i].Key, keys[i].KeyBase64 = key.Spelt()
	}
	evidence.HeaviestWork(&d.latest, keys, all)
}

// readUntil returns how far ahead of the slowest Kafka partition the open windows have room for
// the others to be. Half of the room is kept for what is read before they hear of it.
func (d *Detector) readUntil() time.Time {
	slowest, found := d.state.Clock.slowestInBacklog()
	if !found {
		return time.Time{}
	}
	const assumedBytes = 128 << 10
	windowBytes := assumedBytes
	if d.open.len() > 0 {
		windowBytes = max(d.open.bytes/d.open.len(), 1)
	}
	room := min(maxOpenWindows, maxOpenBytes/windowBytes) / 2
	lead := time.Duration(room+1)*d.limits.Window + d.source.Lateness + d.state.Clock.Span
	return reading.Moment(slowest).Add(lead)
}
