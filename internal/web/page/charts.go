package page

import "github.com/keyheat/keyheat/internal/base/phrase"

// leastFailedScale keeps a stray failure from filling its chart.
const leastFailedScale = 0.05

// A chart's paths are drawn in a box of 1,000 by 100.
type chart struct {
	Kind           string // a CSS class
	Label, Top     string
	Area, Line     string
	LineLabel      string
	Capacity, Tall bool
	CapacityY      part
}

// chartsOf puts first what requests suffered, and then the load.
func chartsOf(p plot, scale heatScale) (charts []chart) {
	var peak slot
	for _, s := range p.slots {
		peak.Requests, peak.Vitals = max(peak.Requests, s.Requests), peak.Max(s.Vitals)
	}
	area := func(kind, label, top string, whole float64, value func(slot) float64) chart {
		return chart{Kind: kind, Label: label, Top: top, Area: path(p.slots, whole, true, value)}
	}
	if top := slowest(peak); top > 0 {
		c := area("latency", "Latency", "peak "+phrase.Millis(top), top, slowest)
		if p.collected {
			c.Label = "Probes' latency"
		}
		if peak.SlowestP99MS > 0 {
			c.Label += " p99"
		}
		if peak.SlowestP99MS > 0 && peak.LatencyMS > 0 {
			c.LineLabel, c.Line = "mean", path(p.slots, top, false, func(s slot) float64 { return s.LatencyMS })
		}
		charts = append(charts, c)
	}
	failures := chart{Kind: "empty", Label: "Failures", Top: "none seen"}
	if peak.FailedShare > 0 {
		failures = area("failures", "Failures", "peak "+phrase.Percent(peak.FailedShare), max(peak.FailedShare, leastFailedScale), func(s slot) float64 { return s.FailedShare })
	}
	charts = append(charts, failures, area("requests", "Requests", "peak "+phrase.Number(peak.Requests)+"/s", peak.Requests, func(s slot) float64 { return s.Requests }))
	if peak.MissRatio > 0 {
		charts = append(charts, area("misses", "Miss ratio", "peak "+phrase.Percent(peak.MissRatio), 1, func(s slot) float64 { return s.MissRatio }))
	}
	if top, whole := scale.value(scale.top), scale.whole(); top > 0 {
		c := area("hottest", "Hottest partition", "peak "+scale.words(top), whole, func(s slot) float64 { return scale.value(s.Hottest) })
		c.LineLabel, c.Line = "average", path(p.slots, whole, false, func(s slot) float64 { return scale.value(s.Mean) })
		c.Tall, c.Capacity, c.CapacityY = true, scale.by == byCapacity, 1-partOf(1, whole)
		charts = append(charts, c)
	}
	return charts
}

// slowest is the mean where the log gives no p99.
func slowest(s slot) float64 { return max(s.SlowestP99MS, s.LatencyMS) }

// figuresOf words a slot's values.
func figuresOf(s slot) string {
	figures := phrase.Number(s.Requests) + " requests/s"
	if ms := slowest(s); ms > 0 {
		figures += ", " + phrase.Millis(ms)
	}
	if s.FailedShare > 0 {
		figures += ", " + phrase.Percent(s.FailedShare) + " failed"
	}
	return figures
}

// path draws a value of each slot, broken where nothing was seen.
func path(slots []slot, whole float64, area bool, value func(slot) float64) string {
	var treads []tread
	for _, s := range slots {
		treads = append(treads, tread{s.X, s.end(), partOf(value(s), whole), s.joined})
	}
	return stairs(treads, area)
}
