package page

import (
	"fmt"

	"golang.org/x/text/collate"
	"golang.org/x/text/language"

	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/state/subject"
)

const heatmapRows = 16

// A level is a colour: four cool ones for load, and two warm ones kept for trouble.
type level int

const (
	coolLevels    = 4
	levelStrained = level(coolLevels)
	levelOver     = levelStrained + 1
)

func (l level) String() string { return fmt.Sprintf("h%d", int(l)) }

// A yardstick is what a partition's heat is measured against.
type yardstick int

const (
	byRequests yardstick = iota // of the busiest partition shown
	byCPU
	byCapacity
)

type heatScale struct {
	by  yardstick
	top status.Heat
}

// heatScaleOf prefers a yardstick that says how much room is left.
func heatScaleOf(declared bool, top status.Heat) heatScale {
	switch {
	case declared:
		return heatScale{byCapacity, top}
	case top.CPU > 0:
		return heatScale{byCPU, top}
	}
	return heatScale{byRequests, top}
}

func (s heatScale) value(h status.Heat) float64 {
	return [...]float64{byRequests: h.Requests, byCPU: h.CPU, byCapacity: h.Use}[s.by]
}

func (s heatScale) whole() float64 {
	if s.by == byRequests {
		return s.top.Requests
	}
	return max(s.value(s.top), 1)
}

func (s heatScale) words(value float64) string {
	return [...]string{byRequests: phrase.Number(value) + "/s", byCPU: phrase.Percent(value) + " CPU", byCapacity: phrase.Ratio(value)}[s.by]
}

func (s heatScale) level(h status.Heat) level {
	share := s.value(h)
	switch {
	case h.Use >= 1 && h.Strained:
		return levelOver
	case h.Strained:
		return levelStrained
	case s.by == byRequests:
		share = float64(partOf(share, s.whole()))
	}
	return level(min(share*coolLevels, coolLevels-1))
}

type heatRow struct {
	Name  anchor
	Cells []heatCell
}

// A heatCell is a run of columns of one level.
type heatCell struct {
	extent
	Level level
	Title string
}

// heatmapOf draws the partitions that were hottest at any time, in order of name.
func heatmapOf(slots []slot, scale heatScale, to linker, clock phrase.Clock) (rows []heatRow, partial bool) {
	peaks := map[string]status.Heat{}
	for _, s := range slots {
		for partition, heat := range s.Partitions {
			peaks[partition] = peaks[partition].Max(heat)
		}
	}
	partitions := status.Hottest(peaks, heatmapRows)
	collate.New(language.Und, collate.Numeric).SortStrings(partitions)
	for _, partition := range partitions {
		rows = append(rows, heatRow{to.name(subject.Group(subject.OfPartition, partition)), cellsOf(partition, slots, scale, clock)})
	}
	return rows, len(peaks) > len(rows)
}

func cellsOf(partition string, slots []slot, scale heatScale, clock phrase.Clock) []heatCell {
	var cells []heatCell
	for i := 0; i < len(slots); i++ {
		first := slots[i]
		peak, seen := first.Partitions[partition]
		if !seen {
			continue
		}
		level := scale.level(peak)
		for ; i+1 < len(slots) && slots[i+1].joined; i++ {
			next, seen := slots[i+1].Partitions[partition]
			if !seen || scale.level(next) != level {
				break
			}
			peak = peak.Max(next)
		}
		title := fmt.Sprintf("%s to %s: up to %s", clock.Format(first.start), clock.Format(slots[i].End), scale.words(scale.value(peak)))
		cells = append(cells, heatCell{extent{first.X, slots[i].end() - first.X}, level, title})
	}
	return cells
}
