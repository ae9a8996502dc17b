package page

import (
	"net/url"
	"slices"
	"time"

	"github.com/keyheat/keyheat/internal/state/history"
)

// An Overview is what a reader asks of the status page. Any of it may be empty.
type Overview struct {
	Source string
	At     time.Time
	Span   time.Duration // of the timeline

	// A page that is left open sends these.
	Shown string   // the source that it charts, which gives way only to one that fires
	Keep  []string // the ids of the cards that are being read
}

// A zoom is a length of the timeline, with the roll-ups' step that suits it.
type zoom struct {
	parameter, label string
	span, step       time.Duration
}

var zooms = []zoom{
	{"", "16 min", 16 * time.Minute, 10 * time.Second},
	{"2h", "2 hours", 2 * time.Hour, time.Minute},
	{"1d", "1 day", 24 * time.Hour, 15 * time.Minute},
	{"7d", "1 week", 7 * 24 * time.Hour, 6 * time.Hour},
}

// zoomFor returns the closest that shows a span, and has no finer steps than one.
func zoomFor(span, step time.Duration) zoom {
	if i := slices.IndexFunc(zooms, func(z zoom) bool { return z.span >= span && z.step >= step }); i >= 0 {
		return zooms[i]
	}
	return zooms[len(zooms)-1]
}

// around has a time in its middle, unless that would reach into the future.
func (z zoom) around(at, now time.Time) axis {
	end := slices.MinFunc([]time.Time{at.Add(z.span / 2), now}, time.Time.Compare)
	return axis{end.Add(-z.span), end}
}

// link leads to a source's overview at a time or, if that is zero, now.
func (z zoom) link(source string, at time.Time) string {
	link := "./?source=" + url.QueryEscape(source)
	if !at.IsZero() {
		link += "&at=" + at.UTC().Format(time.RFC3339)
	}
	if z.parameter != "" {
		link += "&span=" + z.parameter
	}
	return link
}

// A timeControl moves the overview through the history.
type timeControl struct {
	Source, Span   string
	At, Typed      string // in RFC 3339, and as someone would type it; empty for now
	Earlier, Later string
	Zooms          []choice
}

// timeControlOf offers the zooms from the closest that the history still has.
func timeControlOf(source string, at time.Time, asked, closest, shown zoom) *timeControl {
	c := &timeControl{Source: source, Span: asked.parameter}
	if !at.IsZero() {
		c.At, c.Typed = at.UTC().Format(time.RFC3339), at.UTC().Format(time.DateTime)
	}
	for _, z := range zooms[slices.Index(zooms, closest):] {
		c.Zooms = append(c.Zooms, choice{anchor{z.label, z.link(source, at) + "#when"}, z == shown})
	}
	return c
}

// offerSteps leads to the steps on each side of the one shown.
func (c *timeControl) offerSteps(m history.Moment, asked, shown zoom, now time.Time) {
	earlier := m.From
	if m.From.Equal(m.To) { // one window, which no step holds yet
		earlier = earlier.Add(-2 * shown.step)
	}
	c.Earlier = asked.link(c.Source, earlier) + "#when"
	if later := m.To.Add(shown.step); later.Before(now) {
		c.Later = asked.link(c.Source, later) + "#when"
	}
}
