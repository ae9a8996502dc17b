package evidence

import (
	"cmp"
	"slices"

	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// Health is how a partition's requests fare. Its latencies are means, and 0 where unknown.
type Health struct {
	Strained                  bool
	LatencyMS, UsualLatencyMS float64
}

// Snapshot describes the window for the status page. strained lists the worst partition first.
func Snapshot(r *reading.Reading, strained []*reading.Partition, healthOf func(*reading.Partition) Health) status.Snapshot {
	absent := r.Summary.Absent()
	s := status.Snapshot{
		At: reading.Moment(r.End), Total: r.Total.Rates, HitRate: float64(r.Total.Logged.Hits) * r.Scale[measure.Requests],
		KeyError: r.Rates(&absent), PartitionCount: r.Known, LatencyP99MS: r.Total.P99,
	}
	_, hidden := reading.Fullest(&s.KeyError, &r.Capacity)
	s.Imprecise = hidden >= r.Limits.HotAt/2
	s.DistinctKeys, s.DistinctTenants, _ = distinct(r)
	keys := make([]*summary.Key, len(r.Keys))
	for i := range keys {
		keys[i] = &r.Keys[i]
	}
	for _, m := range measure.All {
		listed := largest(keys, status.MaxKeys, func(key *summary.Key) float64 { return float64(key.Low[m]) })
		var unlisted measure.Load
		for _, key := range keys {
			if key.High[m] > unlisted[m] && !slices.Contains(listed, key) {
				unlisted[m] = key.High[m]
			}
		}
		s.Unlisted[m] = r.Rate(&unlisted, m)
		for _, key := range listed {
			row := status.Key{Low: Rounded(r.Rate(&key.Low, m)), High: Rounded(r.Rate(&key.High, m))}
			row.Key, row.KeyBase64 = phrase.SpellKey(key.Name)
			row.Partition, _ = phrase.SpellKey(key.Partition)
			s.Keys[m] = append(s.Keys[m], row)
		}
		for _, p := range r.Present {
			s.Mean[m] += p.Rates[m] / float64(r.Known)
		}
	}
	for _, p := range notablePartitions(r, strained) {
		health := healthOf(p)
		row := status.Partition{Name: p.Name, Rates: p.Rates, HitRate: float64(p.Logged.Hits) * r.Scale[measure.Requests], Strained: health.Strained}
		if health.LatencyMS > 0 {
			row.LatencyMS = new(Rounded(health.LatencyMS))
		}
		if health.UsualLatencyMS > 0 {
			row.UsualLatencyMS = new(Rounded(health.UsualLatencyMS))
		}
		if p.P99 > 0 {
			row.LatencyP99MS = new(p.P99)
		}
		if p.Feed.Known[series.CPU] {
			row.CPU = new(p.Feed.Value[series.CPU])
		}
		s.Partitions = append(s.Partitions, row)
	}
	s.Groups = leadingGroups(r)
	return s
}

// notablePartitions picks the strained ones, then the leaders in each measure, then the busiest.
func notablePartitions(r *reading.Reading, strained []*reading.Partition) []*reading.Partition {
	const leadersOfEachMeasure = 4
	by := func(m measure.Measure, n int) []*reading.Partition {
		return largest(r.Present, n, func(p *reading.Partition) float64 { return p.Rates[m] })
	}
	candidates := slices.Clone(strained[:min(len(strained), status.MaxPartitions/2)])
	for _, m := range measure.All {
		candidates = append(candidates, by(m, leadersOfEachMeasure)...)
	}
	var picked []*reading.Partition
	for _, p := range slices.Concat(candidates, by(measure.Requests, status.MaxPartitions), r.Present) {
		if len(picked) < status.MaxPartitions && !slices.Contains(picked, p) {
			picked = append(picked, p)
		}
	}
	return picked
}

// HeaviestWork puts the keys with the most work in a snapshot. Each key's Low is its work.
func HeaviestWork(s *status.Snapshot, keys []status.Key, all float64) {
	s.Work, s.WorkKeys = Rounded(all), largest(keys, status.MaxKeys, func(key status.Key) float64 { return key.Low })
}

// largest returns up to n items that have any weight, the heaviest first.
func largest[T any](items []T, n int, weight func(T) float64) (top []T) {
	for _, item := range items {
		w := weight(item)
		if w <= 0 || (len(top) == n && w <= weight(top[n-1])) {
			continue
		}
		at, _ := slices.BinarySearchFunc(top, w, func(other T, w float64) int { return cmp.Or(cmp.Compare(w, weight(other)), -1) })
		top = slices.Insert(top[:min(len(top), n-1)], at, item)
	}
	return top
}
