package status

import (
	"cmp"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
)

// A Reading is an incident's harm, and its culprit's load, over some time.
type Reading struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`

	Signal alert.Signal `json:"signal,omitempty"` // absent if the harm is not known
	Harm   float64      `json:"harm,omitempty"`
	Usual  float64      `json:"usual,omitempty"`

	Of   string  `json:"of,omitempty"`   // the culprit's name, printable; absent if the load is a whole scope's
	Unit string  `json:"unit,omitempty"` // absent if the load is not known
	Load float64 `json:"load,omitempty"`
}

// LoadMeasure is the one in which an incident's readings give the load. A log's time has waiting in it, so requests take its place.
func LoadMeasure(in *alert.Incident) measure.Measure {
	m, _ := measure.Parse(in.Measure)
	if b := in.Evidence.Blame; m == measure.Time && (b == nil || !b.Metered) {
		return measure.Requests
	}
	return m
}

// SetHarm takes a harm, which may be nil.
func (r *Reading) SetHarm(h *alert.Harm) {
	if h != nil {
		r.Signal, r.Harm, r.Usual = h.Signal, h.Now, h.Usual
	}
}

// SetLoad takes a rate in an incident's LoadMeasure.
func (r *Reading) SetLoad(in *alert.Incident, rate float64) {
	r.Unit, r.Load = cmp.Or(in.Unit, LoadMeasure(in).String()), rate
	if culprits := in.Culprits(); in.Key != "" && in.Family != "" { // a key that keeps changing its name
		r.Of = phrase.Name(in.Family)
	} else if len(culprits) > 0 {
		r.Of = phrase.Name(culprits[0].Name)
	}
}

// ReadingOf takes an update's figures to have held since some time.
func ReadingOf(in *alert.Incident, from time.Time) Reading {
	r := Reading{From: from, To: in.At}
	r.SetHarm(in.Harm)
	switch {
	case in.Kind == alert.NoData:
	case LoadMeasure(in).String() == in.Measure:
		r.SetLoad(in, in.Rate.Low)
	case in.Evidence.Blame != nil:
		r.SetLoad(in, in.Evidence.Blame.Rate)
	default:
		r.SetLoad(in, in.Evidence.ScopeRate)
	}
	return r
}
