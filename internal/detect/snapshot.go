package detect

import (
	"cmp"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/feed/metric"
	"github.com/keyheat/keyheat/internal/measure"
	"github.com/keyheat/keyheat/internal/status"
	"github.com/keyheat/keyheat/internal/summary"
)

// statusLifetime outlasts a change of owner.
const statusLifetime = 45 * time.Second

// Status describes the source now. It has a window's loads only where Options.Judged is set.
func (d *Detector) Status() status.Snapshot {
	s, now := d.latest, d.state.Clock.Now
	s.Version, s.Source, s.Capacity = status.Version, d.source.Name, d.source.Capacity.Rates()
	s.Published, s.Expires, s.OpenWindows = moment(now), moment(now).Add(statusLifetime), d.open.len()
	if d.open.len() > 0 && d.overdue(d.open.byStart[0], d.limits.PartialAfter) && !d.stray(d.open.byStart[0]) {
		s.WaitingFor, _ = d.state.Clock.waitingFor(d.open.byStart[0], d.lateness())
	}
	for _, in := range d.state.Ledger.Open {
		s.Incidents = append(s.Incidents, in.Latest)
	}
	if notice := d.state.Supply.Notice; notice != nil {
		s.Incidents = append(s.Incidents, *notice)
	}
	s.Incidents = append(s.Incidents, d.state.Ledger.Resolved...)
	for _, change := range slices.Backward(d.state.Changes) {
		if len(s.Changes) < status.MaxChanges && (!d.options.Replay || !change.At.After(s.At)) {
			s.Changes = append(s.Changes, change)
		}
	}
	return s
}

func (r *reading) snapshot() status.Snapshot {
	absent := r.summary.Absent()
	s := status.Snapshot{
		At: moment(r.end), Total: r.total.rates, HitRate: float64(r.total.hits) * r.scale[measure.Requests],
		KeyError: r.rates(&absent), PartitionCount: r.known,
	}
	_, hidden := fullest(&s.KeyError, &r.capacity)
	s.Imprecise = hidden >= r.limits.HotAt/2
	s.DistinctKeys, s.DistinctTenants, _ = r.summary.Distinct()
	keys := make([]*summary.Key, len(r.keys))
	for i := range keys {
		keys[i] = &r.keys[i]
	}
	for _, m := range measure.All {
		for _, key := range largest(keys, status.MaxKeys, func(key *summary.Key) float64 { return float64(key.Low[m]) }) {
			row := status.Key{Low: rounded(r.rate(&key.Low, m)), High: rounded(r.rate(&key.High, m))}
			row.Key, row.KeyBase64 = alert.SpellKey(key.Name)
			row.Partition, _ = alert.SpellKey(key.Partition)
			s.Keys[m] = append(s.Keys[m], row)
		}
		for _, p := range r.partitions {
			s.Mean[m] += p.rates[m] / float64(r.known)
		}
	}
	for _, p := range r.notablePartitions() {
		row := status.Partition{Name: p.name, Rates: p.rates, HitRate: float64(p.hits) * r.scale[measure.Requests], Strained: p.strain != ""}
		if p.p99 > 0 {
			row.LatencyP99MS = new(p.p99)
		}
		if p.feed.known[metric.CPU] {
			row.CPU = new(p.feed.value[metric.CPU])
		}
		s.Partitions = append(s.Partitions, row)
	}
	return s
}

// notablePartitions picks the strained ones, then the leaders in each measure, then the busiest.
func (r *reading) notablePartitions() []*partition {
	const leadersOfEachMeasure = 4
	by := func(m measure.Measure, n int) []*partition {
		return largest(r.partitions, n, func(p *partition) float64 { return p.rates[m] })
	}
	candidates := r.strainedWithout(nil)
	candidates = candidates[:min(len(candidates), status.MaxPartitions/2)]
	for _, m := range measure.All {
		candidates = append(candidates, by(m, leadersOfEachMeasure)...)
	}
	var picked []*partition
	for _, p := range slices.Concat(candidates, by(measure.Requests, status.MaxPartitions), r.partitions) {
		if len(picked) < status.MaxPartitions && !slices.Contains(picked, p) {
			picked = append(picked, p)
		}
	}
	return picked
}

// largest returns up to n items that have any weight, the heaviest first.
func largest[T any](items []T, n int, weight func(T) float64) (top []T) {
	for _, item := range items {
		w := weight(item)
		if w <= 0 || len(top) == n && w <= weight(top[n-1]) {
			continue
		}
		at, _ := slices.BinarySearchFunc(top, w, func(other T, w float64) int { return cmp.Or(cmp.Compare(w, weight(other)), -1) })
		top = slices.Insert(top[:min(len(top), n-1)], at, item)
	}
	return top
}
