package detect

import (
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/detect/baseline"
	"github.com/keyheat/keyheat/internal/detect/harm"
	"github.com/keyheat/keyheat/internal/detect/incident"
	"github.com/keyheat/keyheat/internal/detect/verdict"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// maxSpellsEnded limits those that wait to be taken.
const maxSpellsEnded = 10_000

func (d *Detector) damaged(w *openWindow) bool { return w.start < d.state.Clock.DamagedBefore }

// judge reaches its last verdicts on a window, and learns from it.
func (d *Detector) judge(w *openWindow, complete bool) {
	d.merge(w)
	basis := reading.Abandoned
	if complete && !d.damaged(w) {
		basis = reading.Whole
	}
	dearth := d.weigh(w, basis)
	r := d.read(w, basis, true, &d.state.recentHarm)
	signs, judged, trouble := d.track(r, w, &d.state.recentHarm, dearth)
	d.noteSpells(judged)
	if d.options.Judged != nil {
		d.describe(r, signs)
	}
	// A Kafka partition that has been stalled from the start would leave the others with no baseline for ever.
	bestThereIs := !d.state.Clock.Completed && !d.damaged(w)
	if bestThereIs || (basis == reading.Whole && dearth == incident.NoDearth) {
		d.state.Usual.Learn(r, trouble)
	} else {
		d.state.Usual.PassOver(w.end)
	}
}

// read sets d.merged beside the past, and keeps its sample there.
func (d *Detector) read(w *openWindow, basis reading.Basis, fed bool, recent *recentHarm) *reading.Reading {
	d.keepSample(recent, w)
	usual := &d.state.Usual
	past := reading.Past{Samples: recent.samples, Families: &usual.Families, Feed: d.state.Feed, Notes: d.state.Notes, Partitions: usual.Prompt.Names()}
	return reading.Read(reading.Window{Start: w.start, End: w.end, Basis: basis, Fed: fed}, d.merged, d.source, &d.limits, past)
}

// track takes a reading through the judge's steps, which run one way: harm, blame and verdict, and incident.
func (d *Detector) track(r *reading.Reading, w *openWindow, recent *recentHarm, dearth incident.Dearth) (*harm.Signs, *verdict.Judgement, baseline.Trouble) {
	signs, memory := harm.Watch(r, &d.state.Usual, recent.Harm, d.lookAhead(w, r.Basis))
	judged := d.verdicts(r, &d.state.Usual, &signs)
	trouble := d.incidents.Track(r, &judged, incident.Step{
		Freshness: d.freshness(w, r.Basis), Watermark: d.state.Clock.Watermark, Harm: memory,
		Rejecting: d.state.Supply.Rejecting, Dearth: dearth, OutOfSight: d.state.Outages.outOfSight(w.start),
	})
	recent.Harm, recent.Ailing = memory, len(judged.Ailing)+len(judged.Findings) > 0
	return &signs, &judged, trouble
}

func (d *Detector) noteSpells(judged *verdict.Judgement) {
	var ended []decision.Spell
	d.state.Journal, ended = d.state.Journal.Next(judged)
	if len(d.outcome.Spells)+len(ended) > maxSpellsEnded {
		d.reachedLimit("spells")
		return
	}
	d.outcome.Spells = append(d.outcome.Spells, ended...)
}
