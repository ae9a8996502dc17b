package page

import (
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/state/subject"
)

const (
	shownKeys       = 5
	shownPartitions = 6
	cpuHeading      = "CPU"
)

type keyList struct {
	fold[keyRow]
	Measure, Heading, Note, Unlisted string
	at                               time.Time
}

type keyRow struct {
	ID, Bounds     string
	Key, Partition anchor
	Low, High      part
	Tone           tone
	Copy           string
}

func keyListsOf(v status.View, to linker) []keyList {
	var lists []keyList
	if s := &v.WorkAt; len(s.WorkKeys) > 0 { // first, since blame goes by it
		rows := keyRowsOf(s.WorkKeys, "work", 0, s.At, v.Incidents, to)
		lists = append(lists, keyList{fold: foldAt(shownKeys, rows), Measure: "work", Heading: "estimated work (ms)", at: s.At})
	}
	for _, m := range measure.All {
		s := &v.KeysAt[m]
		if len(s.Keys[m]) == 0 || m == measure.Reads && len(v.KeysAt[measure.Writes].Keys[measure.Writes]) == 0 {
			continue // with no writes, reads repeat requests
		}
		rows := keyRowsOf(s.Keys[m], m.String(), s.Capacity[m], s.At, v.Incidents, to)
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

func keyRowsOf(keys []status.Key, by string, capacity float64, at time.Time, incidents []alert.Incident, to linker) (rows []keyRow) {
	whole := capacity
	for _, k := range keys {
		whole = max(whole, k.High)
	}
	for _, k := range keys {
		bounds := boundsOf(subject.Rate{Low: k.Low, High: k.High, Listed: true}, by)
		row := keyRow{
			ID: rowID(by, k.Key, k.KeyBase64), Key: to.name(subject.Key(k.Key, k.KeyBase64)), Bounds: bounds,
			Partition: anchor{name(k.Partition), to.to(subject.Group(subject.OfPartition, k.Partition))},
			Low:       partOf(k.Low, whole), High: partOf(k.High, whole), Tone: keyTone(k, at, incidents),
		}
		if to.root != "" { // a report has no script
			row.Copy = encoded(k.Key)
		}
		rows = append(rows, row)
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
	Bar      string // what the bars show; empty if there are none
	Omitted  string
}

type partitionRow struct {
	ID, Use  string
	Name     anchor
	Length   part
	Level    level
	Strained bool
	Cells    []string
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
				return phrase.Percent(p.HitRate / lookups)
			}
			return absent
		}},
		{whose + "mean ms", func(p status.Partition) string { return optionalCell(p.LatencyMS, phrase.Number) }},
		{"usual ms", func(p status.Partition) string { return optionalCell(p.UsualLatencyMS, phrase.Number) }},
		{whose + "p99 ms", func(p status.Partition) string { return optionalCell(p.LatencyP99MS, phrase.Number) }},
		{cpuHeading, func(p status.Partition) string {
			if p.CPU == nil {
				return noCPU
			}
			return phrase.Percent(*p.CPU)
		}},
	}
}

// A loadBar shows each partition as a part of a real whole, so that a full bar always means that there is no more.
type loadBar struct {
	heading string
	share   func(status.Partition) (share float64, known bool)
}

func loadBarOf(s *status.Snapshot) loadBar {
	switch {
	case s.Capacity != measure.Rates{}:
		return loadBar{"of capacity", func(p status.Partition) (float64, bool) { return s.HeatOf(p).Use, true }}
	case slices.ContainsFunc(s.Partitions, func(p status.Partition) bool { return p.CPU != nil }):
		return loadBar{cpuHeading, func(p status.Partition) (float64, bool) { return s.HeatOf(p).CPU, p.CPU != nil }}
	}
	bar := loadBar{share: func(p status.Partition) (float64, bool) {
		return min(measure.Share(p.Rates[measure.Requests], s.Total[measure.Requests]), 1), true
	}}
	if len(s.Partitions) > 1 { // one would have them all
		bar.heading = "of all requests"
	}
	return bar
}

func partitionTableOf(s *status.Snapshot, collected bool, to linker) partitionTable {
	partitions := slices.SortedStableFunc(slices.Values(s.Partitions), func(x, y status.Partition) int {
		return s.HeatOf(y).Compare(s.HeatOf(x))
	})
	bar, whole := loadBarOf(s), 1.0
	columns := slices.DeleteFunc(filledColumns(partitionColumns(collected), partitions), func(c column[status.Partition]) bool { return c.heading == bar.heading })
	for _, p := range partitions {
		share, _ := bar.share(p)
		whole = max(whole, share)
	}
	var rows []partitionRow
	for _, p := range partitions {
		row := partitionRow{
			ID: rowID("partition", p.Name), Name: to.name(subject.Group(subject.OfPartition, p.Name)),
			Level: heatScale{}.level(s.HeatOf(p)), Strained: p.Strained, Cells: cellsIn(columns, p),
		}
		if share, known := bar.share(p); known && bar.heading != "" {
			row.Use, row.Length = phrase.Ratio(share), partOf(share, whole)
		} else if bar.heading != "" {
			row.Use = "unknown"
		}
		rows = append(rows, row)
	}
	table := partitionTable{fold: foldAt(shownPartitions, rows), Headings: headingsOf(columns), Bar: bar.heading}
	if omitted := s.PartitionCount - len(rows); omitted > 0 {
		table.Omitted = phrase.Number(float64(omitted))
	}
	return table
}
