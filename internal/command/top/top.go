// Package top lists the heaviest keys or groups of a log, of the whole or window by window.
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
	"github.com/keyheat/keyheat/internal/base/family"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/input/logfile"
	"github.com/keyheat/keyheat/internal/policy/place"
)

// exactKeys is how many distinct keys of a whole log are counted exactly, and
// the most that can be listed.
const exactKeys = 100_000

// Options say what to list.
type Options struct {
	By measure.Measure
	Of Subject
	N  int
	// Placer, if set, gives keys, tenants, clients and callers as the policy shows them.
	Placer   place.Placer
	Families family.Namer
	// Locate, if set, gives a listed key's node and slot.
	Locate func(key string) Location
	// Window, when above 0, gives a list for each window that has records. The
	// reader must then have been opened with a horizon.
	Window time.Duration
	// Horizon is how far behind the newest record another may come and still count.
	Horizon time.Duration
	// HorizonOf, if set, replaces Horizon once the format is recognised.
	HorizonOf func(format string) time.Duration
	JSON      bool
	// Warnings, if set, is told when the log cannot show the measure or the subject, and when a listed key has several hosts.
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

// A Log gives records, as a logfile.Reader does.
type Log interface {
	Next() ([]logfile.Entry, error)
	Reject(*logfile.Entry, ingest.Reason)
	Counts() logfile.Counts
	HideProgress()
}

// A counter takes a log's records, and prints each list when it is final.
type counter interface {
	add(batch []logfile.Entry) error
	finish(rejected int64) error
}

// Run reads the log to its end and writes the lists. If the log breaks off, it
// writes what came before, and returns the error.
func Run(reader Log, opts Options, out io.Writer) error {
	if err := opts.Validate(); err != nil {
		return err
	}
	opts.N = min(opts.N, exactKeys)
	printer := &printer{opts: opts, out: bufio.NewWriter(out), reader: reader}
	namer := &namer{of: opts.Of, placer: opts.Placer, families: opts.Families}
	var c counter = &whole{namer: namer, printer: printer, count: newCount(exactKeys, opts.By, nil)}
	if opts.Window > 0 {
		c = &windows{namer: namer, printer: printer, reader: reader, opts: opts, closed: math.MinInt64}
	}
	batch, readErr := reader.Next()
	for ; readErr == nil; batch, readErr = reader.Next() {
		if err := errors.Join(c.add(batch), printer.flush()); err != nil {
			return err
		}
	}
	tally := reader.Counts()
	if errors.Is(readErr, io.EOF) {
		readErr = nil
	} else if tally.Accepted == 0 || errors.Is(readErr, context.Canceled) {
		return readErr
	}
	err := errors.Join(readErr, c.finish(tally.Rejected.Total()), printer.flush())
	if tally.Accepted > 0 && opts.Warnings != nil {
		warnOfLackingFields(opts, tally.Has, namer.found)
		if printer.shared != "" {
			fmt.Fprintf(opts.Warnings, "%s is counted as one key across several hosts: count them apart with --field key=host+key, "+
				"or put host+ before the field that you map\n", phrase.Printable(printer.shared, maxKeyRunes))
		}
	}
	return err
}

func warnOfLackingFields(opts Options, has ingest.Field, anyNamed bool) {
	const warning = "no record has %s, so this log cannot show %s: map it with --field %[1]s=NAME\n"
	if name := lacking(opts.By, has); name != "" {
		fmt.Fprintf(opts.Warnings, warning, name, opts.By)
	}
	if opts.Of.optional() && !anyNamed {
		fmt.Fprintf(opts.Warnings, warning, opts.Of, opts.Of.String()+"s")
	}
}

// lacking names the field that a measure needs, if no record had it.
func lacking(by measure.Measure, has ingest.Field) string {
	need := [measure.Count]struct {
		field ingest.Field
		name  string
	}{
		measure.Reads: {ingest.FieldOp, "op"}, measure.Writes: {ingest.FieldOp, "op"}, measure.Bytes: {ingest.FieldBytes, "bytes"},
		measure.Misses: {ingest.FieldCache, "cache"}, measure.Throttles: {ingest.FieldThrottled, "status"},
		measure.Time: {ingest.FieldLatency | ingest.FieldCost, "latency_ms"}, measure.Errors: {ingest.FieldFailed, "status"},
	}[by]
	if has&need.field != 0 {
		return ""
	}
	return need.name
}

// whole counts the log as one.
type whole struct {
	printer     *printer
	namer       *namer
	count       *count
	queue       nameQueue
	first, last int64
	timed       bool
}

func (w *whole) add(batch []logfile.Entry) error {
	for i := range batch {
		e := &batch[i]
		if err := w.count.add(w.namer.name(&e.Record), &e.Record, &w.queue); err != nil {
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
	w.queue.drain()
	w.count.rejected = rejected
	if !w.timed {
		return w.printer.print(w.count, time.Time{}, time.Time{})
	}
	return w.printer.print(w.count, time.Unix(0, w.first), time.Unix(0, w.last))
}
