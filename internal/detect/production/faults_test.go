package production

import (
	"math"

	"github.com/keyheat/keyheat/alert"
)

// These causes have nobody to blame.

func (w *world) onOneNode(change func(*request)) {
	c := w.newCause(usualLength)
	c.node = w.rng.IntN(w.nodes)
	w.while(c, func(r *request) {
		if r.node == c.node {
			change(r)
		}
	})
}

func slowNode(w *world) { w.onOneNode(func(r *request) { r.Work *= 60 }) }

func failingNode(w *world) {
	w.onOneNode(func(r *request) { r.faulty = r.faulty || w.rng.Float64() < 0.8 })
}

// Every request holds its worker while it waits for the same slow service.
func slowDependency(w *world) {
	w.while(w.newCause(usualLength), func(r *request) { r.Work += w.noisy(0.8) })
}

// Everyone sends more of everything.
func plainOverload(w *world) {
	c := w.newCause(usualLength)
	w.stream(c.begins, c.ends, w.workToFill(c)/w.meanWork(), func() {
		if w.rng.Float64() < w.progress(c, 30) {
			w.send(w.ordinary())
		}
	})
}

// Every request grows slower by 6% a minute, which makes thirtyfold in an hour.
func creepingMedian(w *world) {
	c := w.newCause(hour + 2*minute)
	c.gradual = true
	w.while(c, func(r *request) { r.outside += r.unaided * (math.Pow(30, w.progress(c, hour)) - 1) })
}

// The log has no healthy time from which to learn.
func beginsFailing(w *world) {
	w.while(w.newCauseAt(0, 5*minute), func(r *request) { r.faulty = r.faulty || w.rng.Float64() < 0.45 })
}

// The cache is flushed, all but its home page. The harm lasts until the origin has refilled most of it.
func massExpiry(w *world) {
	c := w.newCause(5 * minute)
	c.kind = alert.MassExpiry
	w.At(c.begins, func() { w.expiries = map[string]float64{"/": c.ends + w.ttl} })
}
