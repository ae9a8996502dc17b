package page

import (
	"bytes"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/status"
)

// Input is what a report was made from.
type Input struct {
	Files []string
	// Losses are what was rejected or passed over, and Notes what could not fire.
	Losses, Notes []string
}

// WriteReport writes the whole span of a report's board, with no script.
func WriteReport(w io.Writer, board *status.Board, input Input) error {
	doc := document{Verdict: "No incident found", Files: fileNames(input.Files), Input: input}
	var incidents []alert.Incident
	var omitted int
	var tooShort bool
	var first, last time.Time
	for _, latest := range board.Latest() {
		if latest.At.IsZero() {
			continue
		}
		tooShort = tooShort || !latest.Usual.Known
		view := board.View(latest.Source)
		from, to := span(view.History)
		clock := reportClock(from, to)
		if first.IsZero() || from.Before(first) {
			first = from
		}
		if latest.At.After(last) {
			last = latest.At
		}
		doc.Stamp = first.UTC().Format("2 Jan 2006 15:04:05") + " to " + reportClock(first, last).Format(last) + " UTC"
		doc.Sections = append(doc.Sections, reportSection(view, clock))
		incidents, omitted = append(incidents, view.Incidents...), omitted+view.OmittedIncidents
		for _, in := range view.Incidents {
			c := reportCard(in, latest.At, clock)
			doc.Cards, doc.Tone = append(doc.Cards, c), max(doc.Tone, c.Tone)
		}
	}
	if len(doc.Sections) > 1 { // so that a cause stands beside its effect
		slices.SortStableFunc(doc.Cards, func(x, y card) int { return x.startedAt.Compare(y.startedAt) })
	}
	unfold(doc.Cards)
	switch {
	case len(doc.Sections) == 0:
		doc.Tone, doc.Verdict = toneUnknown, "Nothing was judged"
		doc.Warnings = []string{"The input had no usable record with a time."}
	case len(incidents) > 0:
		doc.Verdict = wording.Tally(incidents)
	case tooShort:
		doc.Tone, doc.Verdict = toneUnknown, "Too short for a baseline"
	}
	if tooShort {
		doc.Warnings = append(doc.Warnings, phrase.Capital(wording.TooShort)+".")
	}
	if omitted > 0 {
		doc.MoreCards = phrase.Count(omitted, "more incident") + " did not fit in this report; replay's own output lists all."
	}
	return templates.ExecuteTemplate(w, "page.html", doc)
}

// fileNames leaves out their folders, since a report is passed around.
func fileNames(paths []string) string {
	const most = 5
	var names []string
	for _, path := range paths[:min(len(paths), most)] {
		names = append(names, phrase.Printable(filepath.Base(path), 200))
	}
	if len(paths) > most {
		names = append(names, "and "+phrase.Count(len(paths)-most, "more file"))
	}
	return strings.Join(names, ", ")
}

// reportClock gives every time its date, unless the whole report is of one day.
func reportClock(from, to time.Time) phrase.Clock {
	if phrase.SameDay(from, to) {
		return phrase.Clock{Now: to}
	}
	return phrase.Clock{}
}

// IsReport reports whether a file is one that WriteReport wrote, in any release.
func IsReport(file io.Reader) bool {
	const titleWithin = 64 << 10
	head, err := io.ReadAll(io.LimitReader(file, titleWithin))
	return err == nil && bytes.HasPrefix(head, []byte("<!doctype html>")) && bytes.Contains(head, []byte(" · keyheat report</title>"))
}
