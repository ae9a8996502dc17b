package logfile

import (
	"bytes"
	"time"
)

const (
	// lookAhead is how many later records judge one that leaps ahead. A run of
	// strays that is longer than half of this is taken for a real gap.
	lookAhead = 511
	// maxLastRun is the longest run of strays at a file's end, where nothing
	// follows that could tell them from traffic after a gap.
	maxLastRun = 10
)

// A strayFilter drops records whose time is far ahead of those on both sides,
// so that one bad clock does not make the rest of a file late.
type strayFilter struct {
	horizon int64
	latest  int64 // of the records kept
	widest  int64 // the longest step forward among them
	kept    int64
	skipped int
	held    []Entry // from a record that awaits its look-ahead; they own their bytes
	joined  []Entry
	cloned  int // the bytes that they own
}

// filter returns the entries that are known to be good, in order. It holds back
// those that it cannot judge yet, unless the batch is the last.
func (f *strayFilter) filter(batch []Entry, last bool, reject func(*Entry)) []Entry {
	owned := len(f.held)
	if owned > 0 {
		f.joined = append(append(f.joined[:0], f.held...), batch...)
		batch, f.held = f.joined, nil
	} else {
		f.joined, f.cloned = nil, 0
	}
	n := 0
	for i := range batch {
		e := &batch[i]
		step := e.UnixNano - f.latest
		if step > f.horizon || f.kept == 0 {
			after := batch[i+1:]
			if len(after) < lookAhead && !last {
				f.hold(batch[i:], owned-i)
				break
			}
			if f.aheadOf(e.UnixNano, after) || f.endsAlone(step, len(after)+1) {
				f.skipped += e.Skipped + 1
				reject(e)
				continue
			}
		}
		if step > 0 {
			if f.latest = e.UnixNano; f.kept > 1 { // the first record may be a stray from the past
				f.widest = max(f.widest, step)
			}
		}
		if f.skipped > 0 {
			e.Skipped, f.skipped = e.Skipped+f.skipped, 0
		}
		if n != i {
			batch[n] = *e
		}
		f.kept++
		n++
	}
	return batch[:n]
}

// aheadOf reports whether a time is over the horizon past the median of the
// next 3, 7, 15... records. Short spans matter in a thin log, whose time soon
// catches up with a stray; long ones see past a run of strays.
func (f *strayFilter) aheadOf(at int64, after []Entry) bool {
	after = after[:min(len(after), lookAhead)]
	behind := 0
	for i := range after {
		if at-after[i].UnixNano > f.horizon {
			behind++
		}
		if n := i + 1; behind > n/2 && (n > 1 && n&(n+1) == 0 || n == len(after) && n+int(f.kept) > 1) {
			return true
		}
	}
	return false
}

// endsAlone reports whether a leap to the file's last few records is unlike
// anything before it.
func (f *strayFilter) endsAlone(step int64, run int) bool {
	if run > maxLastRun || step/10 <= f.widest {
		return false
	}
	if step > int64(24*time.Hour) {
		return f.kept > 2*int64(run)
	}
	return f.kept >= 20*int64(run)
}

// hold keeps entries past the life of their chunk. The first few may be its own already.
func (f *strayFilter) hold(entries []Entry, owned int) {
	f.held = append(f.held, entries...)
	for i := max(owned, 0); i < len(f.held); i++ {
		e := &f.held[i]
		for _, text := range e.Texts() {
			*text = bytes.Clone(*text)
		}
	}
	f.cloned = 0
	for i := range f.held {
		e := &f.held[i]
		f.cloned += len(e.Key) + len(e.Partition) + len(e.Tenant) + len(e.Client) + len(e.Version) + len(e.Caller) + len(e.Op) + len(e.Route)
	}
}
