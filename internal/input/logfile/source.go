package logfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"unsafe"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/jsontext"
	"github.com/keyheat/keyheat/internal/base/linesize"
	"github.com/keyheat/keyheat/internal/input/reject"
	"github.com/keyheat/keyheat/internal/summary/eventtime"
)

const (
	// The limit on lines bounds the entries of one batch when lines are short.
	chunkBytes, chunkLines = 128 << 10, 8192
	// When many files are open together. Three such chunks just cover a stray's look-ahead.
	sharedChunkBytes, sharedChunkLines = 32 << 10, 176

	maxWorkers = 4
)

// A source turns one file into batches of entries.
//
// Its first chunks are parsed in turn by one worker. Once they show a format
// whose lines stand alone, further workers parse the chunks ahead. Workers take
// chunks in a fixed rotation, so the result does not depend on scheduling.
type source struct {
	reader  *Reader
	counts  *Counts
	index   int
	path    string
	name    string
	regular bool
	probing bool
	start   int64 // the time of its first record, when files are merged
	held    int   // its footprint, as last added to the reader's

	*reading
	batch []Entry
}

// reading is the state of a source while it is open.
type reading struct {
	text     *text
	chunks   chunker
	config   ingest.Config
	workers  []*worker // the first one holds the current batch
	first    *ingest.Parser
	strays   strayFilter
	accepted int64
	rejected int64
	timeless bool
	skipped  int // rejections since the last entry
	end      error
}

// refill replaces the batch, which may come out empty.
func (s *source) refill() error {
	s.batch = nil
	if s.reading == nil {
		if err := s.begin(); err != nil {
			return err
		}
	}
	if s.end != nil {
		return s.end
	}
	w := s.nextWorker()
	s.end = w.end
	s.account(w)
	s.batch = w.entries
	if s.reader.timed() {
		if horizonOf := s.reader.opts.HorizonOf; horizonOf != nil {
			s.strays.horizon = int64(horizonOf(s.counts.Format))
		}
		s.batch = s.strays.filter(s.batch, s.end != nil, func(e *Entry) {
			s.counts.Rejected.Add(eventtime.Future, reject.Place{File: s.index, Line: e.Line})
		})
	}
	return nil
}

func (s *source) begin() error {
	text, err := s.openText()
	if err != nil {
		return err
	}
	opts := &s.reader.opts
	s.reading = &reading{
		text:   text,
		chunks: chunker{from: text, size: chunkBytes, maxLines: chunkLines, live: opts.Live, line: 1, messages: text.messages},
		config: opts.Config,
		strays: strayFilter{horizon: int64(opts.Horizon)},
	}
	if text.documents {
		s.chunks.documents = &documents{Splitter: jsontext.SplitStream(text, linesize.Limit)}
	}
	if s.probing || len(s.reader.open) > maxWorkers {
		s.chunks.size, s.chunks.maxLines = sharedChunkBytes, sharedChunkLines
	}
	return nil
}

// nextWorker returns the worker that has parsed the next chunk.
func (s *source) nextWorker() *worker {
	if len(s.workers) > 1 {
		s.dispatch(s.workers[0])
		s.workers = append(s.workers[1:], s.workers[0])
		s.workers[0].busy.Wait()
		return s.workers[0]
	}
	if len(s.workers) == 0 {
		return s.parseFirst()
	}
	if s.canShare() {
		s.chunks.shared = true
		for range s.moreWorkers() {
			w := s.newWorker()
			s.workers = append(s.workers, w)
			s.dispatch(w)
		}
		return s.nextWorker()
	}
	w := s.workers[0]
	s.chunks.read(&w.chunk)
	w.parse()
	return w
}

func (s *source) parseFirst() *worker {
	w := s.newWorker()
	s.chunks.read(&w.chunk)
	if s.config.Format == "" && len(s.config.Fields) == 0 && !s.reader.opts.Live && len(w.pieces) == 0 && looksLikeKeys(w.text) {
		s.config.Format = "keys"
		read := w.chunk
		w = s.newWorker()
		w.chunk = read
	}
	s.workers, s.first = []*worker{w}, w.parser
	w.parse()
	return w
}

func (s *source) newWorker() *worker {
	parser, _ := ingest.NewParser(s.config) // Open has checked the config
	return &worker{parser: parser, file: s.index, needsTime: s.reader.timed(), live: s.reader.opts.Live}
}

func (s *source) canShare() bool {
	return s.first.LinesStandAlone() && !s.reader.opts.Live && !s.probing && len(s.reader.open) <= 2
}

// moreWorkers gives OTLP only two in all, since one message's records can take a third of the memory.
func (s *source) moreWorkers() int {
	if s.chunks.messages != nil || linesize.Limit(s.workers[0].text) > linesize.Max {
		return 1
	}
	return min(runtime.GOMAXPROCS(0), maxWorkers) + 1
}

func (s *source) dispatch(w *worker) {
	s.chunks.read(&w.chunk)
	w.busy.Go(w.parse)
}

// account adds what a worker found to the counts.
func (s *source) account(w *worker) {
	for _, r := range w.rejections {
		s.counts.Rejected.Add(r.why, reject.Place{File: s.index, Line: r.line})
		s.timeless = s.timeless || r.why == eventtime.NoTime
	}
	w.parser.TakeUnknownCacheWords(s.counts.UnknownCacheWords.Add)
	s.rejected += int64(len(w.rejections))
	if len(w.entries) > 0 {
		s.accepted += int64(len(w.entries))
		w.entries[0].Skipped += s.skipped
		s.skipped = 0
		s.counts.Has |= w.has
		if s.counts.Format == "" {
			s.counts.Format = w.parser.Format()
		}
	}
	s.skipped += w.skipped
}

// footprint is about what the current batch keeps in memory.
func (s *source) footprint() int {
	w := s.workers[0]
	entries := cap(w.entries) + cap(s.strays.held) + cap(s.strays.joined)
	return cap(w.text) + cap(s.chunks.carry) + s.strays.cloned + entries*int(unsafe.Sizeof(Entry{}))
}

// explain says why the file has had lines but no usable record, if so.
func (s *source) explain() error {
	if s.reading == nil || s.accepted > 0 || s.rejected == 0 {
		return nil
	}
	why := cmp.Or(s.first.Explain(), errors.New("no line has been rejected"))
	if s.timeless {
		why = s.first.ExplainTime()
	}
	return fmt.Errorf("%s: no usable record: %w", s.name, why)
}

// unmatched lists the mapped fields that none of the file's records had.
func (s *source) unmatched() []string {
	for _, w := range s.workers {
		w.busy.Wait()
	}
	fields := s.first.Unmatched()
	for _, w := range s.workers {
		others := w.parser.Unmatched()
		fields = slices.DeleteFunc(fields, func(field string) bool { return !slices.Contains(others, field) })
	}
	return fields
}

// ignored follows unmatched, which waits for the workers.
func (s *source) ignored() []string {
	fields := s.first.Ignored()
	for _, w := range s.workers {
		fields = append(fields, w.parser.Ignored()...)
	}
	return fields
}

func (s *source) close() {
	if s.reading == nil {
		return
	}
	for _, w := range s.workers {
		w.busy.Wait()
	}
	s.text.close()
	s.reading, s.batch = nil, nil
}

// describe words a failure to read further.
func describe(err error, line int64) error {
	switch {
	case err == nil || errors.Is(err, io.EOF):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the file is cut short at line %d", line)
	}
	return fmt.Errorf("cannot be read from line %d on: %w", line, err)
}
