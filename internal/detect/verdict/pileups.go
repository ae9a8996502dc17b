package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
)

// pilesUp reports a key that the cache usually serves. While the origin is slow, such a key misses for longer, as a victim.
func pilesUp(e *examination, s *counted) bool {
	return e.atOrigin() && s.field == keyField && hasHitBefore(e.r, s.example.Key)
}

func hasHitBefore(r *Reading, key string) bool {
	return r.past.Baselines.key(key).lookups.served()
}

// onlyPilesUp reports a subject that is mostly such a key, whose herd came after the harm.
// Where the start of the harm cannot be seen, the key must be most of the origin's load.
func onlyPilesUp(e *examination, s *counted) bool {
	if !e.atOrigin() {
		return false
	}
	return slices.ContainsFunc(e.subjects, func(key counted) bool {
		mostOfIt := key.field == keyField && key.requests() >= keyPreference*s.requests() && s.has(key.example)
		if !mostOfIt || !pilesUp(e, &key) {
			return false
		}
		if led, seen := ledOnset(e, key.subject); seen {
			return !led
		}
		return key.requests() < e.r.limits.BlameShare*e.all.requests()
	})
}

// ledOnset reports that the first requests to be slow in each burst were a key's own, as they are when its herd makes the queue.
func ledOnset(e *examination, key subject) (led, seen bool) {
	const firstRows = 8
	arrival := func(one *row) int64 { return one.At - int64(float64(one.LatencyMS)*float64(time.Millisecond)) }
	var own, all float64
	for _, rows := range slowBursts(e) {
		slices.SortStableFunc(rows, func(a, b *row) int { return cmp.Compare(arrival(a), arrival(b)) })
		for _, one := range rows[:min(len(rows), firstRows)] {
			all++
			if key.has(one) {
				own++
			}
		}
	}
	return own >= keyPreference*all, all > 0
}

// slowBursts returns the slow rows of each burst that began within the examination.
func slowBursts(e *examination) (found [][]*row) {
	slow := make([][]*row, len(e.samples))
	for i := range e.rows {
		if one := &e.rows[i]; one.Slow > 0 {
			slow[one.window] = append(slow[one.window], one.row)
		}
	}
	begins := e.samples[0].Start <= e.episode.began
	for _, rows := range slow {
		switch {
		case len(rows) < leastCostly:
			begins = true
		case begins:
			found, begins = append(found, rows), false
		case len(found) > 0:
			found[len(found)-1] = append(found[len(found)-1], rows...)
		}
	}
	return found
}

// MayBeVictim reports a stampede that is blamed for its size alone, and may have piled up behind other trouble.
func (f *Finding) MayBeVictim() bool {
	if f.Kind != alert.Stampede || f.Began == 0 || f.culprit.costMS > 0 {
		return false
	}
	led, seen := ledOnset(f.exam, f.culprit.subject)
	return !led || !seen
}
