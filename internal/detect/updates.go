package detect

import (
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/measure"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/remedy"
	"github.com/keyheat/keyheat/internal/status"
)

// materialGrowth is the rise over its reported peak that is worth an update of its own.
const materialGrowth = 2

func (d *Detector) newIncident(s subject, started int64) alert.Incident {
	const idBits = 48
	id := xxh3.HashString(fmt.Sprintf("%s\x00%s\x00%d", d.source.Name, s, started)) >> (64 - idBits)
	return alert.Incident{Schema: alert.Schema, ID: fmt.Sprintf("%012x", id), Source: d.source.Name, StartedAt: moment(started)}
}

func (t *tracker) begin(f *finding, started int64) {
	if len(t.Open) >= maxOpenIncidents || f.severity == alert.Notice && t.openNotices() >= maxOpenNotices {
		t.reachedLimit("incidents")
		return
	}
	in := &incident{Latest: t.newIncident(f.subject(), started), LastHot: beforeAllEvents}
	t.Open = append(t.Open, in)
	t.adopt(in, f)
}

func (t *tracker) openNotices() (count int) {
	for _, in := range t.Open {
		if in.Latest.Severity == alert.Notice {
			count++
		}
	}
	return count
}

// adopt gives an incident a new verdict.
func (t *tracker) adopt(in *incident, f *finding) {
	in.Subject, in.OnsetFixed, in.Peak = f.subject(), false, 0
	// What came just before this verdict may be its cause, however old the incident is.
	in.Onset.Began = in.Latest.StartedAt
	if began := moment(t.streaks[f.streakName()].Start); began.Sub(in.Onset.Began) > t.limits.ResolveAfter {
		in.Onset.Began = began
	}
	in.uphold(t.r, f)
	t.report(in, f)
}

func (in *incident) uphold(r *reading, f *finding) {
	in.heat(r)
	in.Upheld, in.Places = max(in.Upheld, r.end), placesOf(f)
}

// refresh continues an incident under the same verdict, with an update if anything material has changed.
func (t *tracker) refresh(in *incident, f *finding) {
	in.uphold(t.r, f)
	last, now := &in.Latest, moment(t.r.end)
	if now.Before(last.At) {
		return // an early judgement has already reported a later window
	}
	m, _ := measure.Parse(last.Measure)
	rate := t.r.rateOf(f, m).Low
	in.Peak = max(in.Peak, rate)
	rule := t.r.ruleOf(f)
	if now.Sub(last.At) >= t.limits.UpdateEvery || rate >= materialGrowth*last.Evidence.PeakRate && rate > 0 ||
		last.Evidence.ThrottleRate == 0 && f.partition != nil && (t.r.throttling(&f.partition.logged) || t.r.feedThrottling(f.partition)) ||
		last.Partial && t.r.basis == whole || last.Backfill && !t.backfill(t.r.end) ||
		last.Evidence.PeriodSeconds == 0 && t.Flares.period(in.Subject, t.limits.Window) > 0 ||
		(rule == nil) != (last.Rule == nil) || rule != nil && !sameRule(*rule, *last.Rule) ||
		!in.OnsetFixed && t.settleOnset(in, f) {
		t.report(in, f)
	}
}

func sameRule(a, b alert.Rule) bool {
	return a.Match == b.Match && a.Data == b.Data && a.Owner == b.Owner && a.Expired == b.Expired && a.MuteUntil.Equal(b.MuteUntil)
}

// settleOnset takes this window's traffic as the onset's, and reports whether that blames other changes.
func (t *tracker) settleOnset(in *incident, f *finding) bool {
	in.takeOnset(t.r, t.r.sharesOf(f))
	return !sameSuspects(t.suspects(in), in.Latest.Changes)
}

func (in *incident) takeOnset(r *reading, s shares) {
	s.traffic.Began = in.Onset.Began
	in.Onset, in.OnsetFixed = s.traffic, s.enough && r.basis != partial
}

// report publishes the whole diagnosis as of this window.
func (t *tracker) report(in *incident, f *finding) {
	shares := t.r.sharesOf(f)
	if !in.OnsetFixed {
		in.takeOnset(t.r, shares)
	}
	last := in.Latest
	next := t.r.describe(f, shares)
	next.Schema, next.ID, next.Seq, next.Source, next.StartedAt = last.Schema, last.ID, last.Seq, last.Source, last.StartedAt
	if next.Measure != last.Measure {
		in.Peak = 0
	}
	in.Peak = max(in.Peak, next.Rate.Low)
	next.Evidence.PeakRate = in.Peak
	next.Evidence.PeriodSeconds = t.Flares.period(in.Subject, t.limits.Window).Seconds()
	t.stamp(&next, t.r)
	next.Changes = t.suspects(in)
	next.Summary, next.Details = summaryOf(&next), details(&next)
	if f.key != nil {
		if _, expired := t.r.ruleFor(f.key); expired != nil {
			next.Details = append(next.Details, expiredRule(shownMatch(expired, f.key), expired.Expires.Time))
		}
	}
	in.Latest = next
	t.publish(&in.Latest)
}

// stamp says how old and how complete the data behind an update is.
func (d *Detector) stamp(in *alert.Incident, r *reading) {
	in.At, in.Partial, in.Backfill = moment(r.end), r.basis != whole, d.backfill(r.end)
	in.Evidence.Completeness, in.Evidence.WaitingFor = 1, nil
	if in.Partial {
		in.Rate.High = nil
		in.Evidence.WaitingFor, in.Evidence.Completeness = d.state.Clock.waitingFor(r.openWindow, d.lateness())
	}
	if !d.options.Replay {
		in.Evidence.DataAgeSeconds = rounded(max(time.Duration(d.state.Clock.Now-r.end).Seconds(), 0))
	}
}

// backfill reports a window that is older than any wait for a lane would make it, while a backlog is being read.
func (d *Detector) backfill(end int64) bool {
	age := time.Duration(d.state.Clock.Now - end)
	return !d.options.Replay && age > d.source.Lateness+d.source.Horizon+time.Minute && d.state.Clock.backlogged()
}

func (d *Detector) publish(in *alert.Incident) {
	in.Seq++
	if in.State == alert.Firing {
		remedy.Advise(in, remedy.Context{Store: d.source.Store, Headroom: d.limits.SplitHeadroom})
	}
	d.outcome.Updates = append(d.outcome.Updates, *in)
}

// resolve closes an incident. Its evidence stays that of its last update while firing.
func (t *tracker) resolve(in *incident) {
	done := in.Latest
	done.State, done.EndedAt, done.Evidence.PeakRate = alert.Resolved, moment(in.LastHot), in.Peak
	if done.Summary = fmt.Sprintf("%s: over after %v", done.Headline(), done.EndedAt.Sub(done.StartedAt)); in.Peak > 0 {
		done.Summary += ", having peaked at " + done.LoadOf(in.Peak)
	}
	done.Rate = t.presentRate(in)
	t.stamp(&done, t.r)
	t.Open = slices.DeleteFunc(t.Open, func(other *incident) bool { return other == in })
	t.retire(done)
}

func (d *Detector) retire(done alert.Incident) {
	d.publish(&done)
	l := &d.state.Ledger
	l.Resolved = slices.Insert(l.Resolved[:min(len(l.Resolved), status.MaxResolved-1)], 0, done)
}

func (t *tracker) presentRate(in *incident) alert.Rate {
	m, _ := measure.Parse(in.Latest.Measure)
	f := &finding{kind: in.Latest.Kind, key: t.r.keyOf(in.Subject), partition: t.r.byName[in.Latest.Partition]}
	switch {
	case in.Latest.Key != "" && f.key == nil:
		absent := t.r.summary.Absent()
		return bounds(0, t.r.rate(&absent, m))
	case f.kind == alert.HotPartition && f.partition == nil:
		return bounds(0, 0)
	}
	return t.r.rateOf(f, m)
}

func unitOf(source *policy.Source, m measure.Measure) string {
	if source.Store != policy.DynamoDB {
		return ""
	}
	return map[measure.Measure]string{measure.Reads: "read units", measure.Writes: "write units"}[m]
}
