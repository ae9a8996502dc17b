package harm

import (
	"math"
	"slices"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/detect/baseline"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// kept is how one second's requests kept to their objective.
type kept struct {
	Second int64 `json:"s"`
	All    tally `json:"all"`
	Failed tally `json:"failed,omitzero"`
	Slow   tally `json:"slow,omitzero"`
}

// A tally is some requests, and the records that stand for them.
type tally struct {
	Requests float32 `json:"r"`
	Records  float32 `json:"n"`
}

func (t *tally) add(more tally, counts bool) {
	if counts {
		t.Requests, t.Records = t.Requests+more.Requests, t.Records+more.Records
	}
}

func (k *kept) add(more *kept) {
	k.All.add(more.All, true)
	k.Failed.add(more.Failed, true)
	k.Slow.add(more.Slow, true)
}

func (k *kept) share(part tally) float64 {
	return measure.Share(float64(part.Requests), float64(k.All.Requests))
}

// objectives returns a sign for each that its requests miss. A throttle is a quota's doing, and counts neither way.
func (w *watch) objectives() (signs []*Sign) {
	now := make([]kept, len(w.Source.Objectives))
	for _, one := range w.Samples[len(w.Samples)-1].In(reading.WholeSource) {
		if one.Objective >= 0 && !one.Is(summary.Uncounted|summary.Throttled) {
			k, limit := &now[one.Objective], w.Source.Objectives[one.Objective].LatencyMS()
			record := tally{float32(one.Weight), 1}
			k.All.add(record, true)
			k.Failed.add(record, one.Failed())
			k.Slow.add(record, limit > 0 && float64(one.LatencyMS) > limit)
		}
	}
	for i := range now {
		objective := &w.Source.Objectives[i]
		place := reading.ObjectivePlace(objective)
		now[i].Second = secondOf(w.End - 1)
		var seconds []kept
		for _, k := range w.was.Objectives[place] {
			if k.Second == now[i].Second {
				now[i].add(&k)
			} else if k.Second >= w.longFrom() {
				seconds = append(seconds, k)
			}
		}
		if now[i].All.Records > 0 {
			seconds = append(seconds, now[i])
		}
		if len(seconds) == 0 {
			continue
		}
		w.next.Objectives[place] = seconds
		if sign := w.missed(objective, seconds); sign != nil {
			signs = append(signs, sign)
		}
	}
	return signs
}

// missed returns the graver of an objective's two signs, or nil.
func (w *watch) missed(objective *policy.Objective, seconds []kept) (worst *Sign) {
	var long, large kept
	for _, k := range seconds {
		if long.add(&k); k.Second*nanos >= w.largeFrom() {
			large.add(&k)
		}
	}
	shown := &alert.Objective{Match: objective.Match, Errors: objective.Errors, SlowShare: long.share(long.Slow), FailedShare: long.share(long.Failed)}
	if ms := objective.LatencyMS(); !math.IsInf(ms, 1) {
		shown.LatencyMS = ms
	}
	for _, promise := range []struct {
		rule    decision.Rule
		signal  alert.Signal
		allowed float64
		broken  func(*kept) tally
	}{
		{decision.ObjectiveErrors, alert.SignalErrors, objective.Errors, func(k *kept) tally { return k.Failed }},
		{decision.ObjectiveLatency, alert.SignalLatency, LongShare, func(k *kept) tally { return k.Slow }},
	} {
		overLong, overLarge := long.share(promise.broken(&long)), large.share(promise.broken(&large))
		if promise.allowed == 0 || overLarge < promise.allowed/2 || promise.broken(&long).Records < baseline.LeastRecords {
			continue
		}
		sign := &Sign{Place: reading.ObjectivePlace(objective), Objective: shown, Signal: promise.signal, Large: overLarge}
		sign.Usual = w.usual.In(w.Reading, sign.Place)
		switch checks := &sign.Checks; {
		case checks.Test(promise.rule, overLong, promise.allowed) && checks.Test(decision.StillGoing, overLarge, promise.allowed) &&
			checks.Test(decision.EnoughRecords, float64(long.All.Records), float64(w.Limits.MinRecords)):
			sign.Level = Opening
		case overLong >= promise.allowed/2:
			sign.Level = Holding
		case overLarge < promise.allowed:
			continue
		}
		shares := make([]share, len(seconds))
		for i, k := range seconds {
			shares[i] = share{Second: k.Second, Share: float32(min(k.share(promise.broken(&k))/promise.allowed*LongShare, secondCap))}
		}
		last := len(seconds) - 1
		for promise.broken(&seconds[last]).Records == 0 {
			last--
		}
		sign.Began, _ = w.extent(slices.Clip(shares[:last+1]), LongShare)
		sign.Until = min((seconds[last].Second+1)*nanos, w.End)
		var since kept
		for _, k := range seconds {
			if k.Second*nanos >= max(sign.Began, w.largeFrom()) {
				since.add(&k)
			}
		}
		if sign.Share = since.share(promise.broken(&since)); worst == nil || sign.Level > worst.Level {
			worst = sign
		}
	}
	return worst
}

// ObjectiveVictims is VictimsOf for an objective, whose own requests are the ones that matter.
func ObjectiveVictims(r *reading.Reading, sign *Sign, span reading.Span) Victims {
	var timed, ms, requests float64
	for one := range span.Rows(reading.WholeSource) {
		if one.Under(r.Source) == sign.Place {
			if requests += one.Requests(); one.Is(summary.Timed) {
				timed, ms = timed+one.Weight, ms+one.Weight*float64(one.LatencyMS)
			}
		}
	}
	harm := &alert.Harm{Signal: sign.Signal, Now: sign.Share, Usual: sign.Usual.Failed}
	if sign.Signal == alert.SignalLatency {
		harm.Now, harm.Usual = measure.Share(ms, timed), sign.Usual.MeanMS
	}
	return Victims{Hurts: alert.HurtsOthers, Harm: harm, Affected: span.Rate(sign.Share * requests)}
}
