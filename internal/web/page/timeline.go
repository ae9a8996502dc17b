package page

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/state/subject"
)

const (
	maxLanes     = 5
	shownChanges = 4
	thinnestBar  = 0.005
	markerRoom   = 0.1 // a label's width, on a phone
)

// A timeline draws changes, incidents and load against one axis.
type timeline struct {
	Note           string
	Ticks          []tick
	Markers        []marker
	Lanes          [][]bar
	Charts         []chart
	Heatmap        []heatRow
	HeatmapPartial bool
	Declared       bool
	Stops          []stop
	Cursor         *extent // the step that the page shows
	CoolTop        string
	Changes        fold[changeRow]
}

type marker struct {
	X      part
	Number int // 0 when too close to its neighbour to be labelled
	Title  string
}

type bar struct {
	extent
	ID, Label, Link string
	Tone            tone
}

type changeRow struct {
	Number                  int
	When, Kind, Title, Link string
	Scope                   []anchor
}

// A stop leads from a part of the timeline to the overview at that time.
type stop struct {
	extent
	Link, Title string
}

func timelineOf(p plot, to linker, clock phrase.Clock) *timeline {
	if len(p.slots) == 0 {
		return nil
	}
	var top status.Heat
	for i, s := range p.slots {
		p.slots[i].extent, top = p.extent(s.start, s.End), top.Max(s.Hottest)
	}
	p.slots[0].joined = false
	scale := heatScaleOf(p.declared, top)
	t := &timeline{
		Note:  fmt.Sprintf("%s, showing the peak of every %s", phrase.Duration(p.to.Sub(p.from)), phrase.Duration(p.step)),
		Ticks: p.ticks(), Lanes: lanesOf(p.incidents, p.axis, to.root), Charts: chartsOf(p, scale),
		Declared: p.declared, CoolTop: scale.words(scale.whole()),
	}
	if p.uneven {
		t.Note += " or less"
	}
	t.Heatmap, t.HeatmapPartial = heatmapOf(p.slots, scale, to, clock)
	t.addChanges(p.changes, p.axis, to, clock)
	return t
}

// linkedTimeline leads from each of its slots to that time.
func (l Live) linkedTimeline(p plot, source string, z zoom, root string) *timeline {
	const overlap = 0.0003 // or rounding would leave gaps between stops, where a click does nothing
	t := timelineOf(p, linker{root, source}, l.clock())
	for _, s := range p.slots {
		at := p.momentIn(s)
		t.Stops = append(t.Stops, stop{extent{s.X, s.Width + overlap}, z.link(source, at), l.clock().Format(at) + ": up to " + figuresOf(s)})
	}
	return t
}

// momentIn returns a slot's end, unless an incident ended within it, which is then what the reader is after.
func (p plot) momentIn(s slot) time.Time {
	for _, in := range p.incidents {
		if in.State == alert.Resolved && in.EndedAt.After(s.start) && in.EndedAt.Before(s.End) {
			return in.EndedAt
		}
	}
	return slices.MinFunc([]time.Time{s.End, p.to}, time.Time.Compare)
}

// mark shows where the page's figures are from or, if there are none, the time that was asked for.
func (t *timeline) mark(a axis, at time.Time, m history.Moment) {
	t.Cursor = new(a.extent(cmp.Or(m.From, at), cmp.Or(m.To, at)).widened())
}

func (e extent) widened() extent { return extent{min(e.X, 1-thinnestBar), max(e.Width, thinnestBar)} }

// addChanges numbers the changes from the oldest, and lists them from the newest.
func (t *timeline) addChanges(changes []correlate.Change, a axis, to linker, clock phrase.Clock) {
	var rows []changeRow
	labelled := part(2)
	for i, c := range changes {
		row := changeRow{When: clock.Format(c.At), Kind: kindOf(c.Kind, c.Title), Title: name(c.Title), Link: link(c.URL), Scope: scopeOf(c, to, clock)}
		if a.holds(c.At) {
			m := marker{X: a.x(c.At), Title: row.When + " " + row.Kind + " " + row.Title}
			if row.Number = len(changes) - i; labelled-m.X >= markerRoom {
				m.Number, labelled = row.Number, m.X
			}
			t.Markers = append(t.Markers, m)
		}
		rows = append(rows, row)
	}
	t.Changes = foldAt(shownChanges, rows)
}

func scopeOf(c correlate.Change, to linker, clock phrase.Clock) []anchor {
	var parts []string
	named := []subject.Subject{subject.Group(status.OfTenant, c.Tenant)}
	if len(c.Keys) > 0 {
		parts = append(parts, "keys "+name(strings.Join(c.Keys, ", ")))
	}
	for _, key := range c.Keys {
		if !strings.Contains(key, "*") { // a pattern has no page
			named = append(named, subject.Key(key, ""))
		}
	}
	if c.Tenant != "" {
		parts = append(parts, "tenant "+name(c.Tenant))
	}
	if !c.EndsAt.IsZero() {
		parts = append(parts, "until "+clock.Format(c.EndsAt))
	}
	if len(parts) == 0 {
		return nil
	}
	return to.prose(strings.Join(parts, " · "), named...)
}

// lanesOf puts each incident in the first lane that is free, or else the last. With no root, a bar leads to a card on the same page.
func lanesOf(incidents []alert.Incident, a axis, root string) [][]bar {
	var lanes [][]bar
	for _, in := range slices.SortedStableFunc(slices.Values(incidents), func(x, y alert.Incident) int { return x.StartedAt.Compare(y.StartedAt) }) {
		end := alertinfo.LastedUntil(&in, a.to)
		if end.Before(a.from) || in.StartedAt.After(a.to) {
			continue
		}
		verdict := headlineOf(in)[0]
		b := bar{a.extent(in.StartedAt, end).widened(), name(in.ID), verdict.Words + verdict.Name, "#incident-" + name(in.ID), toneOf(in)}
		if root != "" {
			b.Link = incidentLink(root, in.ID)
		}
		free := slices.IndexFunc(lanes, func(lane []bar) bool { return lane[len(lane)-1].end() < b.X })
		if free < 0 {
			if len(lanes) < maxLanes {
				lanes = append(lanes, nil)
			}
			free = len(lanes) - 1
		}
		lanes[free] = append(lanes[free], b)
	}
	return lanes
}
