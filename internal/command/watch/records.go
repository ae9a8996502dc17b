package watch

import (
	"context"
	"errors"
	"time"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/input/batch"
	"github.com/keyheat/keyheat/internal/input/collect"
	"github.com/keyheat/keyheat/internal/policy/place"
)

// Post takes messages of the watched source, from any goroutine.
func (w *Watcher) Post(messages [][]byte) error {
	return w.locked(func() error { return w.foldMessages(messages) })
}

func (w *Watcher) foldMessages(messages [][]byte) error {
	now := time.Now()
	reader := batch.Into(w.Folder, &w.Pace, now.UnixNano())
	fold := reader.Record
	reader.Record = func(record *ingest.Record, placement place.Placement) {
		fold(record, placement)
		w.has |= record.Has
	}
	for _, message := range messages {
		if err := reader.Read(message); err != nil {
			return err
		}
	}
	return w.folded(now, w.has != 0)
}

// Collect watches a store until ctx ends.
func (w *Watcher) Collect(ctx context.Context, collector collect.Collector) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var failure error
	err := w.flushWhile(ctx, cancel, func() error {
		collector.Collect(ctx, func(poll collect.Poll) {
			w.reporter.Polled(&poll)
			err := w.locked(func() error { return w.foldMessages(poll.Pack(place.NewPlacer(w.source, w.secret))) })
			if err != nil && failure == nil {
				failure = err
				cancel()
			}
		})
		return nil
	})
	return errors.Join(err, failure)
}
