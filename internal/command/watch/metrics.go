package watch

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/keyheat/keyheat/internal/base/jsontext"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/input/feed"
	"github.com/keyheat/keyheat/internal/input/feed/metric"
	"github.com/keyheat/keyheat/internal/summary/eventtime"
)

const (
	lookForMoreEvery = 200 * time.Millisecond
	maxHeldSamples   = 50_000
)

// FollowMetrics feeds the watcher from a file or a pipe until ctx ends. It returns once it has taken what a file holds already.
func (w *Watcher) FollowMetrics(ctx context.Context, path string) error {
	parser := metric.NewParser(w.source.Metrics)
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	caughtUp := make(chan struct{})
	noteCaughtUp := sync.OnceFunc(func() { close(caughtUp) })
	go func() {
		defer noteCaughtUp()
		err := w.readMetrics(&followed{ctx: ctx, path: path, atEnd: noteCaughtUp}, parser)
		if err != nil && ctx.Err() == nil {
			w.reporter.MetricsEnded(err)
		}
	}()
	if info.Mode().IsRegular() { // a pipe does not even open until it has a writer
		<-caughtUp
	}
	return nil
}

func (w *Watcher) readMetrics(file *followed, parser *metric.Parser) error {
	defer file.close()
	var samples []series.Sample
	return feed.Split(file, func(document jsontext.Document) bool {
		err := document.Err
		if err == nil {
			samples, err = parser.Parse(document.Text, samples[:0])
			err = errors.Join(err, w.locked(func() error { return w.addSamples(samples) }))
		}
		w.reporter.Metric(err)
		return true
	})
}

func (w *Watcher) addSamples(samples []series.Sample) (err error) {
	now := time.Now().UnixNano()
	for _, sample := range samples {
		if !sample.Date(now, now+int64(w.source.Horizon)) {
			err = eventtime.Future
			continue
		}
		w.heldSamples, w.heldWeight = append(w.heldSamples, sample), w.heldWeight+sample.Weight()
	}
	if !w.firstRecord.IsZero() || w.heldWeight >= maxHeldSamples {
		err = errors.Join(err, w.releaseSamples())
	}
	return err
}

func (w *Watcher) releaseSamples() (err error) {
	for _, sample := range w.heldSamples {
		w.Folder.AddSample(sample)
		if w.Folder.Full() {
			err = errors.Join(err, w.flush())
		}
	}
	w.heldSamples, w.heldWeight = nil, 0
	return err
}

// A followed file has no end. It is opened again when it has been replaced or cut.
type followed struct {
	ctx   context.Context
	path  string
	atEnd func()

	file *os.File
	read int64
	err  error
}

func (f *followed) Read(p []byte) (n int, err error) {
	for n == 0 && f.err == nil {
		if f.file == nil {
			f.file, f.err = os.Open(f.path)
			f.read = 0
			continue
		}
		n, err = f.file.Read(p)
		f.read += int64(n)
		if errors.Is(err, io.EOF) {
			err = f.awaitMore()
		}
		f.err = err
	}
	return n, f.err
}

func (f *followed) awaitMore() error {
	f.atEnd()
	select {
	case <-f.ctx.Done():
		return f.ctx.Err()
	case <-time.After(lookForMoreEvery):
	}
	opened, err := f.file.Stat()
	if err != nil {
		return err
	}
	named, _ := os.Stat(f.path) // in the middle of a rotation there is none
	cut := opened.Mode().IsRegular() && opened.Size() < f.read
	replaced := named != nil && !os.SameFile(opened, named) && opened.Size() <= f.read
	if cut || replaced {
		f.close()
	}
	return nil
}

func (f *followed) close() {
	if f.file != nil {
		_ = f.file.Close() // it was only read
		f.file = nil
	}
}
