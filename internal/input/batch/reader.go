package batch

import (
	"encoding/json"
	"math"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/base/stored"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/flush"
)

// A Reader hands on the parts of a message. A part whose function is nil is passed over.
type Reader struct {
	// Record's arguments are valid only during the call.
	Record func(*ingest.Record, place.Placement)
	Sample func(series.Sample)
	Note   func(flush.Note)
	Reject func(why ingest.Reason, records uint64)
	// Format is told of records in one that has a timing of its own.
	Format func(format string, records int)
}

// Into returns a reader that folds live messages, which are of one Kafka partition.
func Into(folder *summary.Folder, pace *summary.Pace, now int64) Reader {
	return Reader{
		Record: func(record *ingest.Record, placement place.Placement) {
			if folder.Admit(record, pace, now, now) {
				folder.AddPlaced(record, placement)
			}
		},
		Sample: folder.AddSample,
		Note:   folder.AddNote,
		Reject: folder.Reject,
		Format: folder.NoteFormat,
	}
}

// Read's error wraps stored.ErrCorrupt or stored.ErrNewer.
func (r Reader) Read(message []byte) error {
	body, err := format.Open(message)
	if err != nil {
		return err
	}
	in := stored.NewReader(body)
	sections := in.Sections()
	if !in.Done() {
		return format.Corrupt()
	}
	var record ingest.Record
	for _, section := range sections {
		if !r.readSection(section, &record) {
			return format.Corrupt()
		}
	}
	return nil
}

func (r Reader) readSection(section stored.Section, record *ingest.Record) (whole bool) {
	in := stored.NewReader(section.Data)
	switch {
	case section.Tag == recordTag && r.Record != nil:
		var placement place.Placement
		readRecord(in, record, &placement)
		if !in.Failed() {
			r.Record(record, placement)
		}
	case section.Tag == sampleTag && r.Sample != nil:
		sample, known := readSample(in)
		if known && !in.Failed() {
			r.Sample(sample)
		}
	case section.Tag == seriesTag && r.Sample != nil:
		if sample := series.ReadWhole(in); sample.Kind < series.NumKinds && !in.Failed() {
			r.Sample(sample)
		}
	case section.Tag == noteTag && r.Note != nil:
		var note flush.Note
		if json.Unmarshal(in.Bytes(), &note) != nil {
			return false
		}
		r.Note(note)
	case section.Tag == rejectionTag && r.Reject != nil:
		why, records := ingest.Reason(in.Text()), in.Number()
		if !in.Failed() {
			r.Reject(why, records)
		}
	case section.Tag == formatTag && r.Format != nil:
		name, records := in.Text(), in.Below(math.MaxInt32)
		if !in.Failed() {
			r.Format(name, records)
		}
	}
	return !in.Failed()
}
