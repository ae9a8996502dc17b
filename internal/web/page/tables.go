package page

import (
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/measure"
	"github.com/keyheat/keyheat/internal/status"
)

const (
	shownKeys       = 5
	shownPartitions = 6
	absent          = "–"
)

type keyList struct {
	fold[keyRow]
	Measure, Note, Unlisted string
	at                      time.Time
}

type keyRow struct {
	Key, Partition, Bounds string
	Low, High              part
	Tone                   tone
}

func keyListsOf(v status.View) []keyList {
	var lists []keyList
	for _, m := range measure.All {
		s := &v.KeysAt[m]
		if len(s.Keys[m]) == 0 || m == measure.Reads && len(v.KeysAt[measure.Writes].Keys[measure.Writes]) == 0 {
			continue // with no writes, reads repeat requests
		}
		whole := s.Capacity[m]
		for _, k := range s.Keys[m] {
			whole = max(whole, k.High)
		}
		var rows []keyRow
		for _, k := range s.Keys[m] {
			bounds := amount(k.Low, m.String())
			if high := amount(k.High, m.String()); high != bounds {
				bounds += "–" + high
			}
			rows = append(rows, keyRow{name(k.Key), name(k.Partition), bounds, partOf(k.Low, whole), partOf(k.High, whole), keyTone(k, s.At, v.Incidents)})
		}
		list := keyList{fold: foldAt(shownKeys, rows), Measure: m.String(), at: s.At}
		if s.Capacity[m] > 0 {
			list.Note = "capacity " + amount(s.Capacity[m], m.String())
		}
		if s.KeyError[m] > 0 {
			list.Unlisted = amount(s.KeyError[m], m.String())
		}
		lists = append(lists, list)
	}
	return lists
}

// keyTone colours a key only when an incident named it then: popular is not hot.
func keyTone(k status.Key, at time.Time, incidents []alert.Incident) tone {
	t := toneCalm
	for _, in := range incidents {
		during := in.State == alert.Firing || !at.After(in.EndedAt)
		if during && !at.Before(in.StartedAt) && in.Key == k.Key && in.KeyBase64 == k.KeyBase64 {
			t = max(t, toneOf(in))
		}
	}
	return t
}

type partitionTable struct {
	fold[partitionRow]
	Note     string
	Headings []string
	Declared bool // whether there is a capacity
	Omitted  string
}

type partitionRow struct {
	Name, Use string
	Length    part
	Level     level
	Strained  bool
	Cells     []string
}

type partitionColumn struct {
	heading string
	cell    func(status.Partition) string
}

func partitionColumns() []partitionColumn {
	rate := func(m measure.Measure) partitionColumn {
		return partitionColumn{m.String(), func(p status.Partition) string {
			if p.Rates[m] == 0 {
				return absent
			}
			return amount(p.Rates[m], m.String())
		}}
	}
	optional := func(x *float64, format func(float64) string) string {
		if x == nil {
			return absent
		}
		return format(*x)
	}
	return []partitionColumn{
		rate(measure.Requests), rate(measure.Writes), rate(measure.Throttles), rate(measure.Bytes),
		{"hit ratio", func(p status.Partition) string {
			if lookups := p.HitRate + p.Rates[measure.Misses]; lookups > 0 {
				return percent(p.HitRate / lookups)
			}
			return absent
		}},
		{"p99 ms", func(p status.Partition) string { return optional(p.LatencyP99MS, number) }},
		{"CPU", func(p status.Partition) string { return optional(p.CPU, percent) }},
	}
}

func partitionTableOf(s *status.Snapshot) partitionTable {
	partitions := slices.SortedStableFunc(slices.Values(s.Partitions), func(x, y status.Partition) int {
		return s.HeatOf(y).Compare(s.HeatOf(x))
	})
	columns := slices.DeleteFunc(partitionColumns(), func(c partitionColumn) bool {
		return !slices.ContainsFunc(partitions, func(p status.Partition) bool { return c.cell(p) != absent })
	})
	scale := heatScale{declared: s.Capacity != measure.Rates{}}
	for _, p := range partitions {
		scale.top = scale.top.Max(s.HeatOf(p))
	}
	var rows []partitionRow
	for _, p := range partitions {
		heat := s.HeatOf(p)
		row := partitionRow{Name: name(p.Name), Length: partOf(scale.value(heat), scale.whole()), Level: scale.level(heat), Strained: p.Strained}
		if scale.declared {
			row.Use = use(heat.Use)
		}
		for _, c := range columns {
			row.Cells = append(row.Cells, c.cell(p))
		}
		rows = append(rows, row)
	}
	table := partitionTable{fold: foldAt(shownPartitions, rows), Declared: scale.declared}
	for _, c := range columns {
		table.Headings = append(table.Headings, c.heading)
	}
	if omitted := s.PartitionCount - len(rows); omitted > 0 {
		table.Omitted = number(float64(omitted))
	}
	return table
}
