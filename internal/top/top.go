// Package top lists the heaviest keys of a log, of the whole or window by window.
package top

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/logfile"
	"github.com/keyheat/keyheat/internal/measure"
)

// exactKeys is how many distinct keys of a whole log are counted exactly, and
// the most that can be listed.
const exactKeys = 100_000

// Options say what to list.
type Options struct {
	By measure.Measure
	N  int
	// Window, when above 0, gives a list for each window that has records. The
	// reader must then have been opened with a horizon.
	Window time.Duration
	// Horizon is how far behind the newest record another may come and still count.
	Horizon time.Duration
	JSON    bool
	// Warnings, if set, is told when the log cannot show the measure.
	Warnings io.Writer
}

// Validate refuses options that Run cannot serve.
func (o Options) Validate() error {
	switch {
	case o.N < 1:
		return errors.New("-n must be at least 1")
	case o.Window < 0 || o.Window > 0 && o.Window < time.Millisecond || o.Window > 10*365*24*time.Hour:
		return errors.New("--window must be from 1ms to 10 years")
	}
	return nil
}

// A counter takes a log's records, and prints each list when it is final.
type counter interface {
	add(batch []logfile.Entry) error
	finish(rejected int64) error
}

// Run reads the log to its end and writes the lists. If the log breaks off, it
// writes what came before, and returns the error.
func Run(reader *logfile.Reader, opts Options, out io.Writer) error {
	if err := opts.Validate(); err != nil {
		return err
	}
	opts.N = min(opts.N, exactKeys)
	printer := &printer{opts: opts, out: bufio.NewWriter(out), reader: reader}
	var c counter = &whole{printer: printer, count: newCount(exactKeys, opts.By, nil)}
	if opts.Window > 0 {
		c = &windows{printer: printer, reader: reader, opts: opts, closed: math.MinInt64}
	}
	batch, readErr := reader.Next()
	for ; readErr == nil; batch, readErr = reader.Next() {
		if err := errors.Join(c.add(batch), printer.flush()); err != nil {
			return err
		}
	}
	tally := reader.Tally()
	if errors.Is(readErr, io.EOF) {
		readErr = nil
	} else if tally.Accepted == 0 || errors.Is(readErr, context.Canceled) {
		return readErr
	}
	err := errors.Join(readErr, c.finish(tally.TotalRejected()), printer.flush())
	if name := lacking(opts.By, tally.Has); name != "" && tally.Accepted > 0 && opts.Warnings != nil {
		fmt.Fprintf(opts.Warnings, "no record has %s, so this log cannot show %s: map it with --field %[1]s=NAME\n", name, opts.By)
	}
	return err
}

// lacking names the field that a measure needs, if no record had it.
func lacking(by measure.Measure, has ingest.Field) string {
	need := [measure.Count]struct {
		field ingest.Field
		name  string
	}{
		measure.Reads: {ingest.FieldOp, "op"}, measure.Writes: {ingest.FieldOp, "op"}, measure.Bytes: {ingest.FieldBytes, "bytes"},
		measure.Misses: {ingest.FieldCache, "cache"}, measure.Throttles: {ingest.FieldThrottled, "status"},
	}[by]
	if has&need.field != 0 {
		return ""
	}
	return need.name
}

// whole counts the log as one.
type whole struct {
	printer     *printer
	count       *count
	first, last int64
	timed       bool
}

func (w *whole) add(batch []logfile.Entry) error {
	for i := range batch {
		e := &batch[i]
		if err := w.count.add(&e.Record); err != nil {
			return err
		}
		if e.Has&ingest.FieldTime == 0 {
			continue
		}
		if !w.timed {
			w.first, w.timed = e.UnixNano, true
		}
		w.first, w.last = min(w.first, e.UnixNano), max(w.last, e.UnixNano)
	}
	return nil
}

func (w *whole) finish(rejected int64) error {
	w.count.rejected = rejected
	if !w.timed {
		return w.printer.print(w.count, time.Time{}, time.Time{})
	}
	return w.printer.print(w.count, time.Unix(0, w.first), time.Unix(0, w.last))
}
