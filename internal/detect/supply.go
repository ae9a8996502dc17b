package detect

import (
	"math"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/reason"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/summary/eventtime"
)

const (
	rejectionPeriod = 15 * time.Second
	paceSpan        = 10 * time.Minute
	// However quiet a source is as a rule, this much silence is worth a notice.
	longestSilence = time.Hour
)

// supply watches whether usable records keep coming, so that silence is never taken for health.
type supply struct {
	Heard  int64         `json:"heard"` // the wall time of the last usable record
	Silent time.Duration `json:"silent"`
	// Recent totals, which fade over paceSpan, for the source's usual pace.
	PaceRecords float64 `json:"pace_records"`
	PaceSeconds float64 `json:"pace_seconds"`

	Period         time.Duration            `json:"period"`
	Accepted       uint64                   `json:"accepted"`
	Rejected       map[ingest.Reason]uint64 `json:"rejected"`
	Rejecting      bool                     `json:"rejecting"` // most of the last period's records
	NeededLateness time.Duration            `json:"needed_lateness"`
	BeyondHorizon  uint64                   `json:"beyond_horizon,omitempty"` // records that no lateness would have kept
	LateShare      float64                  `json:"late_share,omitempty"`     // of the last period's records

	StalledOn  []string      `json:"stalled_on"`
	StalledBy  time.Duration `json:"stalled_by,omitempty"`
	SinceStall time.Duration `json:"since_stall"`
	Recovered  bool          `json:"recovered"` // a window has been complete since

	HeldLogs  hold `json:"held_logs,omitzero"`
	HeldFeeds hold `json:"held_feeds,omitzero"`

	SteadySince int64           `json:"steady_since"` // in a replay, the end of the last gap
	Notice      *alert.Incident `json:"notice"`
}

func (s *supply) reject(why ingest.Reason, records uint64) {
	const maxReasons = 32
	if records == 0 || (len(s.Rejected) >= maxReasons && s.Rejected[why] == 0) {
		return
	}
	if s.Rejected == nil {
		s.Rejected = map[ingest.Reason]uint64{}
	}
	s.Rejected[why] += records
}

// lateShare is the part of the latest records that came too late.
func (s *supply) lateShare() float64 {
	late := s.Rejected[eventtime.Late]
	return max(s.LateShare, measure.Share(late, late+s.Accepted))
}

func (d *Detector) watchSupply(accepted uint64, elapsed time.Duration) {
	s := &d.state.Supply
	s.Silent, s.Period, s.SinceStall = s.Silent+elapsed, s.Period+elapsed, s.SinceStall+elapsed
	if accepted > 0 {
		fade := math.Exp(-measure.Share(float64(s.Silent), float64(paceSpan)))
		s.PaceRecords, s.PaceSeconds = s.PaceRecords*fade+float64(accepted), s.PaceSeconds*fade+s.Silent.Seconds()
		s.Accepted, s.Silent = s.Accepted+accepted, 0
	}
	if s.Recovered && s.SinceStall > d.limits.NoDataAfter {
		s.StalledOn = nil
	}
	rejection := d.closeRejectionPeriod()

	now := d.state.Clock.Now
	unreachable, since := d.state.Outages.lasting(now)
	switch {
	case len(unreachable) > 0 && time.Duration(now-since) >= d.limits.NoDataAfter:
		d.raiseNoData(&s.Notice, reason.Unreachable, since, now, wording.Unreachable(unreachable, time.Duration(now-since), d.state.Notes.Problem(unreachable[0])))
	case len(unreachable) > 0: // which says more than the silence does
	case s.HeldLogs.For >= d.limits.NoDataAfter:
		d.raiseHold(s.HeldLogs)
	case s.HeldLogs.lasts(): // which explains a stall or a silence
	case len(s.StalledOn) > 0: // first, since what a stalled Kafka partition brings back is late
		d.raiseNoData(&s.Notice, reason.Stalled, now, now, wording.Stall(s.StalledBy, s.StalledOn))
	case rejection != "":
		d.raiseNoData(&s.Notice, reason.Rejected, now, now, rejection)
	case s.Rejecting && s.Silent < d.longestPause():
	case s.Silent >= d.longestPause() && !d.options.Replay:
		if s.Notice == nil || s.Notice.Evidence.Reason == reason.SchemaRegistry { // a source that is all rejected is silent too
			d.raiseNoData(&s.Notice, reason.Silent, now-int64(s.Silent), now, wording.Silence(s.Silent))
		}
	case s.HeldFeeds.For >= d.limits.NoDataAfter: // last, since detection goes on without the feeds
		d.raiseHold(s.HeldFeeds)
	default:
		d.clearNoData(&s.Notice, now)
	}
}

// longestPause is how long the source may be silent. A quiet one gets the time for
// min_records to come, and one that is shipped in batches may miss a batch.
func (d *Detector) longestPause() time.Duration {
	s := &d.state.Supply
	expected := float64(d.limits.MinRecords) * measure.Share(s.PaceSeconds, s.PaceRecords)
	if 0 < s.PaceRecords && s.PaceRecords < float64(d.limits.MinRecords) { // too few to tell a pace from
		expected = max(expected, paceSpan.Seconds())
	}
	return max(d.limits.NoDataAfter, 2*d.source.Lateness, 2*d.state.Clock.Span, time.Duration(min(expected, longestSilence.Seconds())*float64(time.Second)))
}

// closeRejectionPeriod says what is wrong, at the end of a period in which most records were rejected.
func (d *Detector) closeRejectionPeriod() string {
	s := &d.state.Supply
	var rejected uint64
	var commonest ingest.Reason
	for why, count := range s.Rejected {
		if rejected += count; count > s.Rejected[commonest] || (count == s.Rejected[commonest] && why < commonest) {
			commonest = why
		}
	}
	all := s.Accepted + rejected
	if s.Period < min(rejectionPeriod, d.limits.NoDataAfter) || all < d.limits.MinRecords {
		return ""
	}
	needed := s.NeededLateness
	if 2*s.BeyondHorizon > s.Rejected[eventtime.Late] {
		needed = 0
	}
	s.Rejecting, s.LateShare = 2*rejected > all, measure.Share(s.Rejected[eventtime.Late], all)
	s.Period, s.Accepted, s.Rejected, s.NeededLateness, s.BeyondHorizon = 0, 0, nil, 0, 0
	if !s.Rejecting {
		return ""
	}
	return wording.Rejection(measure.Share(rejected, all), commonest, needed, d.source.Horizon)
}

// noteGap raises in a replay the notice that the wall clock raises live.
func (d *Detector) noteGap(w *openWindow) {
	s, last := &d.state.Supply, d.state.Clock.Watermark
	if !d.options.Replay {
		return
	}
	if gap := time.Duration(w.start - last); gap >= d.limits.NoDataAfter {
		if last != beforeAllEvents && s.Notice == nil && gap >= d.longestPause() && time.Duration(last-s.SteadySince) > d.limits.NoDataAfter {
			d.raiseNoData(&s.Notice, reason.Silent, last, last+int64(d.longestPause()), wording.Silence(gap))
			d.clearNoData(&s.Notice, w.end)
		}
		s.SteadySince = w.start
	}
}
