package page

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/loading"
	"github.com/keyheat/keyheat/internal/state/oncall"
	"github.com/keyheat/keyheat/internal/state/status"
)

const shownOutages = 3

// Live is what the live pages draw on. Each keeps itself up to date.
type Live struct {
	Board     *status.Board
	Sources   []status.Source // at least one, with their incidents annotated
	Policy    *policy.Policy
	Decisions *oncall.Decisions
	history.History
	Reload  policy.ReloadStatus
	Loading loading.States
	// TakesWrites says that this reader may acknowledge and silence.
	TakesWrites bool
	Now         time.Time
	Version     string
}

func (l Live) clock() phrase.Clock { return phrase.Clock{Now: l.Now} }

// document begins a page, which finds the status page at root.
func (l Live) document(root string) document {
	return document{Live: true, Root: root, Stamp: phrase.Date(l.Now), Version: l.Version, Hash: l.Reload.Hash}
}

// WriteLive writes the status page. It charts the chosen source, or else that of the first incident that fires.
func WriteLive(w io.Writer, live Live, asked Overview) error {
	doc := live.document("./")
	var firing []alert.Incident
	for _, s := range live.Sources {
		doc.Tabs = append(doc.Tabs, tabOf(s))
		if warning := wording.Warning(s, live.clock()); warning != "" {
			doc.Warnings = append(doc.Warnings, warning)
		}
		firing = append(firing, s.Firing()...)
	}
	doc.Warnings = append(doc.Warnings, live.policyWarnings()...)
	doc.Outages, doc.Remarks = live.outages(live.Sources...), live.missingFeatures()
	groups := live.firingGroups()
	doc.Cards, doc.MoreCards = live.topCards(groups, asked.Keep, doc.Root)
	unfold(doc.Cards)
	doc.Silences = live.silenceRows(live.Decisions.Silences(func(s *alert.Silence) bool { return !live.longEnded(*s) }), doc.Root)
	doc.Pending, doc.Policies = live.pendingNow(doc.Root), live.policyRows()

	worst := slices.MaxFunc(doc.Tabs, func(x, y tab) int { return int(x.Tone - y.Tone) })
	doc.Tone, doc.Verdict = worst.Tone, wording.Overview(firing, live.Sources)
	charted := live.firstSourceOf(asked.Source, firingSource(groups), asked.Shown, worst.Name)
	doc.Tabs[charted].Chosen = true
	source, zoom := live.Sources[charted], zoomFor(asked.Span, 0)
	s := live.presentSection(source, doc.Root)
	s.Timeline, doc.Time = live.presentTimeline(source, zoom, doc.Root), timeControlOf(source.Source, time.Time{}, zoom, zooms[0], zoom)
	for _, in := range source.Incidents {
		if in.State == alert.Resolved && !slices.Contains(asked.Keep, name(in.ID)) {
			s.Resolved = append(s.Resolved, live.card(in, source, doc.Root))
		}
	}
	doc.Sections = []section{s}
	return templates.ExecuteTemplate(w, "page.html", doc)
}

// firstSourceOf returns the index of the first that there is, or -1.
func (l Live) firstSourceOf(names ...string) int {
	for _, name := range names {
		if i := slices.IndexFunc(l.Sources, func(s status.Source) bool { return s.Source == name }); i >= 0 {
			return i
		}
	}
	return -1
}

// presentTimeline ends with the latest window, which after a restart may be known only to the roll-ups.
func (l Live) presentTimeline(source status.Source, z zoom, root string) *timeline {
	end := source.At
	if end.IsZero() {
		end = l.Loads.Through(source.Source, l.Now)
	}
	p := l.plotOf(source, axis{end.Add(-z.span), end}, z.step)
	p.beginWithRecord(end)
	return l.linkedTimeline(p, source.Source, z, root)
}

func (l Live) outages(sources ...status.Source) fold[string] {
	var lines []string
	for _, s := range sources {
		for _, node := range wording.Outages(s) {
			lines = append(lines, wording.Outage(s.Source, node, l.clock()))
		}
	}
	return foldAt(shownOutages, lines)
}

func (l Live) collects(source string) bool {
	s, err := l.Policy.Source(source)
	return err == nil && s.Collected()
}

func (l Live) policyWarnings() (warnings []string) {
	if l.Reload.Error != "" {
		problem, others, _ := strings.Cut(l.Reload.Error, "\n")
		if others != "" {
			problem += " (the log has more)"
		}
		warnings = append(warnings, fmt.Sprintf("The policy file is refused, so policy %s stays in force. %s", l.Reload.Hash, phrase.Line(problem)))
	}
	if len(l.Reload.NeedsRestart) > 0 {
		warnings = append(warnings, "These changes to the policy need a restart: "+phrase.Line(strings.Join(l.Reload.NeedsRestart, ", "))+".")
	}
	return warnings
}

func (l Live) missingFeatures() (remarks []string) {
	remark := func(what string, state *loading.State) {
		if err := state.Problem(); err != nil && !errors.Is(err, loading.ErrUnread) {
			remarks = append(remarks, what+" are not available: "+phrase.Line(err.Error()))
		}
	}
	remark("Silences and acknowledgements", l.Loading.Decisions)
	remark("Past incidents", l.Loading.Incidents)
	remark("Past top keys and loads", l.Loading.Loads)
	return remarks
}
