// Package detect turns the flushes of one source into incidents. It is a
// deterministic fold with no I/O, and its only clock is the senders' wall time.
// It fires on evidence and resolves on completeness.
package detect

import (
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/detect/baseline"
	"github.com/keyheat/keyheat/internal/detect/harm"
	"github.com/keyheat/keyheat/internal/detect/incident"
	"github.com/keyheat/keyheat/internal/detect/verdict"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/flush"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// WindowChanged rejects records that were summarized under another detect.window.
const WindowChanged ingest.Reason = "window_changed"

// Options adapt a detector to its driver.
type Options struct {
	// Replay says that the input is a file. It has no hurry, so disorder is
	// allowed up to the horizon and no window is judged early.
	Replay bool
	// Judged, if set, is called after each complete window, when Status describes it.
	Judged func()
}

// An Outcome is what came of some input.
type Outcome struct {
	Updates []alert.Incident
	// Spells are the stretches of harm that have ended, whether or not they paged.
	Spells []decision.Spell
	// Rejected counts records that were summarized, but could not be used.
	Rejected map[ingest.Reason]uint64
	// NeededLateness is the least lateness that would have kept the late ones, of those that the horizon allows.
	NeededLateness time.Duration
	// BeyondHorizon is how late the latest of the others were.
	BeyondHorizon time.Duration
	// Limits names each limit that cost some detail, and how often.
	Limits map[string]uint64
	// Corrupt counts summaries that could not be decoded.
	Corrupt uint64
	// Skipped counts windows that closed unjudged, since the judge panicked. Panic gives its latest cause and stack.
	Skipped uint64
	Panic   string
}

// A Detector watches one source.
type Detector struct {
	// The source and the limits are the declared ones, with the timing of the logs' format.
	source, declared       *policy.Source
	limits, declaredLimits policy.Detect

	options Options
	state   state

	verdicts        func(*reading.Reading, *baseline.Baselines, *harm.Signs) verdict.Judgement
	incidents       incident.Machine
	open            openWindows
	pending         pendingSamples
	counters        series.Rates
	merged, decoded *summary.Window
	mergedFrom      *openWindow // while merged holds all of its parts
	latest          status.Snapshot
	outcome         Outcome
}

// state is what a checkpoint holds. Open windows, sampled rows and pending metrics
// are not in it: they are folded again from the offset Refold.
type state struct {
	Applied int64              `json:"applied"` // the offset of the last flush that took effect
	Refold  int64              `json:"refold"`
	Clock   clock              `json:"clock"`
	Feed    reading.Feed       `json:"feed"`
	Usual   baseline.Baselines `json:"usual"`
	Journal verdict.Journal    `json:"journal,omitempty"`
	Changes incident.Changes   `json:"changes"`
	Ledger  incident.Ledger    `json:"ledger"`
	Supply  supply             `json:"supply"`

	recentHarm
	Early     *recentHarm   `json:"early,omitempty"` // as the early judgements see it, while they are ahead
	Volume    volume        `json:"volume,omitzero"`
	Skew      skew          `json:"skew,omitzero"`
	Outages   outages       `json:"outages,omitempty"`
	Notes     reading.Notes `json:"notes,omitzero"`
	Evictions []eviction    `json:"evictions,omitempty"`
	Skipped   skipped       `json:"skipped,omitzero"`
	Format    logFormat     `json:"format,omitzero"`
}

// New returns a detector that has seen nothing.
func New(source *policy.Source, limits policy.Detect, options Options) *Detector {
	d := &Detector{
		declared: source, declaredLimits: limits, options: options, state: newState(), verdicts: verdict.Judge,
		merged: summary.NewWindow(), decoded: summary.NewWindow(),
	}
	d.incidents = incident.Machine{
		Limits: &d.limits, Ledger: &d.state.Ledger, Changes: &d.state.Changes, Format: &d.state.Format.Name,
		Emit: d.emit, ReachedLimit: d.reachedLimit,
	}
	d.use(d.timed(""))
	return d
}

func newState() state {
	return state{
		Applied: -1, Clock: newClock(), Feed: reading.Feed{}, Usual: baseline.New(), Ledger: incident.NewLedger(),
	}
}

// A Span is where a flush lies in the summaries topic: the offsets of its first
// and last records. Last rises from one flush to the next.
type Span struct{ First, Last int64 }

// Apply folds in the next flush, and judges the windows that it completes. A
// flush from before the checkpoint only refills the windows that were open.
func (d *Detector) Apply(f *flush.Flush, at Span) {
	if at.Last <= d.state.Applied {
		d.refold(f, at)
		return
	}
	d.resample(at) // if a flush that closed one has been lost
	d.state.Applied = at.Last
	d.followFormat(f)
	if d.options.Replay {
		d.state.Clock.rewind(f)
	}
	elapsed := d.state.Clock.advance(f, d.source.Horizon)
	accepted := d.accept(f, at)
	d.noteOutages(f.Samples)
	d.state.Notes.Take(f.Notes, d.state.Clock.Now)
	d.queueSamples(f.Samples, at)
	d.incidents.AddChanges(f.Changes, d.state.Clock.Watermark)
	d.judgeDue()
	d.compactWaiting(f)
	d.state.Supply.HeldLogs.update(f.HeldLogs, elapsed)
	d.state.Supply.HeldFeeds.update(f.HeldFeeds, elapsed)
	d.watchSupply(accepted, elapsed)
	d.watchSkew(elapsed)
	if d.state.Supply.Silent > samplesLapse {
		d.dropSamples()
	}
}

// Skip notes that a flush could not be read. The windows that it may have held
// records for can still fire, but resolve nothing.
func (d *Detector) Skip(at Span) {
	if at.Last > d.state.Applied {
		c := &d.state.Clock
		d.state.Applied = at.Last
		c.damage(max(d.open.newestStart(), min(c.Now, c.reached()+int64(d.source.Horizon))) + 2*int64(d.limits.Window))
	}
}

// Finish judges every open window as complete, for the end of the input.
func (d *Detector) Finish() {
	for d.open.len() > 0 {
		d.count(d.open.byStart[0])
		d.closeOldest(true)
	}
	d.noteSpells(&verdict.Judgement{})
}

// HasUpdates reports that Take would return incident updates.
func (d *Detector) HasUpdates() bool { return len(d.outcome.Updates) > 0 }

// Take returns what has come of the input since it was last called.
func (d *Detector) Take() Outcome {
	outcome := d.outcome
	d.outcome = Outcome{}
	return outcome
}

// Watermark returns the event time, in Unix nanoseconds, before which records are late.
func (d *Detector) Watermark() int64 { return d.state.Clock.Watermark }

func (d *Detector) emit(in alert.Incident) { d.outcome.Updates = append(d.outcome.Updates, in) }

func (d *Detector) reachedLimit(name string) {
	if d.outcome.Limits == nil {
		d.outcome.Limits = map[string]uint64{}
	}
	d.outcome.Limits[name]++
}
