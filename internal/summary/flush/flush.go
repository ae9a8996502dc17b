// Package flush is what travels from summarize to detect, and its encoding.
package flush

import (
	"encoding/binary"
	"encoding/json"
	"slices"
	"time"

	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/base/stored"
)

var format = stored.Format{Name: "summary", Letter: 'S', Version: 2}

// The tags of the sections that end a flush from version 2 on.
const (
	spanSection      = 1
	formatSection    = 2
	heldLogsSection  = 3
	heldFeedsSection = 4
	notesSection     = 5
	// A reader refuses a sample of a kind that it does not know, unless that is in this section.
	laterSamplesSection = 6
	// Nor would a reader that knows no histograms make sense of their samples.
	histogramsSection = 7
)

// firstLaterKind is the first kind of sample that version 2 began without.
const firstLaterKind = series.LockWaiters

// MaxPartitions is how many Kafka partitions one source's access logs may have.
const MaxPartitions = 10_000

// A Flush is all that one replica has read for one source since its last. It is
// detect's only input. Times are Unix nanoseconds.
type Flush struct {
	Wall   int64 // the sender's clock
	Window time.Duration
	Parts  []Part
	// Span is the longest time over which one of its records was summed.
	Span time.Duration
	// Format is that of most of its records, as ingest names it. It is empty if they came from no log.
	Format string

	Rejected   uint64
	RejectedAs ingest.Reason // the commonest reason

	Topics   []Topic    // all that hold the source's access logs
	Progress []Progress // the Kafka partitions of those that the sender holds
	// The Kafka partitions of the source's access logs, and of its metrics and changes, that wait for the schema registry.
	HeldLogs, HeldFeeds Held

	Samples []series.Sample
	Changes []correlate.Change
	Notes   []Note
}

// A Part is an encoded summary of some of a window's records.
type Part struct {
	Start    int64 // of the window, in Unix nanoseconds
	Records  uint64
	Data     []byte
	Version1 bool // Data is as version 1 of the flush has it
}

// A Topic is a Kafka topic and its number of Kafka partitions.
type Topic struct {
	Name       string
	Partitions int32
}

// Progress is how far a replica has come through one Kafka partition, or through a file.
type Progress struct {
	Topic  string
	Number int32
	Offset int64 // of the next record
	Time   int64 // the event time reached, or 0 while that is unknown
	// CaughtUp says that no record is waiting; Idle, that none has come for the source's lateness either.
	CaughtUp, Idle bool
}

// MaxHeldPartitions is how many Kafka partitions a Held names.
const MaxHeldPartitions = 5

// Held names some Kafka partitions that wait, and says why.
type Held struct {
	Partitions []string // each as topic/number
	Cause      string
}

// appendTo adds no section if no Kafka partition waits.
func (h Held) appendTo(sections []stored.Section, tag uint64) []stored.Section {
	if len(h.Partitions) == 0 {
		return sections
	}
	var out stored.Writer
	stored.WriteAll(&out, h.Partitions, out.Text)
	out.Text(h.Cause)
	return append(sections, stored.Section{Tag: tag, Data: out.Data})
}

func readHeld(in *stored.Reader) Held {
	h := Held{Partitions: stored.ReadAll(in, in.Text), Cause: in.Text()}
	if len(h.Partitions) == 0 || len(h.Partitions) > MaxHeldPartitions {
		in.Fail()
	}
	return h
}

// Encode returns the flush as it is stored.
func (f *Flush) Encode() ([]byte, error) {
	changes, err := json.Marshal(f.Changes)
	if err != nil {
		return nil, err
	}
	out := stored.Writer{Data: format.Begin()}
	out.Signed(f.Wall)
	out.Numbers(uint64(f.Window), f.Rejected)
	out.Text(string(f.RejectedAs))
	out.Bytes(changes)
	stored.WriteAll(&out, f.Topics, func(t Topic) {
		out.Text(t.Name)
		out.Numbers(uint64(t.Partitions))
	})
	stored.WriteAll(&out, f.Progress, func(l Progress) {
		out.Text(l.Topic)
		out.Numbers(uint64(l.Number))
		out.Signed(l.Offset)
		out.Signed(l.Time)
		out.Flag(l.CaughtUp)
		out.Flag(l.Idle)
	})
	var samples, laterSamples, histograms []series.Sample
	for _, s := range f.Samples {
		switch {
		case s.Latencies != nil:
			histograms = append(histograms, s)
		case s.Kind >= firstLaterKind:
			laterSamples = append(laterSamples, s)
		default:
			samples = append(samples, s)
		}
	}
	writeSamples(&out, samples)
	const roomForTheRest = 1024
	partBytes := 0
	for _, p := range f.Parts {
		partBytes += len(p.Data) + 4*binary.MaxVarintLen64
	}
	out.Data = slices.Grow(out.Data, partBytes+roomForTheRest)
	stored.WriteAll(&out, f.Parts, func(p Part) {
		out.Signed(p.Start)
		out.Numbers(p.Records)
		out.Bytes(p.Data)
		out.Flag(p.Version1)
	})
	sections := []stored.Section{{Tag: spanSection, Data: binary.AppendUvarint(nil, uint64(f.Span))}}
	if f.Format != "" {
		sections = append(sections, stored.Section{Tag: formatSection, Data: []byte(f.Format)})
	}
	sections = f.HeldLogs.appendTo(sections, heldLogsSection)
	sections = f.HeldFeeds.appendTo(sections, heldFeedsSection)
	if len(laterSamples) > 0 {
		var section stored.Writer
		writeSamples(&section, laterSamples)
		sections = append(sections, stored.Section{Tag: laterSamplesSection, Data: section.Data})
	}
	if len(histograms) > 0 {
		var section stored.Writer
		stored.WriteAll(&section, histograms, func(s series.Sample) { s.WriteWhole(&section) })
		sections = append(sections, stored.Section{Tag: histogramsSection, Data: section.Data})
	}
	if len(f.Notes) > 0 {
		notes, err := json.Marshal(f.Notes)
		if err != nil {
			return nil, err
		}
		sections = append(sections, stored.Section{Tag: notesSection, Data: notes})
	}
	out.Sections(sections...)
	return stored.Finish(out.Data), nil
}

func writeSamples(out *stored.Writer, samples []series.Sample) {
	stored.WriteAll(out, samples, func(s series.Sample) { s.Write(out) })
}

// readSamples passes over those of a kind that a later release has added.
func readSamples(in *stored.Reader, read func(*stored.Reader) series.Sample) []series.Sample {
	samples := stored.ReadAll(in, func() series.Sample { return read(in) })
	return slices.DeleteFunc(samples, func(s series.Sample) bool { return s.Kind >= series.NumKinds })
}

// Decode undoes Encode. The parts point into record.
func Decode(record []byte) (*Flush, error) {
	body, err := format.Open(record)
	if err != nil {
		return nil, err
	}
	in := stored.NewReader(body)
	f := &Flush{Wall: in.Signed(), Window: time.Duration(in.Number()), Rejected: in.Number(), RejectedAs: ingest.Reason(in.Text())}
	err = json.Unmarshal(in.Bytes(), &f.Changes)
	f.Topics = stored.ReadAll(in, func() Topic { return Topic{Name: in.Text(), Partitions: int32(in.Below(MaxPartitions + 1))} })
	f.Progress = stored.ReadAll(in, func() Progress {
		return Progress{Topic: in.Text(), Number: int32(in.Below(MaxPartitions)), Offset: in.Signed(), Time: in.Signed(), CaughtUp: in.Flag(), Idle: in.Flag()}
	})
	f.Samples = readSamples(in, series.Read)
	version1 := stored.VersionOf(record) == 1
	f.Parts = stored.ReadAll(in, func() Part {
		return Part{Start: in.Signed(), Records: in.Number(), Data: in.Bytes(), Version1: version1 || in.Flag()}
	})
	if !version1 {
		f.readSections(in)
	}
	if err != nil || !in.Done() || f.Window <= 0 || f.Span < 0 {
		return nil, format.Corrupt()
	}
	return f, nil
}

func (f *Flush) readSections(in *stored.Reader) {
	for _, section := range in.Sections() {
		data := stored.NewReader(section.Data)
		switch section.Tag {
		case spanSection:
			f.Span = time.Duration(data.Number())
		case heldLogsSection:
			f.HeldLogs = readHeld(data)
		case heldFeedsSection:
			f.HeldFeeds = readHeld(data)
		case laterSamplesSection:
			f.Samples = append(f.Samples, readSamples(data, series.Read)...)
		case histogramsSection:
			f.Samples = append(f.Samples, readSamples(data, series.ReadWhole)...)
		case notesSection:
			if json.Unmarshal(section.Data, &f.Notes) != nil {
				in.Fail()
			}
			continue
		case formatSection:
			f.Format = string(section.Data)
			continue
		default:
			continue
		}
		if !data.Done() {
			in.Fail()
		}
	}
}
