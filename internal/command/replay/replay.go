// Package replay drives summarize and detect in one process, over recorded logs.
package replay

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/command/pipeline"
	"github.com/keyheat/keyheat/internal/detect"
	"github.com/keyheat/keyheat/internal/input/logfile"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/eventtime"
	"github.com/keyheat/keyheat/internal/summary/flush"
)

const (
	flushEvery = 5 * time.Second // of event time
	// How far out of order the files of the feeds may be.
	samplesAhead, changesAhead = 100_000, 5000
)

// A Log gives access records in about the order of their times, as a logfile.Reader does.
type Log interface {
	Next() ([]logfile.Entry, error)
	Reject(*logfile.Entry, ingest.Reason)
	Counts() logfile.Counts
}

// A Job is one replay. Samples, Changes, Board and Spell may be nil.
type Job struct {
	Policy  *policy.Policy
	Source  *policy.Source
	Log     Log
	Samples iter.Seq2[series.Sample, error]
	Changes iter.Seq2[correlate.Change, error]
	Board   *status.Board // takes a snapshot of every window
	Emit    func(alert.Incident) error
	Spell   func(decision.Spell) error // takes each spell of harm as it ends
}

// A Result is what a replay found, besides the updates that it emitted.
type Result struct {
	Pages, Notices int
	Reopenings     int // how many times one of those came back
	// NeededHorizon would have kept the records that were rejected as late.
	NeededHorizon time.Duration
	Limits        map[string]uint64 // that were reached, and how often
	// Usual is what the baselines held at End, the time of the last record. Both are zero if there was none.
	Usual decision.Usual
	End   time.Time
}

// Run replays a log to its end. If the log breaks off, what came before is
// still judged, and the error is returned with the result.
func Run(job Job) (Result, error) {
	r := &replayer{
		Job: job, counter: counter{open: map[string]alert.Severity{}}, result: Result{Limits: map[string]uint64{}},
		samples: newAhead(job.Samples, samplesAhead, func(s series.Sample) int64 { return s.UnixNano }, series.Sample.Weight),
		changes: newAhead(job.Changes, changesAhead, func(c correlate.Change) int64 { return c.At.UnixNano() }, func(correlate.Change) int { return 1 }),
		newest:  math.MinInt64,
	}
	defer r.samples.stop()
	defer r.changes.stop()
	options := detect.Options{Replay: true}
	if job.Board != nil {
		options.Judged = r.snapshot
	}
	r.Pipeline = pipeline.New(job.Policy, job.Source, options)
	err := r.run()
	r.result.Pages, r.result.Notices, r.result.Reopenings = r.counter.pages, r.counter.notices, r.counter.reopenings
	if r.result.NeededHorizon == 0 { // closing windows early has cost nothing
		delete(r.result.Limits, "open_windows")
	}
	return r.result, errors.Join(err, r.panicked, r.samples.err, r.changes.err)
}

type replayer struct {
	Job
	*pipeline.Pipeline
	samples *ahead[series.Sample]
	changes *ahead[correlate.Change]

	newest    int64
	nextFlush int64
	counter   counter
	result    Result
	skipped   uint64 // windows
	panicked  error
}

func (r *replayer) run() error {
	for {
		entries, readErr := r.Log.Next()
		counts := r.Log.Counts()
		rejections := counts.Rejected
		r.Folder.NoteFormat(counts.Format, len(entries))
		for i := range entries {
			// A batch may span hours, so rejected lines count at the time of the record after them.
			if skipped := entries[i].Skipped; skipped > 0 {
				r.NoteRejections(rejections, int64(skipped))
			}
			if err := r.add(&entries[i]); err != nil {
				return err
			}
		}
		if readErr == nil {
			continue
		}
		r.NoteRejections(rejections, math.MaxInt64)
		if errors.Is(readErr, io.EOF) {
			readErr = nil
		}
		if r.newest == math.MinInt64 {
			return readErr
		}
		err := r.advance()
		r.Detector.Finish()
		r.result.Usual, r.result.End = r.Detector.Status().Usual, time.Unix(0, r.newest).UTC()
		if r.Board != nil {
			r.snapshot()
		}
		return errors.Join(readErr, err, r.emit())
	}
}

func (r *replayer) add(e *logfile.Entry) error {
	if r.newest != math.MinInt64 && (e.UnixNano >= r.nextFlush || r.Folder.Full()) {
		if err := r.advance(); err != nil {
			return err
		}
	}
	if e.UnixNano < r.Detector.Watermark() {
		r.Log.Reject(e, eventtime.Late)
		r.Reject(eventtime.Late, 1)
		r.result.NeededHorizon = max(r.result.NeededHorizon, time.Duration(r.newest-e.UnixNano)+r.Detector.Limits().Window)
		return nil
	}
	if e.UnixNano > r.newest {
		if r.newest == math.MinInt64 || e.UnixNano >= r.nextFlush {
			r.nextFlush = summary.WindowStart(e.UnixNano, flushEvery) + int64(flushEvery)
		}
		r.newest = e.UnixNano
	}
	r.Pace.Observe(e.UnixNano, 0)
	if e.Placement != nil {
		r.Folder.AddPlaced(&e.Record, *e.Placement)
	} else {
		r.Folder.Add(&e.Record)
	}
	return nil
}

// advance brings the feeds up to the log, and hands all that is folded to the detector.
func (r *replayer) advance() error {
	progress := flush.Progress{Time: r.Pace.Reached()}
	upTo := r.newest + int64(r.Detector.Limits().Window+r.Limits.ChangeSkew)
	for change := range r.changes.before(upTo) {
		if r.Folder.AddChange(change); r.Folder.Full() {
			r.flush(flush.Progress{}, progress.Time)
		}
	}
	for sample := range r.samples.before(upTo) {
		if r.Folder.AddSample(sample); r.Folder.Full() {
			r.flush(flush.Progress{}, progress.Time)
		}
	}
	r.flush(progress, progress.Time)
	return r.emit()
}

func (r *replayer) flush(progress flush.Progress, wall int64) {
	tally := r.HandOver(progress, wall)
	if tally.Unplaced > 0 {
		r.result.Limits["partitions"] += tally.Unplaced
	}
	if tally.CutSpans > 0 {
		r.result.Limits["spans"] += tally.CutSpans
	}
}

func (r *replayer) snapshot() { r.Board.Put(r.Detector.Status()) }

func (r *replayer) emit() error {
	outcome := r.Detector.Take()
	if r.skipped += outcome.Skipped; outcome.Panic != "" {
		r.panicked = fmt.Errorf("a bug in keyheat made it skip %s, so incidents may be missing: %s", phrase.Count(int(r.skipped), "window"), outcome.Panic)
	}
	for name, times := range outcome.Limits {
		r.result.Limits[name] += times
	}
	for _, in := range outcome.Updates {
		r.counter.add(&in)
		if err := r.Emit(in); err != nil {
			return err
		}
	}
	if r.Spell == nil {
		return nil
	}
	for _, spell := range outcome.Spells {
		if err := r.Spell(spell); err != nil {
			return err
		}
	}
	return nil
}
