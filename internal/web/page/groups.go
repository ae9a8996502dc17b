package page

import (
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/state/subject"
)

const shownGroups = 4

type groupTable struct {
	fold[groupRow]
	Of       string
	Headings []string
}

type groupRow struct {
	ID    string
	Name  anchor
	Tone  tone
	Cells []string
}

// groupTablesOf gives a table for each kind of group that the log names.
func groupTablesOf(s *status.Snapshot, incidents []alert.Incident, to linker) (tables []groupTable) {
	for _, of := range status.GroupKinds {
		groups := slices.DeleteFunc(s.GroupsByShare(), func(g status.Group) bool { return g.Of != of })
		if len(groups) == 0 {
			continue
		}
		columns := filledColumns(groupColumns(), groups)
		var rows []groupRow
		for _, g := range groups {
			rows = append(rows, groupRow{rowID(of, g.Name, g.NameBase64), to.name(subject.Group(of, g.Name)), groupTone(g, s.At, incidents), cellsIn(columns, g)})
		}
		slices.SortStableFunc(rows, func(x, y groupRow) int { return int(y.Tone - x.Tone) })
		tables = append(tables, groupTable{foldAt(shownGroups, rows), of, headingsOf(columns)})
	}
	return tables
}

func groupColumns() (columns []column[status.Group]) {
	for _, m := range []measure.Measure{measure.Requests, measure.Time, measure.Errors, measure.Throttles, measure.Misses, measure.Bytes} {
		columns = append(columns, column[status.Group]{headingOf(m), func(g status.Group) string { return rateCell(g.Rates, m) }})
	}
	return columns
}

func groupTone(g status.Group, at time.Time, incidents []alert.Incident) tone {
	return toneAt(at, incidents, func(in alert.Incident) bool {
		everyVersion := g.Of == status.OfClient && in.Client != "" && in.Version == "" && strings.HasPrefix(g.Name, in.Client+" ")
		return everyVersion || slices.Contains(status.GroupsNamedBy(in), status.Name{Of: g.Of, Name: g.Name})
	})
}
