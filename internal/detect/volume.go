package detect

import (
	"math"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/reason"
	"github.com/keyheat/keyheat/internal/detect/incident"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

const (
	// The usual traffic is the median of the last so many windows.
	usualWindows, leastUsualWindows = 30, 5
	// Shares of the usual traffic.
	fullShare, shortShare, thinShare = 0.9, 0.8, 0.1
	// A shortfall must be this many standard errors, over the windows of about this long.
	shortfallErrors, shortfallSpan = 4, 10 * time.Second
	// Thin traffic that is too little to judge by is taken for the usual only after this long.
	longestThin = 24 * time.Hour
)

// volume compares each window's traffic with that of the windows before it. A sender
// that is away leaves no other trace: its Kafka partitions look idle, or go on with the others' records.
type volume struct {
	Recent []traffic `json:"recent"`
	// Counted follows the windows as the Kafka partitions pass them, and Closed as they close, with what has come since.
	Counted shortfall       `json:"counted"`
	Closed  shortfall       `json:"closed"`
	Wait    wait            `json:"wait,omitzero"`
	Notice  *alert.Incident `json:"notice,omitempty"`
}

// A shortfall is a run of windows with less traffic than is usual.
type shortfall struct {
	End  int64   `json:"end"` // of the latest window, or 0
	Owed float64 `json:"owed"`
	Got  float64 `json:"got"`

	Full  bool `json:"full,omitempty"`
	Short bool `json:"short,omitempty"`
	Thin  bool `json:"thin,omitempty"`
	// ThinFor is how long it has been thin, with no incident's cause in sight.
	ThinFor time.Duration `json:"thin_for,omitempty"`
}

func (v *volume) counted(start int64) bool { return v.Counted.End != 0 && start < v.Counted.End }

// usual returns the median of one part of the recent traffic, and the level below which it is unusually low.
func (v *volume) usual(part func(traffic) float64) (median, low float64) {
	if len(v.Recent) < leastUsualWindows {
		return 0, 0
	}
	sorted := make([]float64, len(v.Recent))
	for i, t := range v.Recent {
		sorted[i] = part(t)
	}
	slices.Sort(sorted)
	median = sorted[len(sorted)/2]
	lowestTenth := sorted[(len(sorted)+5)/10]
	return median, min(shortShare*median, fullShare*lowestTenth)
}

// extend adds the window in d.merged to a run, and returns its traffic.
func (d *Detector) extend(run *shortfall, w *openWindow) traffic {
	if d.source.Collected() { // its totals are the store's own, so none of its traffic can be missing
		*run = shortfall{End: w.end, Full: true}
		return traffic{}
	}
	v := &d.state.Volume
	now := d.traffic()
	usual, low := v.usual(func(t traffic) float64 { return t.Others })
	_, lowOfAll := v.usual(func(t traffic) float64 { return t.All })
	// An incident that opens takes its culprit from the others, and one that ends takes it from all.
	if now.Others >= low || now.All >= lowOfAll {
		*run = shortfall{End: w.end, Full: now.Others >= fullShare*usual}
		return now
	}

	passed := max(time.Duration(w.end-run.End), d.limits.Window) // with the windows that had no record at all
	fade := math.Exp(-passed.Seconds() / shortfallSpan.Seconds())
	run.Owed = run.Owed*fade + usual*float64(max(min(passed, shortfallSpan)/d.limits.Window, 1))
	run.Got = run.Got*fade + now.Others
	run.End, run.Full = w.end, false
	run.Short = run.Short || run.Owed-run.Got > shortfallErrors*math.Sqrt(run.Owed)

	// The end of a surge is no loss of traffic.
	thin := thinShare
	if longRun := d.state.Usual.Describe(d.source, &d.limits); longRun.Known {
		thin *= min(longRun.Rate*d.limits.Window.Seconds()*d.source.SampleRate/usual, 1)
	}
	run.Thin = run.Short && (run.Got < thin*run.Owed || now.Others < thin*usual)
	run.ThinFor += min(passed, max(d.limits.NoDataAfter/2, d.limits.Window)) // beyond that it is silence
	if !run.Thin || d.state.Ledger.HotSince(w.start-int64(d.limits.Window)) {
		run.ThinFor = 0
	}
	return now
}

// count measures a window that every Kafka partition has passed, unless that has been done, and says when traffic is thin.
func (d *Detector) count(w *openWindow) {
	v := &d.state.Volume
	if v.counted(w.start) {
		return
	}
	if v.Counted.End != 0 {
		d.gain(time.Duration(w.end - v.Counted.End))
	}
	measured := d.survive(w, func() {
		d.merge(w)
		d.extend(&v.Counted, w)
	})
	if !measured {
		v.Counted.End = w.end
	}
	switch run := &v.Counted; {
	case !run.Thin:
		d.clearNoData(&v.Notice, w.end)
	case run.ThinFor >= d.limits.NoDataAfter && !d.unheard(w):
		d.raiseNoData(&v.Notice, reason.Thin, w.end-int64(run.ThinFor), w.end, wording.Thin(run.ThinFor, incident.LongestDearth))
	}
}

// weigh says whether a closing window has too little traffic for its calm to mean anything. If not, it is part of what is usual.
func (d *Detector) weigh(w *openWindow, basis reading.Basis) incident.Dearth {
	v := &d.state.Volume
	if basis != reading.Whole {
		return incident.NoDearth
	}
	now := d.extend(&v.Closed, w)
	switch {
	case !v.Closed.Thin:
		v.Recent = append(v.Recent[max(len(v.Recent)-usualWindows+1, 0):], now)
		return incident.NoDearth
	case v.Closed.ThinFor < incident.LongestDearth:
		return incident.InDearth
	case now.All >= float64(d.limits.MinRecords) || v.Closed.ThinFor >= longestThin:
		v.Recent = nil
	}
	return incident.LongDearth
}
