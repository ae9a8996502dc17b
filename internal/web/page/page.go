// Package page renders a board as HTML: the live pages, and a replay's
// report. Each is one document that fetches nothing from elsewhere.
package page

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io/fs"
	"slices"
	"strings"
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
