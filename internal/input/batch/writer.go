package batch

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/base/slots"
	"github.com/keyheat/keyheat/internal/base/stored"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/internal/summary/flush"
)

// A message ends once it is this long, well within what Kafka takes by default.
const messageBytes = 512 << 10

// A Writer places records, and packs them into messages. It keeps none of a record's bytes.
type Writer struct {
	// MaxBytes, unless it is 0, stops AddLines once the messages have passed it. A short line can
	// make long ones, since each record of a batch gets a copy of the fields that they share.
	MaxBytes int64

	placer   place.Placer
	request  place.Request
	rejected map[ingest.Reason]uint64

	messages [][]byte
	bytes    int64 // of those messages
	sections []stored.Section
	body     stored.Writer // of those sections
}

// NewWriter returns an empty writer.
func NewWriter(placer place.Placer) *Writer {
	return &Writer{placer: placer, rejected: map[ingest.Reason]uint64{}}
}

// Where is what only a collector knows of where a key lives.
type Where struct {
	Slot     uint16 // from 1
	Database string // if that is not the one that the URL names
	// Example is one of the keys of a record that has only their prefix or hash tag.
	Example string
}

// Add takes a record that has a time.
func (w *Writer) Add(record *ingest.Record, where Where) {
	placed, placement := w.place(record, where)
	w.section(recordTag, func() { writeRecord(&w.body, &placed, &placement) })
}

// Shown returns the name that Add would give a record's key.
func (w *Writer) Shown(record *ingest.Record, where Where) []byte {
	placed, _ := w.place(record, where)
	return slices.Clone(placed.Key)
}

// place names a key's database only once the policy's rules have been tried on the key itself.
func (w *Writer) place(record *ingest.Record, where Where) (ingest.Record, place.Placement) {
	if where.Example != "" && record.Rest {
		return w.placeGroup(*record, where.Example), place.Placement{Provenance: place.Provenance{Slot: where.Slot}}
	}
	placed, _ := w.request.Place(w.placer, record)
	if where.Database != "" && !record.Rest {
		w.placer.MarkRule(&w.request)
		placed.Key = fmt.Appendf(nil, "%s (db %s)", placed.Key, where.Database)
	}
	placement := w.request.Placement
	placement.Slot = cmp.Or(where.Slot, placement.Slot)
	return placed, placement
}

// placeGroup shows no more of a prefix than the policy does of a key under it: a rule such as user:*:email matches no prefix.
func (w *Writer) placeGroup(record ingest.Record, example string) ingest.Record {
	prefix := record.Key
	record.Key, record.Rest = []byte(example), false
	placed, _ := w.request.Place(w.placer, &record)
	switch placed.Rest = true; {
	case bytes.Equal(prefix, slots.Tag(record.Key)):
		placed.Key = slots.Tag(placed.Key)
	case bytes.HasPrefix(placed.Key, prefix):
		placed.Key = prefix
	default:
		placed.Key = nil
	}
	return placed
}

// AddNote takes one whose names are as Shown gives them.
func (w *Writer) AddNote(note flush.Note) {
	if text, err := json.Marshal(note); err == nil { // only a figure that is no number fails, and a note is only description
		w.section(noteTag, func() { w.body.Bytes(text) })
	}
}

// AddSample takes a collector's gauge, or any sample of a metrics feed.
func (w *Writer) AddSample(sample series.Sample) {
	if sample.Series == 0 && !sample.Counter {
		w.section(sampleTag, func() { writeSample(&w.body, sample) })
	} else {
		w.section(seriesTag, func() { sample.WriteWhole(&w.body) })
	}
}

// Reject counts a record that was dropped.
func (w *Writer) Reject(why ingest.Reason) { w.rejected[why]++ }

// Messages ends the writer.
func (w *Writer) Messages() [][]byte {
	for _, why := range slices.Sorted(maps.Keys(w.rejected)) {
		w.section(rejectionTag, func() {
			w.body.Text(string(why))
			w.body.Numbers(w.rejected[why])
		})
	}
	if len(w.sections) > 0 {
		w.endMessage()
	}
	return w.messages
}

func (w *Writer) section(tag uint64, write func()) {
	start := len(w.body.Data)
	write()
	w.sections = append(w.sections, stored.Section{Tag: tag, Data: w.body.Data[start:]})
	if len(w.body.Data) >= messageBytes {
		w.endMessage()
	}
}

func (w *Writer) endMessage() {
	// A section gains a tag and a length, which are mostly a byte each. Growing by steps would leave much garbage.
	out := stored.Writer{Data: slices.Grow(format.Begin(), len(w.body.Data)+3*len(w.sections)+16)}
	out.Sections(w.sections...)
	message := stored.Finish(out.Data)
	w.messages, w.bytes = append(w.messages, message), w.bytes+int64(len(message))
	w.sections, w.body.Data = w.sections[:0], w.body.Data[:0]
}
