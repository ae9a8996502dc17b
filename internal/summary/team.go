package summary

import (
	"maps"
	"slices"
	"time"

	"github.com/keyheat/keyheat/internal/policy"
)

// teamwork is what a folder shares with its helpers.
type teamwork struct {
	source  *policy.Source
	secret  []byte
	horizon time.Duration
	length  int64 // of a window
	helping int   // the most helpers at once since the last flush

	beat   beat
	spares spareWindows
}

// Team returns so many folders, of which f is the first. Each can take access records on a goroutine of its own,
// and they share f's limits on memory. f's next Flush has the records of them all.
func (f *Folder) Team(size int) []*Folder {
	for len(f.helpers) < size-1 {
		f.helpers = append(f.helpers, newFolder(f.teamwork))
	}
	f.helping = max(f.helping, size-1)
	return append([]*Folder{f}, f.helpers[:size-1]...)
}

// Crowded reports that f's helpers hold all the memory that they may. Until its next Flush, f should work alone.
// Each keeps at least one window, and a window with many partitions is large.
func (f *Folder) Crowded() bool {
	var size int
	for _, helper := range f.helpers {
		for _, w := range helper.live {
			size += w.size()
		}
	}
	return size > maxLiveBytes/2
}

// gatherHelpers merges their windows into f's, so that the detector has no more to read than from one folder.
// It lets go of those that were not asked for since the last flush.
func (f *Folder) gatherHelpers() {
	f.helpers, f.helping = slices.Delete(f.helpers, f.helping, len(f.helpers)), 0
	f.keys.drain()
	for _, helper := range f.helpers {
		helper.keys.drain()
		for _, start := range slices.Sorted(maps.Keys(helper.live)) {
			from := helper.live[start]
			if into := f.live[start]; into != nil {
				into.Merge(from.Window)
				helper.retire(from)
			} else {
				f.live[start], helper.current = from, nil
				delete(helper.live, start)
			}
		}
		f.next.Parts, f.next.Span = append(f.next.Parts, helper.next.Parts...), max(f.next.Span, helper.next.Span)
		f.unplaced, f.cutSpans = f.unplaced+helper.unplaced, f.cutSpans+helper.cutSpans
		for why, records := range helper.rejected {
			f.Reject(why, records)
		}
		for format, records := range helper.formats {
			f.NoteFormat(format, records)
		}
		helper.clearCounts()
	}
}
