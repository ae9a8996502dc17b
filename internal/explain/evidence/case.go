// Package evidence turns a verdict, and the window behind it, into the figures of an incident and of the status page. It decides nothing.
package evidence

import (
	"math"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// A Case is a verdict, with what it rests on.
type Case struct {
	Kind     alert.Kind
	Severity alert.Severity
	Reason   string
	Measure  measure.Measure

	Place     reading.Place      // where the harm was measured
	Partition *reading.Partition // the subject, the key's owner, or the worst in an overload
	Strained  int                // partitions
	Objective *alert.Objective

	Hurts    alert.Victims
	Harm     *alert.Harm
	Affected float64 // requests a second that are hurt
	Queued   bool    // requests wait or fail, so callers send less than they would

	Names      reading.Names
	Key        *summary.Key
	Blame      *alert.Blame
	WorkMS     float64     // a second, of a culprit that is blamed for its cost
	Fault      alert.Fault // if there is no culprit
	KeysUnseen bool
	Lost       alert.LostKeys // by a polled cache

	Span         reading.Span
	Until        int64   // when the harm was last seen, which is in the past during a lull
	Rate, Served float64 // the place's requests a second: all, and those that succeed
	Usual        Usual
}

// Usual is what the baselines say of a case. What they do not know is 0.
type Usual struct {
	Known            bool
	Rate, SourceRate float64 // requests a second, of the place and of the source
	P99MS            float64 // of the partition
	Lookups          reading.Lookups
}

// AtOrigin reports trouble behind a cache.
func (c *Case) AtOrigin() bool { return c.Place == reading.Origin }

// Pages is false of a notice.
func (c *Case) Pages() bool { return c.Severity == alert.Page }

// isNew reports a culprit that was not there before, or whose requests have begun to cost or to fail.
// One that has only grown somewhat is not. A collector knows no usual load, so there it is the harm that is new.
func (c *Case) isNew() bool {
	const risen, costlier = 10, 2
	b := c.Blame
	switch {
	case b == nil:
		return false
	case b.Metered:
		return true
	case !c.Usual.Known:
		return false
	}
	return b.By == alert.ByOwnHarm || b.Rate >= risen*b.UsualRate || (b.By == alert.ByCost && b.CostMS >= costlier*b.UsualCostMS) ||
		(b.UsualBytes > 0 && c.Measure == measure.Bytes && b.Bytes >= costlier*b.UsualBytes)
}

// owns picks the requests that a case is about.
func (c *Case) owns(one *reading.Row) bool {
	inScope := !c.AtOrigin() || one.Is(summary.ToOrigin)
	switch {
	case c.Key != nil:
		return c.Names[0].Has(one)
	case len(c.Names) > 0:
		return inScope && c.Names[0].Has(one)
	case c.Kind == alert.HotPartition:
		return one.Place == c.Place
	}
	return inScope
}

// load is the rate of the requests that a case is about, in the whole source.
func (c *Case) load(span reading.Span, m measure.Measure) float64 {
	return span.Load(reading.WholeSource, c.owns, m)
}

// Rounded keeps a figure short in JSON.
func Rounded(x float64) float64 { return math.Round(x*1000) / 1000 }
