package page

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/postmortem"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/state/subject"
)

const (
	// Of the harm, and again of the load. An incident that has had more signals or culprits shows the chief ones.
	maxPlots = 2
	// The chart reaches this far beyond the incident for a mark, or half of the incident's length.
	markReach = time.Minute
)

// A course is the chart of one incident.
type course struct {
	Plots []coursePlot
	Lanes []markLane
	Ticks []tick
	// SeveralHarms calls for a note, or a gap in one would be taken for calm.
	SeveralHarms bool
}

// A coursePlot's area is drawn in a box of 1,000 by 100.
type coursePlot struct {
	ID, Class   string
	Label       []anchor
	Peak, Usual string
	Area        string
}

// A markLane has the events of one sort. Each sort has a shape as well as a colour.
type markLane struct {
	Class, Label, Shape string
	Names               string
	Marks               []mark
}

type mark struct {
	X                 part
	Row, Title, Shape string
	Earlier           bool // than the chart begins
}

var markLanes = []markLane{
	{Class: "changed", Label: "Changes", Shape: "M0 1l6 6-6 6-6-6z"},
	{Class: "handled", Label: "On call", Shape: "M-5 7a5 5 0 1 0 10 0 5 5 0 1 0-10 0"},
	{Class: "remedied", Label: "Remedies", Shape: "M-5 2h10v10h-10z"},
}

const arrowLeft = "M0 7l9-6v12z"

// courseOf is nil if there is no figure to draw.
func courseOf(r *postmortem.Record, events []eventRow, to linker) *course {
	readings := r.Story.Course.Readings
	if len(readings) == 0 {
		return nil
	}
	a := courseAxis(&r.Latest, readings, events)
	gravest, harms := r.Gravest(), harmPlots(readings, a)
	c := &course{Ticks: a.ticks(), Plots: slices.Concat(harms, loadPlots(readings, a, &gravest, to)), SeveralHarms: len(harms) > 1}
	if len(c.Plots) == 0 {
		return nil
	}
	for _, lane := range markLanes {
		if lane.addMarks(events, a); len(lane.Marks) > 0 {
			c.Lanes = append(c.Lanes, lane)
		}
	}
	return c
}

func courseAxis(in *alert.Incident, readings []status.Reading, events []eventRow) axis {
	end := slices.MaxFunc([]time.Time{in.At, readings[len(readings)-1].To}, time.Time.Compare)
	a, reach := axis{in.StartedAt, end}, max(end.Sub(in.StartedAt)/2, markReach)
	for _, e := range events {
		switch {
		case e.Incidental:
		case e.At.Before(a.from) && in.StartedAt.Sub(e.At) <= reach:
			a.from = e.At
		case e.At.After(a.to) && e.At.Sub(end) <= reach:
			a.to = e.At
		}
	}
	margin := max(a.to.Sub(a.from)/40, time.Second/10) // for a mark at either end
	return axis{a.from.Add(-margin), a.to.Add(margin)}
}

func (lane *markLane) addMarks(events []eventRow, a axis) {
	const shownNames = 2
	var names, incidental []string
	for _, e := range events {
		if e.Class != lane.Class || e.At.After(a.to) {
			continue
		}
		m := mark{X: a.x(e.At), Row: e.ID, Title: e.When + " " + string(e.Kind) + ": " + e.Name, Shape: lane.Shape, Earlier: e.At.Before(a.from)}
		if m.Earlier {
			m.Shape = arrowLeft
		}
		switch lane.Marks = append(lane.Marks, m); {
		case e.Incidental:
			incidental = append(incidental, e.Name)
		case !slices.Contains(names, e.Name):
			names = append(names, e.Name)
		}
	}
	if names = append(names, incidental...); len(names) > shownNames+1 {
		names = append(names[:shownNames], fmt.Sprint("and ", len(names)-shownNames, " more"))
	}
	lane.Names = strings.Join(names, ", ")
}

// harmPlots has the gravest signals, the gravest first.
func harmPlots(readings []status.Reading, a axis) (plots []coursePlot) {
	peaks := peaksBy(readings, func(r status.Reading) (string, float64) { return string(r.Signal), r.Harm })
	slices.SortStableFunc(peaks, func(x, y status.Reading) int {
		return alertinfo.CompareHarm(&alert.Harm{Signal: y.Signal}, &alert.Harm{Signal: x.Signal})
	})
	for _, peak := range peaks[:min(len(peaks), maxPlots)] {
		label, figure := signalWords(peak.Signal)
		p := coursePlot{ID: "harm-" + name(string(peak.Signal)), Class: "of-harm", Label: []anchor{{Text: label}}, Peak: figure(peak.Harm)}
		if peak.Usual > 0 {
			p.Usual = figure(peak.Usual)
		}
		p.Area = areaOf(readings, a, peak.Harm, func(r status.Reading) (float64, bool) { return r.Harm, r.Signal == peak.Signal })
		plots = append(plots, p)
	}
	return plots
}

func signalWords(signal alert.Signal) (label string, figure func(float64) string) {
	switch signal {
	case alert.SignalErrors:
		return "Requests that fail", phrase.Percent
	case alert.SignalThrottles:
		return "Requests that are throttled", phrase.Percent
	case alert.SignalLatency:
		return "Latency", phrase.Millis
	case alert.SignalCapacity:
		return "Capacity in use", phrase.Ratio
	case alert.SignalCPU:
		return "CPU", phrase.Percent
	case alert.SignalMisses:
		return "Cache misses", phrase.Unit("misses").Rate
	case alert.SignalLocks:
		return "Sessions that queue for a lock", phrase.Number
	}
	return name(string(signal)), phrase.Number
}

// loadPlots has the gravest update's culprit, and then the latest. A whole scope's load is shown only if nothing was ever blamed.
func loadPlots(readings []status.Reading, a axis, gravest *alert.Incident, to linker) (plots []coursePlot) {
	series := func(r status.Reading) (string, float64) {
		if r.Unit == "" {
			return "", 0
		}
		return r.Unit + " " + r.Of, r.Load
	}
	peaks := peaksBy(readings, series)
	if slices.ContainsFunc(peaks, func(r status.Reading) bool { return r.Of != "" }) {
		peaks = slices.DeleteFunc(peaks, func(r status.Reading) bool { return r.Of == "" })
	}
	chief, _ := series(status.ReadingOf(gravest, time.Time{}))
	rank := func(r status.Reading) int {
		if which, _ := series(r); which == chief {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(peaks, func(x, y status.Reading) int { return cmp.Or(rank(x)-rank(y), y.To.Compare(x.To)) })
	for _, peak := range peaks[:min(len(peaks), maxPlots)] {
		wanted, _ := series(peak)
		p := coursePlot{ID: rowID("load", wanted), Class: "of-load", Label: []anchor{{Text: "Load"}}, Peak: phrase.Unit(name(peak.Unit)).Rate(peak.Load)}
		if peak.Of != "" {
			p.Label = to.prose("Load of "+peak.Of, subject.NamedBy(gravest)...)
		}
		if peak.Unit == "time" {
			p.Peak = wording.Work(peak.Load)
		}
		p.Area = areaOf(readings, a, peak.Load, func(r status.Reading) (float64, bool) {
			which, load := series(r)
			return load, which == wanted
		})
		plots = append(plots, p)
	}
	return plots
}

// peaksBy returns the highest reading of each series that has a name and is ever above zero.
func peaksBy(readings []status.Reading, of func(status.Reading) (series string, value float64)) (peaks []status.Reading) {
	index := map[string]int{}
	for _, r := range readings {
		series, value := of(r)
		if series == "" || value <= 0 {
			continue
		}
		if i, found := index[series]; !found {
			index[series], peaks = len(peaks), append(peaks, r)
		} else if _, highest := of(peaks[i]); value > highest {
			peaks[i] = r
		}
	}
	return peaks
}

// areaOf draws the readings that show a figure, broken where none does.
func areaOf(readings []status.Reading, a axis, whole float64, figure func(status.Reading) (value float64, shown bool)) string {
	var treads []tread
	var covered, drawn time.Time
	for _, r := range readings {
		from := slices.MaxFunc([]time.Time{r.From, covered}, time.Time.Compare)
		covered = r.To
		if value, shown := figure(r); shown {
			treads, drawn = append(treads, tread{a.x(from), a.x(r.To), partOf(value, whole), from.Equal(drawn)}), r.To
		}
	}
	return stairs(treads, true)
}
