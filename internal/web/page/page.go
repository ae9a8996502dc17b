// Package page renders a board as HTML: the live status page, and a replay's report.
package page

import (
	"html/template"
	"io"
	"time"

	"github.com/keyheat/keyheat/internal/status"
)

// Live is what the status page shows.
type Live struct {
	Board   *status.Board
	Sources []status.Source
	Chosen  string
	Now     time.Time
	Version string
}

func list(w io.Writer, board *status.Board) error {
	var views []status.View
	for _, s := range board.Latest() {
		views = append(views, board.View(s.Source))
	}
	return template.Must(template.New("").Parse(`<!doctype html><title>keyheat</title>{{range .}}{{range .Incidents}}<pre>{{.Text}}</pre>{{end}}{{end}}`)).Execute(w, views)
}

// WriteLive writes the status page.
func WriteLive(w io.Writer, live Live) error { return list(w, live.Board) }

// WriteReport writes a report.
func WriteReport(w io.Writer, board *status.Board) error { return list(w, board) }
