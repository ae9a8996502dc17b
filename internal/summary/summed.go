package summary

import (
	"math"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/policy/place"
)

const (
	// A span may cover this many windows. Of a longer one, only the end is counted, at its true rate.
	maxSpanWindows = 500

	beatKeys = 4096 // whose last summed record is remembered
	// Records of one key this close together were written in one go.
	sameBeat = int64(250 * time.Millisecond)
	// A busy key with sampling weights shows gaps of just over sameBeat, which are no beat.
	shortestBeat = 2 * sameBeat
	// A gap agrees with the beat if it is this near to it, or to a few beats: another replica may have read those between.
	beatTolerance    = 0.05
	maxBeatsMissed   = 4
	ownBeatTolerance = 0.25
	// After a gap that disagrees, it takes this many in a row to trust a beat.
	gapsToTrust = 4
)

// A beat infers how often a source writes its summed records, from the gaps
// between those of each key. Counts that are sampling weights come at random, and show none.
type beat struct {
	mutex   sync.Mutex // a team shares it, since any member may be given a key's next record
	last    []lastRecord
	length  int64
	score   int // the lead of the gaps that agree
	trusted bool
}

type lastRecord struct {
	hash  uint64
	at    int64
	gap   int64 // from the one before
	quick bool  // its last two gaps were alike, and far shorter than the source's beat
}

// observe notes a summed record, and returns the beat, or 0 if there is none.
func (b *beat) observe(record *ingest.Record) int64 {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.last == nil {
		b.last = make([]lastRecord, beatKeys)
	}
	hash := xxh3.HashSeed(record.Key, xxh3.Hash(record.Partition))
	last := &b.last[hash%beatKeys]
	gap := record.UnixNano - last.at
	switch {
	case last.hash == hash && gap >= sameBeat:
		repeated := math.Abs(float64(gap-last.gap)) <= ownBeatTolerance*float64(gap)
		b.vote(gap, repeated)
		last.quick = 2*gap < b.length && repeated
		last.at, last.gap = record.UnixNano, gap
	case last.hash != hash && (last.at == 0 || gap >= sameBeat):
		*last = lastRecord{hash: hash, at: record.UnixNano}
	}
	switch {
	case !b.trusted || b.length < shortestBeat:
		return 0
	case last.hash == hash && last.quick: // as from a sender that also writes whenever a count is large
		return last.gap
	}
	return b.length
}

// vote takes one key's gap. A pause of the whole source shows as the same long gap in every
// key, so a gap speaks for a new beat only when it repeats that key's last one.
func (b *beat) vote(gap int64, repeated bool) {
	beats := float64(gap) / float64(max(b.length, 1))
	whole := math.Round(beats)
	agrees := math.Abs(beats-whole) <= beatTolerance && 1 <= whole && whole <= maxBeatsMissed
	switch {
	case b.length == 0: // the first gap is believed until another says otherwise
		b.length, b.score, b.trusted = gap, 1, true
	case agrees && whole == 1 && !b.trusted && !repeated:
	case agrees && (b.trusted || whole == 1):
		b.score = min(b.score+1, 2*gapsToTrust)
		b.trusted = b.trusted || b.score >= gapsToTrust
	case b.score >= gapsToTrust && gap > b.length && !repeated:
	case b.trusted && b.score > 1:
		b.score--
	default:
		b.length, b.score, b.trusted = gap, 1, false
	}
}

// spanOf returns the time over which a record was summed, or 0 if it belongs to one instant.
func (f *Folder) spanOf(record *ingest.Record) int64 {
	if record.SpanMS > 0 {
		const longest = float64(math.MaxInt64 / 4)
		return int64(min(record.SpanMS*float64(time.Millisecond), longest))
	}
	if record.Count == 1 || place.IsProbe(record) {
		return 0
	}
	length := f.beat.observe(record)
	if 2*length <= 3*f.length || length > int64(f.horizon) {
		return 0
	}
	return length
}

// spread folds a summed record evenly into the windows of the span that ends at its time.
func (f *Folder) spread(record *ingest.Record, span int64) {
	end := record.UnixNano
	counted := min(span, int64(f.horizon), maxSpanWindows*f.length)
	if counted < span {
		f.cutSpans++
	}
	f.next.Span = max(f.next.Span, time.Duration(counted))

	// Rounding at another point for each record keeps small counts from all falling in one window.
	rounding := draw(end, float64(f.added))
	upTo := func(total uint64, at int64) uint64 {
		return min(uint64(float64(total)*(float64(at-end+span)/float64(span))+rounding), total)
	}
	absorbed := min(record.Absorbed, record.Count)
	load := record.Count - absorbed
	for from := end - counted; from < end; {
		w := f.windowOf(from)
		to := min(w.start+f.length, end)
		f.slice = *record
		f.slice.UnixNano = from
		f.slice.Absorbed = upTo(absorbed, to) - upTo(absorbed, from)
		f.slice.Count = upTo(load, to) - upTo(load, from) + f.slice.Absorbed
		if record.Count == 0 {
			f.slice.Bytes = upTo(record.Bytes, to) - upTo(record.Bytes, from)
			f.slice.CostMS *= float64(to-from) / float64(span)
		}
		if to == end {
			w.records++
		}
		if f.slice.Count > 0 || record.Count == 0 {
			f.fold(w, &f.slice)
		}
		from = to
	}
}
