package page

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/subject"
)

// A capacity further above a peak than this would flatten its chart.
const mostCapacityOverPeak = 2

// An overTime is a subject's load over time: in the last hour and, if the record is longer, in all of it.
type overTime struct {
	Measures []choice
	Charts   []loadChart

	by        measure.Measure
	listed    bool   // at some time, in some measure
	partition string // of a key, when it was last listed
}

// A loadChart's paths are drawn in a box of 1,000 by 100.
type loadChart struct {
	ID, Title, Note string
	Peak            anchor // leads to the overview at that time
	Never           string // in place of the drawing
	Top             string
	Listed, AtMost  string
	Capacity        string
	CapacityY       part
	Incidents       []incidentBar
	Ticks           []tick
}

type incidentBar struct {
	extent
	Tone        tone
	Link, Label string
}

func (l Live) overTimeOf(q Inquiry, incidents []alert.Incident, capacity measure.Rates, to linker) (c overTime) {
	if !q.Ranked() {
		return c
	}
	hourAgo := l.Now.Add(-time.Hour)
	starts := []time.Time{cmp.Or(q.Since, hourAgo)}
	if steps := l.Loads.Steps(q.Source.Source, time.Time{}, l.Now); q.Since.IsZero() && len(steps) > 0 && steps[0].To.Before(hourAgo) {
		starts = append(starts, time.Time{})
	}
	var spans [][]history.Point
	for _, since := range starts {
		spans = append(spans, l.Loads.Follow(q.Source.Source, q.Subject, l.windowOf(q.Source.Source), since, l.Now))
	}
	measures := c.survey(slices.Concat(spans...))
	c.by = measureFor(q, incidents, measures)
	for _, m := range measure.All {
		if slices.Contains(measures, m) || m == c.by || m == measure.Requests {
			c.Measures = append(c.Measures, choice{anchor{m.String(), to.to(q.Subject) + "&by=" + m.String() + sinceIn(q) + "#over-time"}, m == c.by})
		}
	}
	for i, points := range spans {
		a := axis{starts[i], l.Now}
		if len(points) > 0 && points[0].From.After(a.from) {
			a.from = points[0].From
		}
		chart := l.chartOf(points, a, c.by, capacity[c.by], to.source)
		chart.ID, chart.Incidents = fmt.Sprint("chart-", i), l.barsOf(incidents, a, to.root)
		c.Charts = append(c.Charts, chart)
	}
	return c
}

func sinceIn(q Inquiry) string {
	if q.Since.IsZero() {
		return ""
	}
	return "&since=" + q.Since.UTC().Format(time.RFC3339)
}

// survey returns the measures in which the subject was ever listed with some load.
func (c *overTime) survey(points []history.Point) (measures []measure.Measure) {
	var last time.Time
	for _, m := range measure.All {
		for _, p := range points {
			rate := p.Rates[m]
			if rate.Low > 0 && !slices.Contains(measures, m) {
				measures, c.listed = append(measures, m), true
			}
			if rate.Partition != "" && p.To.After(last) {
				c.partition, last = rate.Partition, p.To
			}
		}
	}
	return measures
}

// measureFor prefers the measure in which the subject last did harm.
func measureFor(q Inquiry, incidents []alert.Incident, listed []measure.Measure) measure.Measure {
	if q.By != nil {
		return *q.By
	}
	for _, in := range incidents {
		if m, err := measure.Parse(in.Measure); err == nil && slices.Contains(listed, m) {
			return m
		}
	}
	return append(listed, measure.Requests)[0]
}

func (l Live) chartOf(points []history.Point, a axis, by measure.Measure, capacity float64, source string) loadChart {
	c, unit := loadChart{Title: "The last " + roughly(a.to.Sub(a.from)), Ticks: a.ticks()}, phrase.Unit(by.String())
	if len(points) == 0 {
		c.Never = "No load is on record for this time."
		return c
	}
	highest := func(value func(subject.Rate) float64) history.Point {
		return slices.MaxFunc(points, func(x, y history.Point) int { return cmp.Compare(value(x.Rates[by]), value(y.Rates[by])) })
	}
	low, high := func(r subject.Rate) float64 { return r.Low }, func(r subject.Rate) float64 { return r.High }
	peak := highest(low)
	whole := peak.Rates[by].Low
	if whole == 0 {
		c.Never = neverListed(points, by, highest(high).Rates[by].High)
		return c
	}
	c.Note = "peak " + unit.Range(whole, peak.Rates[by].High)
	c.Peak = anchor{l.clock().Format(peak.From), pastLink(source, peak.From, peak.To)}
	if 0 < capacity && capacity < mostCapacityOverPeak*whole {
		whole = max(whole, capacity)
		c.Capacity, c.CapacityY = unit.Rate(capacity), 1-partOf(capacity, whole)
	}
	c.Top = unit.Amount(whole)
	c.Listed = stepsPath(points, a, whole, func(p history.Point) (float64, bool) { return p.Rates[by].Low, p.Rates[by].Listed })
	c.AtMost = stepsPath(points, a, whole, func(p history.Point) (float64, bool) {
		return p.Rates[by].High, !p.Rates[by].Listed && p.Rates[by].High > 0
	})
	return c
}

// pastLink leads to the overview of a step, at a zoom that holds the whole of it.
func pastLink(source string, from, to time.Time) string {
	return zoomFor(0, to.Sub(from)).link(source, to)
}

// roughly keeps a week that lacks its first minutes from being called 6 days.
func roughly(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= 2*day:
		d = d.Round(day)
	case d >= 2*time.Hour:
		d = d.Round(time.Hour)
	case d >= 2*time.Minute:
		d = d.Round(time.Minute)
	}
	return phrase.Duration(d)
}

func neverListed(points []history.Point, by measure.Measure, most float64) string {
	switch {
	case slices.ContainsFunc(points, func(p history.Point) bool { return p.Rates[by].Known }) && most == 0:
		return "It had none."
	case most == 0:
		return "Its load by " + by.String() + " is not on record."
	}
	return "It was never among the heaviest by " + by.String() + ", so it had at most " + phrase.Unit(by.String()).Rate(most) + "."
}

// stepsPath draws an area, broken where there is no value or no record.
func stepsPath(points []history.Point, a axis, whole float64, value func(history.Point) (float64, bool)) string {
	var treads []tread
	lastDrawn := false
	for i, p := range points {
		v, drawn := value(p)
		if drawn {
			treads = append(treads, tread{a.x(p.From), a.x(p.To), partOf(v, whole), lastDrawn && p.From.Sub(points[i-1].To) <= liveSkip})
		}
		lastDrawn = drawn
	}
	return stairs(treads, true)
}

func (l Live) barsOf(incidents []alert.Incident, a axis, root string) (bars []incidentBar) {
	for _, in := range incidents {
		end := alertinfo.LastedUntil(&in, a.to)
		if end.Before(a.from) {
			continue
		}
		b := incidentBar{a.extent(in.StartedAt, end), toneOf(in), incidentLink(root, in.ID), "Incident " + name(in.ID) + ", from " + l.clock().Format(in.StartedAt)}
		b.X, b.Width = min(b.X, 1-2*thinnestBar), max(b.Width, 2*thinnestBar)
		bars = append(bars, b)
	}
	return bars
}
