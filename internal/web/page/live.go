package page

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/grouping"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/loading"
	"github.com/keyheat/keyheat/internal/state/oncall"
	"github.com/keyheat/keyheat/internal/state/status"
)

const maxLiveCards, shownOutages = 50, 3

// Live is what the live pages draw on. Each keeps itself up to date.
type Live struct {
	Board     *status.Board
	Sources   []status.Source // at least one, with their incidents annotated
	Policy    *policy.Policy
	Decisions *oncall.Decisions
	Loads     *history.Loads
	Incidents *history.Incidents
	Harm      *history.Harm
	Reload    policy.ReloadStatus
	Loading   loading.States
	// TakesWrites says that this reader may acknowledge and silence.
	TakesWrites bool
	Now         time.Time
	Version     string
}

func (l Live) clock() clock { return clock{l.Now} }

// document begins a page, which finds the status page at root.
func (l Live) document(root string) document {
	return document{Live: true, Root: root, Stamp: l.Now.UTC().Format("2 Jan 15:04:05 MST"), Version: l.Version, Hash: l.Reload.Hash}
}

// WriteLive writes the status page. It charts the chosen source, or else the one in the worst
// state. The incidents to keep stay among the firing ones once they resolve, since someone is reading them.
func WriteLive(w io.Writer, live Live, chosen string, keep []string) error {
	doc := live.document("./")
	var firing []alert.Incident
	for _, s := range live.Sources {
		doc.Tabs = append(doc.Tabs, tabOf(s))
		if warning := wording.Warning(s, live.clock().words()); warning != "" {
			doc.Warnings = append(doc.Warnings, warning)
		}
		firing = append(firing, s.Firing()...)
	}
	doc.Warnings = append(doc.Warnings, live.policyWarnings()...)
	doc.Outages, doc.Remarks = live.outages(live.Sources...), live.missingFeatures()
	doc.Cards = live.topCards(keep)
	if more := len(doc.Cards) - maxLiveCards; more > 0 {
		doc.Cards, doc.MoreCards = doc.Cards[:maxLiveCards], fmt.Sprintf("%s not shown; /api/v1/incidents lists all.", count(more, "more incident"))
	}
	unfold(doc.Cards)
	doc.Silences = live.silenceRows(live.Decisions.Silences(func(s *alert.Silence) bool { return oncall.Active(s, live.Now) }))
	doc.Pending, doc.Policies = live.pendingRows(), live.policyRows()

	worst := slices.MaxFunc(doc.Tabs, func(x, y tab) int { return int(x.Tone - y.Tone) })
	doc.Tone, doc.Verdict = worst.Tone, wording.Overview(firing, live.Sources)
	charted := slices.IndexFunc(live.Sources, func(s status.Source) bool { return s.Source == chosen })
	if charted < 0 {
		charted = slices.Index(doc.Tabs, worst)
	}
	doc.Tabs[charted].Chosen = true
	source := live.Sources[charted]
	s := liveSection(source, live.Board.View(source.Source), live.collects(source.Source), live.clock())
	for _, in := range source.Incidents {
		if in.State == alert.Resolved && !slices.Contains(keep, name(in.ID)) {
			s.Resolved = append(s.Resolved, live.card(in, source, doc.Root))
		}
	}
	doc.Sections = []section{s}
	return templates.ExecuteTemplate(w, "page.html", doc)
}

func (l Live) outages(sources ...status.Source) fold[string] {
	var lines []string
	for _, s := range sources {
		for _, node := range wording.Outages(s) {
			lines = append(lines, wording.Outage(s.Source, node, l.clock().words()))
		}
	}
	return foldAt(shownOutages, lines)
}

func (l Live) collects(source string) bool {
	s, err := l.Policy.Source(source)
	return err == nil && s.Collected()
}

// topCards puts pages first, and the older first. Those that share a page follow its lead. An incident's end does not change its place.
func (l Live) topCards(keep []string) (cards []card) {
	var firing []*alert.Incident
	var groups [][]card
	for _, s := range l.Sources {
		for _, in := range s.Incidents {
			if in.State == alert.Firing && s.State != status.Stale {
				firing = append(firing, &in)
			} else if in.State == alert.Firing || slices.Contains(keep, name(in.ID)) {
				groups = append(groups, []card{l.card(in, s, "./")})
			}
		}
	}
	for _, group := range grouping.Pages(l.Policy, firing) {
		groups = append(groups, l.groupCards(group))
	}
	began := func(group []card) time.Time {
		return slices.MinFunc(group, func(x, y card) int { return x.startedAt.Compare(y.startedAt) }).startedAt
	}
	slices.SortStableFunc(groups, func(x, y []card) int { return cmp.Or(int(y[0].urgency-x[0].urgency), began(x).Compare(began(y))) })
	return slices.Concat(groups...)
}

func (l Live) groupCards(group grouping.Group) (cards []card) {
	for i, in := range group {
		c := l.card(*in, l.sourceOf(in), "./")
		if c.Follows = i > 0; c.Follows {
			c.Caveats = append(c.Caveats, "in the page above")
		}
		cards = append(cards, c)
	}
	return cards
}

// WriteNoSource writes the page for a source that there is not.
func WriteNoSource(w io.Writer, live Live, asked string) error {
	doc := live.document("./")
	doc.Tone, doc.Verdict = toneUnknown, "There is no source named "+name(asked)
	for _, s := range live.Sources {
		doc.Tabs = append(doc.Tabs, tabOf(s))
	}
	return templates.ExecuteTemplate(w, "missing.html", doc)
}

func (l Live) policyWarnings() (warnings []string) {
	if l.Reload.Error != "" {
		problem, others, _ := strings.Cut(l.Reload.Error, "\n")
		if others != "" {
			problem += " (the log has more)"
		}
		warnings = append(warnings, fmt.Sprintf("The policy file is refused, so policy %s stays in force. %s", l.Reload.Hash, line(problem)))
	}
	if len(l.Reload.NeedsRestart) > 0 {
		warnings = append(warnings, "These changes to the policy need a restart: "+line(strings.Join(l.Reload.NeedsRestart, ", "))+".")
	}
	return warnings
}

func (l Live) missingFeatures() (remarks []string) {
	remark := func(what string, state *loading.State) {
		if err := state.Problem(); err != nil && !errors.Is(err, loading.ErrUnread) {
			remarks = append(remarks, what+" are not available: "+line(err.Error()))
		}
	}
	remark("Silences and acknowledgements", l.Loading.Decisions)
	remark("Past incidents", l.Loading.Incidents)
	remark("Past top keys and loads", l.Loading.Loads)
	return remarks
}
