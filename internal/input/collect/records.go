package collect

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/input/batch"
	"github.com/keyheat/keyheat/internal/policy/place"
)

// Pack turns a poll into native records and samples, as the policy shows them.
func (p *Poll) Pack(placer place.Placer) (messages [][]byte) {
	w := batch.NewWriter(placer)
	if len(p.Probes) > 0 {
		for _, probe := range p.Probes {
			w.Add(new(p.recordOf(probe)), batch.Where{})
		}
		return w.Messages()
	}
	for record, where := range p.records() {
		w.Add(&record, where)
	}
	for sample := range p.samples() {
		w.AddSample(sample)
	}
	if note, says := p.note(w); says {
		w.AddNote(note)
	}
	return w.Messages()
}

// recordOf gives a probe neither a count nor a cost, so that it is no load.
func (p *Poll) recordOf(probe Probe) ingest.Record {
	return ingest.Record{
		Rest: true, Partition: []byte(p.Node), UnixNano: probe.At.UnixNano(), Failed: probe.Failed,
		LatencyMS: float64(probe.Waited) / float64(time.Millisecond),
		Has:       ingest.FieldTime | ingest.FieldPartition | ingest.FieldLatency | ingest.FieldFailed,
	}
}

func (u *Use) where() batch.Where {
	return batch.Where{Slot: u.Slot, Database: u.Database, Example: u.Example}
}

func (u *Use) oversized() bool { return len(u.Key) > ingest.MaxKeyBytes }

// records yields each use, and then what is left of the totals.
func (p *Poll) records() iter.Seq2[ingest.Record, batch.Where] {
	return func(yield func(ingest.Record, batch.Where) bool) {
		if p.Err != nil {
			if !p.From.IsZero() { // an empty sum has the windows since then wait for what held the node up
				yield(p.summed(Use{}), batch.Where{})
			}
			return
		}
		rest, requests := Use{TimeMS: p.TimeMS, Bytes: p.Bytes}, p.Requests
		for _, use := range p.Uses {
			if use.oversized() {
				continue
			}
			requests -= min(use.Reads+use.Writes, requests)
			rest.TimeMS, rest.Bytes = max(rest.TimeMS-use.TimeMS, 0), max(rest.Bytes-use.Bytes, 0)
			for _, record := range p.recordsOf(use) {
				if !yield(record, use.where()) {
					return
				}
			}
		}
		// The requests left over include those of the keys that have only a time, so the two stand apart.
		uncredited := p.blank(rest)
		uncredited.Count = requests
		for _, record := range []ingest.Record{uncredited, p.lookups(ingest.CacheHit, p.Hits), p.lookups(ingest.CacheMiss, p.Misses)} {
			if record.Count > 0 && !yield(record, batch.Where{}) {
				return
			}
		}
		yield(p.summed(rest), batch.Where{})
	}
}

// lookups stand apart from the requests, since the store does not say which of those hit, and one may make many.
func (p *Poll) lookups(outcome ingest.Cache, count uint64) ingest.Record {
	record := p.blank(Use{})
	place.SetLookups(&record, outcome, count)
	return record
}

func (p *Poll) blank(use Use) ingest.Record {
	record := ingest.Record{
		Key: []byte(cmp.Or(use.Key, use.Prefix, use.Command)), Rest: use.Key == "", Partition: []byte(p.Node), Caller: []byte(use.Caller),
		Client: []byte(use.Client), Op: []byte(use.Op),
		UnixNano: p.Until.UnixNano(), SpanMS: float64(p.Until.Sub(p.From)) / float64(time.Millisecond),
		Has: ingest.FieldTime | ingest.FieldPartition,
	}
	if use.Caller != "" {
		record.Has |= ingest.FieldCaller
	}
	if use.Client != "" {
		record.Has |= ingest.FieldClient
	}
	return record
}

// summed adds no requests.
func (p *Poll) summed(use Use) ingest.Record {
	record := p.blank(use)
	record.CostMS, record.Bytes = use.TimeMS, uint64(math.Round(use.Bytes))
	record.Has |= ingest.FieldCost
	if p.Bytes > 0 {
		record.Has |= ingest.FieldBytes
	}
	return record
}

func (p *Poll) recordsOf(use Use) (records []ingest.Record) {
	requests := float64(use.Reads + use.Writes)
	if requests == 0 {
		return []ingest.Record{p.summed(use)}
	}
	record := p.blank(use)
	record.CostMS, record.Bytes = use.TimeMS/requests, uint64(math.Round(use.Bytes/requests))
	record.Has |= ingest.FieldOp
	if use.TimeMS > 0 {
		record.Has |= ingest.FieldCost
	}
	if use.Reads > 0 {
		record.Count = use.Reads
		records = append(records, record)
	}
	if use.Writes > 0 {
		record.Count, record.Write = use.Writes, true
		records = append(records, record)
	}
	return records
}

// samples dates each gauge in the middle of every second that the poll covers, so that a slow poll leaves no window without one.
func (p *Poll) samples() iter.Seq[series.Sample] {
	return func(yield func(series.Sample) bool) {
		reach := series.Sample{UnixNano: p.Until.UnixNano(), Partition: p.Node, Kind: series.Unreachable}
		if p.Err != nil {
			reach.Value = 1
		}
		if !yield(reach) {
			return
		}
		span := p.Until.Sub(p.From)
		parts := min(max(span.Round(time.Second), time.Second), longestSpan) / time.Second
		for _, kind := range slices.Sorted(maps.Keys(p.Gauges)) {
			for part := range parts {
				at := p.From.Add(span * (2*part + 1) / (2 * parts))
				if !yield(series.Sample{UnixNano: at.UnixNano(), Partition: p.Node, Kind: kind, Value: p.Gauges[kind]}) {
					return
				}
			}
		}
	}
}
