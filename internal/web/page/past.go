package page

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/status"
)

// Little changes on such a page but its word of what is firing now.
const pastRefreshSeconds = 10

// Past is the status page as of an earlier time.
type Past struct {
	// OnRecord is false if the history has nothing of that time. The page then says so.
	OnRecord bool
	doc      document
}

// A pastBanner keeps a reader from taking the past for the present.
type pastBanner struct {
	When, Age, Now string
	Firing         string // now
	Tone           tone
}

// Write writes the page.
func (p Past) Write(w io.Writer) error { return templates.ExecuteTemplate(w, "page.html", p.doc) }

// PastOf charts the chosen source, or else that of the first incident that was firing.
func PastOf(live Live, asked Overview) Past {
	doc, when := live.document("./"), live.clock().Format(asked.At)
	firing := live.firingAt(asked.At)
	for _, in := range firing[:min(len(firing), maxLiveCards)] {
		doc.Cards = append(doc.Cards, live.pastCard(in, doc.Root))
	}
	if more := len(firing) - len(doc.Cards); more > 0 {
		doc.MoreCards = phrase.Count(more, "more incident") + " not shown."
	}
	for _, s := range live.Sources {
		doc.Tabs = append(doc.Tabs, live.tabAt(s, firing, asked))
	}
	charted := live.firstSourceOf(asked.Source)
	if charted < 0 && len(firing) > 0 {
		charted = live.firstSourceOf(firing[0].Source)
	}
	if charted < 0 {
		charted = max(slices.IndexFunc(doc.Tabs, func(t tab) bool { return t.Tone == toneCalm }), 0)
	}
	doc.Tabs[charted].Chosen = true
	source := live.Sources[charted]
	s, control, known := live.pastSection(source, asked, doc.Root)
	doc.Sections, doc.Time, doc.Pending = []section{s}, control, live.pendingAt(asked.At, doc.Root)
	doc.Past, doc.Every = live.pastBanner(source.Source, asked.At), pastRefreshSeconds

	switch {
	case len(firing) > 0:
		doc.Tone, doc.Verdict = toneOf(firing[0]), wording.Tally(firing)+" at "+when
	case known:
		doc.Tone, doc.Verdict = toneResolved, "Nothing was firing at "+when
	default:
		doc.Tone, doc.Verdict = toneUnknown, "Nothing is on record at "+when
	}
	if !known {
		doc.Warnings = []string{fmt.Sprintf("No load is on record for %s at %s. It had no traffic or was not watched, or that is over 7 days ago.", source.Source, when)}
	}
	return Past{known || len(firing) > 0, doc}
}

func (l Live) pastBanner(source string, at time.Time) *pastBanner {
	b := &pastBanner{When: l.clock().Format(at), Age: phrase.Duration(l.Now.Sub(at)), Now: "./?shown=" + url.QueryEscape(source)}
	var firing []alert.Incident
	for _, s := range l.Sources {
		firing = append(firing, s.Firing()...)
	}
	for _, in := range firing {
		b.Tone = max(b.Tone, toneOf(in))
	}
	b.Firing = wording.Tally(firing)
	return b
}

// firingAt returns the incidents of a time as they then stood: pages first, and the older first.
func (l Live) firingAt(at time.Time) (firing []alert.Incident) {
	found, _ := l.Incidents.Find(history.Query{Since: at, Until: at}, l.Now)
	for _, latest := range found {
		updates := l.Incidents.Updates(latest.ID, l.Now)
		if len(updates) > 0 && updates[0].Seq > 1 {
			story := l.Stories.Of(latest.ID, nil)
			updates = append(story.UpdatesBefore(updates[0].Seq), updates...)
		}
		if in, wasFiring := asOf(updates, at); wasFiring {
			firing = append(firing, in)
		}
	}
	slices.SortStableFunc(firing, func(x, y alert.Incident) int {
		return cmp.Or(int(toneOf(y)-toneOf(x)), x.StartedAt.Compare(y.StartedAt))
	})
	return firing
}

// asOf returns the update that best shows an incident at a time since its start, unless it was calm then.
func asOf(updates []alert.Incident, at time.Time) (then alert.Incident, wasFiring bool) {
	for i, update := range updates {
		switch opened := alertinfo.LastOpened(&update); {
		case i == 0 || opened.After(alertinfo.LastOpened(&then)) && !opened.After(at):
			then = update // its first word comes some seconds after its start
		case opened.After(at):
			return then, wasFiring
		case update.State == alert.Firing && !update.At.After(at):
			then = update
		}
		wasFiring = update.State == alert.Firing || !at.After(alertinfo.Ended(&update))
	}
	return then, wasFiring
}

// pastCard starts folded, so that the timeline stays in sight as the reader moves along it.
func (l Live) pastCard(in alert.Incident, root string) card {
	c := l.card(in, status.Source{State: status.Stale}, root) // so that it takes no figure from the present
	c.Tone, c.Badge, c.Steps, c.Page.Text = toneOf(in), cardOf(in, l.clock(), linker{}).Badge, inHindsight(c.Steps), "What happened"
	c.Over, c.When = true, "since "+l.clock().Format(in.StartedAt)+", and has not resolved"
	if kept := l.Incidents.Updates(in.ID, l.Now); len(kept) > 0 && in.Seq < kept[0].Seq {
		c.Caveats = append(c.Caveats, "shown at its gravest")
	}
	if latest, _ := l.Incidents.Latest(in.ID, l.Now); latest.State == alert.Resolved {
		c.When = wording.Period(&latest, l.clock())
	}
	return c
}

func (l Live) tabAt(s status.Source, firing []alert.Incident, asked Overview) tab {
	t := tab{Name: s.Source, Link: zoomFor(asked.Span, 0).link(s.Source, asked.At) + "#sources"}
	own := slices.DeleteFunc(slices.Clone(firing), func(in alert.Incident) bool { return in.Source != s.Source })
	if len(own) > 0 {
		t.Tone, t.Note = toneOf(own[0]), wording.Tally(own)
	} else if _, known := l.Loads.MomentOf(s, asked.At, 0, l.Now); !known {
		t.Tone, t.Note = toneUnknown, "no record"
	}
	return t
}

// pastSection gives the figures of the step that holds the time, on a timeline around it.
func (l Live) pastSection(source status.Source, asked Overview, root string) (s section, control *timeControl, known bool) {
	wanted, closest := zoomFor(asked.Span, 0), l.closestZoom(source, asked.At)
	shown := zoomFor(asked.Span, closest.step)
	moment, known := l.Loads.MomentOf(source, asked.At, shown.step, l.Now)
	control = timeControlOf(source.Source, asked.At, wanted, closest, shown)

	p := l.plotOf(source, shown.around(asked.At, l.Now), shown.step)
	p.beginWithRecord(asked.At)
	p.changes = slices.DeleteFunc(slices.Clone(p.changes), func(c correlate.Change) bool { return !p.holds(c.At) })
	if s.Source = source.Source; known {
		s = l.momentSection(moment, p.incidents, root)
		control.offerSteps(moment, wanted, shown, l.Now)
	}
	if s.Timeline = l.linkedTimeline(p, source.Source, wanted, root); s.Timeline != nil {
		s.Timeline.mark(p.axis, asked.At, moment)
	}
	return s, control, known
}

// closestZoom goes by the finest step on record. For a time with none, it takes in the nearest that have one.
func (l Live) closestZoom(source status.Source, at time.Time) zoom {
	if finest, known := l.Loads.MomentOf(source, at, 0, l.Now); known {
		return zoomFor(0, finest.To.Sub(finest.From))
	}
	for _, z := range zooms {
		a := z.around(at, l.Now)
		for r := range l.Loads.Between(source.Source, a.from, a.to, z.step, l.Now) {
			if a.holds(r.First) || a.holds(r.Peak.At) {
				return z
			}
		}
	}
	return zooms[0]
}

func (l Live) pendingAt(at time.Time, root string) (list pendingList) {
	for _, source := range l.Sources {
		ended, omitted := l.Harm.Near(source.Source, at, 0, maxPending, l.Now)
		list.add(source.Source, ended, false, at, root, l.clock())
		lasting := slices.DeleteFunc(slices.Clone(source.Spells), func(s decision.Spell) bool {
			stored := slices.ContainsFunc(ended, func(other decision.Spell) bool { return history.SameSpell(s, other) })
			return stored || s.Began.After(at) || source.State == status.Stale
		})
		list.add(source.Source, lasting, true, at, root, l.clock())
		list.Omitted += omitted
	}
	return list
}
