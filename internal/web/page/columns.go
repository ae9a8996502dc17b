package page

import (
	"slices"

	"github.com/keyheat/keyheat/internal/base/measure"
)

const absent = "–"

// A column is one figure of each row in a table.
type column[Row any] struct {
	heading string
	cell    func(Row) string
}

// filledColumns leaves out those that no row has a figure for, as when the log lacks the field.
func filledColumns[Row any](columns []column[Row], rows []Row) []column[Row] {
	return slices.DeleteFunc(columns, func(c column[Row]) bool {
		return !slices.ContainsFunc(rows, func(row Row) bool { return c.cell(row) != absent })
	})
}

func headingsOf[Row any](columns []column[Row]) (headings []string) {
	for _, c := range columns {
		headings = append(headings, c.heading)
	}
	return headings
}

func cellsIn[Row any](columns []column[Row], row Row) (cells []string) {
	for _, c := range columns {
		cells = append(cells, c.cell(row))
	}
	return cells
}

func headingOf(m measure.Measure) string {
	if m == measure.Time {
		return "time with waiting (ms)"
	}
	return m.String()
}

func rateCell(rates measure.Rates, m measure.Measure) string {
	if rates[m] == 0 {
		return absent
	}
	return amount(rates[m], m.String())
}

func optionalCell(x *float64, format func(float64) string) string {
	if x == nil {
		return absent
	}
	return format(*x)
}
