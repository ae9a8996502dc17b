package blame

import (
	"math"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/detect/harm"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// fault tells more load than can be served from an ordinary load that is served badly.
func (e *examination) fault(m *meter) alert.Fault {
	var grown bool
	switch sign := e.sign; {
	case sign.Strain == harm.AtCapacity:
		grown = true
	case m != nil:
		grown = m.explains()
	case e.scope.Known && e.all.requests > 0:
		grown = e.outgrown()
	case sign.Strain.RefusesWork():
		grown = true
	case !e.place.IsPartition():
	case !e.Placed && !sign.Partition.Feed.Known[series.NetBytes]: // the feed's harm is all that is known of its load
		grown = e.Known > 1 && sign.Strain != harm.SlowByFeed
	default: // with no baseline, the other partitions stand in for one
		grown = e.standsOut(measure.Requests) || e.standsOut(measure.Bytes)
	}
	if grown {
		return alert.FaultLoad
	}
	return alert.FaultNode
}

// outgrown goes by the requests that succeed as well, since retries swell the requests to a sick node.
// It counts an origin's misses by their keys, since those that pile up behind a slow one are no new load.
func (e *examination) outgrown() bool {
	usual := &e.scope
	now, was, needed := e.rate(e.all.requests), usual.Rate, grownFactor
	if e.place == reading.Origin && was < e.usual.In(e.Reading, reading.WholeSource).Rate/2 {
		missed, usualMissed := e.missedKeys()
		now += missed - e.span.Load(e.place, reading.AnyRow, measure.Misses)
		was += usualMissed - usual.Rate*usual.Missed
		needed = leastRise // misses drift with the age of the cache
	}
	servesAsMany := e.rate(e.all.requests-e.all.refused)*grownFactor >= usual.Rate*(1+usual.Hurt())*(1+grownFactor)/2
	records := e.all.records
	if e.Source.Collected() { // whose few records count every request
		records = e.all.requests
	}
	return hasGrown(now, was, needed, records) && (servesAsMany || (!e.place.IsPartition() && now >= leastRise*grownFactor*was)) // no retries explain that
}

// narrowToObjective gives an inquiry the load of the objective's own requests, and the fault that follows from that.
func (e *examination) narrowToObjective(in *Inquiry) {
	var own tally
	for i := range e.rows {
		if e.rows[i].Under(e.Source) == e.sign.Place {
			own.add(&e.rows[i].tally, 1)
		}
	}
	in.Rate, in.Served, in.Fault = e.rate(own.requests), e.rate(own.requests-own.refused), alert.FaultNode
	if usual := e.sign.Usual; usual.Rate > 0 && hasGrown(in.Rate, usual.Rate, grownFactor, own.records) {
		in.Fault = alert.FaultLoad
	}
}

func hasGrown(now, was, factor, records float64) bool {
	return now >= factor*was && now-was >= harm.StandardErrors*now/math.Sqrt(records)
}

// missedKeys returns how many different keys miss in a second, and how many usually do.
func (e *examination) missedKeys() (now, usual float64) {
	for _, s := range e.span.Samples {
		now += s.Missed
	}
	usual, _ = e.usual.Fills()
	return e.rate(now), usual / e.Source.SampleRate
}

func (e *examination) missesSurged() bool {
	if e.place != reading.Origin {
		return false
	}
	missed, usualMissed := e.missedKeys()
	misses, all := e.span.Load(e.place, reading.AnyRow, measure.Misses), e.span.Load(reading.WholeSource, reading.AnyRow, measure.Requests)
	usual, usualAll := &e.scope, e.usual.In(e.Reading, reading.WholeSource).Rate
	extraMisses, extra := misses-usual.Rate*usual.Missed, e.rate(e.all.requests)-usual.Rate
	return usual.Known && missed >= leastRise*usualMissed && extraMisses >= extra/2 &&
		measure.Share(e.rate(e.all.requests), all) >= grownFactor*measure.Share(usual.Rate, usualAll)
}

// widespread reports a partition that is only the first to feel a load that is everywhere.
func (e *examination) widespread() bool {
	sign := e.sign
	switch {
	case !e.place.IsPartition() || !e.Placed:
		return false
	case sign.Strain == harm.AtCapacity:
		m, _ := reading.Fullest(&sign.Partition.Rates, &e.Capacity)
		return !e.standsOut(m)
	case !e.scope.Known:
		return sign.Strain != "" && !e.standsOut(measure.Requests)
	}
	elsewhere := e.growthElsewhere()
	return elsewhere >= grownFactor && measure.Share(e.rate(e.all.requests), e.scope.Rate) < e.Limits.StandOut*elsewhere
}

// standsOut reports that the partition has far more load in a measure than the others.
func (e *examination) standsOut(m measure.Measure) bool {
	p := e.sign.Partition
	median, known := e.MedianLoad(p, m)
	return known && p.Rates[m] > 0 && p.Rates[m] >= e.Limits.StandOut*median
}
