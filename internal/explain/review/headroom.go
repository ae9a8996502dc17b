package review

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/status"
)

const (
	// ByCPU is a Headroom's Measure when the CPU was fuller than any declared capacity.
	ByCPU = "cpu"
	// busyQuantile leaves out the surges, and keeps the busy hours.
	busyQuantile = 0.9
	// Partitions that come and go could be many more than a step lists.
	maxFollowedPartitions = 4 * maxPartitions
)

// Headroom is one partition at its peak.
type Headroom struct {
	Partition string    `json:"partition,omitempty"` // absent for the whole source, against its table_capacity
	From      time.Time `json:"from"`                // the step that has the peak
	To        time.Time `json:"to"`
	Measure   string    `json:"measure"`
	Peak      float64   `json:"peak"`
	// Capacity is absent if none is declared and the CPU is unknown. So then are Used and Busy.
	Capacity float64  `json:"capacity,omitempty"`
	Used     *float64 `json:"used,omitempty"` // the share of it at the peak
	Busy     *float64 `json:"busy,omitempty"` // the share that 9 steps in 10 stayed within
	Strained bool     `json:"strained,omitempty"`
	Sentences

	uses []float64
}

func (h *Headroom) use() float64 { return measure.Share(h.Peak, h.Capacity) }

func (h *Headroom) compare(other *Headroom) int {
	return cmp.Or(cmp.Compare(h.use(), other.use()), cmp.Compare(h.Peak, other.Peak))
}

// fullest picks the measure that is nearest its capacity.
func fullest(p status.Partition, capacity measure.Rates) Headroom {
	h := Headroom{Partition: p.Name, Measure: measure.Requests.String(), Peak: p.Rates[measure.Requests], Strained: p.Strained}
	consider := func(name string, load, capacity float64) {
		if capacity > 0 && (h.Capacity == 0 || load/capacity > h.use()) {
			h.Measure, h.Peak, h.Capacity = name, load, capacity
		}
	}
	for _, m := range measure.All {
		consider(m.String(), p.Rates[m], capacity[m])
	}
	if p.CPU != nil {
		consider(ByCPU, *p.CPU, 1)
	}
	return h
}

// peaks follows each partition through the steps.
type peaks struct {
	tableCapacity measure.Rates
	byName        map[string]*Headroom
	partitions    int  // the most that the source had
	cut           bool // some step did not list them all
}

func newPeaks(source *policy.Source) *peaks {
	return &peaks{tableCapacity: source.TableCapacity.Rates(), byName: map[string]*Headroom{}}
}

func (all *peaks) add(r *history.RollUp) {
	all.partitions, all.cut = max(all.partitions, r.Peak.PartitionCount), all.cut || len(r.Peak.Partitions) < r.Peak.PartitionCount
	if all.tableCapacity != (measure.Rates{}) {
		all.note(r, fullest(status.Partition{Rates: r.Peak.Total}, all.tableCapacity))
	}
	for _, p := range r.Peak.Partitions {
		all.note(r, fullest(p, r.Peak.Capacity))
	}
}

func (all *peaks) note(r *history.RollUp, h Headroom) {
	h.From, h.To = r.Start(), r.Peak.At
	highest := all.byName[h.Partition]
	if highest == nil {
		if len(all.byName) == maxFollowedPartitions {
			coolest := slices.MinFunc(slices.Collect(maps.Values(all.byName)), (*Headroom).compare)
			delete(all.byName, coolest.Partition)
		}
		highest = &h
		all.byName[h.Partition] = highest
	} else if h.compare(highest) > 0 {
		h.uses = highest.uses
		*highest = h
	}
	if h.Capacity > 0 {
		highest.uses = append(highest.uses, h.use())
	}
}

func (all *peaks) section() Section[Headroom] {
	var found []Headroom
	for _, h := range all.byName {
		if h.Capacity > 0 {
			h.Used, h.Busy = new(h.use()), new(quantile(h.uses, busyQuantile))
		}
		h.word()
		found = append(found, *h)
	}
	slices.SortFunc(found, func(x, y Headroom) int { return cmp.Or(y.compare(&x), cmp.Compare(x.Partition, y.Partition)) })
	section := Section[Headroom]{Title: "Headroom"}
	section.keep(found, maxPartitions)
	switch {
	case len(found) == 0:
		section.Summary = "No partition is on record."
	case found[0].Used == nil:
		section.Summary = "Only the peaks are known."
	default:
		section.Summary = fmt.Sprintf("The fullest was %s, with %s.", found[0].name(), found[0].Left())
	}
	if slices.ContainsFunc(found, func(h Headroom) bool { return h.Used == nil }) {
		section.CannotKnow = append(section.CannotKnow, "Headroom takes a capacity in the policy, or a known CPU.")
	}
	if all.cut {
		section.CannotKnow = append(section.CannotKnow,
			"Each step keeps only the hottest of the source's "+phrase.Count(all.partitions, "partition")+". So a cooler one may be missing, or may have peaked unseen.")
	}
	return section
}

func (h *Headroom) name() string {
	if h.Partition == "" {
		return "the whole source"
	}
	return "partition " + phrase.Name(h.Partition)
}

// Load words the peak, beside any capacity.
func (h *Headroom) Load() string {
	if h.Measure == ByCPU {
		return phrase.Percent(h.Peak) + " CPU"
	}
	if h.Capacity > 0 {
		return phrase.Unit(h.Measure).Amount(h.Peak) + " of " + phrase.Unit(h.Measure).Rate(h.Capacity)
	}
	return phrase.Unit(h.Measure).Rate(h.Peak)
}

// Left words the headroom.
func (h *Headroom) Left() string {
	switch {
	case h.Capacity == 0:
		return "unknown"
	case h.use() >= 1:
		return "none left"
	}
	return phrase.Percent(1-h.use()) + " left"
}

func (h *Headroom) word() {
	peak := fmt.Sprintf("peaked at %s, near %s", h.Load(), phrase.Minute(h.From))
	if h.Strained {
		peak += ", and was strained"
	}
	if h.Used == nil {
		h.say("%s %s.", phrase.Capital(h.name()), peak)
		return
	}
	h.say("%s had %s. It %s. Nine tenths of the time, it used at most %s capacity.", phrase.Capital(h.name()), h.Left(), peak, phrase.Of(*h.Busy))
}
