package incident

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/detect/verdict"
	"github.com/keyheat/keyheat/internal/explain/evidence"
	"github.com/keyheat/keyheat/internal/explain/remedy"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// materialGrowth is the rise over its reported peak that is worth an update of its own.
const materialGrowth = 2

// Blank returns a new incident, whose id comes from its subject and its start.
func (m *Machine) Blank(s reading.Ref, started int64) alert.Incident {
	const idBits = 48
	id := xxh3.HashString(fmt.Sprintf("%s\x00%s\x00%d", m.Source.Name, s, started)) >> (64 - idBits)
	return alert.Incident{Schema: alert.Schema, ID: fmt.Sprintf("%012x", id), Source: m.Source.Name, StartedAt: reading.Moment(started)}
}

// open begins an incident, or takes up again one whose cause has come back.
func (t *tracker) open(f *verdict.Finding) {
	l := t.Ledger
	if len(l.Open) >= maxOpenIncidents || (!f.Pages() && t.openNotices() >= maxOpenNotices) {
		t.ReachedLimit("incidents")
		return
	}
	in := &incident{Latest: t.Blank(f.Subject, f.Began), LastHot: f.Began}
	if i := t.returned(f); i >= 0 {
		closed := l.Closed[i]
		in.Latest, in.Toll, in.Worst, in.Reopened = closed.Latest, closed.Toll, closed.Worst, max(f.Began, closed.LastHot)
		in.Latest.ReopenedAt, in.Hold = reading.Moment(t.r.End), min(2*time.Duration(t.r.End-closed.LastHot), longestCalm)
		in.Recurs = alertinfo.BlamedChange(&closed.Latest) == nil
		l.Closed = slices.Delete(l.Closed, i, i+1)
		l.Resolved = slices.DeleteFunc(l.Resolved, func(done alert.Incident) bool { return done.ID == in.Latest.ID })
	}
	l.Open, t.owners[f], in.heard = append(l.Open, in), in, true
	t.adopt(in, f, f.Began)
}

func (t *tracker) openNotices() (count int) {
	for _, in := range t.Ledger.Open {
		if in.Latest.Severity == alert.Notice {
			count++
		}
	}
	return count
}

// adopt gives an incident a new verdict, which has led since some time.
func (t *tracker) adopt(in *incident, f *verdict.Finding, since int64) {
	in.New = in.New && overlap(f.Culprits, in.Culprits)
	if in.Onset.Found.IsZero() || (f.Pages() && !in.pages()) {
		in.Onset.Found = reading.Moment(t.r.End)
	}
	in.Subject, in.Culprits, in.Renamed = f.Subject, nil, false
	in.OnsetFixed, in.Peak = false, 0
	// What came just before this verdict may be its cause, however old the incident is.
	in.Onset.Began = in.Latest.StartedAt
	if reading.Moment(since).Sub(in.Onset.Began) > t.Limits.ResolveAfter {
		in.Onset.Began = reading.Moment(since)
	}
	in.uphold(f)
	t.report(in, f)
}

// rename follows a hot key to its new name. What came before the first name is still the cause.
func (t *tracker) rename(in *incident, f *verdict.Finding) {
	in.Subject, in.Renamed = f.Subject, true
	in.uphold(f)
	t.report(in, f)
}

func (in *incident) uphold(f *verdict.Finding) {
	in.heat(f.Until)
	in.cover(f.Places)
	in.Upheld, in.backed, in.Within, in.Family = max(in.Upheld, f.Until), true, f.Within, ""
	if f.Family.ID != 0 {
		in.Family = f.Family.Ref()
	}
}

// chief names what the incident's rate is of.
func (in *incident) chief() reading.Ref {
	if in.isKey() || len(in.Culprits) == 0 {
		return in.Subject
	}
	return in.Culprits[0]
}

// refresh continues an incident under the same verdict, with an update if anything material has changed.
func (t *tracker) refresh(in *incident, f *verdict.Finding) {
	in.uphold(f)
	last, now := &in.Latest, reading.Moment(t.r.End)
	m, _ := measure.Parse(last.Measure)
	rate := evidence.RateOf(t.r, &f.Case, m).Low
	in.Peak = max(in.Peak, rate)
	harm := f.ShownHarm()
	in.noteHarm(harm, now)

	due := now.Sub(last.At) >= t.Limits.UpdateEvery
	doubled := rate > 0 && rate >= materialGrowth*last.Evidence.PeakRate
	throttling := last.Evidence.ThrottleRate == 0 && f.Partition != nil && t.r.Often(f.Partition.Logged.Load[measure.Throttles], t.Limits.ThrottleRate)
	fresher := (last.Partial && t.r.Basis == reading.Whole) || (last.Backfill && !t.Backfill)
	periodic := last.Evidence.PeriodSeconds == 0 && t.Ledger.Flares.Period(f.Subject, t.Limits.Window) > 0
	newRule := !sameRule(evidence.RuleOf(t.r, f.Key), last.Rule)
	moved := now.Sub(last.At) >= t.Limits.FireAfter && hasLeft(f, last)
	worse := in.pages() && alertinfo.MuchWorse(last.Harm, harm)
	if due || worse || doubled || throttling || fresher || periodic || newRule || moved || (!in.OnsetFixed && t.settleOnset(in, f)) {
		t.report(in, f)
	}
}

// hasLeft reports a key whose slot has gone to another node, by a failover or a resharding.
func hasLeft(f *verdict.Finding, last *alert.Incident) bool {
	return last.Slot != nil && f.Key != nil && f.Partition != nil && !slices.Contains(f.Places, reading.PlaceOf(last.Partition))
}

func sameRule(a, b *alert.Rule) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Match == b.Match && a.Data == b.Data && a.Owner == b.Owner && a.Expired == b.Expired && a.MuteUntil.Equal(b.MuteUntil)
}

// settleOnset takes this window's traffic as the onset's, and reports whether that blames other changes.
func (t *tracker) settleOnset(in *incident, f *verdict.Finding) bool {
	in.takeOnset(t.r, f, evidence.SharesOf(t.r, &f.Case))
	return !sameSuspects(t.suspects(in), in.Latest.Changes)
}

func (in *incident) takeOnset(r *reading.Reading, f *verdict.Finding, s evidence.Shares) {
	in.New = in.New || s.New
	s.Traffic.New = in.New && !in.Recurs && f.Hurts != alert.HurtsNobody
	s.Traffic.Began, s.Traffic.Found = in.Onset.Began, in.Onset.Found
	in.Onset, in.OnsetFixed = s.Traffic, s.Enough && r.Basis != reading.Partial
}

// report publishes the whole diagnosis as of this window.
func (t *tracker) report(in *incident, f *verdict.Finding) {
	shares := evidence.SharesOf(t.r, &f.Case)
	if !in.OnsetFixed {
		in.takeOnset(t.r, f, shares)
	}
	last := in.Latest
	next := evidence.Describe(t.r, &f.Case, shares)
	next.Schema, next.ID, next.Seq, next.Source, next.StartedAt = last.Schema, last.ID, last.Seq, last.Source, last.StartedAt
	next.Apply, next.Switches, next.ReopenedAt = last.Apply, last.Switches, last.ReopenedAt
	if in.Renamed && f.Family.ID != 0 {
		next.Family = f.Family.Name()
	}
	if next.Measure != last.Measure {
		in.Peak = 0
	}
	in.Peak = max(in.Peak, next.Rate.Low)
	next.Evidence.PeakRate = in.Peak
	next.Evidence.PeriodSeconds = t.Ledger.Flares.Period(f.Subject, t.Limits.Window).Seconds()
	t.stamp(&next)
	next.Changes = t.suspects(in)
	t.carryTreatment(in, f, &next)
	in.Latest, in.Culprits = next, join(f.Culprits, in.Culprits, maxCulprits)
	in.Latest.Impact = t.toll(in, &next, in.LastHot).Impact()
	in.noteHarm(next.Harm, next.At)
	t.announce(in)
}

// announce words and publishes an open incident as it stands, with the actions that the policy now allows.
func (t *tracker) announce(in *incident) {
	update := &in.Latest
	update.Worst = in.Worst
	switchTo(update, t.chosen(in))
	update.Summary, update.Details = wording.Summary(update), wording.Details(update)
	if in.isKey() {
		if _, expired := t.Source.RuleAt(in.key().Stored(), reading.Moment(t.r.Start)); expired != nil {
			update.Details = append(update.Details, wording.ExpiredRule(expired.ShownMatch(in.key().Stored()), expired.Expires.Time))
		}
	}
	t.Publish(update)
}

// Publish emits an incident's next update.
func (m *Machine) Publish(in *alert.Incident) {
	in.Seq++
	if in.State == alert.Firing {
		in.Previous = m.Ledger.Past.before(in)
		remedy.Advise(in, m.adviceContext())
	}
	m.Emit(*in)
}

// resolve closes an incident. Its evidence stays that of its last update while firing.
// unconfirmed says why its cause was not seen to end, if it was not.
func (t *tracker) resolve(in *incident, unconfirmed string) {
	done := in.Latest
	done.Evidence.Unconfirmed = unconfirmed
	done.State, done.EndedAt, done.Evidence.PeakRate = alert.Resolved, reading.Moment(in.LastHot), in.Peak
	done.Impact, done.Worst = t.toll(in, &done, in.LastHot).Impact(), in.Worst
	done.Rate = evidence.PresentRate(t.r, &in.Latest, in.chief())
	t.stamp(&done)
	done.Summary = wording.Over(&done, done.EndedAt.Sub(done.StartedAt))
	t.Ledger.Open = slices.DeleteFunc(t.Ledger.Open, func(other *incident) bool { return other == in })
	t.Retire(done)
	if in.pages() {
		t.Harm.Forget(in.Places, in.LastHot)
	}
	in.Latest = t.Ledger.Resolved[0]
	t.Ledger.Closed = slices.Insert(t.Ledger.Closed[:min(len(t.Ledger.Closed), maxOpenNotices-1)], 0, in)
}

// Retire emits an incident's last update, and remembers it among the resolved.
func (m *Machine) Retire(done alert.Incident) {
	switchTo(&done, nil)
	m.Publish(&done)
	l := m.Ledger
	l.Past.add(&done)
	l.Resolved = slices.Insert(l.Resolved[:min(len(l.Resolved), status.MaxResolved-1)], 0, done)
}

// stamp says how old and how complete the data behind an update is.
func (t *tracker) stamp(in *alert.Incident) {
	in.At, in.Partial, in.Backfill = reading.Moment(t.r.End), t.r.Basis != reading.Whole, t.Backfill
	in.Evidence.Completeness, in.Evidence.WaitingFor = t.Completeness, t.WaitingFor
	in.Evidence.ShortOfTraffic, in.Evidence.LateShare = t.Short, math.Ceil(t.LateShare*1000)/1000
	in.Evidence.DataAgeSeconds = t.Age.Round(time.Millisecond).Seconds()
	if in.Partial {
		in.Rate.High = nil
	}
}
