// Package blame asks whose extra work explains a sign of harm. That nobody's does is a good answer.
package blame

import (
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/detect/baseline"
	"github.com/keyheat/keyheat/internal/detect/harm"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// A Culprit is one cause, under each name that it has.
type Culprit struct {
	Names   reading.Names
	Measure measure.Measure
	Figures alert.Blame
	WorkMS  float64 // a second, if it is blamed for its cost
	// Local says that nearly all of its requests are in the scope, and Elsewhere that it has grown by more outside it.
	Local, Elsewhere bool
}

// An Inquiry is what came of examining one sign.
type Inquiry struct {
	Span     reading.Span
	Culprits []Culprit // a few keys, one group, or none
	Suspects []decision.Suspect

	// Fault is what is wrong, if there is no culprit. Widespread says that the other partitions have grown as this one has.
	Fault      alert.Fault
	Widespread bool
	// MissesSurged says that twice as many keys miss as usual, and that misses are a larger part of the traffic.
	MissesSurged bool
	KeysUnseen   bool

	Rate, Served float64 // the scope's requests a second: all, and those that succeed
}

// An examination holds the sampled requests of one scope, over the time of its harm.
type examination struct {
	*reading.Reading
	usual *baseline.Baselines
	sign  *harm.Sign
	place reading.Place // the sign's, or the source for an objective
	scope baseline.Norm
	span  reading.Span
	rows  []exhibit
	census
}

// Examine looks for a sign's culprit, among the requests that are not left out.
func Examine(r *reading.Reading, usual *baseline.Baselines, sign *harm.Sign, leftOut reading.Names) Inquiry {
	e := examine(r, usual, sign, leftOut)
	in := e.inquiry()
	var suspects []*suspect
	meter := e.meter()
	switch {
	case meter != nil:
		suspects = e.metered(meter)
	case e.scope.Known:
		suspects = e.suspects(e.pressure())
		if e.pressure() != measure.Time && sign.Burn > harm.Faint && !slices.ContainsFunc(suspects, (*suspect).guilty) {
			suspects = e.suspects(measure.Time)
		}
	}
	guilty := e.mostExact(suspects)
	if len(guilty) == 0 && meter == nil {
		guilty = e.byShare()
	}
	for _, names := range guilty {
		in.Culprits = append(in.Culprits, e.culprit(names, meter))
	}
	in.Suspects = record(suspects, guilty)
	in.Fault, in.MissesSurged = e.fault(meter), e.missesSurged()
	in.Widespread = in.Fault == alert.FaultLoad && e.widespread()
	if sign.Objective != nil {
		e.narrowToObjective(&in)
	}
	in.KeysUnseen = meter != nil && meter.hidesKey(in.Culprits)
	return in
}

// Name gives the figures of a subject that is already known to be the matter: it suffers alone, or misses by itself.
func Name(r *reading.Reading, usual *baseline.Baselines, sign *harm.Sign, subject reading.Subject, by alert.Grounds, m measure.Measure) Inquiry {
	e := examine(r, usual, sign, nil)
	s := &suspect{counted: &counted{Subject: subject}, by: by, measure: m}
	for i := range e.rows {
		if subject.Has(e.rows[i].Row) {
			s.add(&e.rows[i].tally, 1)
		}
	}
	s.usualRate = e.usualIn(s.counted, measure.Requests, true)
	in := e.inquiry()
	in.Culprits = []Culprit{e.culprit([]*suspect{s}, nil)}
	return in
}

func (e *examination) inquiry() Inquiry {
	return Inquiry{Span: e.span, Rate: e.rate(e.all.requests), Served: e.rate(e.all.requests - e.all.refused)}
}

func examine(r *reading.Reading, usual *baseline.Baselines, sign *harm.Sign, leftOut reading.Names) *examination {
	e := &examination{Reading: r, usual: usual, sign: sign, place: sign.Place}
	if sign.Objective != nil {
		e.place = reading.WholeSource
	}
	e.scope, e.span = usual.In(r, e.place), r.Span(e.from(), sign.Until)
	for _, s := range e.span.Samples {
		usual.Classify(r, s)
	}
	e.gather(leftOut)
	return e
}

// from is where the examination begins. A strain is told from one window, so it goes back only as far as it must last.
func (e *examination) from() int64 {
	sign := e.sign
	if (sign.Burn == harm.Faint && sign.Objective == nil) || sign.Strain == harm.AtCapacity {
		return max(sign.Began, sign.Until-int64(max(min(e.Limits.FireAfter, harm.LargeWindow), e.Limits.Window)))
	}
	from, rows := max(sign.Began, sign.Until-int64(harm.LongWindow)), 0
	for _, s := range slices.Backward(e.Since(from)) {
		if rows += len(s.In(e.place)); rows >= enoughRows && time.Duration(sign.Until-s.Start) >= harm.LargeWindow {
			return s.Start
		}
	}
	return from
}

// pressure is the measure that is short. It is work, unless a declared capacity is full: only then are bytes work.
func (e *examination) pressure() measure.Measure {
	if e.sign.Strain != harm.AtCapacity {
		return measure.Time
	}
	p, capacity := e.sign.Partition, e.Capacity
	if p == nil {
		p, capacity = &e.Total, e.Source.TableCapacity.Rates()
	}
	if m, _ := reading.Fullest(&p.Rates, &capacity); e.all.load(m) > 0 {
		return m
	}
	return measure.Requests // the feed has bytes, and the logs do not
}

func (e *examination) rate(sum float64) float64 { return e.span.Rate(sum) }
