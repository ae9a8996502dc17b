package baseline

import (
	"cmp"
	"slices"

	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// OwnMatter reports a key that has a large part of all the misses.
func OwnMatter(r *reading.Reading, key *summary.Key) bool {
	return measure.Share(key.Low[measure.Misses], r.Total.Logged.Load[measure.Misses]) >= ownMatterShare
}

// MissesOften asks a short window for more than its part of miss_rate, since one window is enough to fire.
func MissesOften(r *reading.Reading, misses uint64) bool {
	return r.Often(misses, r.Limits.MissRate) && float64(misses) >= min(r.Limits.MissRate, float64(r.Limits.MinRecords))
}

// General returns the lookups that tell of the cache as a whole. It leaves out the keys that miss
// heavily, any whose surge of hits would drown the others' misses, and the heaviest few that are never served.
func (p *Prompt) General(r *reading.Reading) reading.Lookups {
	general := reading.Lookups{Hits: float64(r.Total.Logged.Hits), Misses: float64(r.Total.Logged.Load[measure.Misses])}
	if general.Count() == 0 {
		return general
	}
	var unserved []float64
	for i := range r.Keys {
		key := &r.Keys[i]
		now, misses := reading.LookupsOf(key), key.Low[measure.Misses]
		drowns := r.Enough(&key.Low) && measure.Share(key.Hits, r.Total.Logged.Hits) >= ownMatterShare
		heavy := now.MissRatio() >= r.Limits.StampedeShare && (MissesOften(r, misses) || (misses >= r.Limits.MinRecords && OwnMatter(r, key)))
		if !drowns && !heavy && (key.Hits > 0 || misses < LeastRecords) {
			continue
		}
		switch rate, past := p.Key(key.Name); {
		case heavy, drowns && r.Rate(&key.Low, measure.Requests) >= r.Limits.SurgeFactor*rate:
			general = general.Plus(now, -1)
		case key.Hits == 0 && past.Hits < 1:
			unserved = append(unserved, now.Misses)
		}
	}
	slices.SortFunc(unserved, func(a, b float64) int { return cmp.Compare(b, a) })
	for _, misses := range unserved[:min(len(unserved), r.Limits.MassExpiryKeys)] {
		general.Misses -= misses
	}
	return general
}
