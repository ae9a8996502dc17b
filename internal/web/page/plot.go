package page

import (
	"cmp"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/status"
)

const (
	// A longer time between two windows is a gap in the log, not the window's length.
	longestWindow = 5 * time.Minute
	// Snapshots sample the windows, and may skip this much without a real gap.
	liveSkip         = 2 * time.Second
	shortestLiveSpan = time.Minute

	maxPlottedIncidents, maxPlottedChanges = 200, 100
)

// A plot is what a timeline draws.
type plot struct {
	axis
	slots     []slot        // oldest first
	step      time.Duration // the longest
	uneven    bool          // some steps are shorter
	incidents []alert.Incident
	changes   []correlate.Change // newest first

	declared, collected bool
}

// A slot is a column of history with its place on the axis.
type slot struct {
	status.Column
	extent
	start  time.Time
	joined bool // to the one before
}

func reportPlot(v status.View, collected bool) plot {
	p := plot{
		slots: slotsOf(v.History, 0), step: columnLength(v.History), incidents: v.Incidents, changes: v.Changes,
		declared: v.Latest.Capacity != measure.Rates{}, collected: collected,
	}
	if len(p.slots) > 0 {
		p.from, p.to = span(v.History)
	}
	return p
}

// plotOf draws on the board for as far back as that is unbroken, and before that on the roll-ups, which outlast a restart.
func (l Live) plotOf(source status.Source, a axis, finest time.Duration) plot {
	board := l.Board.View(source.Source).History
	p := plot{axis: a, slots: slotsOf(board, liveSkip), changes: source.Changes, collected: l.collects(source.Source)}
	p.declared = source.Capacity != measure.Rates{}
	p.slots = slices.DeleteFunc(p.slots, func(s slot) bool { return !s.End.After(a.from) || !s.start.Before(a.to) })
	if len(p.slots) > 0 {
		p.step = columnLength(board)
	}
	p.fillIn(l.Loads, source.Source, l.windowOf(source.Source), finest, l.Now)

	found, _ := l.Incidents.Find(history.Query{Since: a.from, Until: a.to, Keys: map[string]string{source.Source: ""}, Limit: maxPlottedIncidents}, l.Now)
	found = slices.DeleteFunc(found, func(in alert.Incident) bool {
		return slices.ContainsFunc(source.Incidents, func(present alert.Incident) bool { return present.ID == in.ID })
	})
	p.incidents = slices.Concat(found, source.Incidents)
	return p
}

// fillIn puts roll-ups in place of all but the last unbroken run of slots.
func (p *plot) fillIn(loads *history.Loads, source string, window, finest time.Duration, now time.Time) {
	run, until := p.slots, p.to
	for i, s := range p.slots {
		if !s.joined {
			run = p.slots[i:]
		}
	}
	if len(run) > 0 && p.to.Sub(run[len(run)-1].End) <= finest+window {
		until = run[0].start
	} else {
		run = nil // the board has missed the end too
	}
	if !until.After(p.from) {
		return
	}
	var slots []slot
	for _, r := range slices.Backward(slices.Collect(loads.Between(source, p.from, until, finest, now))) {
		s := slot{Column: status.ColumnOf(&r.Peak), start: r.First.Add(-window)}
		if s.Vitals = r.Vitals(); s.End.After(until) {
			s.End = until
		}
		if s.End.After(s.start) && s.End.After(p.from) {
			slots = joinSlots(slots, max(r.Step, liveSkip), s)
			p.step, p.uneven = max(p.step, r.Step), p.uneven || p.step != 0 && p.step != r.Step
			p.declared = p.declared || r.Peak.Capacity != measure.Rates{}
			p.changes = status.MergeChanges(p.changes, r.Peak.Changes)
		}
	}
	if len(slots) > 0 {
		p.slots, p.changes = joinSlots(slots, finest, run...), p.changes[:min(len(p.changes), maxPlottedChanges)]
	}
}

// joinSlots appends some slots, and closes a gap before them that is within reach.
func joinSlots(slots []slot, reach time.Duration, more ...slot) []slot {
	n := len(slots)
	slots = append(slots, more...)
	if n > 0 && len(more) > 0 {
		next, end := &slots[n], slots[n-1].End
		if next.joined = next.start.Sub(end) <= reach; next.joined {
			next.start = end
		}
	}
	return slots
}

// beginWithRecord leaves out the time before the first slot, but not a time that must be seen.
func (p *plot) beginWithRecord(seen time.Time) {
	if len(p.slots) > 0 {
		first := slices.MinFunc([]time.Time{p.slots[0].start, seen, p.to.Add(-shortestLiveSpan)}, time.Time.Compare)
		p.from = slices.MaxFunc([]time.Time{p.from, first}, time.Time.Compare)
	}
}

func (l Live) windowOf(source string) time.Duration {
	if s, err := l.Policy.Source(source); err == nil {
		return l.Policy.DetectFor(s).Window
	}
	return l.Policy.Detect.Window
}

func columnLength(h status.History) time.Duration { return max(h.Step, min(h.Window, longestWindow)) }

// span returns the time that a history with at least one column covers.
func span(h status.History) (from, to time.Time) {
	from = h.First.Add(-min(cmp.Or(h.Window, time.Second), longestWindow))
	if kept := h.Columns[0].End.Add(-columnLength(h)); kept.After(from) {
		from = kept
	}
	return from, h.Last
}

func slotsOf(h status.History, skip time.Duration) []slot {
	reach := min(h.Window, longestWindow) + h.Step - 1 + skip
	slots := make([]slot, len(h.Columns))
	for i, c := range h.Columns {
		s := slot{Column: c, start: c.End.Add(-columnLength(h))}
		if i > 0 && c.End.Sub(slots[i-1].End) <= max(reach, h.Step) {
			s.start, s.joined = slots[i-1].End, true
		}
		slots[i] = s
	}
	return slots
}
