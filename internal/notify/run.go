package notify

import (
	"context"
	"time"

	"github.com/keyheat/keyheat/alert"
)

const (
	finishWithin = 5 * time.Second
	maxWaiting   = 10_000 // updates taken from the channel while a call is under way
)

// Run delivers incidents until ctx ends or the channel closes, and after a close
// spends a few seconds on what is pending. It goes on reading during a call, so
// a slow sink does not hold up the sender. It logs its own failures.
func (d *Dispatcher) Run(ctx context.Context, incidents <-chan alert.Incident) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	waiting := make(chan alert.Incident, maxWaiting)
	go relay(ctx, incidents, waiting, cancel)

	for reading := true; ctx.Err() == nil; {
		var due <-chan time.Time
		_, reloaded := d.setup.Policy.Watch()
		at, pending := d.Due(time.Now())
		if pending {
			due = time.After(time.Until(at))
		}
		if !reading && (!pending || time.Until(at) >= finishWithin) {
			break
		}
		select {
		case in, ok := <-waiting:
			if ok {
				d.Offer(in, time.Now())
			} else {
				reading, waiting = false, nil
			}
		case <-due:
			for range len(waiting) {
				d.Offer(<-waiting, time.Now())
			}
			d.DeliverNext(ctx, time.Now())
		case <-reloaded:
		case <-d.decisionsChanged:
		case <-ctx.Done():
		}
	}
	d.advance(time.Now())
	if d.waiting > 0 {
		d.log.Warn("stopping with updates undelivered")
	}
	d.warnOfOpenAlerts()
}

// relay copies from one channel to the other, and calls giveUp a while after the first closes.
func relay(ctx context.Context, from <-chan alert.Incident, to chan<- alert.Incident, giveUp func()) {
	for {
		select {
		case in, ok := <-from:
			if !ok {
				close(to)
				select {
				case <-time.After(finishWithin):
					giveUp()
				case <-ctx.Done():
				}
				return
			}
			select {
			case to <- in:
			case <-ctx.Done():
			}
		case <-ctx.Done():
			return
		}
	}
}
