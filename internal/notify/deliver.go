package notify

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/notify/sink"
)

const (
	postTimeout = 10 * time.Second // long, because giving up on a post risks a repeat
	editTimeout = 3 * time.Second  // short, because a page may be waiting behind it, and a repeat does no harm
	// A pager takes events in a queue, so a trigger keeps well behind the end of the alert that it replaces.
	retriggerAfter = 2 * time.Second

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
	Since     time.Time     `json:"since,omitzero"` // the first of these failures
}

func (g *gate) close(failed *alert.DeliveryError, now time.Time) {
	g.Since = cmp.Or(g.Since, now)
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
	if j.edits() || j.to.Manner == sink.Leased {
		timeout = editTimeout
	}
	call, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	began := time.Now()
	refs, err := j.to.via.Send(call, j.to.Key, d.call(j, now))
	now = now.Add(time.Since(began))

	if j.edits() {
		d.state.NextEdit = now.Add(j.to.EditSpacing)
	} else {
		d.outbox(j.to).LastPost = now
	}
	if err == nil {
		d.succeeded(j, refs, now)
	} else {
		d.failed(j, err, now)
	}
	for _, r := range j.records {
		d.settle(r)
	}
	d.advance(now)
}

func (d *Dispatcher) gateFor(j *job) *gate {
	if j.edits() {
		return &d.outbox(j.to).Edits
	}
	return &d.outbox(j.to).Posts
}

func (d *Dispatcher) succeeded(j *job, refs []sink.Ref, now time.Time) {
	d.count(resultDelivered)
	if j.act != sink.Edit && j.why != routine {
		d.log.Info("delivered", "to", j.to.Label, "call", j.act, "incident", j.records[0].ID, "incidents", len(j.records))
	}
	*d.gateFor(j) = gate{}
	l := d.outbox(j.to)
	l.All.spend(j.act, now)
	if j.records[0].pages() {
		l.Pages.spend(j.act, now)
	}
	for i, r := range j.records {
		if j.why == moved {
			r.closed(j.to)
			continue
		}
		p := r.Posts[j.to.Key]
		p.Unsure, p.Attempts, p.Refusals, p.NotBefore = false, 0, 0, time.Time{}
		if i < len(refs) {
			p.Ref = refs[i]
		}
		p.paid(j.debt, r, now)
	}
}

// paid notes what a destination now knows.
func (p *post) paid(owed debt, r *record, now time.Time) {
	told, heard := r.gist(), handlingOf(r.Latest)
	if owed.act == sink.Reply && (told.Lead != p.Told.Lead || told.Kind != p.Told.Kind || (told.Named != p.Told.Named && r.Cause == "")) {
		p.OwesAdvice = true
	}
	switch {
	case owed.act == sink.Edit:
		p.Seq, p.Outdated = r.Seq, false
	case owed.act == sink.Advise:
		p.OwesAdvice = false
	case owed.act == sink.Note, owed.act == sink.Acknowledge:
		p.Heard, p.Outdated = handling{heard.Ack, cmp.Or(heard.Silence, p.Heard.Silence)}, true
	case owed.why == reopened:
		p.Told, p.Reopened = told, false
		if heard.Silence == "" { // this reply does for the end of a silence too
			p.Outdated, p.Heard.Silence = p.Outdated || p.Heard.Silence != "", ""
		}
	case owed.act == sink.Reply && owed.why == reminder:
		p.Told, p.Heard.Silence, p.Outdated = told, "", true
	case owed.act == sink.Reply, owed.act == sink.Rewrite:
		p.Told = told
	case owed.act == sink.Resolve && owed.why == reminder:
		*p = post{NotBefore: now.Add(retriggerAfter)}
	case owed.act == sink.Trigger:
		*p = post{Seq: r.Seq, Told: told} // an acknowledgement is an event of its own
	case owed.act == sink.Digest, owed.act == sink.CatchUp:
		*p = post{Seq: r.Seq, Told: told, InDigest: true, Former: p.Former}
	case owed.act == sink.Renew:
		p.Seq, p.Told, p.Heard, p.Renewed, p.Outdated = r.Seq, told, heard, now, false
	default:
		*p = post{Seq: r.Seq, Told: told, Heard: heard, Ref: p.Ref, Former: p.Former, OwesAdvice: p.Ref != nil}
	}
}

func (d *Dispatcher) failed(j *job, err error, now time.Time) {
	failed, ok := errors.AsType[*alert.DeliveryError](err)
	if !ok {
		failed = &alert.DeliveryError{Reason: "unknown error"}
	}
	log := d.log.With("to", j.to.Label, "call", j.act, "incident", j.records[0].ID, "error", failed.Reason)
	switch failed.Failure {
	case alert.Gone:
		j.post().Ref = nil
		d.count(resultRetried)
		log.Warn("the incident's message is out of reach; posting afresh")
	case alert.Refused:
		for _, r := range j.records {
			p := r.Posts[j.to.Key]
			p.Refusals++
			// The second try is at once, in a simpler form, where there is one.
			if p.Refusals > 1 || j.to.Manner == sink.Feed {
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
		if j.edits() {
			d.state.NextEdit = later(d.state.NextEdit, now.Add(failed.RetryAfter))
		}
		if failed.Failure == alert.Unclear {
			d.doubt(j)
		}
		d.count(resultRetried)
		log.Warn("delivery failed", "retry_in", d.gateFor(j).NotBefore.Sub(now))
	}
	if j.to.retired {
		d.giveUp(j, failed.Failure, now)
	}
}

// doubt notes that the job may have arrived. In case it is this message that
// breaks the receiver, it now and then lets the others go first.
func (d *Dispatcher) doubt(j *job) {
	for _, r := range j.records {
		p := r.Posts[j.to.Key]
		p.Unsure = true
		if p.Attempts++; p.Attempts%yieldEvery == 0 {
			p.NotBefore = d.gateFor(j).NotBefore.Add(time.Second)
		}
	}
}
