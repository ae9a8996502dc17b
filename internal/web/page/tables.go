package page

import (
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/state/status"
)

const (
	shownKeys       = 5
	shownPartitions = 6
)

type keyList struct {
	fold[keyRow]
	Measure, Heading, Note, Unlisted string
	at                               time.Time
}

type keyRow struct {
	ID, Key, Partition, Bounds string
	Low, High                  part
	Tone                       tone
	Copy                       string
	whole                      string
}

// offerCopies is for a page with a script.
func offerCopies(lists []keyList) {
	for _, list := range lists {
		for _, rows := range [][]keyRow{list.Head, list.Tail} {
			for i := range rows {
				rows[i].Copy = encoded(rows[i].whole)
			}
		}
	}
}

func keyListsOf(v status.View) []keyList {
	var lists []keyList
	if s := &v.WorkAt; len(s.WorkKeys) > 0 { // first, since blame goes by it
		rows := keyRowsOf(s.WorkKeys, "work", 0, s.At, v.Incidents)
		lists = append(lists, keyList{fold: foldAt(shownKeys, rows), Measure: "work", Heading: "estimated work (ms)", at: s.At})
	}
	for _, m := range measure.All {
		s := &v.KeysAt[m]
		if len(s.Keys[m]) == 0 || m == measure.Reads && len(v.KeysAt[measure.Writes].Keys[measure.Writes]) == 0 {
			continue // with no writes, reads repeat requests
		}
		rows := keyRowsOf(s.Keys[m], m.String(), s.Capacity[m], s.At, v.Incidents)
		list := keyList{fold: foldAt(shownKeys, rows), Measure: m.String(), Heading: headingOf(m), at: s.At}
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

func keyRowsOf(keys []status.Key, by string, capacity float64, at time.Time, incidents []alert.Incident) (rows []keyRow) {
	whole := capacity
	for _, k := range keys {
		whole = max(whole, k.High)
	}
	for _, k := range keys {
		bounds := amount(k.Low, by)
		if high := amount(k.High, by); high != bounds {
			bounds += "–" + high
		}
		rows = append(rows, keyRow{
			ID: rowID(by, k.Key, k.KeyBase64), Key: ends(k.Key), whole: k.Key, Partition: name(k.Partition), Bounds: bounds,
			Low: partOf(k.Low, whole), High: partOf(k.High, whole), Tone: keyTone(k, at, incidents),
		})
	}
	return rows
}

func keyTone(k status.Key, at time.Time, incidents []alert.Incident) tone {
	return toneAt(at, incidents, func(in alert.Incident) bool { return in.Key == k.Key && in.KeyBase64 == k.KeyBase64 })
}

// toneAt colours a row only when an incident named it then: popular is not hot.
func toneAt(at time.Time, incidents []alert.Incident, names func(alert.Incident) bool) tone {
	t := toneCalm
	for _, in := range incidents {
		during := in.State == alert.Firing || !at.After(in.EndedAt)
		if during && !at.Before(in.StartedAt) && names(in) {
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
	ID, Name, Use string
	Length        part
	Level         level
	Strained      bool
	Cells         []string
}

// partitionColumns for a collector say that the latency is its probes', and keep a CPU that is unknown in sight.
func partitionColumns(collected bool) []column[status.Partition] {
	whose, noCPU := "", absent
	if collected {
		whose, noCPU = "probes' ", "unknown"
	}
	rate := func(m measure.Measure) column[status.Partition] {
		return column[status.Partition]{headingOf(m), func(p status.Partition) string { return rateCell(p.Rates, m) }}
	}
	return []column[status.Partition]{
		rate(measure.Requests), rate(measure.Writes), rate(measure.Throttles), rate(measure.Errors), rate(measure.Bytes), rate(measure.Time),
		{"hit ratio", func(p status.Partition) string {
			if lookups := p.HitRate + p.Rates[measure.Misses]; lookups > 0 {
				return percent(p.HitRate / lookups)
			}
			return absent
		}},
		{whose + "mean ms", func(p status.Partition) string { return optionalCell(p.LatencyMS, number) }},
		{"usual ms", func(p status.Partition) string { return optionalCell(p.UsualLatencyMS, number) }},
		{whose + "p99 ms", func(p status.Partition) string { return optionalCell(p.LatencyP99MS, number) }},
		{"CPU", func(p status.Partition) string {
			if p.CPU == nil {
				return noCPU
			}
			return percent(*p.CPU)
		}},
	}
}

func partitionTableOf(s *status.Snapshot, collected bool) partitionTable {
	partitions := slices.SortedStableFunc(slices.Values(s.Partitions), func(x, y status.Partition) int {
		return s.HeatOf(y).Compare(s.HeatOf(x))
	})
	columns := filledColumns(partitionColumns(collected), partitions)
	scale := heatScale{declared: s.Capacity != measure.Rates{}}
	for _, p := range partitions {
		scale.top = scale.top.Max(s.HeatOf(p))
	}
	var rows []partitionRow
	for _, p := range partitions {
		heat := s.HeatOf(p)
		row := partitionRow{ID: rowID("partition", p.Name), Name: ends(p.Name), Length: partOf(scale.value(heat), scale.whole()), Level: scale.level(heat), Strained: p.Strained}
		if scale.declared {
			row.Use = use(heat.Use)
		}
		row.Cells = cellsIn(columns, p)
		rows = append(rows, row)
	}
	table := partitionTable{fold: foldAt(shownPartitions, rows), Headings: headingsOf(columns), Declared: scale.declared}
	if omitted := s.PartitionCount - len(rows); omitted > 0 {
		table.Omitted = number(float64(omitted))
	}
	return table
}
