package harm

import (
	"math"
	"slices"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/detect/baseline"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// misses judges a cache by its misses alone. Where that is all the log can show, one window is enough.
func (w *watch) misses() (herds []*Sign, all *Sign) {
	if !baseline.MissesOften(w.Reading, w.Total.Logged.Load[measure.Misses]) {
		return nil, nil
	}
	var keys []*summary.Key
	for i := range w.Keys {
		if w.stampeding(&w.Keys[i]) {
			keys = append(keys, &w.Keys[i])
		}
	}
	general := w.usual.Prompt.General(w.Reading)
	for _, key := range keys {
		if len(keys) >= w.Limits.MassExpiryKeys && !baseline.OwnMatter(w.Reading, key) { // so many have one cause
			general = general.Plus(reading.LookupsOf(key), 1)
		}
	}
	rise := w.missRise(general)
	risen := rise >= w.Limits.MassExpiryRise && baseline.MissesOften(w.Reading, uint64(general.Misses))
	risen = risen && (!w.Source.Collected() || w.followsLoss(general))
	// As a mass expiry sets in, its busiest keys look like stampedes.
	keys = slices.DeleteFunc(keys, func(key *summary.Key) bool {
		worse := reading.LookupsOf(key).MissRatio() >= w.Limits.StampedeFactor*general.MissRatio() && !risen
		return rise >= w.Limits.MassExpiryRise/2 && !worse && !w.surged(key)
	})
	for _, key := range heaviest(keys, measure.Misses) {
		herds = append(herds, w.missSign(key, "herd:"+reading.KeyRef(key.Name)))
	}
	if risen {
		all = w.missSign(nil, baseline.Misses)
	}
	return herds, all
}

func (w *watch) missSign(key *summary.Key, name reading.Ref) *Sign {
	sign := w.lasting(&Sign{Place: reading.Origin, Usual: w.usual.In(w.Reading, reading.Origin), Key: key, Signal: alert.SignalMisses}, name, nil)
	if !w.seesOrigin() && !w.Source.Collected() { // whose polls blur a moment's misses
		sign.Level, sign.Checks = Opening, nil
	}
	return sign
}

// followsLoss tells the misses of keys that a store has lost from lookups of keys that it never had, which cost nobody anything.
func (w *watch) followsLoss(now reading.Lookups) bool {
	return float64(reading.AllLost(w.usual.Prompt.LostKeys(w.Reading))) >= now.Misses && Expired(w.Reading, w.usual, reading.Span{}, nil)
}

// missRise is how far a miss ratio is over its baseline. It is 0 where chance could
// explain it, and where the misses are as many as ever and only hits have gone.
func (w *watch) missRise(now reading.Lookups) float64 {
	usual, known := w.usual.Prompt.UsualLookups(w.Reading)
	if !known || now.Count() < float64(w.Limits.MinRecords) {
		return 0
	}
	ratio := usual.MissRatio()
	rise := now.MissRatio() - ratio
	moreMisses := min(rise/2*now.Count(), max(w.Limits.MassExpiryRise*usual.Misses, ManyTriesErrors*math.Sqrt(usual.Misses)))
	if rise < ManyTriesErrors*math.Sqrt(ratio*(1-ratio)/now.Count()) || now.Misses-usual.Misses < moreMisses {
		return 0
	}
	return rise
}

// surged reports a key that has grown beyond the traffic as a whole.
func (w *watch) surged(key *summary.Key) bool {
	usualTotal, all := w.usual.In(w.Reading, reading.WholeSource).Rate, w.Total.Logged.Load[measure.Requests]
	rate, _ := w.usual.Prompt.Key(key.Name)
	// A key that is not always listed has too low a baseline, but no more than an unlisted key's load is missing from it.
	usual := max(measure.Share(rate, usualTotal), measure.Share(w.Summary.Absent()[measure.Requests], all))
	return usualTotal > 0 && measure.Share(key.Low[measure.Requests], all) >= w.Limits.SurgeFactor*usual
}

func (w *watch) stampeding(key *summary.Key) bool {
	now := reading.LookupsOf(key)
	if !baseline.MissesOften(w.Reading, key.Low[measure.Misses]) || now.MissRatio() < w.Limits.StampedeShare {
		return false
	}
	_, past := w.usual.Prompt.Key(key.Name)
	if past.Count() >= float64(w.Limits.MinRecords) {
		return past.Hits+now.Hits >= baseline.LeastRecords && now.MissRatio() >= w.Limits.StampedeFactor*past.MissRatio()
	}
	// It has no usual ratio, so its hits must show that it is cached. In a source's first windows, a poor ratio may be normal.
	cached := past.Hits >= baseline.LeastRecords || past.Plus(now, 1).MissRatio() < baseline.WhollyShare
	return cached && (w.usual.Prompt.Windows >= baseline.LeastRecords || now.MissRatio() >= w.Limits.StampedeFactor*w.Limits.StampedeShare)
}
