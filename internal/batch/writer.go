package batch

import (
	"maps"
	"slices"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/feed/metric"
	"github.com/keyheat/keyheat/internal/stored"
	"github.com/keyheat/keyheat/internal/summary"
)

// A message ends once it is this long, well within what Kafka takes by default.
const messageBytes = 512 << 10

// A Writer places records, and packs them into messages. It keeps none of a record's bytes.
type Writer struct {
	placer   summary.Placer
	request  summary.Request
	rejected map[ingest.Reason]uint64

	messages [][]byte
	sections []stored.Section
	body     stored.Writer // of those sections
}

// NewWriter returns an empty writer.
func NewWriter(placer summary.Placer) *Writer {
	return &Writer{placer: placer, rejected: map[ingest.Reason]uint64{}}
}

// Add takes a record that has a time. Its slot counts from 1, and is 0 unless a collector knows it.
func (w *Writer) Add(record *ingest.Record, slot uint16) {
	placed, placement := w.request.Place(w.placer, record)
	if slot != 0 {
		placement.Slot = slot
	}
	w.section(recordTag, func() { writeRecord(&w.body, &placed, &placement) })
}

// AddSample takes a gauge.
func (w *Writer) AddSample(sample metric.Sample) {
	w.section(sampleTag, func() { writeSample(&w.body, sample) })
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
	out := stored.Writer{Data: format.Begin()}
	out.Sections(w.sections...)
	w.messages = append(w.messages, stored.Finish(out.Data))
	w.sections, w.body.Data = w.sections[:0], w.body.Data[:0]
}
