package harm

import (
	"math"
	"slices"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// keySign is for a sign that the key's own bounds give. A key that is served apart has no place.
func (w *watch) keySign(key *summary.Key) *Sign {
	sign := &Sign{Key: key, Partition: w.Owner(key)}
	switch {
	case sign.Partition != nil:
		sign.Place = sign.Partition.Place()
	case !key.Apart:
		sign.Place = reading.WholeSource
	}
	sign.Usual = w.usual.In(w.Reading, sign.Place)
	return sign
}

func (w *watch) hasOneOwner(key *summary.Key) bool {
	return key.OnOwner >= 0.5 || key.Apart || !w.Placed
}

// onOwner is the least of a key's load that falls on one partition. A key that is read from several is not judged as if one served it all.
func (w *watch) onOwner(key *summary.Key) *measure.Load {
	if w.hasOneOwner(key) {
		return &key.Low
	}
	load, part := key.Low, max(key.OnOwner, 1/float64(w.Known))
	owner, total := w.Owner(key), &w.Total.Logged.Load
	for m := range load {
		load[m] = uint64(float64(load[m]) * part)
		if owner != nil { // it has at least what the rest of the source cannot account for
			load[m] = max(load[m], owner.Logged.Load[m]-min(total[m]-min(key.Low[m], total[m]), owner.Logged.Load[m]))
		}
	}
	return &load
}

func (w *watch) keysAtCapacity() (signs []*Sign) {
	var full []*summary.Key
	for i := range w.Keys {
		key := &w.Keys[i]
		if capacity := w.CapacityFor(key); w.reaches(&key.Low, &capacity, 1) && w.reaches(w.onOwner(key), &capacity, 1) {
			full = append(full, key)
		}
	}
	for _, key := range heaviest(full, measure.Requests) {
		sign, rates, capacity := w.keySign(key), w.Rates(&key.Low), w.CapacityFor(key)
		_, used := reading.Fullest(&rates, &capacity)
		sign.Strain, sign.Signal, sign.Share = AtCapacity, alert.SignalCapacity, used
		// Lower bounds are all that it rests on, and late records can only raise those.
		w.lasting(sign, reading.KeyRef(key.Name), func(nth int) bool {
			return slices.ContainsFunc(w.ahead(nth), func(later summary.Key) bool {
				return later.Name == key.Name && w.hasOneOwner(&later) && w.reaches(&later.Low, &capacity, 1) &&
					!understates(key, &later)
			})
		})
		signs = append(signs, sign)
	}
	w.followFamilies(signs)
	return signs
}

// understates reports that a key has more requests in a later window than chance explains, as when this one holds the onset.
func understates(key, later *summary.Key) bool {
	now, then := float64(key.Low[measure.Requests]), float64(later.Low[measure.Requests])
	return then-now > StandardErrors*math.Sqrt(now+then)
}

// followFamilies lets a key that keeps changing its name last as one. A few large requests to one key after another have nothing in common.
func (w *watch) followFamilies(signs []*Sign) {
	for _, sign := range signs {
		family := w.FamilyOf(sign.Key.Name)
		if _, followed := w.next.Runs[family.Ref()]; family.ID == 0 || followed || !w.Enough(&sign.Key.Low) {
			continue
		}
		_, wasFollowed := w.was.Runs[reading.KeyRef(sign.Key.Name)]
		whole := w.lasting(&Sign{}, family.Ref(), nil)
		renamed := !wasFollowed && w.End-whole.Began >= int64(w.Limits.FireAfter+w.Limits.Window)
		if renamed && !slices.ContainsFunc(signs, func(other *Sign) bool { return other.Began <= whole.Began }) {
			sign.Level, sign.Began, sign.Checks = whole.Level, whole.Began, whole.Checks
		}
	}
}

// tableAtCapacity finds a limit on the whole source that the keys at capacity do not explain.
func (w *watch) tableAtCapacity(full []*Sign) *Sign {
	rest, limit := w.Total.Logged.Load, w.Source.TableCapacity.Rates()
	for _, sign := range full {
		for m := range rest {
			rest[m] -= min(sign.Key.High[m], rest[m])
		}
	}
	if !w.reaches(&rest, &limit, 1) {
		return nil
	}
	sign := &Sign{Place: reading.WholeSource, Usual: w.usual.In(w.Reading, reading.WholeSource), Strain: AtCapacity, Signal: alert.SignalCapacity}
	_, sign.Share = reading.Fullest(&w.Total.Rates, &limit)
	return w.lasting(sign, "table", nil)
}

// popularKeys finds keys that leap, where no capacity is declared. When all traffic leaps together, no key has.
func (w *watch) popularKeys() (signs []*Sign) {
	usual := w.usual.In(w.Reading, reading.WholeSource)
	seldomCounted := w.Source.Collected() && w.Source.Collect.Monitor != policy.MonitorAlways // so that any key would seem new
	if seldomCounted || w.Source.Capacity.Declared() || !usual.Known || w.Basis == reading.Partial {
		return nil
	}
	for i := range w.Keys {
		key := &w.Keys[i]
		part := measure.Share(key.Low[measure.Requests], w.Total.Logged.Load[measure.Requests])
		if key.Apart || part < w.Limits.PopularShare || !w.Often(key.Low[measure.Requests], w.Limits.PopularRate) {
			continue
		}
		rate := w.usual.Of(w.Reading, reading.WholeSource, reading.IDOf(reading.Key, key.Name)).Rates[measure.Requests]
		if w.Rate(&key.Low, measure.Requests) >= w.Limits.PopularFactor*rate && part >= 2*measure.Share(rate, usual.Rate) && !w.takesTurn(key) {
			signs = append(signs, w.lasting(w.keySign(key), "popular:"+reading.KeyRef(key.Name), nil))
		}
	}
	return signs
}

// takesTurn reports a key whose family is no busier than usual, as with a counter that is named for the minute.
func (w *watch) takesTurn(key *summary.Key) bool {
	family := w.FamilyOf(key.Name)
	usual := w.usual.Of(w.Reading, reading.WholeSource, family.ID).Rates[measure.Requests]
	return family.ID != 0 && w.Now().Load(reading.WholeSource, family.Has, measure.Requests)-usual < w.Rate(&key.Low, measure.Requests)/2
}
