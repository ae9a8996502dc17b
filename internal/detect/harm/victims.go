package harm

import (
	"slices"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/detect/baseline"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// Victims is what the requests other than a culprit's suffer.
type Victims struct {
	Hurts    alert.Victims
	Harm     *alert.Harm // without its Share; nil if none is seen
	Affected float64     // requests a second
	Checks   decision.Checks
}

// VictimsOf leaves a culprit out of a sign. The others need half of the harm that a page does.
func VictimsOf(r *reading.Reading, usual *baseline.Baselines, sign *Sign, culprit reading.Names) (v Victims) {
	w := watch{Reading: r, usual: usual}
	span := r.Span(max(sign.Began, w.largeFrom()), sign.Until)
	leftOut := slices.Concat(culprit, sign.Alone)
	if sign.Signal == alert.SignalMisses {
		return w.unfilledOthers(sign, span, culprit)
	}
	during, records, meanMS := fared(span, sign.Place, leftOut)
	v.Hurts = alert.HurtsOthers
	switch {
	case sign.Burn == Faint && sign.Strain != Throttling:
		v.Hurts = alert.HurtsNobody
	case len(culprit) == 0, r.Source.Collected(): // whose probes are nobody's
	case records == 0, records < baseline.LeastRecords && during.hurt() > 0:
		v.Hurts = alert.HurtsUnknown
		during, _, meanMS = fared(span, sign.Place, nil)
	case sign.Strain == Throttling && during.throttled/during.all >= w.throttleLine(&sign.Usual)/2:
	default:
		r.Span(w.largeFrom(), r.End) // which gives those rows their subjects
		others := w.lately(sign.Place, &sign.Usual, leftOut)
		needed := max(min(sign.Large, largeShare), LongShare) / 2
		if !v.Checks.Test(decision.OthersHurt, measure.Share(others.sum(), float64(len(others.shares))), needed) {
			v.Hurts = alert.HurtsItself
		}
	}
	if v.Hurts == alert.HurtsItself || v.Hurts == alert.HurtsNobody {
		return v
	}

	v.Harm = harmOf(sign, &during, meanMS)
	if v.Hurts == alert.HurtsOthers {
		latest := r.Span(max(sign.Began, sign.Until-int64(presentWindow)), sign.Until)
		present, records, meanMS := fared(latest, sign.Place, leftOut)
		whole, now := *v.Harm, harmOf(sign, &present, meanMS)
		whole.Share, now.Share = measure.Share(during.hurt(), during.all), measure.Share(present.hurt(), present.all)
		if records >= float64(r.Limits.MinRecords) && alertinfo.MuchWorse(&whole, now) {
			span, during, v.Harm = latest, present, harmOf(sign, &present, meanMS)
		}
	}
	if v.Affected = span.Rate(during.hurt()); during.mostlyDelayed(&sign.Usual) {
		v.Affected += span.Rate(during.delayed)
	}
	if r.Source.Collected() { // its probes stand for all the other requests
		others := span.Load(sign.Place, func(one *reading.Row) bool { return !culprit.Has(one) }, measure.Requests)
		v.Affected = others * measure.Share(v.Affected, span.Rate(during.all))
	}
	return v
}

func harmOf(sign *Sign, o *outcomes, meanMS float64) *alert.Harm {
	h := &alert.Harm{Signal: o.signal(&sign.Usual)}
	if sign.Strain == Throttling && sign.Burn < Opening {
		h.Signal = alert.SignalThrottles
	}
	switch h.Signal {
	case alert.SignalErrors:
		h.Now, h.Usual = measure.Share(o.failed, o.all), sign.Usual.Failed
	case alert.SignalThrottles:
		h.Now, h.Usual = measure.Share(o.throttled, o.all), sign.Usual.Throttled
	default:
		h.Now, h.Usual = meanMS, sign.Usual.MeanMS
	}
	return h
}

// fared counts a place's requests without some, and gives the mean latency of those that are not held open.
func fared(span reading.Span, place reading.Place, leftOut reading.Names) (o outcomes, records, meanMS float64) {
	var timed float64
	for one := range span.Rows(place) {
		if !one.JudgedIn(place) || leftOut.Has(one) {
			continue
		}
		o.add(one, one.Weight)
		records++
		if one.Is(summary.Timed) && !one.HeldOpen {
			timed, meanMS = timed+one.Weight, meanMS+one.Weight*float64(one.LatencyMS)
		}
	}
	return o, records, measure.Share(meanMS, timed)
}

// Present returns a place's mean latency or its share of failures in this window, and whether it has any request to show that.
func Present(r *reading.Reading, place reading.Place, signal alert.Signal) (value float64, known bool) {
	o, _, meanMS := fared(reading.Span{Samples: r.Since(r.Start)}, place, nil)
	if signal == alert.SignalErrors {
		return measure.Share(o.failed, o.all), o.all > 0
	}
	return meanMS, meanMS > 0
}
