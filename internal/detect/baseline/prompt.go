package baseline

import (
	"iter"
	"maps"
	"math"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// Prompt holds the baselines that learn from each window at once, from exact counts. They
// serve the rules that fire on one window. What is in trouble keeps the baseline that it had.
type Prompt struct {
	Windows int64   `json:"windows"` // learnt from
	Weight  float64 `json:"weight"`  // of those windows together
	Decay   float64 `json:"decay"`   // of a weight, from one window to the next

	Lookups       reading.Lookups `json:"lookups"`        // sums, without the keys that are a matter of their own
	LookupsWeight float64         `json:"lookups_weight"` // of the windows in those sums
	LookupsSince  int64           `json:"lookups_since"`
	Lost          alert.LostKeys  `json:"lost,omitzero"` // the loss behind the misses that are paging

	Partitions map[string]*partitionBaseline `json:"partitions"`
	Keys       map[uint64]*keyBaseline       `json:"keys"` // by hash
}

type average struct {
	Mean    float32 `json:"m"`
	Windows int32   `json:"n"`
}

type partitionBaseline struct {
	P99     average `json:"p99,omitzero"`
	Waiters average `json:"waiters,omitzero"` // sessions that wait for a lock
	Seen    int64   `json:"seen"`             // in Windows
}

// keyBaseline holds sums as of the window Seen. A window without the key adds nothing to them.
type keyBaseline struct {
	Requests float64 `json:"requests"`
	reading.Lookups
	Seen int64 `json:"seen"`
}

// Misses is the subject of all trouble at the origin that is not one key's.
const Misses reading.Ref = "mass_expiry"

func (p *Prompt) learn(r *reading.Reading, trouble Trouble) {
	span := max(float64(r.Limits.BaselineSpan/r.Limits.Window), 2)
	p.Windows++
	p.Decay = 1 - 1/span
	p.Weight = p.Weight*p.Decay + 1
	if general := p.General(r); general.Count() > 0 && !trouble.Subjects[Misses] {
		p.Lookups = general.Plus(p.Lookups, p.Decay)
		p.LookupsSince, p.LookupsWeight = p.LookupsSince+1, p.LookupsWeight*p.Decay+1
	}
	if p.Lost = p.LostKeys(r); !trouble.Subjects[Misses] {
		p.Lost = alert.LostKeys{}
	}
	p.learnPartitions(r, trouble, span)
	p.learnKeys(r, trouble)
}

func (p *Prompt) learnPartitions(r *reading.Reading, trouble Trouble, span float64) {
	maps.DeleteFunc(p.Partitions, func(_ string, usual *partitionBaseline) bool {
		return time.Duration(p.Windows-usual.Seen)*r.Limits.Window > max(warmUp, Delay(r.Limits))
	})
	for _, now := range r.Present {
		usual := p.Partitions[now.Name]
		if usual == nil && len(p.Partitions) >= summary.MaxPartitions {
			continue
		}
		if usual == nil {
			usual = new(partitionBaseline)
			p.Partitions[now.Name] = usual
		}
		usual.Seen = p.Windows
		if len(trouble.Ailing) > 0 && trouble.Ailing[now.Place()] {
			continue
		}
		if a := &usual.P99; now.P99 > 0 { // a geometric mean, or one timeout would hide a slow node for an hour
			part := a.next(span)
			a.Mean = float32(math.Pow(max(float64(a.Mean), 0), 1-part) * math.Pow(now.P99, part))
		}
		if a := &usual.Waiters; now.Feed.Known[series.LockWaiters] {
			a.Mean += float32(a.next(span)) * (float32(now.Feed.Value[series.LockWaiters]) - a.Mean)
		}
	}
}

// next counts one more window, and returns its part in the mean.
func (a *average) next(span float64) float64 {
	a.Windows = min(a.Windows, math.MaxInt32-1) + 1
	return 1 / min(float64(max(a.Windows, 1)), span)
}

// Waiters returns how many of a partition's sessions usually wait for a lock, which is known from its first window on.
func (p *Prompt) Waiters(partition string) (usual float64, known bool) {
	if b := p.Partitions[partition]; b != nil {
		return float64(b.Waiters.Mean), b.Waiters.Windows > 0
	}
	return 0, false
}

// Names yields the partitions that have been seen lately.
func (p *Prompt) Names() iter.Seq[string] { return maps.Keys(p.Partitions) }

// P99 returns a partition's usual one, by the logs or the feed, or 0 if it is unknown.
func (p *Prompt) P99(r *reading.Reading, partition string) float64 {
	if usual := p.Partitions[partition]; usual != nil && time.Duration(usual.P99.Windows)*r.Limits.Window >= r.Limits.BaselineAfter {
		return float64(usual.P99.Mean)
	}
	return 0
}

// Key returns a key's usual requests a second, and its recent lookups. Both are zero for a new key.
func (p *Prompt) Key(name string) (rate float64, lookups reading.Lookups) {
	k := p.Keys[xxh3.HashString(name)]
	if k == nil {
		return 0, lookups
	}
	aged := k.aged(p.Decay, p.Windows)
	return measure.Share(aged.Requests, p.Weight), aged.Lookups
}

// Served reports a key that the cache has been serving.
func (p *Prompt) Served(name string) bool {
	_, lookups := p.Key(name)
	return lookups.Hits >= LeastRecords && lookups.MissRatio() < WhollyShare
}

// UsualLookups returns the general ones of a window, and whether they are known.
func (p *Prompt) UsualLookups(r *reading.Reading) (reading.Lookups, bool) {
	known := time.Duration(p.LookupsSince)*r.Limits.Window >= r.Limits.BaselineAfter && p.Lookups.Count() >= float64(r.Limits.MinRecords)
	return reading.Lookups{}.Plus(p.Lookups, measure.Share(1, p.LookupsWeight)), known
}

// LostKeys returns what a polled cache has lately lost. A cache may take long to refill, so while its misses page, the greatest loss stands.
func (p *Prompt) LostKeys(r *reading.Reading) alert.LostKeys {
	if now := r.Notes.Lost(); reading.AllLost(now) > reading.AllLost(p.Lost) {
		return now
	}
	return p.Lost
}

func (k keyBaseline) aged(decay float64, now int64) keyBaseline {
	factor := decay
	if now-k.Seen != 1 {
		factor = math.Pow(decay, float64(max(now-k.Seen, 0)))
	}
	return keyBaseline{k.Requests * factor, reading.Lookups{}.Plus(k.Lookups, factor), now}
}

func (p *Prompt) learnKeys(r *reading.Reading, trouble Trouble) {
	for i := range r.Keys {
		key := &r.Keys[i]
		hash := xxh3.HashString(key.Name)
		usual := p.Keys[hash]
		switch {
		case usual == nil && key.Low[measure.Requests] < LeastRecords:
		case !trouble.touches(r, key):
			if usual == nil {
				usual = &keyBaseline{Seen: p.Windows}
				p.Keys[hash] = usual
			}
			*usual = usual.aged(p.Decay, p.Windows)
			usual.learn(r, key, trouble.Subjects[Misses])
		case usual != nil: // its rate stays as it was
			*usual = usual.aged(p.Decay, p.Windows-1)
			usual.Requests *= measure.Share(p.Weight*p.Decay, p.Weight-1)
			usual.Seen = p.Windows
		}
	}
	keepHeaviest(p.Keys, func(k *keyBaseline) float64 { return k.aged(p.Decay, p.Windows).Requests })
}

func (k *keyBaseline) learn(r *reading.Reading, key *summary.Key, expiring bool) {
	now := reading.LookupsOf(key)
	if expiring && k.Count() > 0 { // it teaches the key's load, at the ratio that it had
		now = reading.Lookups{}.Plus(k.Lookups, now.Count()/k.Count())
	}
	if k.Hits < LeastRecords*now.Hits && now.Hits >= LeastRecords && now.MissRatio() < k.MissRatio()*r.Limits.StampedeShare {
		k.Misses = 0 // those were its first fill
	}
	k.Requests += r.Rate(&key.Low, measure.Requests)
	k.Lookups = k.Plus(now, 1)
}

func (t *Trouble) touches(r *reading.Reading, key *summary.Key) bool {
	if len(t.Subjects) > 0 && t.Subjects[reading.KeyRef(key.Name)] {
		return true
	}
	if len(t.Ailing) == 0 {
		return false
	}
	place := reading.WholeSource
	if owner := r.Owner(key); owner != nil {
		place = owner.Place()
	}
	return t.Ailing[place] || t.Ailing[reading.Origin]
}
