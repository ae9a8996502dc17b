package queuemodel

import "github.com/keyheat/keyheat/ingest"

// A Request is its record, and what a node knows of it that the log does not.
type Request struct {
	ingest.Record
	Sent, Work, Queued       float64
	LockedUntil, LockTimeout float64 // it waits for a row, and holds its worker meanwhile
}

// A Node is some workers, or connections, with one queue before them.
type Node struct {
	Clock      *Clock
	Idle       int
	Timeout    float64 // the longest wait in the queue
	QueueLimit int     // 0 for none but the timeout
	Throttles  bool    // a full queue throttles, where otherwise it fails
	Slowdown   float64 // multiplies all work

	stalledUntil float64
	queue        []*waiter
	waiting      int // those in the queue that have not timed out
}

type waiter struct {
	start func()
	gone  bool
}

// Serve does a request's work, or turns it away, and then calls done.
func (n *Node) Serve(r *Request, done func()) {
	n.Acquire(r, done, func() {
		lockWait := max(r.LockedUntil-n.Clock.Now, 0)
		work := r.Work * n.Slowdown
		if lockWait > r.LockTimeout {
			lockWait, work, r.Failed = r.LockTimeout, 0, true
		}
		r.CostMS = work * 1000
		n.after(lockWait+work, func() {
			n.Release()
			done()
		})
	})
}

// Acquire calls start once the request has a worker, or else refused.
func (n *Node) Acquire(r *Request, refused, start func()) {
	if n.Idle > 0 {
		n.Idle--
		start()
		return
	}
	if n.QueueLimit > 0 && n.waiting >= n.QueueLimit {
		r.Throttled, r.Failed = n.Throttles, !n.Throttles
		refused()
		return
	}
	joined := n.Clock.Now
	w := &waiter{start: func() {
		r.Queued += n.Clock.Now - joined
		start()
	}}
	n.queue = append(n.queue, w)
	n.waiting++
	n.after(n.Timeout, func() {
		if !w.gone {
			w.gone, r.Failed = true, true
			r.Queued += n.Clock.Now - joined
			n.waiting--
			refused()
		}
	})
}

// Release hands a worker to the next in the queue.
func (n *Node) Release() {
	for len(n.queue) > 0 {
		next := n.queue[0]
		n.queue = n.queue[1:]
		if !next.gone {
			next.gone = true
			n.waiting--
			next.start()
			return
		}
	}
	n.Idle++
}

// Stall stops the node: it answers nothing, and so logs nothing, until it wakes.
func (n *Node) Stall(at, length float64) {
	n.Clock.At(at, func() { n.stalledUntil = at + length })
}

// after is the clock's, except that nothing happens during a stall.
func (n *Node) after(delay float64, do func()) {
	n.Clock.After(delay, func() {
		if n.Clock.Now < n.stalledUntil {
			n.Clock.At(n.stalledUntil, do)
			return
		}
		do()
	})
}
