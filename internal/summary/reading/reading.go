// Package reading presents a window to the judge: its loads as rates, joined with
// the metrics feed, and its sampled requests under the names that they can be blamed by.
package reading

import (
	"iter"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/internal/summary"
)

// Basis is how much of a window's traffic a judgement rests on.
type Basis int

// The bases.
const (
	Whole     Basis = iota // all: it may teach a baseline and resolve an incident
	Abandoned              // all that will ever come, but not all
	Partial                // not all yet: it may fire, and the window will be judged again
)

// A Window is the span of event time that is judged, in Unix nanoseconds.
type Window struct {
	Start, End int64
	Basis      Basis
	Fed        bool // the feed has been brought up to it
}

// The Past is what earlier windows have left for this one to be read with.
type Past struct {
	Samples    []*Sample // oldest first, and ending with this window's
	Families   *Families
	Feed       Feed
	Notes      Notes
	Partitions iter.Seq[string] // those that have been seen lately
}

// A Reading is one window, in rates a second.
type Reading struct {
	Window
	Past
	Summary *summary.Window
	Source  *policy.Source
	Limits  *policy.Detect

	Scale    measure.Rates // from a window's total to a rate
	Capacity measure.Rates // of one partition
	Keys     []summary.Key

	Total   Partition
	Present []*Partition // those with records or metrics in this window
	Known   int          // partitions, with those that are not present
	Placed  bool         // the logs name partitions

	byName map[string]*Partition
	// These are worked out when first needed.
	byRef     map[Ref]*summary.Key
	sortedP99 []float64
}

// TenantsAreSites reports a log that has no tenants of its own, so that each request's host stands for one.
func (r *Reading) TenantsAreSites() bool { return r.Summary.Has()&ingest.FieldSite != 0 }

// A Partition is one partition's load in a window, or the whole source's.
type Partition struct {
	Name   string
	Logged *summary.Partition
	Rates  measure.Rates // the higher of the logs and the feed
	P99    float64       // 0 when unknown
	Feed   Gauges
}

// Read turns a window's summary into rates.
func Read(w Window, merged *summary.Window, source *policy.Source, limits *policy.Detect, past Past) *Reading {
	r := &Reading{
		Window: w, Past: past, Summary: merged, Source: source, Limits: limits,
		Scale: place.Scale(source, limits.Window), Capacity: source.Capacity.Rates(), Keys: merged.Keys(), byName: map[string]*Partition{},
	}
	logged := merged.Partitions()
	r.Total, r.Placed = r.fromLogs(new(merged.Total())), len(logged) > 0
	all := make([]Partition, len(logged))
	r.Total.Rates[measure.Time] = min(r.Total.Rates[measure.Time], r.MostWorkMS()*float64(max(len(logged), 1)))
	for i := range logged {
		all[i] = r.fromLogs(&logged[i])
		all[i].Rates[measure.Time] = r.Rate(&logged[i].Load, measure.Time)
		r.add(&all[i])
	}
	if w.Fed {
		r.joinFeed()
	}
	r.Known = len(r.Present)
	for name := range past.Partitions {
		if r.byName[name] == nil {
			r.Known++
		}
	}
	return r
}

func (r *Reading) fromLogs(logged *summary.Partition) Partition {
	p := Partition{Logged: logged, Rates: r.Rates(&logged.Load)}
	p.Name, _ = phrase.SpellKey(logged.Name)
	if logged.Latency.Count() >= r.Limits.MinRecords {
		p.P99 = logged.Latency.Quantile(0.99)
	}
	return p
}

func (r *Reading) joinFeed() {
	for _, name := range slices.Sorted(maps.Keys(r.Feed)) {
		g := r.Feed.gauges(name, r.Window)
		if g == (Gauges{}) {
			continue
		}
		p := r.Partition(name)
		if r.byName[name] == nil {
			r.add(p)
		}
		p.Feed = g
		p.Rates[measure.Bytes] = max(p.Rates[measure.Bytes], g.Value[series.NetBytes])
		p.Rates[measure.Throttles] = max(p.Rates[measure.Throttles], g.Value[series.Throttles])
		p.P99 = max(p.P99, g.Value[series.LatencyP99])
	}
}

func (r *Reading) add(p *Partition) {
	r.Present = append(r.Present, p)
	r.byName[p.Name] = p
}

// noRecords is shared by the partitions that have none. Nothing writes to it.
var noRecords summary.Partition

// Partition returns the one of that name, which has no load if it is not present.
func (r *Reading) Partition(name string) *Partition {
	if p := r.byName[name]; p != nil {
		return p
	}
	return &Partition{Name: name, Logged: &noRecords}
}

// Owner returns a key's partition, or nil if the log names none or the key is served apart.
func (r *Reading) Owner(key *summary.Key) *Partition {
	if key.Partition == "" || key.Apart {
		return nil
	}
	name, _ := phrase.SpellKey(key.Partition)
	return r.Partition(name)
}

// Key returns a listed key, or nil.
func (r *Reading) Key(ref Ref) *summary.Key {
	if r.byRef == nil {
		r.byRef = make(map[Ref]*summary.Key, len(r.Keys))
		for i := range r.Keys {
			r.byRef[KeyRef(r.Keys[i].Name)] = &r.Keys[i]
		}
	}
	return r.byRef[ref]
}

// KeyOf returns the key of a row, which this window may not list.
func (r *Reading) KeyOf(one *Row) *summary.Key {
	if listed := r.Key(KeyRef(one.Key)); listed != nil {
		return listed
	}
	return &summary.Key{
		Name: one.Key, High: r.Summary.Absent(), Partition: one.Partition,
		Slot: int(one.Slot) - 1, RuleMark: one.Rule, Apart: one.Is(summary.Apart),
	}
}

// CapacityFor returns a key's own capacity, or else a partition's.
func (r *Reading) CapacityFor(key *summary.Key) measure.Rates {
	if key.Apart {
		if rule, _ := r.Source.RuleAt(key.Stored(), Moment(r.Start)); rule != nil && rule.Capacity.Declared() {
			return rule.Capacity.Rates()
		}
	}
	return r.Capacity
}

// Rates turns a window's totals into rates of all requests, and not only the logged ones.
func (r *Reading) Rates(load *measure.Load) (rates measure.Rates) {
	for m, total := range load {
		rates[m] = float64(total) * r.Scale[m]
	}
	return rates
}

// MostWorkMS is what one partition can do in a second. A long command falls in one window, but Redis runs them on one thread.
func (r *Reading) MostWorkMS() float64 {
	if r.Source.Collected() && r.Source.Store == policy.Redis {
		return float64(time.Second / time.Millisecond)
	}
	return math.Inf(1)
}

// Rate is Rates for one measure of a key or a partition.
func (r *Reading) Rate(load *measure.Load, m measure.Measure) float64 {
	if m == measure.Time {
		return min(float64(load[m])*r.Scale[m], r.MostWorkMS())
	}
	return float64(load[m]) * r.Scale[m]
}

// Often reports that a count reaches a rate a second in logged records, before any scaling.
func (r *Reading) Often(count uint64, perSecond float64) bool {
	return float64(count) >= perSecond*r.Limits.Window.Seconds()
}

// Enough reports that a load has the requests for its shares to mean something.
func (r *Reading) Enough(load *measure.Load) bool {
	return load[measure.Requests] >= r.Limits.MinRecords
}

// Fullest returns the measure with the highest ratio of load to capacity, or requests.
func Fullest(rates, capacity *measure.Rates) (worst measure.Measure, ratio float64) {
	for _, m := range measure.All {
		if used := measure.Share(rates[m], capacity[m]); used > ratio {
			worst, ratio = m, used
		}
	}
	return worst, ratio
}

// Lookups counts cache hits and misses.
type Lookups struct {
	Hits   float64 `json:"hits"`
	Misses float64 `json:"misses"`
}

// LookupsOf returns a key's, in one window.
func LookupsOf(key *summary.Key) Lookups {
	return Lookups{float64(key.Hits), float64(key.Low[measure.Misses])}
}

// Count is the hits and the misses together.
func (l Lookups) Count() float64 { return l.Hits + l.Misses }

// MissRatio is 0 where there are no lookups.
func (l Lookups) MissRatio() float64 { return measure.Share(l.Misses, l.Count()) }

// Plus adds a multiple of other lookups.
func (l Lookups) Plus(more Lookups, times float64) Lookups {
	return Lookups{l.Hits + times*more.Hits, l.Misses + times*more.Misses}
}

// Seconds converts a span of event time.
func Seconds(nanos int64) float64 { return time.Duration(nanos).Seconds() }

// Moment converts an event time.
func Moment(unixNano int64) time.Time { return time.Unix(0, unixNano).UTC() }
