// Package notify decides what each sink hears of the incidents, and when.
//
// A Dispatcher keeps each incident's latest update beside what each destination
// has been told, and works off the difference one call at a time. So a backlog
// collapses by itself, and any outage ends in the present state of things.
package notify

import (
	"cmp"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/alert/slack"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/telemetry"
)

const (
	maxRecords = 5000
	recent     = 2 * time.Hour      // how long an incident that ended unposted is worth a mention
	remembered = 24 * time.Hour     // how long an ended one is kept, and its resolution tried
	abandoned  = 7 * 24 * time.Hour // how long a firing one is kept without an update
)

// The values of the deliveries metric's result label.
const (
	resultDelivered = "delivered"
	resultRetried   = "retried"
	resultFailed    = "failed"
	resultMuted     = "muted"
	resultStale     = "stale"
	resultDropped   = "dropped"
)

// A Dispatcher delivers to one sink. It is not safe for concurrent use.
type Dispatcher struct {
	sink    sink
	sources map[string]*policy.Source
	metrics *telemetry.Metrics
	log     *slog.Logger
	state   state
}

// Dispatchers returns a fresh dispatcher for each sink in the policy.
func Dispatchers(p *policy.Policy, m *telemetry.Metrics, log *slog.Logger) []*Dispatcher {
	return DispatchersOver(nil, p, m, log)
}

// DispatchersOver is Dispatchers with a transport in place of the network, for virtual time.
func DispatchersOver(transport http.RoundTripper, p *policy.Policy, m *telemetry.Metrics, log *slog.Logger) []*Dispatcher {
	if p.Notify.Slack != nil && !p.Notify.Slack.Configured() {
		log.Warn("nothing will be posted to Slack: notify.slack has an empty webhook_url and no token")
	}
	sources := map[string]*policy.Source{}
	for _, source := range p.Sources {
		sources[source.Name] = source
	}
	var all []*Dispatcher
	for _, s := range sinks(p.Notify, transport) {
		for _, result := range []string{resultDelivered, resultRetried, resultFailed, resultMuted, resultStale, resultDropped} {
			m.Deliveries.WithLabelValues(s.name, result)
		}
		d := &Dispatcher{sink: s, sources: sources, metrics: m, log: log.With("sink", s.name)}
		d.Reset()
		all = append(all, d)
	}
	return all
}

// Name is "slack" or "webhook". It is part of a consumer group's name, so it never changes.
func (d *Dispatcher) Name() string { return d.sink.name }

// Reset forgets everything.
func (d *Dispatcher) Reset() {
	d.state = state{Records: map[string]*record{}, Lanes: map[string]*lane{}}
	d.metrics.Undelivered.WithLabelValues(d.Name()).Set(0)
}

// Offer takes an update, unless it has had that one or a later one. It does no I/O.
func (d *Dispatcher) Offer(in alert.Incident, now time.Time) {
	d.state.Since = cmp.Or(d.state.Since, now)
	r := d.state.Records[in.ID]
	switch {
	case in.Seq < 1:
		d.count(resultDropped)
		return
	case r != nil && in.Seq <= r.Seq:
		return
	case r == nil || r.Ended && in.State != alert.Resolved:
		r = &record{ID: in.ID, First: now}
		d.state.Records[in.ID] = r
	}
	r.Seq, r.Ended, r.Offered, r.Latest = in.Seq, in.State == alert.Resolved, now, &in
	d.route(r)

	switch muted := d.mutedUntil(&in); {
	case r.Ended && (muted.After(now) || muted.After(in.At)):
		d.withdraw(r, resultMuted, func(p *post) bool { return p.Seq == 0 && !p.Unsure })
	case !r.Ended && muted.After(now):
		d.count(resultMuted)
	case !r.Ended && d.sources[in.Source] == nil && now.Sub(in.At) > recent:
		// Its source has left the policy, so it will never resolve.
		d.withdraw(r, resultStale, func(p *post) bool { return p.Seq == 0 })
	}
	d.expire(r, now)
	d.settle(r)
	for len(d.state.Records) > maxRecords {
		d.shed(slices.Collect(maps.Values(d.state.Records)), maxRecords/10)
	}
}

// Due says when DeliverNext next has work, which is now at the earliest.
func (d *Dispatcher) Due(now time.Time) (at time.Time, pending bool) {
	d.advance(now)
	j := d.next(now)
	if j == nil {
		return time.Time{}, false
	}
	return later(j.due, now), true
}

// route makes sure that r has a post where the policy now sends it. What other
// destinations have heard stays, for they are owed its end.
func (d *Dispatcher) route(r *record) {
	to := d.sink.destinationFor(r.Latest)
	if r.Posts == nil {
		r.Posts = map[string]*post{}
	}
	for _, key := range slices.Sorted(maps.Keys(r.Posts)) {
		switch p := r.Posts[key]; {
		case key == to.key:
		case p.Seq == 0:
			delete(r.Posts, key)
		case d.sink.destination(key) == nil: // a replaced webhook or channel: its successor takes over
			delete(r.Posts, key)
			p.Ref = slack.Ref{}
			if successor := r.Posts[to.key]; successor == nil || successor.Seq == 0 {
				r.Posts[to.key] = p
			}
		}
	}
	if r.Posts[to.key] == nil && (!r.Ended || len(r.Posts) == 0) {
		r.Posts[to.key] = &post{}
	}
}

func (d *Dispatcher) mutedUntil(in *alert.Incident) time.Time {
	var until time.Time
	if source := d.sources[in.Source]; source != nil {
		until = source.MuteUntil.Time
	}
	if in.Rule != nil && !in.Rule.Expired {
		ruled := in.Rule.MuteUntil
		if expires := in.Rule.Expires; !expires.IsZero() && expires.Before(ruled) {
			ruled = expires
		}
		until = later(until, ruled)
	}
	return until
}

// advance lets go of what has grown too old, and counts what waits.
func (d *Dispatcher) advance(now time.Time) {
	d.state.Since = cmp.Or(d.state.Since, now)
	waiting := 0
	for id, r := range d.state.Records {
		if r.Latest != nil && r.Ended {
			d.expire(r, now)
			d.settle(r)
		}
		switch age := now.Sub(r.Offered); {
		case r.Latest == nil:
			if r.Ended && age > remembered || age > abandoned {
				delete(d.state.Records, id)
			}
		case r.Ended || !d.mutedUntil(r.Latest).After(now):
			waiting++
		}
	}
	d.metrics.Undelivered.WithLabelValues(d.Name()).Set(float64(waiting))
}

// expire withdraws the news of an incident's end from those who never heard of
// it, if it is old or from before this sink existed.
func (d *Dispatcher) expire(r *record, now time.Time) {
	switch at := r.Latest.At; {
	case !r.Ended:
	case now.Sub(r.Offered) > remembered:
		d.withdraw(r, resultDropped, func(*post) bool { return true })
	case at.Before(d.state.Since) || now.Sub(at) > recent:
		d.withdraw(r, resultStale, func(p *post) bool { return p.Seq == 0 && !p.Unsure })
	}
}

func (d *Dispatcher) withdraw(r *record, result string, which func(*post) bool) {
	for key, p := range r.Posts {
		if which(p) {
			delete(r.Posts, key)
			d.count(result)
		}
	}
}

// settle frees the update once no destination is owed it.
func (d *Dispatcher) settle(r *record) {
	for key, p := range r.Posts {
		if len(p.owed(r.Latest, d.sink.destination(key).style)) > 0 {
			return
		}
	}
	if r.Latest = nil; r.Ended {
		r.Posts = nil
	}
}

func (d *Dispatcher) count(result string) {
	d.metrics.Deliveries.WithLabelValues(d.Name(), result).Inc()
}
