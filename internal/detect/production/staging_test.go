package production

// overfill is how much work a cause asks for, as a multiple of what the workers can do.
const overfill = 1.6

const usualLength = 3 * minute

// newCause begins after a quarter of an hour or so of mess.
func (w *world) newCause(length float64, named ...field) *cause {
	return w.newCauseAt(w.between(14, 17)*minute, length, named...)
}

func (w *world) newCauseAt(begins, length float64, named ...field) *cause {
	c := &cause{begins: begins, ends: begins + length, node: everyNode, named: named}
	w.causes = append(w.causes, c)
	return c
}

// progress rises from 0 to 1 over the first seconds of a cause.
func (w *world) progress(c *cause, seconds float64) float64 { return min((w.Now-c.begins)/seconds, 1) }

// while changes the requests that are sent during a cause.
func (w *world) while(c *cause, change func(*request)) {
	w.effects = append(w.effects, func(r *request) {
		if c.activeAt(w.Now) {
			change(r)
		}
	})
}

// workToFill is the work a second that overfills the cause's nodes.
func (w *world) workToFill(c *cause) float64 {
	if c.node == everyNode {
		return overfill * float64(w.nodes*w.workers)
	}
	return overfill * float64(w.workers)
}

// flood sends guilty requests of about that much work each. Where next returns nil, none is sent.
func (w *world) flood(c *cause, work float64, next func() *request) {
	w.stream(c.begins, c.ends, w.workToFill(c)/work, func() {
		if r := next(); r != nil {
			r.cause = c
			w.send(r)
		}
	})
}

func (w *world) floodRoute(c *cause, rt *route) {
	if w.sharded && rt.ids == 0 {
		c.node = w.ownerOf([]byte(rt.key))
	}
	w.flood(c, rt.work, func() *request { return w.requestFor(rt) })
}

// burden makes some of the ordinary requests, which are that share of them, so costly that they fill the service.
func (w *world) burden(c *cause, share float64, guilty func(*request) bool) {
	extra := w.workToFill(c) / (share * w.rateAt(c.begins))
	w.while(c, func(r *request) {
		if guilty(r) {
			r.cause = c
			r.Work += w.noisy(extra)
		}
	})
}
