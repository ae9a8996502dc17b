package status

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/internal/base/measure"
)

const (
	maxColumns  = 120
	maxLiveStep = 8 * time.Second
)

// A History is a source's load over time, in columns of equal length.
type History struct {
	First, Last time.Time     // the ends of the earliest and latest windows
	Step        time.Duration // of a column
	Window      time.Duration // the shortest time seen between two windows; 0 until there are two
	Columns     []Column      // oldest first; none where no window was seen
}

// A Column holds the highest values of the windows that ended in it.
type Column struct {
	End      time.Time
	Requests float64
	Vitals
	Hottest    Heat
	Mean       Heat
	Partitions map[string]Heat // the hottest ones
}

// Heat is how hard a partition works.
type Heat struct {
	Use      float64 // its share of capacity, in the measure where that is highest
	CPU      float64 // 0 where it is unknown
	Requests float64
	Strained bool
}

// HeatOf weighs a partition's load against the snapshot's capacity.
func (s *Snapshot) HeatOf(p Partition) Heat {
	h := Heat{Requests: p.Rates[measure.Requests], Strained: p.Strained}
	if p.CPU != nil {
		h.CPU = *p.CPU
	}
	for m, capacity := range s.Capacity {
		if capacity > 0 {
			h.Use = max(h.Use, p.Rates[m]/capacity)
		}
	}
	return h
}

// Max returns the higher of each value.
func (h Heat) Max(other Heat) Heat {
	return Heat{max(h.Use, other.Use), max(h.CPU, other.CPU), max(h.Requests, other.Requests), h.Strained || other.Strained}
}

// Compare puts strain above any load.
func (h Heat) Compare(other Heat) int {
	switch {
	case h.Strained == other.Strained:
		return cmp.Or(cmp.Compare(h.Use, other.Use), cmp.Compare(h.CPU, other.CPU), cmp.Compare(h.Requests, other.Requests))
	case h.Strained:
		return 1
	}
	return -1
}

// Hottest returns the names of up to n partitions, hottest first.
func Hottest(partitions map[string]Heat, n int) []string {
	names := slices.SortedFunc(maps.Keys(partitions), func(x, y string) int {
		return cmp.Or(partitions[y].Compare(partitions[x]), strings.Compare(x, y))
	})
	return names[:min(n, len(names))]
}

// A history halves its resolution whenever its span outgrows maxColumns.
type history struct {
	History
	previous time.Time
}

func (h *history) add(s *Snapshot, wholeSpan bool) {
	const liveSpan = maxColumns * maxLiveStep
	gap := s.At.Sub(h.previous).Abs()
	switch {
	case len(h.Columns) == 0 || !wholeSpan && gap > liveSpan:
		h.History = History{First: s.At, Last: s.At, Step: time.Second}
	case gap > 0 && (h.Window == 0 || gap < h.Window):
		h.Window = gap
	}
	h.previous = s.At
	if s.At.Before(h.First) {
		h.First = s.At
	} else if s.At.After(h.Last) {
		h.Last = s.At
	}

	h.column(s.At).add(s)

	for h.Columns[len(h.Columns)-1].End.Sub(h.Columns[0].End)/h.Step >= maxColumns {
		if wholeSpan || h.Step < maxLiveStep {
			h.halve()
		} else {
			h.Columns = slices.Delete(h.Columns, 0, 1)
		}
	}
}

// column finds or makes the column of a window that ends then.
func (h *history) column(at time.Time) *Column {
	end := at.Add(h.Step - 1).Truncate(h.Step)
	i, found := slices.BinarySearchFunc(h.Columns, end, func(c Column, end time.Time) int { return c.End.Compare(end) })
	if !found {
		h.Columns = slices.Insert(h.Columns, i, Column{End: end, Partitions: map[string]Heat{}})
	}
	return &h.Columns[i]
}

func (h *history) halve() {
	finer := h.Columns
	h.Step, h.Columns = 2*h.Step, nil
	for _, old := range finer {
		c := h.column(old.End)
		c.Requests, c.Vitals, c.Mean = max(c.Requests, old.Requests), c.Max(old.Vitals), c.Mean.Max(old.Mean)
		for _, name := range Hottest(old.Partitions, MaxPartitions) {
			c.addPartition(name, old.Partitions[name])
		}
	}
}

func (h *history) clone() History {
	clone := h.History
	clone.Columns = slices.Clone(h.Columns)
	for i := range clone.Columns {
		clone.Columns[i].Partitions = maps.Clone(h.Columns[i].Partitions)
	}
	return clone
}

// ColumnOf returns the column of one window.
func ColumnOf(s *Snapshot) Column {
	c := Column{End: s.At, Partitions: map[string]Heat{}}
	c.add(s)
	return c
}

func (c *Column) add(s *Snapshot) {
	mean := s.HeatOf(Partition{Rates: s.Mean})
	var cpu, known float64
	for _, p := range s.Partitions {
		c.addPartition(p.Name, s.HeatOf(p))
		if p.CPU != nil {
			cpu, known = cpu+*p.CPU, known+1
		}
	}
	mean.CPU = measure.Share(cpu, known)
	c.Requests, c.Vitals, c.Mean = max(c.Requests, s.Total[measure.Requests]), c.Max(s.Vitals()), c.Mean.Max(mean)
}

func (c *Column) addPartition(name string, heat Heat) {
	c.Hottest = c.Hottest.Max(heat)
	c.Partitions[name] = c.Partitions[name].Max(heat)
	if len(c.Partitions) == 2*MaxPartitions {
		for _, cool := range Hottest(c.Partitions, len(c.Partitions))[MaxPartitions:] {
			delete(c.Partitions, cool)
		}
	}
}
