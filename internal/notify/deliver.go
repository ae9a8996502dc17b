package notify

import (
	"context"
	"errors"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/alert/slack"
)

const (
	postTimeout = 10 * time.Second // long, because giving up on a post risks a repeat
	editTimeout = 3 * time.Second  // short, because a page may be waiting behind it

	firstBackoff = time.Second
	maxBackoff   = 30 * time.Second
	deniedPause  = time.Minute // between probes of something that a person must mend
	yieldEvery   = 5           // unclear attempts
)

// A gate keeps calls from a destination that is failing.
type gate struct {
	NotBefore time.Time     `json:"not_before,omitzero"`
	Backoff   time.Duration `json:"backoff_ns,omitempty"`
	Denied    bool          `json:"denied,omitempty"`
}

func (g *gate) close(failed *alert.DeliveryError, now time.Time) {
	g.Backoff = min(max(2*g.Backoff, firstBackoff), maxBackoff)
	if g.Denied = failed.Failure == alert.Denied; g.Denied {
		g.Backoff = deniedPause
	}
	g.NotBefore = now.Add(max(g.Backoff, failed.RetryAfter))
}

// DeliverNext makes the most urgent call that is due, if any is, and records how it went.
func (d *Dispatcher) DeliverNext(ctx context.Context, now time.Time) {
	d.advance(now)
	j := d.next(now)
	if j == nil || j.due.After(now) || ctx.Err() != nil {
		return
	}
	timeout := postTimeout
	if j.act == edit {
		timeout = editTimeout
	}
	call, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	began := time.Now()
	ref, err := j.to.send(call, j, now)
	now = now.Add(time.Since(began))

	if j.act == edit {
		d.state.NextEdit = now.Add(editSpacing)
	} else {
		d.lane(j.to).LastPost = now
	}
	if err == nil {
		d.succeeded(j, ref, now)
	} else {
		d.failed(j, err, now)
	}
	for _, r := range j.records {
		d.settle(r)
	}
	d.advance(now)
}

func (d *Dispatcher) gateFor(j *job) *gate {
	if j.act == edit {
		return &d.lane(j.to).Edits
	}
	return &d.lane(j.to).Posts
}

func (d *Dispatcher) succeeded(j *job, ref slack.Ref, now time.Time) {
	d.count(resultDelivered)
	if j.act != edit {
		d.log.Info("delivered", "to", j.to.label, "call", j.act, "incident", j.records[0].ID, "incidents", len(j.records))
	}
	*d.gateFor(j) = gate{}
	l := d.lane(j.to)
	l.All.spend(j.act, now)
	if j.records[0].pages() {
		l.Pages.spend(j.act, now)
	}
	for _, r := range j.records {
		switch p := r.Posts[j.to.key]; j.act {
		case edit:
			*p = post{Seq: r.Seq, Told: p.Told, Ref: p.Ref}
		case reply:
			*p = post{Seq: p.Seq, Told: gistOf(r.Latest), Ref: p.Ref}
		case digest, catchUp:
			*p = post{Seq: r.Seq, Told: gistOf(r.Latest), InDigest: true}
		default:
			*p = post{Seq: r.Seq, Told: gistOf(r.Latest), Ref: ref}
		}
	}
}

func (d *Dispatcher) failed(j *job, err error, now time.Time) {
	failed, ok := errors.AsType[*alert.DeliveryError](err)
	if !ok {
		failed = &alert.DeliveryError{Reason: "unknown error"}
	}
	log := d.log.With("to", j.to.label, "call", j.act, "incident", j.records[0].ID, "error", failed.Reason)
	switch failed.Failure {
	case alert.Gone:
		j.post().Ref = slack.Ref{}
		d.count(resultRetried)
		log.Warn("the incident's message is out of reach; posting afresh")
	case alert.Refused:
		for _, r := range j.records {
			p := r.Posts[j.to.key]
			// Slack gets a second try at once, as bare text.
			if p.Refusals++; p.Refusals > 1 || j.to.style == feed {
				p.NotBefore = now.Add(deniedPause)
			}
		}
		d.count(resultFailed)
		log.Error("the receiver refused this message")
	case alert.Denied:
		d.gateFor(j).close(failed, now)
		d.count(resultFailed)
		log.Error("delivery will fail until this is mended", "retry_in", deniedPause)
	default:
		d.gateFor(j).close(failed, now)
		if j.act == edit {
			d.state.NextEdit = later(d.state.NextEdit, now.Add(failed.RetryAfter))
		}
		if failed.Failure == alert.Unclear {
			d.doubt(j)
		}
		d.count(resultRetried)
		log.Warn("delivery failed", "retry_in", d.gateFor(j).NotBefore.Sub(now))
	}
}

// doubt notes that the job may have arrived. In case it is this message that
// breaks the receiver, it now and then lets the others go first.
func (d *Dispatcher) doubt(j *job) {
	for _, r := range j.records {
		p := r.Posts[j.to.key]
		p.Unsure = true
		if p.Attempts++; p.Attempts%yieldEvery == 0 {
			p.NotBefore = d.gateFor(j).NotBefore.Add(postSpacing)
		}
	}
}
