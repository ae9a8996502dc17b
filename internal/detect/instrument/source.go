// Package instrument counts and logs the work on one source, from its records to its incidents.
package instrument

import (
	"errors"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/cachewords"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/detect"
	"github.com/keyheat/keyheat/internal/input/collect"
	"github.com/keyheat/keyheat/internal/input/reject"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/eventtime"
	"github.com/keyheat/keyheat/internal/telemetry"
)

// A Source counts and logs the work done on one source. It is safe for concurrent use.
type Source struct {
	name    string
	metrics *telemetry.Metrics
	log     *slog.Logger

	rejections, lateness, horizon, cacheWords, feed, limits, precision, polls, panics rate.Sometimes
}

// NewSource returns the reporter of one source, whose usual series start at zero.
func NewSource(m *telemetry.Metrics, name string, log *slog.Logger) *Source {
	m.Records.WithLabelValues(name)
	m.Lag.WithLabelValues(name)
	m.SkippedWindows.WithLabelValues(name)
	for _, why := range []ingest.Reason{ingest.Malformed, ingest.NoKey, ingest.Oversized, eventtime.Late, eventtime.Future} {
		m.Rejected.WithLabelValues(name, string(why))
	}
	s := &Source{name: name, metrics: m, log: log.With("source", name)}
	for _, warning := range []*rate.Sometimes{&s.rejections, &s.lateness, &s.horizon, &s.cacheWords, &s.feed, &s.limits, &s.precision, &s.polls, &s.panics} {
		warning.Interval = time.Minute
	}
	return s
}

// Summarized counts a flush that has been committed. explain may say why records are rejected.
func (s *Source) Summarized(tally summary.Tally, explain func() error) {
	s.metrics.Records.WithLabelValues(s.name).Add(float64(tally.Accepted))
	s.reject(tally.Rejected)
	if tally.CutSpans > 0 {
		s.limit("spans", tally.CutSpans)
	}
	if tally.Unplaced > 0 {
		s.limit("partitions", tally.Unplaced)
	}
	// A server's messages and TCP connections are no fault.
	onlyMessages := len(tally.Rejected) == 1 && tally.Rejected[ingest.NotRequest] > 0
	if len(tally.Rejected) > 0 && tally.Accepted == 0 && !onlyMessages {
		s.rejections.Do(func() {
			s.log.Warn("records are being rejected", "reasons", tally.Rejected, "advice", advice(tally.Rejected, explain()))
		})
	}
}

// advice is the parser's, unless the records parsed and were refused afterwards.
func advice(rejected map[ingest.Reason]uint64, parsers error) string {
	switch {
	case rejected[eventtime.Future] > 0:
		return "their times are more than the horizon ahead: check the sender's clock, and access.time_zone in the policy"
	case parsers != nil:
		return parsers.Error()
	}
	return "keyheat check shows how they parse"
}

// UnknownCacheWords counts and logs the cache statuses that were not understood.
func (s *Source) UnknownCacheWords(words cachewords.Counts) {
	if len(words) == 0 {
		return
	}
	s.metrics.UnknownCacheStatuses.WithLabelValues(s.name).Add(float64(words.Total()))
	s.cacheWords.Do(func() {
		s.log.Warn("unknown cache statuses count as neither hits nor misses", "statuses", words.String())
	})
}

// Metric counts one document of partition metrics, and logs why it was dropped, if it was.
func (s *Source) Metric(err error) {
	result := "ok"
	if err != nil {
		result = string(reject.ReasonOf(err))
		s.feed.Do(func() { s.log.Warn("a partition metric was rejected", "error", err) })
	}
	s.metrics.FeedRecords.WithLabelValues("metrics", result).Inc()
}

// MetricsEnded logs why no more partition metrics will come.
func (s *Source) MetricsEnded(err error) {
	s.log.Error("the partition metrics can no longer be read", "error", err)
}

// Polled counts a collector's poll, and logs why it failed.
func (s *Source) Polled(poll *collect.Poll) {
	result, err := "ok", poll.Err
	switch {
	case len(poll.Probes) > 0:
		return
	case errors.Is(err, collect.ErrOverdue): // as a saturated server's are
		result = "overdue"
	case err != nil:
		result = "failed"
		s.polls.Do(func() { s.log.Error("the store cannot be read", "error", err) })
	}
	s.metrics.Polls.WithLabelValues(s.name, result).Inc()
}

// PollUnsent counts a poll that Kafka did not take.
func (s *Source) PollUnsent() { s.metrics.Polls.WithLabelValues(s.name, "unsent").Inc() }

// Surveyed logs what a collector can see.
func (s *Source) Surveyed(survey collect.Survey) {
	s.log.Info("collecting", "server", survey.Server, "sees", survey.Sees, "cannot_see", survey.Misses)
}

// Detected counts and logs an outcome that has been committed.
func (s *Source) Detected(outcome detect.Outcome) {
	s.reject(outcome.Rejected)
	if outcome.NeededLateness > 0 {
		s.lateness.Do(func() {
			s.log.Warn("records came after their window was complete",
				"records", outcome.Rejected[eventtime.Late], "lateness_that_would_keep_them", outcome.NeededLateness.String())
		})
	}
	if outcome.BeyondHorizon > 0 {
		s.horizon.Do(func() {
			s.log.Warn("records came later than the horizon, so no lateness would keep them: check their sender's clock and its shipper",
				"behind", outcome.BeyondHorizon.String())
		})
	}
	for name, times := range outcome.Limits {
		s.limit(name, times)
	}
	if outcome.Corrupt > 0 {
		s.metrics.Unreadable.WithLabelValues("summary", "corrupt").Add(float64(outcome.Corrupt))
		s.log.Error("window summaries are corrupt and were skipped", "count", outcome.Corrupt)
	}
	s.metrics.SkippedWindows.WithLabelValues(s.name).Add(float64(outcome.Skipped))
	if outcome.Panic != "" {
		s.panics.Do(func() { s.log.Error("a window is skipped, since judging it panicked", "panic", outcome.Panic) })
	}
	for _, in := range outcome.Updates {
		s.log.Info("incident", "id", in.ID, "seq", in.Seq, "state", in.State, "severity", in.Severity, "summary", phrase.Printable(in.Summary, 300))
	}
}

// Imprecise warns that a hot key could hide among those that summaries leave out.
func (s *Source) Imprecise() {
	s.precision.Do(func() {
		s.log.Warn("an unlisted key could be near hot_at of capacity: too many keys are heavy at once")
	})
}

func (s *Source) reject(counts map[ingest.Reason]uint64) {
	for why, count := range counts {
		s.metrics.Rejected.WithLabelValues(s.name, string(why)).Add(float64(count))
	}
}

func (s *Source) limit(name string, times uint64) {
	s.metrics.LimitsReached.WithLabelValues(s.name, name).Add(float64(times))
	s.limits.Do(func() { s.log.Warn("a limit was reached, and some detail is lost", "limit", name) })
}
