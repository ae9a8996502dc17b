package detect

import (
	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/measure"
	"github.com/keyheat/keyheat/internal/summary"
)

const (
	// A key is one that the cache serves once it has had this many hits, in this share of its lookups.
	servedHits, servedShare = 5, 0.1
	// In a source's first windows no key has a usual ratio, and a poor one may
	// be normal. Only this ratio is then a stampede.
	firstWindows, unmistakableRatio = 5, 0.45
	// A key with this share of all misses is a matter of its own, whatever the others do.
	ownMatterShare = 0.25
)

// lookups counts cache hits and misses.
type lookups struct {
	Hits   float64 `json:"hits"`
	Misses float64 `json:"misses"`
}

func (l lookups) count() float64     { return l.Hits + l.Misses }
func (l lookups) missRatio() float64 { return share(l.Misses, l.count()) }

func lookupsOf(key *summary.Key) lookups {
	return lookups{float64(key.Hits), float64(key.Low[measure.Misses])}
}

func (r *reading) cacheFindings() []*finding {
	if !r.often(r.total.logged[measure.Misses], r.limits.MissRate) {
		return nil
	}
	general := r.generalLookups()
	usual, known := r.baselines.missRatio(r.limits)
	rise := general.missRatio() - usual
	// As a mass expiry sets in, its busiest keys look like stampedes.
	widespread := known && general.count() >= float64(r.limits.MinRecords) && rise >= r.limits.MassExpiryRise/2

	var found []*finding
	for i := range r.keys {
		if key := &r.keys[i]; r.stampeding(key) && (!widespread || r.ownMatter(key)) {
			found = append(found, &finding{
				kind: alert.Stampede, severity: alert.Page, reason: keyMisses, measure: measure.Misses, key: key, partition: r.partitionOf(key),
			})
		}
	}
	found = heaviest(found)
	if widespread && rise >= r.limits.MassExpiryRise && r.often(uint64(general.Misses), r.limits.MissRate) {
		found = append(found, &finding{kind: alert.MassExpiry, severity: alert.Page, reason: missRatioRose, measure: measure.Misses})
	}
	return found
}

func (r *reading) stampeding(key *summary.Key) bool {
	now := lookupsOf(key)
	if !r.often(key.Low[measure.Misses], r.limits.MissRate) || now.missRatio() < r.limits.StampedeShare {
		return false
	}
	past := r.baselines.key(key.Name).lookups
	ever := lookups{past.Hits + now.Hits, past.Misses + now.Misses}
	switch {
	case ever.Hits < servedHits:
		return false
	case past.count() >= float64(r.limits.MinRecords):
		return now.missRatio() >= r.limits.StampedeFactor*past.missRatio()
	case r.baselines.Windows < firstWindows && now.missRatio() < unmistakableRatio:
		return false
	}
	return past.Hits >= servedHits || 1-ever.missRatio() >= servedShare
}

func (r *reading) ownMatter(key *summary.Key) bool {
	return share(key.Low[measure.Misses], r.total.logged[measure.Misses]) >= ownMatterShare
}

// missesHeavily reports a key whose misses say nothing of the cache as a whole:
// it stampedes, or is never cached.
func (r *reading) missesHeavily(key *summary.Key) bool {
	return r.often(key.Low[measure.Misses], r.limits.MissRate) || key.Low[measure.Misses] >= r.limits.MinRecords && r.ownMatter(key)
}

func (r *reading) generalLookups() lookups {
	general := lookups{float64(r.total.hits), float64(r.total.logged[measure.Misses])}
	for i := range r.keys {
		if key := &r.keys[i]; r.missesHeavily(key) {
			general.Hits -= float64(key.Hits)
			general.Misses -= float64(key.Low[measure.Misses])
		}
	}
	return general
}
