package check

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/family"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/evidence"
	"github.com/keyheat/keyheat/internal/input/logtopic"
	"github.com/keyheat/keyheat/internal/kafka/conn"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/eventtime"
	"github.com/keyheat/keyheat/internal/summary/flush"
)

// maxSampled bounds the access records, of which one Kafka record may hold any number.
const maxSampled = 1_000_000

// A sample is what a source's latest access records show.
type sample struct {
	source *policy.Source
	window time.Duration
	folder *summary.Folder
	parser *logtopic.Parser
	newest map[string]int64 // in each Kafka partition

	accepted int
	has      ingest.Field
	rejected map[ingest.Reason]int
	topics   map[string]*outcomes
	shown    shown
	disorder []time.Duration // behind the newest record before it in its Kafka partition
	delays   []time.Duration // from its own time to Kafka's
	// Windows before this lack the records that were skipped in some Kafka partition.
	wholeFrom int64
}

func newSample(p *policy.Policy, source *policy.Source, cluster *conn.Cluster) *sample {
	window, secret := p.DetectFor(source).Window, p.Secret()
	return &sample{
		source: source, window: window, folder: summary.NewFolder(source, window, secret),
		shown:  shown{placer: place.NewPlacer(source, secret), families: family.Namer{Patterns: source.Families}},
		parser: logtopic.NewParser(source.Access.Config, cluster.Unframer()), newest: map[string]int64{}, rejected: map[ingest.Reason]int{},
		topics: map[string]*outcomes{},
	}
}

func (s *sample) add(record *kgo.Record, skipped bool) {
	name := fmt.Sprint(record.Topic, "/", record.Partition)
	newest := s.newest[name]
	topic := outcomesOf(s.topics, record.Topic)
	drop := func(why ingest.Reason) {
		if s.rejected[why]++; why != ingest.NotRequest { // such lines say nothing against the format
			topic.rejected++
		}
	}
	s.parser.Parse(record, func(r *ingest.Record) {
		if r.Has&ingest.FieldTime == 0 {
			r.UnixNano = record.Timestamp.UnixNano()
		}
		if r.UnixNano > time.Now().Add(s.source.Horizon).UnixNano() {
			drop(eventtime.Future)
			return
		}
		if topic.accepted++; s.accepted >= maxSampled {
			return
		}
		if newest == 0 && skipped {
			s.wholeFrom = max(s.wholeFrom, r.UnixNano)
		}
		newest = max(newest, r.UnixNano)
		s.accepted, s.has, s.disorder = s.accepted+1, s.has|r.Has, append(s.disorder, time.Duration(newest-r.UnixNano))
		s.delays = append(s.delays, record.Timestamp.Sub(time.Unix(0, r.UnixNano)))
		s.folder.Add(r)
		s.shown.add(r)
	}, drop)
	s.newest[name] = newest
}

func (s *sample) report(out io.Writer, topics string) error {
	if len(s.newest) == 0 {
		fmt.Fprintf(out, "  %s: no records yet, so nothing is known of their format.\n", topics)
		return nil
	}
	format, advice := s.parser.Format(), cmp.Or(s.parser.Explain(), errors.New("see the reasons above"))
	fmt.Fprintf(out, "  %s: %s parsed from the latest, as %s.\n", topics, phrase.Count(s.accepted, "record"), cmp.Or(format, "no known format"))
	for _, why := range slices.Sorted(maps.Keys(s.rejected)) {
		fmt.Fprintf(out, "  Rejected as %s: %s.\n", why, humanize.Comma(int64(s.rejected[why])))
	}
	if words := s.parser.TakeUnknownCacheWords(); len(words) > 0 {
		fmt.Fprintf(out, "  Unknown cache statuses count as neither hits nor misses: %v.\n", words)
	}
	if s.accepted == 0 {
		return fmt.Errorf("source %s has no usable record: %w", s.source.Name, advice)
	}
	fmt.Fprintln(out)
	table(out, s.shown.table())
	fmt.Fprintln(out)
	fmt.Fprintf(out, "  Fields found: %s.\n", strings.Join(s.shown.fields(), ", "))
	if s.has&ingest.FieldTime == 0 {
		fmt.Fprintln(out, "  No record has a time of its own, so Kafka's timestamp is used.")
	}
	if s.source.Batched(format) {
		s.source = s.source.ForFormat(format)
		fmt.Fprintf(out, "  Such logs come in batches, so alerts wait for a lateness of %v.\n", s.source.Lateness)
	}
	s.reportDisorder(out)
	s.reportPeak(out)
	for _, spot := range evidence.BlindSpots(s.source, s.has, len(s.source.Metrics.Topics) > 0 || s.source.TakesPostedMetrics()) {
		fmt.Fprintf(out, "  Note: %s.\n", spot)
	}
	return mostlyRejected(s.topics, advice)
}

// reportDisorder says what lateness the records need. A steady delay needs none;
// one that varies, as it does through a batch, needs as much as it varies.
func (s *sample) reportDisorder(out io.Writer) {
	slices.Sort(s.disorder)
	slices.Sort(s.delays)
	last := len(s.disorder) - 1
	outliers := len(s.disorder) / 1000
	needed, batching := s.disorder[last-outliers], s.delays[last-outliers]-s.delays[outliers]
	fmt.Fprintf(out, "  Disorder within a Kafka partition: %v for 99.9%% of records, %v at worst.\n", needed.Round(time.Millisecond), s.disorder[last].Round(time.Millisecond))
	if batching > s.source.Horizon {
		fmt.Fprintln(out, "  The delay from a request to Kafka varies by more than the horizon. Unless old logs were loaded, they come too seldom.")
	} else {
		needed = max(needed, batching)
		fmt.Fprintf(out, "  The delay from a request to Kafka varies by %v.\n", batching.Round(time.Millisecond))
	}
	switch enough := needed.Truncate(time.Second) + time.Second; {
	case needed <= s.source.Lateness:
		fmt.Fprintf(out, "  The lateness of %v is enough.\n", s.source.Lateness)
	case enough > s.source.Horizon:
		fmt.Fprintf(out, "  No lateness within the horizon of %v is enough.\n", s.source.Horizon)
	default:
		fmt.Fprintf(out, "  Set lateness: %v; it is %v.\n", enough, s.source.Lateness)
	}
}

// reportPeak gives the highest load on one partition, or on one key where the logs name none.
func (s *sample) reportPeak(out io.Writer) {
	f, _ := s.folder.Flush()
	slices.SortStableFunc(f.Parts, func(a, b flush.Part) int { return cmp.Compare(a.Start, b.Start) })
	var peak measure.Load
	subject, merged, decoded := "key", summary.NewWindow(), summary.NewWindow()
	for i, part := range f.Parts {
		if i == 0 || part.Start != f.Parts[i-1].Start {
			_ = merged.Decode(part) // it was encoded just now
		} else if decoded.Decode(part) == nil {
			merged.Merge(decoded)
		}
		var loads []measure.Load
		for _, p := range merged.Partitions() {
			subject, loads = "partition", append(loads, p.Load)
		}
		for _, key := range merged.Keys() {
			if !key.Apart && subject == "key" {
				loads = append(loads, key.Low)
			}
		}
		for _, load := range loads {
			for m := range peak {
				peak[m] = max(peak[m], load[m])
			}
		}
	}
	scale := place.Scale(s.source, s.window)
	var rates []string
	for _, m := range []measure.Measure{measure.Requests, measure.Reads, measure.Writes, measure.Bytes} {
		if peak[m] > 0 {
			rates = append(rates, humanize.Commaf(math.Round(float64(peak[m])*scale[m]))+" "+m.String())
		}
	}
	if len(rates) == 0 { // every key has a capacity of its own
		return
	}
	fmt.Fprintf(out, "  Peak load on one %s, a second: %s. If all was well, capacity is above that.\n", subject, strings.Join(rates, ", "))
	if len(f.Parts) > 0 && s.wholeFrom > f.Parts[len(f.Parts)-1].Start-int64(s.window) {
		fmt.Fprintln(out, "  The sample spans less than one whole window, so the true peak is higher.")
	}
}
