package top

import (
	"cmp"
	"slices"
	"time"

	"github.com/keyheat/keyheat/internal/input/logfile"
	"github.com/keyheat/keyheat/internal/summary/eventtime"
	"github.com/keyheat/keyheat/sketch"
)

const (
	windowKeys    = 16384 // counted exactly, while memory lasts
	minWindowKeys = 32
	// Past softBytes the older windows keep fewer keys. Past hardBytes, or
	// maxOpenWindows, the oldest is printed before its horizon has passed.
	softBytes      = 12 << 20
	hardBytes      = 64 << 20
	maxOpenWindows = 4096
)

type window struct {
	start int64
	*count
}

// windows counts a log window by window. A rejected record has no time to go
// by, and is counted in the window of the record after it.
type windows struct {
	printer *printer
	reader  Log
	namer   *namer
	opts    Options
	queue   nameQueue

	open     []window     // oldest first
	spare    *sketch.TopK // of full size, left by a window that shrank
	newest   int64
	closed   int64 // records before this are late
	pending  int64 // rejections that await a window
	assigned int64
}

func (w *windows) add(batch []logfile.Entry) error {
	if w.opts.HorizonOf != nil {
		w.opts.Horizon = w.opts.HorizonOf(w.reader.Counts().Format)
	}
	var current window
	for i := range batch {
		e := &batch[i]
		w.pending += int64(e.Skipped)
		if current.count == nil || uint64(e.UnixNano-current.start) >= uint64(w.opts.Window) || e.UnixNano < w.closed {
			if current = w.windowOf(e); current.count == nil {
				continue
			}
		}
		current.rejected, w.pending = current.rejected+w.pending, 0
		if err := current.add(w.namer.name(&e.Record), &e.Record, &w.queue); err != nil {
			return err
		}
		for w.newest = max(w.newest, e.UnixNano); len(w.open) > maxOpenWindows || w.isOver(w.open[0].start); {
			if err := w.closeOldest(); err != nil {
				return err
			}
		}
	}
	return w.saveMemory()
}

func (w *windows) capacity() int { return max(windowKeys, 2*w.opts.N) }

func (w *windows) isOver(start int64) bool {
	return w.newest-start >= int64(w.opts.Window+w.opts.Horizon)
}

// windowOf finds or opens an entry's window, or else rejects the entry.
func (w *windows) windowOf(e *logfile.Entry) window {
	start := e.UnixNano - e.UnixNano%int64(w.opts.Window)
	if start < w.closed || w.isOver(start) {
		w.reader.Reject(e, eventtime.Late)
		w.pending++
		return window{}
	}
	i, found := slices.BinarySearchFunc(w.open, start, func(o window, start int64) int { return cmp.Compare(o.start, start) })
	if !found {
		w.open = slices.Insert(w.open, i, window{start, newCount(w.capacity(), w.opts.By, w.spare)})
		w.spare = nil
	}
	return w.open[i]
}

func (w *windows) closeOldest() error {
	w.queue.drain()
	oldest := w.open[0]
	w.open[0] = window{}
	w.open, w.closed = w.open[1:], oldest.start+int64(w.opts.Window)
	w.assigned += oldest.rejected
	return w.printer.print(oldest.count, time.Unix(0, oldest.start), time.Unix(0, w.closed))
}

func (w *windows) saveMemory() error {
	w.queue.drain()
	size := 0
	for _, o := range w.open {
		size += o.size()
	}
	least := max(minWindowKeys, 2*w.opts.N)
	for capacity := windowKeys; size > softBytes && capacity > least; {
		capacity = max(capacity/8, least)
		for _, o := range w.open[:len(w.open)-1] {
			if size > softBytes && o.capacity > capacity {
				size -= o.size()
				if o.capacity == w.capacity() {
					w.spare = o.keys
				}
				o.shrink(capacity)
				size += o.size()
			}
		}
	}
	for size > hardBytes && len(w.open) > 1 {
		size -= w.open[0].size()
		if err := w.closeOldest(); err != nil {
			return err
		}
	}
	return nil
}

func (w *windows) finish(rejected int64) error {
	for len(w.open) > 0 {
		if len(w.open) == 1 {
			w.open[0].rejected = rejected - w.assigned
		}
		if err := w.closeOldest(); err != nil {
			return err
		}
	}
	return nil
}
