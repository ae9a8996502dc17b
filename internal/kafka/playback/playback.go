// Package playback reads what a source's topics held in a span of time, for replay --from.
package playback

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unsafe"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/input/batch"
	"github.com/keyheat/keyheat/internal/input/logfile"
	"github.com/keyheat/keyheat/internal/input/logtopic"
	"github.com/keyheat/keyheat/internal/input/reject"
	"github.com/keyheat/keyheat/internal/kafka/admin"
	"github.com/keyheat/keyheat/internal/kafka/conn"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/internal/summary/eventtime"
)

const playbackBatch = 1024

// ErrEmpty ends a playback that gave no record.
var ErrEmpty = errors.New("there is no usable record")

// A Playback reads what a source's topics hold of a span of time, as a replay reads files. It writes nothing to Kafka.
type Playback struct {
	ctx      context.Context
	cluster  *conn.Cluster
	policy   *policy.Policy
	source   *policy.Source
	from, to time.Time

	access  merger[logfile.Entry]
	parser  *logtopic.Parser
	batch   []logfile.Entry
	counts  logfile.Counts
	first   time.Time // of the first record
	skipped int       // rejections since the last record
	outside int64     // records that came in the span, and are dated outside it
}

// Open begins a playback, which ctx ends.
func Open(ctx context.Context, c *conn.Cluster, p *policy.Policy, source *policy.Source, from, to time.Time) (*Playback, error) {
	b := &Playback{ctx: ctx, cluster: c, policy: p, source: source, from: from, to: to, parser: logtopic.NewParser(source.Access.Config, c.Unframer())}
	b.access.decode = b.decode
	if source.Logged() {
		b.access.unframer = b.parser.Unframer()
	}
	b.access.oversized = func(records int64) { countOversized(&b.counts.Rejected, records) }
	err := b.access.open(ctx, c, admin.NamesOf(p.Kafka).TopicsOf(source), from.Add(-source.Horizon), to.Add(source.Horizon))
	if err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// Close disconnects.
func (b *Playback) Close() { b.access.close() }

func countOversized(rejected *reject.Tally, records int64) {
	for range records {
		rejected.Add(ingest.Oversized, reject.Place{})
	}
}

func (b *Playback) spans(unixNano int64) bool {
	return b.from.UnixNano() <= unixNano && unixNano <= b.to.UnixNano()
}

func (b *Playback) decode(record *kgo.Record, q *queue[logfile.Entry]) {
	arrived := conn.Arrival(record, b.to.UnixNano())
	drop := func(why ingest.Reason) {
		if b.spans(arrived) {
			b.counts.Rejected.Add(why, reject.Place{})
			b.skipped++
		}
	}
	take := func(parsed *ingest.Record, placement *place.Placement) {
		at := arrived
		if parsed.Has&ingest.FieldTime != 0 {
			at = parsed.UnixNano
		}
		switch {
		case at > arrived+int64(b.source.Horizon):
			drop(eventtime.Future)
		case b.spans(at):
			entry, bytes := detach(parsed)
			entry.Placement = placement
			entry.UnixNano, entry.Has, entry.Skipped, b.skipped = at, entry.Has|ingest.FieldTime, b.skipped, 0
			q.add(entry, at, arrived, bytes)
		case b.spans(arrived):
			b.outside++
		default:
			q.reached = min(at, arrived)
		}
	}
	switch {
	case b.source.Logged():
		b.parser.Parse(record, func(parsed *ingest.Record) { take(parsed, nil) }, drop)
		if b.counts.Format == "" {
			b.counts.Format = b.parser.Format()
			b.access.until = b.to.Add(b.source.HorizonOf(b.counts.Format)).UnixNano()
		}
	case string(record.Key) == b.source.Name:
		reader := batch.Reader{Record: func(placed *ingest.Record, placement place.Placement) { take(placed, &placement) }}
		if reader.Read(record.Value) != nil {
			drop(ingest.Malformed)
		}
	default:
		q.reached = arrived
	}
}

// detach copies a record out of its parser's memory, and says how much the copy takes.
func detach(record *ingest.Record) (entry logfile.Entry, bytes int) {
	entry.Record = *record
	texts := entry.Texts()
	for _, text := range texts {
		bytes += len(*text)
	}
	memory := make([]byte, 0, bytes)
	for _, text := range texts {
		start := len(memory)
		memory = append(memory, *text...)
		*text = memory[start:len(memory):len(memory)]
	}
	return entry, bytes + int(unsafe.Sizeof(entry))
}

// Next returns the next records, which are valid until the next call. At the end its error is io.EOF, or wraps ErrEmpty.
func (b *Playback) Next() ([]logfile.Entry, error) {
	for b.batch = b.batch[:0]; len(b.batch) < playbackBatch; {
		entry, err := b.access.take(b.ctx)
		if errors.Is(err, io.EOF) && b.counts.Accepted == 0 {
			err = b.whyEmpty()
		}
		if err != nil {
			return b.batch, err
		}
		if b.counts.Accepted == 0 {
			b.first = time.Unix(0, entry.UnixNano)
		}
		b.counts.Accepted++
		b.counts.Has |= entry.Has
		b.batch = append(b.batch, entry)
	}
	return b.batch, nil
}

func (b *Playback) whyEmpty() error {
	err := fmt.Errorf("%w from %s to %s in %s", ErrEmpty, b.from.UTC().Format(time.RFC3339), b.to.UTC().Format(time.RFC3339), strings.Join(admin.NamesOf(b.policy.Kafka).TopicsOf(b.source), ", "))
	return errors.Join(err, b.parser.Explain())
}

// Reject counts a record as rejected after all.
func (b *Playback) Reject(_ *logfile.Entry, why ingest.Reason) {
	b.counts.Accepted--
	b.counts.Rejected.Add(why, reject.Place{})
}

// Counts returns the counts so far.
func (b *Playback) Counts() logfile.Counts { return b.counts }

// Report words what was not replayed, in whole lines. It is empty when all is well.
func (b *Playback) Report() string {
	var out strings.Builder
	if b.first.Sub(b.from) > time.Minute {
		fmt.Fprintf(&out, "the first record is from %s: there was no traffic before that, or retention has deleted it\n", b.first.UTC().Format(time.RFC3339))
	}
	const usualTransaction = 10 * time.Second
	if hidden := b.access.hiddenBefore(b.to.Add(-usualTransaction)); !hidden.IsZero() {
		fmt.Fprintf(&out, "a producer's transaction is still open, and hides a Kafka partition's records after %s\n", hidden.UTC().Format(time.RFC3339))
	}
	if total := b.counts.Rejected.Total(); total > 0 {
		fmt.Fprintf(&out, "rejected %s of %s records:\n", humanize.Comma(total), humanize.Comma(total+b.counts.Accepted))
	}
	for _, r := range b.counts.Rejected {
		fmt.Fprintf(&out, "  %s %s\n", humanize.Comma(r.Records), r.Reason)
	}
	if b.outside > b.counts.Accepted/10 { // a few always straddle the start
		fmt.Fprintf(&out, "%s records reached Kafka in that time and are dated outside it, so they are left out\n", humanize.Comma(b.outside))
	}
	if words := b.parser.TakeUnknownCacheWords(); len(words) > 0 {
		fmt.Fprintf(&out, "unknown cache statuses count as neither hits nor misses: %v\n", words)
	}
	return out.String()
}
