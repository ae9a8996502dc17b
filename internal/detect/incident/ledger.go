package incident

import (
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/detect/verdict"
	"github.com/keyheat/keyheat/internal/explain/evidence"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// A Ledger holds a source's incidents.
type Ledger struct {
	Open     []*incident      `json:"open"`
	Resolved []alert.Incident `json:"resolved"`         // the latest, newest first
	Closed   []*incident      `json:"closed,omitempty"` // those that may yet reopen
	Flares   evidence.Flares  `json:"flares"`
	Past     past             `json:"past,omitempty"`
}

type incident struct {
	Latest     alert.Incident  `json:"latest"` // as last published
	Subject    reading.Ref     `json:"subject"`
	Culprits   []reading.Ref   `json:"culprits,omitempty"` // the chief one first, and former names last
	Family     reading.Ref     `json:"family,omitempty"`   // of its key
	Within     []reading.Ref   `json:"within,omitempty"`   // the groups that hold its key
	Renamed    bool            `json:"renamed,omitempty"`  // its key has had another name
	Places     []reading.Place `json:"places"`             // whose trouble it accounts for
	LastHot    int64           `json:"last_hot"`
	Calm       time.Duration   `json:"calm"`               // seen in whole windows since
	Hold       time.Duration   `json:"hold,omitempty"`     // the calm that ends it, once it has come back
	Reopened   int64           `json:"reopened,omitempty"` // when its harm last began again
	Challenger challenger      `json:"challenger,omitzero"`
	Upheld     int64           `json:"upheld"` // when its verdict last held, and not just a vaguer one
	Peak       float64         `json:"peak"`
	Worst      *alert.Worst    `json:"worst,omitempty"`
	// Onset is the traffic that changes are ranked against. It is fixed once a
	// whole window has had enough of it, so that later noise blames nothing.
	Onset      correlate.Subject `json:"onset"`
	OnsetFixed bool              `json:"onset_fixed"`
	// New says that its culprit was new when it was first blamed, though the baselines may since have learnt it.
	New bool `json:"new,omitempty"`
	// Recurs says that it has come back, and that no change was blamed the last time.
	Recurs    bool          `json:"recurs,omitempty"`
	Treatment treatment     `json:"treatment,omitzero"`
	Toll      evidence.Toll `json:"toll,omitzero"` // up to its latest harm
	Lull      evidence.Toll `json:"lull,omitzero"` // up to now, in case more follows

	// These describe one window.
	demand  evidence.Demand
	reading status.Reading
	held    bool // only a remedy keeps its key from doing harm
	backed  bool // a finding has its verdict
	heard   bool // a finding has upheld or challenged that
}

// NewLedger returns a ledger with no incidents.
func NewLedger() Ledger { return Ledger{Flares: evidence.Flares{}} }

// Clone returns a ledger to go back to, if tracking a window fails halfway.
func (l *Ledger) Clone() Ledger {
	clone := *l
	clone.Closed = slices.Clone(l.Closed)
	if len(l.Open)+len(l.Closed) == 0 { // so nothing can resolve or reopen, and a new incident is only appended
		return clone
	}
	clone.Open, clone.Resolved, clone.Past = nil, slices.Clone(l.Resolved), slices.Clone(l.Past)
	for _, in := range l.Open {
		clone.Open = append(clone.Open, new(*in))
	}
	return clone
}

func (l *Ledger) find(matches func(*incident) bool) *incident {
	if i := slices.IndexFunc(l.Open, matches); i >= 0 {
		return l.Open[i]
	}
	return nil
}

// Paging reports that a page is open.
func (l *Ledger) Paging() bool { return l.find((*incident).pages) != nil }

// HotSince reports that some open incident's trouble has been seen since a time.
func (l *Ledger) HotSince(since int64) bool {
	return l.find(func(in *incident) bool { return in.LastHot >= since }) != nil
}

// Culprits returns the key or group that each open incident blames.
func (l *Ledger) Culprits() (culprits []reading.Ref) {
	for _, in := range l.Open {
		culprits = append(culprits, in.chief())
	}
	return culprits
}

// Cooling lists the open incidents whose trouble has been gone for more than a lull.
func (m *Machine) Cooling() (cooling []status.Cooling) {
	const lullWindows = 2
	for _, in := range m.Ledger.Open {
		if in.Calm > lullWindows*m.Limits.Window {
			left := max(m.calmNeeded(in)-in.Calm, m.Limits.Window)
			cooling = append(cooling, status.Cooling{ID: in.Latest.ID, Since: reading.Moment(in.LastHot), SecondsLeft: left.Seconds()})
		}
	}
	return cooling
}

func (in *incident) pages() bool { return in.Latest.Severity == alert.Page }

// opened is when its latest harm began.
func (in *incident) opened() int64 { return max(in.Latest.StartedAt.UnixNano(), in.Reopened) }

func (in *incident) isKey() bool { return in.Latest.Key != "" }

func (in *incident) clarity() verdict.Clarity {
	fault := in.Latest.Evidence.Fault
	switch {
	case alertinfo.NodeAtFault(&in.Latest):
		fault = alert.FaultNode
	case !alertinfo.Diagnosed(&in.Latest) && len(in.Latest.Culprits()) == 0: // it was stored before there were faults
		fault = alert.FaultLoad
	}
	return verdict.ClarityOf(in.Latest.Kind, fault)
}

func (in *incident) rule() string { return ruleName(in.Latest.Rule) }

func ruleName(rule *alert.Rule) string {
	if rule == nil {
		return ""
	}
	return rule.Match
}

func (in *incident) heat(until int64) {
	if until > in.LastHot {
		in.LastHot, in.Calm = until, 0
	}
}

// cover adds to the places that the incident accounts for.
func (in *incident) cover(places []reading.Place) {
	in.Places = join(places, in.Places, verdict.MaxPlaces)
}

// join returns up to so many distinct items, those of the first list first.
func join[T comparable](first, second []T, most int) (joined []T) {
	for _, item := range slices.Concat(first, second) {
		if len(joined) < most && !slices.Contains(joined, item) {
			joined = append(joined, item)
		}
	}
	return joined
}

func overlap[T comparable](a, b []T) bool {
	return slices.ContainsFunc(a, func(item T) bool { return slices.Contains(b, item) })
}
