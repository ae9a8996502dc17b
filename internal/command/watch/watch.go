// Package watch follows a live log, a collector or posted records in one process, with no Kafka.
package watch

import (
	"context"
	"errors"
	"io"
	"maps"
	"math"
	"sync"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/cachewords"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/command/pipeline"
	"github.com/keyheat/keyheat/internal/detect"
	"github.com/keyheat/keyheat/internal/detect/instrument"
	"github.com/keyheat/keyheat/internal/input/logfile"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/flush"
)

// A wait this long for a line shows that none was queued.
const caughtUpWait = 20 * time.Millisecond

// A log has shown its fields this long after its first record.
const fieldsShownAfter = 3 * time.Second

// A Watcher follows a live log, a collector or posted records by the wall clock.
type Watcher struct {
	// Fields, if set before any input, is told once which fields the log has.
	Fields func(ingest.Field)

	history  history.History
	board    *status.Board
	reporter *instrument.Source
	emit     func(alert.Incident) error

	mutex sync.Mutex
	*pipeline.Pipeline
	source       *policy.Source
	secret       []byte
	nextPolicy   *policy.Policy // to take up after the next flush
	nextSource   *policy.Source
	recorder     *history.Recorder
	harm         *history.HarmRecorder
	stories      *history.StoryRecorder
	waitingSince time.Time
	waited       bool
	advice       error
	has          ingest.Field
	firstRecord  time.Time
	// Samples wait for the first record, since a detector with no logs takes old ones for spent.
	heldSamples  []series.Sample
	heldWeight   int
	unknownWords cachewords.Counts // as last reported
}

// A Setup is what a watcher keeps up to date.
type Setup struct {
	Board    *status.Board
	History  history.History
	Reporter *instrument.Source
	// Emit is called with each update, one at a time.
	Emit func(alert.Incident) error
}

// New returns a watcher of one of a policy's sources.
func New(p *policy.Policy, source *policy.Source, s Setup) *Watcher {
	w := &Watcher{
		source: source, secret: p.Secret(), board: s.Board, history: s.History, reporter: s.Reporter, emit: s.Emit,
		recorder: history.NewRecorder(source.Name, s.History.Loads), harm: history.NewHarmRecorder(source.Name),
		stories: history.NewStoryRecorder(source.Name, s.History),
	}
	w.Pipeline = pipeline.New(p, source, detect.Options{Judged: w.noteWindow})
	return w
}

// Retune takes up another policy's source of the same name, from any goroutine. The window stays as it is.
func (w *Watcher) Retune(p *policy.Policy, source *policy.Source) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.nextPolicy, w.nextSource = p, source
}

// retune needs an empty folder.
func (w *Watcher) retune() {
	if w.nextPolicy == nil {
		return
	}
	limits := w.nextPolicy.DetectFor(w.nextSource)
	limits.Window = w.Limits.Window
	w.source, w.secret = w.nextSource, w.nextPolicy.Secret()
	w.Folder = summary.NewFolder(w.source, limits.Window, w.secret)
	w.Detector.Retune(w.source, limits)
	w.nextPolicy, w.nextSource = nil, nil
}

// AddChange takes a change from any goroutine.
func (w *Watcher) AddChange(_ context.Context, change correlate.Change) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.Folder.Full() {
		return errors.New("too many changes at once")
	}
	w.Folder.AddChange(change)
	return nil
}

// Run reads a Live log until it ends, which completes every window, or until ctx does.
// cancel must end the context that the log was opened with.
func (w *Watcher) Run(ctx context.Context, log *logfile.Reader, cancel context.CancelFunc) error {
	return w.flushWhile(ctx, cancel, func() error { return w.Read(log) })
}

// Serve keeps time until ctx ends, for the records that come by Post or Read.
func (w *Watcher) Serve(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return w.flushWhile(ctx, cancel, func() error {
		<-ctx.Done()
		return nil
	})
}

// flushWhile keeps time until the input has been read. cancel must make read return.
func (w *Watcher) flushWhile(ctx context.Context, cancel context.CancelFunc, read func() error) error {
	ended := make(chan error, 1)
	var reading sync.WaitGroup
	defer reading.Wait()
	reading.Go(func() { ended <- read() })
	for {
		select {
		case <-time.After(time.Until(summary.NextFlush(time.Now(), w.Limits.Window))):
			if err := w.locked(w.flush); err != nil {
				cancel()
				return err
			}
		case err := <-ended:
			if ctx.Err() != nil {
				return nil
			}
			return errors.Join(err, w.locked(w.flush), w.locked(w.finish))
		}
	}
}

func (w *Watcher) locked(work func() error) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return work()
}

// Read takes a Live log until it ends. Beside Serve, its end is only a silence.
func (w *Watcher) Read(log *logfile.Reader) error {
	err := w.locked(func() error { return w.fold(log, nil) })
	for err == nil {
		entries, readErr := log.Next()
		if err = w.locked(func() error { return w.fold(log, entries) }); errors.Is(readErr, io.EOF) {
			return err
		}
		err = errors.Join(err, readErr)
	}
	return err
}

func (w *Watcher) fold(log *logfile.Reader, entries []logfile.Entry) error {
	now := time.Now()
	w.waited = w.waited || now.Sub(w.waitingSince) >= caughtUpWait
	for i := range entries {
		w.Folder.AddLive(&entries[i].Record, &w.Pace, now.UnixNano(), now.UnixNano())
	}
	counts := log.Counts()
	w.Folder.NoteFormat(counts.Format, len(entries))
	w.NoteRejections(counts.Rejected, math.MaxInt64)
	w.noteUnknownWords(counts.UnknownCacheWords)
	w.has |= counts.Has
	w.advice, w.waitingSince = log.Explain(), time.Now()
	return w.folded(now, len(entries) > 0)
}

// folded follows any input.
func (w *Watcher) folded(now time.Time, hadRecords bool) error {
	if hadRecords && w.firstRecord.IsZero() {
		w.firstRecord = now
		if err := w.releaseSamples(); err != nil {
			return err
		}
	}
	if w.Folder.Full() {
		return w.flush()
	}
	return nil
}

func (w *Watcher) noteUnknownWords(all cachewords.Counts) {
	if maps.Equal(all, w.unknownWords) {
		return
	}
	fresh := cachewords.Counts{}
	for word, count := range all {
		if count > w.unknownWords[word] {
			fresh[word] = count - w.unknownWords[word]
		}
	}
	w.reporter.UnknownCacheWords(fresh)
	w.unknownWords = all
}

func (w *Watcher) tellFields() {
	if w.Fields != nil && !w.firstRecord.IsZero() {
		w.Fields(w.has)
		w.Fields = nil
	}
}

func (w *Watcher) flush() error {
	now := time.Now()
	if now.Sub(w.firstRecord) >= fieldsShownAfter {
		w.tellFields()
	}
	progress := flush.Progress{CaughtUp: w.waited || now.Sub(w.waitingSince) >= caughtUpWait}
	w.waited = false
	w.Pace.Report(&progress, now.UnixNano(), w.source.Lateness)
	w.reporter.Summarized(w.HandOver(progress, now.UnixNano()), func() error { return w.advice })
	w.retune()
	return w.publish()
}

func (w *Watcher) finish() error {
	w.tellFields()
	w.Detector.Finish()
	return errors.Join(w.publish(), w.store(w.stories.Rest))
}

func (w *Watcher) publish() error {
	w.snapshot()
	outcome := w.Detector.Take()
	if dropped := w.harm.Add(outcome.Spells); dropped > 0 {
		w.reporter.Detected(detect.Outcome{Limits: map[string]uint64{"stored_spells": uint64(dropped)}})
	}
	w.reporter.Detected(outcome)
	for _, in := range outcome.Updates {
		w.history.Incidents.Add(in, time.Now())
		if err := w.emit(in); err != nil {
			return err
		}
	}
	return errors.Join(w.store(w.recorder.Due), w.store(w.harm.Due), w.store(w.stories.Due))
}

func (w *Watcher) store(due func(now time.Time) ([]history.Record, error)) error {
	records, err := due(time.Now())
	for _, record := range records {
		err = errors.Join(err, w.history.Put(record, time.Now()))
	}
	return err
}

func (w *Watcher) noteWindow() {
	snapshot := w.snapshot()
	w.recorder.Add(&snapshot, time.Now())
	w.stories.Add(&snapshot)
}

func (w *Watcher) snapshot() status.Snapshot {
	snapshot := w.Detector.Status()
	w.board.Put(snapshot)
	if snapshot.Imprecise {
		w.reporter.Imprecise()
	}
	return snapshot
}
