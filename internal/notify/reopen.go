package notify

import (
	"maps"
	"time"

	"github.com/keyheat/keyheat/internal/notify/sink"
)

// reopen makes every destination owed a fresh call for someone, whether or not it has heard of an end.
func (d *Dispatcher) reopen(r *record, now time.Time) {
	r.First = now
	if r.Threads != nil {
		maps.Copy(r.Threads, r.Posts)
		r.Posts, r.Threads = r.Threads, nil
	}
	d.route(r)
	for key, p := range r.Posts {
		if p.Stranded {
			continue
		}
		to := d.destinations[key]
		open := !p.unheard() && !p.Told.Resolved
		switch {
		case p.Former && p.Told.Resolved && !p.hasThread(to):
			delete(r.Posts, key)
		case to.Manner == sink.Feed: // the update speaks for itself
		case to.Manner == sink.Leased: // it is a new alert, and the Ref ends the last one
			*p = post{Ref: p.Ref, Unsure: open, Former: p.Former, Peer: p.Peer}
		case to.Manner == sink.Pager && !open:
			*p = post{NotBefore: d.outbox(to).LastPost.Add(retriggerAfter)}
		case to.Manner == sink.Pager, p.Seq > 0:
			p.Reopened, p.Heard.Ack = true, 0
			// An edit notifies nobody, so not even a silence leaves the message saying that it is over.
			p.Outdated = p.Outdated || p.hasThread(to)
		}
	}
}

func (p *post) hasThread(to *destination) bool {
	return to != nil && to.Manner == sink.Threaded && p.Ref != nil
}

// threadsOf returns the posts that a reopening would carry on.
func (d *Dispatcher) threadsOf(r *record) map[string]*post {
	threads := map[string]*post{}
	for key, p := range r.Posts {
		if !p.Former && p.hasThread(d.destinations[key]) {
			threads[key] = p
		}
	}
	return threads
}

// passOverReopening is for an incident that came back and ended again, when that is not worth a notification.
func (r *record) passOverReopening() {
	for _, p := range r.Posts {
		p.Reopened = false
	}
}
