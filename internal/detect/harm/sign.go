// Package harm asks who is hurt, and whether that is large or long enough to page. It alone answers "has it lasted?".
package harm

import (
	"cmp"
	"maps"
	"slices"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/detect/baseline"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// A Level is how much a sign of harm is enough for.
type Level int

// The levels.
const (
	Faint   Level = iota // it is only recorded
	Holding              // it keeps an incident open
	Opening              // it opens one
)

// A Sign is the harm in one place.
type Sign struct {
	Place     reading.Place
	Partition *reading.Partition // if that is the place
	Usual     baseline.Norm

	Level        Level
	Began, Until int64 // Until is in the past during a lull
	Signal       alert.Signal
	Share        float64 // of the requests that were hurt since it began, or of a capacity
	Checks       decision.Checks

	// Burn is the level of the harm that requests are seen to suffer, and Large its mean share over LargeWindow.
	Burn  Level
	Large float64
	// Requests are those of that window, and Hurt those of them that were hurt beyond the usual.
	Requests, Hurt float64
	// Strain is what the store itself shows. FedSince is set if only the feed does, to the start of the time that its sample covers.
	Strain   Strain
	FedSince int64

	// Alone are those that suffer by themselves, and are left out of the above. AloneSign is their harm, if it is news.
	Alone     reading.Names
	AloneSign *Sign
	// Ordinary is a group that suffers by itself, and is too much of the usual traffic to be left out.
	Ordinary reading.Subject

	Key       *summary.Key     // if the sign is of one key
	Objective *alert.Objective // if that is the place
}

// Signs are all that one window shows.
type Signs struct {
	Partitions []*Sign // the worst first
	Source     *Sign
	Origin     *Sign
	Objectives []*Sign

	Full    []*Sign // keys at capacity
	Table   *Sign   // the source at its table_capacity
	Popular []*Sign
	Failing []*Sign // families that fail wholly, each under Alone

	// Herds are keys that miss far more than usual, and Misses a rise in all misses. SeesOrigin
	// says that the log can show whether those hurt anyone.
	Herds      []*Sign
	Misses     *Sign
	SeesOrigin bool
}

// Ailing returns the places in which requests are hurt, or the store is strained.
func (s *Signs) Ailing() map[reading.Place]*Sign {
	ailing := map[reading.Place]*Sign{}
	for _, sign := range append(slices.Clip(s.Partitions), s.Source, s.Origin) {
		if sign != nil {
			ailing[sign.Place] = sign
		}
	}
	return ailing
}

// Memory is what one window's harm leaves for the next.
type Memory struct {
	Seconds    map[reading.Place][]share `json:"seconds,omitempty"`
	Runs       map[reading.Ref]run       `json:"runs,omitempty"`
	Failing    map[reading.ID]failing    `json:"failing,omitempty"`
	Objectives map[reading.Place][]kept  `json:"objectives,omitempty"`
}

// Clone returns a copy to judge other windows with. A window replaces the values of these maps, and alters none.
func (m Memory) Clone() Memory {
	return Memory{maps.Clone(m.Seconds), maps.Clone(m.Runs), maps.Clone(m.Failing), maps.Clone(m.Objectives)}
}

// Forget drops the harm up to a time, which a page that is now over has told of. Otherwise it would add to the next blip.
func (m Memory) Forget(places []reading.Place, until int64) {
	for _, place := range append(slices.Clip(places), reading.WholeSource) {
		if shares, known := m.Seconds[place]; known {
			m.Seconds[place] = shares[indexFrom(shares, secondOf(until-1)+1):]
		}
		if seconds, known := m.Objectives[place]; known {
			m.Objectives[place] = slices.DeleteFunc(slices.Clone(seconds), func(k kept) bool { return k.Second*nanos < until })
		}
	}
}

// Ahead returns the keys so far of the nth window after this one, if it has any.
type Ahead func(nth int) []summary.Key

// A watch looks at one window.
type watch struct {
	*reading.Reading
	usual     *baseline.Baselines
	was, next *Memory
	ahead     Ahead
}

// Watch returns a window's signs of harm, and what to remember of them.
func Watch(r *reading.Reading, usual *baseline.Baselines, was Memory, ahead Ahead) (Signs, Memory) {
	next := Memory{map[reading.Place][]share{}, map[reading.Ref]run{}, map[reading.ID]failing{}, map[reading.Place][]kept{}}
	w := watch{r, usual, &was, &next, ahead}
	for _, s := range r.Since(w.largeFrom()) {
		usual.Classify(r, s)
	}
	signs := Signs{Source: w.place(reading.WholeSource), Origin: w.place(reading.Origin), SeesOrigin: w.seesOrigin()}
	for _, place := range w.partitions() {
		if sign := w.place(place); sign != nil {
			signs.Partitions = append(signs.Partitions, sign)
		}
	}
	slices.SortStableFunc(signs.Partitions, func(a, b *Sign) int {
		return cmp.Or(cmp.Compare(b.Level, a.Level), cmp.Compare(b.Large, a.Large), cmp.Compare(b.Share, a.Share))
	})
	w.keepSeconds()
	signs.Objectives, signs.Failing = w.objectives(), w.failingFamilies()
	signs.Full, signs.Popular = w.keysAtCapacity(), w.popularKeys()
	signs.Table = w.tableAtCapacity(signs.Full)
	signs.Herds, signs.Misses = w.misses()
	return signs, next
}

// Unwell reports any sign of harm in one window, however brief.
func Unwell(r *reading.Reading, usual *baseline.Baselines) bool {
	signs, _ := Watch(r, usual, Memory{}, func(int) []summary.Key { return nil })
	for place, rows := range r.Samples[len(r.Samples)-1].Troubled {
		if rows >= baseline.LeastRecords {
			norm := usual.In(r, place)
			if now, _, _ := fared(r.Now(), place, nil); norm.Known && now.beyondUsual(&norm, now.mostlyDelayed(&norm)) >= LongShare*now.all+baseline.LeastRecords {
				return true
			}
		}
	}
	return len(signs.Ailing()) > 0
}

// Confined reports that the harm is on these partitions, and that the rest of the source is far better off.
func (s *Signs) Confined(r *reading.Reading, ailing []*Sign) bool {
	if 2*len(ailing) > r.Known || s.Source == nil || s.Source.Burn == Faint {
		return 2*len(ailing) <= r.Known && len(ailing) > 0
	}
	var requests, hurt float64
	for _, sign := range ailing {
		requests, hurt = requests+sign.Requests, hurt+sign.Hurt
	}
	return aloneContrast*measure.Share(s.Source.Hurt-hurt, s.Source.Requests-requests) < measure.Share(hurt, requests)
}

// partitions lists those that may show a sign: the strained ones, and those with the most hurt records.
func (w *watch) partitions() []reading.Place {
	weight := map[reading.Place]float64{}
	for _, s := range w.Since(w.largeFrom()) {
		for place, rows := range s.Troubled {
			if place.IsPartition() {
				weight[place] += float64(rows)
			}
		}
	}
	maps.DeleteFunc(weight, func(_ reading.Place, rows float64) bool { return rows < baseline.LeastRecords })
	for _, p := range w.Present {
		if strain, _ := w.strainOf(p); strain != "" || w.throttlesLogged(p, w.Limits.ThrottleRate) {
			_, used := reading.Fullest(&p.Rates, &w.Capacity)
			weight[p.Place()] += summary.SampleRows * (1 + used)
		}
	}
	places := slices.SortedFunc(maps.Keys(weight), func(a, b reading.Place) int { return cmp.Or(cmp.Compare(weight[b], weight[a]), cmp.Compare(a, b)) })
	return places[:min(len(places), MaxSigns)]
}

// place returns nil if all is well there.
func (w *watch) place(place reading.Place) *Sign {
	sign := &Sign{Place: place, Usual: w.usual.In(w.Reading, place)}
	if place.IsPartition() {
		sign.Partition = w.Partition(place.Name())
	}
	seen := w.addBurn(sign)
	if w.addStrain(sign) || seen {
		return sign
	}
	return nil
}

// A run is the windows in a row that have shown a sign.
type run struct {
	Start   int64 `json:"start"`
	End     int64 `json:"end"`
	Windows int   `json:"windows"`
}

// lasting notes that this window shows a sign, which opens an incident once it has held for fire_after.
// borneOut says whether a later window, which still waits for late records, shows it already.
func (w *watch) lasting(sign *Sign, name reading.Ref, borneOut func(nth int) bool) *Sign {
	held := w.was.Runs[name]
	if held.Windows == 0 || w.Start-held.End > int64(w.Limits.FireAfter) {
		held = run{Start: w.Start}
	}
	held.End, held.Windows = w.End, held.Windows+1
	w.next.Runs[name] = held

	needed := int((w.Limits.FireAfter + w.Limits.Window - 1) / w.Limits.Window)
	nth := needed - held.Windows // the furthest is the likeliest to be missing, which costs nothing to find
	for borneOut != nil && nth > 0 && borneOut(nth) {
		nth--
	}
	if nth <= 0 {
		held.Windows = max(held.Windows, needed)
	}
	sign.Level, sign.Began, sign.Until = Holding, held.Start, w.End
	if sign.Checks.Test(decision.Lasting, float64(held.Windows)*w.Limits.Window.Seconds(), float64(needed)*w.Limits.Window.Seconds()) {
		sign.Level = Opening
	}
	return sign
}

// heaviest keeps the signs of keys within their limit.
func heaviest(keys []*summary.Key, m measure.Measure) []*summary.Key {
	slices.SortFunc(keys, func(a, b *summary.Key) int {
		return cmp.Or(cmp.Compare(b.Low[m], a.Low[m]), cmp.Compare(a.Name, b.Name))
	})
	return keys[:min(len(keys), MaxSigns)]
}
