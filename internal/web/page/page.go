// Package page renders a board as HTML: the live pages, and a replay's
// report. Each is one document that fetches nothing from elsewhere.
package page

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/status"
)

const maxOpenCards = 5 // the rest start folded

var (
	//go:embed assets
	assets embed.FS
	// The other sheets build on style.css. The scripts are one module, in which each has a block to itself.
	style  = joinAssets("assets/style.css", "%s") + joinAssets("assets/*.css", "%s", "assets/style.css")
	script = joinAssets("assets/*.js", "{\n%s}\n")

	templates = template.Must(template.ParseFS(assets, "assets/*.html"))
)

func joinAssets(pattern, format string, except ...string) string {
	paths, _ := fs.Glob(assets, pattern) // the patterns are sound, and the files are embedded
	var all strings.Builder
	for _, path := range paths {
		if text, _ := assets.ReadFile(path); !slices.Contains(except, path) {
			fmt.Fprintf(&all, format, text)
		}
	}
	return all.String()
}

type document struct {
	Live           bool
	Root           string // the way from a live page to the status page
	Still          bool   // it never refreshes
	Every          int    // the seconds between refreshes, if not the usual
	Sought         string // what the search box holds
	Tone           tone
	Verdict, Stamp string
	Heading        []clause // in place of the Verdict, which is still the title
	Files          string
	Input          Input
	Outages        fold[string]
	Warnings       []string
	Remarks        []string
	Cards          []card
	MoreCards      string
	Pending        pendingList
	Silences       silenceList
	Tabs           []tab
	Past           *pastBanner
	Time           *timeControl
	Sections       []section
	Policies       []policyRow
	Version, Hash  string
}

// LastResolved is for a status page with no card at its top.
func (d document) LastResolved() *card {
	if len(d.Cards) > 0 || len(d.Sections) == 0 || len(d.Sections[0].Resolved) == 0 {
		return nil
	}
	return &d.Sections[0].Resolved[0]
}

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
		doc.Stamp = first.UTC().Format("2 Jan 2006 15:04:05") + " to " + reportClock(first, last).format(last) + " UTC"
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
		doc.MoreCards = count(omitted, "more incident") + " did not fit in this report; replay's own output lists all."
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
		names = append(names, "and "+count(len(paths)-most, "more file"))
	}
	return strings.Join(names, ", ")
}

// unfold opens the first few cards, pages before notices.
func unfold(cards []card) {
	opened := 0
	for t := tonePage; t >= toneNotice; t-- {
		for i := range cards {
			if cards[i].Tone == t && !cards[i].Follows && opened < maxOpenCards {
				cards[i].Open = true
				opened++
			}
		}
	}
}

// Policy allows the document's own style and script, and nothing else.
func (d document) Policy() string {
	hash := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	policy := "default-src 'none'; base-uri 'none'; img-src data:; style-src " + hash(style)
	if d.Live {
		return policy + "; form-action 'self'; connect-src 'self'; script-src " + hash(script)
	}
	return policy + "; form-action 'none'"
}

func (document) Style() template.CSS { return template.CSS(style) } //nolint:gosec // embedded at build time
func (document) Script() template.JS { return template.JS(script) } //nolint:gosec // embedded at build time
