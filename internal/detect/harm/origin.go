package harm

import (
	"math"
	"slices"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/detect/baseline"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

func (w *watch) seesOrigin() bool { return w.isProxy() || w.fillsVisible() }

// isProxy reports a cache that logs a miss when the origin has answered it, so that a miss takes twice as long as a hit.
func (w *watch) isProxy() bool {
	origin := w.usual.TypicalMS(reading.Origin, w.Limits)
	return w.usual.Known(w.Limits) && origin > 0 && origin >= 2*w.usual.TypicalMS(reading.WholeSource, w.Limits)
}

// fillsVisible reports a look-aside cache whose log has the write that follows most misses.
func (w *watch) fillsVisible() bool {
	_, filled := w.usual.Fills()
	return filled >= 0.5 && w.usual.Known(w.Limits) && w.usual.Missed >= float64(w.Limits.MinRecords)/2 && !w.isProxy()
}

// unfilled returns the share of the fills that were due and did not come, if that is too many.
func (w *watch) unfilled(missed, filled float64) float64 {
	_, usual := w.usual.Fills()
	due := usual * missed
	if filled >= filledFactor*due || due-filled < StandardErrors*math.Sqrt(due*(1-filledFactor))+1 {
		return 0
	}
	return 1 - filled/due
}

// missesDoubled reports a surge in some recent window. Behind a look-aside cache, the harm is then that values come late or never.
func (w *watch) missesDoubled(usual *baseline.Norm) bool {
	return slices.ContainsFunc(w.Since(w.largeFrom()), func(s *reading.Sample) bool {
		return s.Totals[reading.Origin].Requests >= 2*usual.Rate*w.Source.SampleRate*reading.Seconds(s.End-s.Start)
	})
}

// unfilledOthers is VictimsOf for a look-aside cache, whose victims are the other keys that go unfilled.
// New keys may have no value to fill them with, and cannot be told from the others, so only the usual number is then due.
func (w *watch) unfilledOthers(sign *Sign, span reading.Span, culprit reading.Names) (v Victims) {
	var missed, filled float64
	for _, s := range span.Samples {
		missed, filled = missed+s.Missed, filled+s.Filled
	}
	switch usualMissed, _ := w.usual.Fills(); {
	case Expired(w.Reading, w.usual, span, culprit):
	case len(culprit) > 0:
		others, _, _ := fared(span, reading.Origin, culprit)
		missed = min(missed, others.all)
	default:
		missed = min(missed, usualMissed*span.Seconds)
	}
	share := w.unfilled(missed, filled)
	if !v.Checks.Test(decision.OthersHurt, share, LongShare) {
		v.Hurts = alert.HurtsNobody
		return v
	}
	v.Hurts, v.Harm, v.Affected = alert.HurtsOthers, MissHarm(sign, span), span.Rate(share*missed)
	return v
}

// MissHarm gives the load on an origin whose answers the log does not show.
func MissHarm(sign *Sign, span reading.Span) *alert.Harm {
	return &alert.Harm{Signal: alert.SignalMisses, Now: span.Load(reading.Origin, reading.AnyRow, measure.Requests), Usual: sign.Usual.Rate}
}

// Expired tells requests that used to hit from new requests that miss: the culprit, or else everyone, asks for no more than it did.
func Expired(r *reading.Reading, usual *baseline.Baselines, span reading.Span, culprit reading.Names) bool {
	if culprit.IsKey() {
		return false
	}
	if len(culprit) > 0 {
		c := culprit[0]
		grown := span.Load(reading.WholeSource, c.Has, measure.Requests) - usual.Of(r, reading.WholeSource, c.ID).Rates[measure.Requests]
		if grown < span.Load(reading.Origin, c.Has, measure.Requests)/2 {
			return true
		}
	}
	// Keys that are renamed, or asked for by a new version, are new to the baseline. Their hits have gone all the same.
	was, _ := usual.Prompt.UsualLookups(r)
	now := usual.Prompt.General(r)
	extra := now.Misses - was.Misses
	lost := was.Hits - now.Hits
	return lost >= extra/2 && (len(culprit) == 0 || lost >= r.Limits.MassExpiryRise*was.Hits)
}
