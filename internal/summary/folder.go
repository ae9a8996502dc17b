package summary

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/internal/summary/eventtime"
	"github.com/keyheat/keyheat/internal/summary/flush"
)

const (
	maxLiveWindows = 512
	maxLiveBytes   = 48 << 20
	// A window that none of this many records has touched is sealed. If more
	// come for it after all, they make a second part.
	coldAfterRecords = 128 << 10
	shedEvery        = 4096 // records

	// Past any of these, it is time to flush.
	fullBytes, fullSamples, fullChanges = 4 << 20, 50_000, 500
)

// A Folder gathers what a replica reads for one source until the next flush.
type Folder struct {
	placer  place.Placer
	request place.Request
	keys    keyQueue
	*teamwork
	slice  ingest.Record // of a summed record
	placed bool          // the record in hand needs only weighing, and the request has its Placement

	current   *liveWindow
	live      map[int64]*liveWindow
	byLastUse []*liveWindow // kept so that shed allocates nothing
	added     uint64

	next         flush.Flush
	sealedBytes  int
	sampleWeight int // of next.Samples
	rejected     map[ingest.Reason]uint64
	formats      map[string]int // the records of each
	unplaced     uint64
	cutSpans     uint64

	helpers []*Folder
}

type liveWindow struct {
	*Window
	start    int64
	lastUsed uint64
}

// A Tally counts the records behind a flush.
type Tally struct {
	Accepted uint64
	Rejected map[ingest.Reason]uint64
	Unplaced uint64 // accepted without their partition, which was past MaxPartitions
	CutSpans uint64 // summed over more time than can be waited for, and counted only for the end of it
}

// NewFolder returns an empty folder for a source. secret keys the hashes of redacted text.
func NewFolder(source *policy.Source, window time.Duration, secret []byte) *Folder {
	return newFolder(&teamwork{source: source, secret: secret, horizon: source.Horizon, length: int64(window)})
}

func newFolder(shared *teamwork) *Folder {
	return &Folder{
		teamwork: shared, placer: place.NewPlacer(shared.source, shared.secret),
		live: map[int64]*liveWindow{}, rejected: map[ingest.Reason]uint64{}, formats: map[string]int{},
	}
}

// WindowStart returns the start of the window that holds a time.
func WindowStart(unixNano int64, window time.Duration) int64 {
	length := int64(window)
	return unixNano - (unixNano%length+length)%length
}

// Add folds a record into the window of its UnixNano, or into those of its span. It keeps none of its bytes.
func (f *Folder) Add(record *ingest.Record) {
	if span := f.spanOf(record); span > 0 {
		f.spread(record, span)
		return
	}
	w := f.windowOf(record.UnixNano)
	w.records++
	f.fold(w, record)
}

// AddPlaced is Add for a record that already has the names that the policy shows.
func (f *Folder) AddPlaced(record *ingest.Record, placement place.Placement) {
	f.request.Placement, f.placed = placement, true
	f.Add(record)
	f.placed = false
}

func (f *Folder) windowOf(unixNano int64) *liveWindow {
	if w := f.current; w != nil && uint64(unixNano-w.start) < uint64(f.length) {
		return w
	}
	return f.open(WindowStart(unixNano, time.Duration(f.length)))
}

func (f *Folder) fold(w *liveWindow, record *ingest.Record) {
	f.added++
	w.lastUsed = f.added
	r := &f.request
	if f.placed {
		r.Take(record)
	} else {
		f.placer.Place(r, record)
	}
	f.placer.Weigh(r)
	w.add(r, &f.keys)
	if f.added%shedEvery == 0 {
		f.shed()
	}
}

// AddLive folds a record from a stream, if it is admitted.
func (f *Folder) AddLive(record *ingest.Record, pace *Pace, arrived, now int64) {
	if f.Admit(record, pace, arrived, now) {
		f.Add(record)
	}
}

// Admit notes a record from a stream in its Kafka partition's pace. One with no time
// takes that of its arrival; one beyond the horizon is rejected.
func (f *Folder) Admit(record *ingest.Record, pace *Pace, arrived, now int64) bool {
	if record.Has&ingest.FieldTime == 0 {
		record.UnixNano = arrived
	}
	if record.UnixNano > now+int64(f.horizon) {
		f.Reject(eventtime.Future, 1)
		return false
	}
	pace.Observe(record.UnixNano, now)
	return true
}

// NextFlush returns when to flush a stream: just after each half of a window,
// which is when a Kafka partition is first seen to have passed one, and at least once a second.
func NextFlush(now time.Time, window time.Duration) time.Time {
	every := min(window/2, time.Second)
	lead := int64(every / 4)
	return time.Unix(0, WindowStart(now.UnixNano()-lead, every)+int64(every)+lead)
}

// Reject counts a record that was dropped.
func (f *Folder) Reject(why ingest.Reason, records uint64) { f.rejected[why] += records }

// NoteFormat says that so many of the records were parsed as a format.
func (f *Folder) NoteFormat(format string, records int) { f.formats[format] += records }

// AddSample passes on a reading from the metrics feed.
func (f *Folder) AddSample(sample series.Sample) {
	f.next.Samples = append(f.next.Samples, sample)
	f.sampleWeight += sample.Weight()
}

// AddNote passes on what a collector says of a node.
func (f *Folder) AddNote(note flush.Note) { f.next.Notes = append(f.next.Notes, note) }

// AddChange passes on a change, unless its scope leaves this source out.
func (f *Folder) AddChange(change correlate.Change) {
	if shown, ok := f.placer.Change(change); ok {
		f.next.Changes = append(f.next.Changes, shown)
	}
}

// Full reports that the caller should flush before it adds much more.
func (f *Folder) Full() bool {
	sealedBytes := f.sealedBytes
	for _, helper := range f.helpers {
		sealedBytes += helper.sealedBytes
	}
	return sealedBytes >= fullBytes || f.sampleWeight >= fullSamples || len(f.next.Changes)+len(f.next.Notes) >= fullChanges
}

// Flush empties the folder. The caller adds the time and its progress.
func (f *Folder) Flush() (*flush.Flush, Tally) {
	f.gatherHelpers()
	for _, start := range slices.Sorted(maps.Keys(f.live)) {
		f.seal(f.live[start])
	}
	out, tally := f.next, Tally{Rejected: f.rejected, Unplaced: f.unplaced, CutSpans: f.cutSpans}
	out.Window = time.Duration(f.length)
	for _, part := range out.Parts {
		tally.Accepted += part.Records
	}
	for _, why := range slices.Sorted(maps.Keys(f.rejected)) {
		if why == ingest.NotRequest { // such lines say nothing against the format
			continue
		}
		out.Rejected += f.rejected[why]
		if f.rejected[why] > f.rejected[out.RejectedAs] {
			out.RejectedAs = why
		}
	}
	for _, format := range slices.Sorted(maps.Keys(f.formats)) {
		if f.formats[format] > f.formats[out.Format] {
			out.Format = format
		}
	}
	f.clearCounts()
	return &out, tally
}

func (f *Folder) clearCounts() {
	clear(f.formats)
	f.next, f.sampleWeight, f.rejected = flush.Flush{}, 0, map[ingest.Reason]uint64{}
	f.sealedBytes, f.unplaced, f.cutSpans = 0, 0, 0
}

func (f *Folder) open(start int64) *liveWindow {
	w := f.live[start]
	if w == nil {
		if len(f.live) >= maxLiveWindows {
			f.seal(slices.MinFunc(slices.Collect(maps.Values(f.live)), compareLastUse))
		}
		w = f.spares.take()
		w.start, w.lastUsed, f.live[start] = start, 0, w
	}
	f.current = w
	return w
}

// shed seals the windows that have gone cold, and any that memory cannot hold.
func (f *Folder) shed() {
	if len(f.live) == 1 {
		return
	}
	windows, size := f.byLastUse[:0], 0
	for _, w := range f.live {
		windows = append(windows, w)
		size += w.size()
	}
	slices.SortFunc(windows, compareLastUse)
	for _, w := range windows[:len(windows)-1] {
		if size > maxLiveBytes/(1+f.helping) || f.added-w.lastUsed >= coldAfterRecords {
			size -= w.size()
			f.seal(w)
		}
	}
	clear(windows) // or it would keep sealed windows in memory
	f.byLastUse = windows
}

// A span can open windows and add nothing to them. Their tie is broken so that a refold seals the same ones.
func compareLastUse(a, b *liveWindow) int {
	return cmp.Or(cmp.Compare(a.lastUsed, b.lastUsed), cmp.Compare(a.start, b.start))
}

func (f *Folder) seal(w *liveWindow) {
	f.keys.drain()
	part := w.Seal(w.start)
	f.next.Parts = append(f.next.Parts, part)
	f.sealedBytes += len(part.Data)
	f.retire(w)
}

// retire keeps the memory of a window that has been sealed or merged.
func (f *Folder) retire(w *liveWindow) {
	f.unplaced += w.partitions.overflowed
	delete(f.live, w.start)
	if f.current == w {
		f.current = nil
	}
	f.spares.keep(w)
}
