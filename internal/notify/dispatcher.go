// Package notify decides what each sink hears of the incidents, and when.
//
// A Dispatcher keeps each incident's latest update, alone or in a group, beside what each destination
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
	"github.com/keyheat/keyheat/internal/notify/sink"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
	"github.com/keyheat/keyheat/internal/state/oncall"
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

// A Setup is what dispatchers work with.
type Setup struct {
	Policy    *policy.Current
	Decisions *oncall.Decisions
	Metrics   *telemetry.Metrics
	Log       *slog.Logger
	// StatusURL is this process's own page. Alerts link to it unless the policy gives another.
	StatusURL string
	// Transport stands in for the network, on virtual time.
	Transport http.RoundTripper
}

// A Dispatcher delivers to one sink. It is not safe for concurrent use.
type Dispatcher struct {
	name  string
	setup Setup
	log   *slog.Logger
	state state
	// holders has the record that each incident is in.
	holders map[string]*record

	policy       *policy.Policy // as last adopted
	sink         sink.Sink
	destinations map[string]*destination // by key
	sources      map[string]*policy.Source

	decisionsChanged <-chan struct{} // nil until the decisions have been read
	waiting          int             // incidents that are undelivered
}

// New returns a fresh dispatcher for one of sink.Names. It follows the policy and the on-call decisions as they change.
func New(name string, setup Setup) *Dispatcher {
	d := &Dispatcher{name: name, setup: setup, log: setup.Log.With("sink", name)}
	d.adopt(setup.Policy.Get())
	d.Reset()
	return d
}

// WarnOfEmptySinks logs the sinks that an empty variable has turned off.
func WarnOfEmptySinks(n policy.Notify, log *slog.Logger) {
	if n.Slack != nil && !n.Slack.Configured() {
		log.Warn("nothing will be posted to Slack: notify.slack has an empty webhook_url and no token")
	}
	if n.PagerDuty != nil && !n.PagerDuty.Configured() {
		log.Warn("nobody will be paged: notify.pagerduty has an empty routing_key")
	}
}

// Name is the sink's.
func (d *Dispatcher) Name() string { return d.name }

// Reset forgets everything.
func (d *Dispatcher) Reset() {
	d.state = state{Records: map[string]*record{}, Outboxes: map[string]*outbox{}}
	d.holders = map[string]*record{}
	d.setWaiting(0)
}

// Offer takes an update, unless it has had that one or a later one. It does no I/O.
func (d *Dispatcher) Offer(in alert.Incident, now time.Time) {
	d.state.Since = cmp.Or(d.state.Since, now)
	d.followPolicy()
	if d.decisionsChanged != d.setup.Decisions.Changed() { // a page that joins must see that its group is acknowledged
		d.annotate(now)
	}
	r := d.holders[in.ID]
	unknown := r == nil
	switch {
	case in.Seq < 1:
		d.count(resultDropped)
		return
	case unknown:
		r = d.add(&member{ID: in.ID}, now)
	case in.Seq <= r.member(in.ID).Seq:
		return
	}
	in = d.setup.Decisions.Annotate(in, now)
	if r = d.update(r, &in, now); r == nil {
		return
	}
	d.route(r)

	switch {
	case r.Ended && d.endedQuietly(r.Latest, now):
		d.withdraw(r, resultMuted, (*post).unheard)
		r.passOverReopening()
	case in.State == alert.Firing && d.quietUntil(&in).After(now):
		d.count(resultMuted)
	case !r.Ended && len(r.Members) == 1 && d.sources[in.Source] == nil && now.Sub(in.At) > recent:
		// Its source has left the policy, so it will never resolve.
		d.withdraw(r, resultStale, func(p *post) bool { return p.Seq == 0 })
	}
	d.expire(r, now)
	for key, p := range r.Posts {
		// A pager may hold an alert of which the record is lost, and takes no harm from a needless end.
		if to := d.destinations[key]; unknown && r.Ended && (to.Manner == sink.Pager || to.Manner == sink.Leased) {
			p.Unsure = true
		}
	}
	d.settle(r)
	for len(d.state.Records) > maxRecords {
		d.shed(slices.Collect(maps.Values(d.state.Records)), maxRecords/10)
	}
}

// update gives a member its update, and returns the record that it is then in. That is nil if nobody is owed anything.
func (d *Dispatcher) update(r *record, in *alert.Incident, now time.Time) *record {
	m := r.member(in.ID)
	cameBack := m.reopenedBy(in)
	// A notice can outlast the pages of its group.
	if outlasts := r.Ended && len(r.Members) > 1 && (!m.Ended || in.Severity != alert.Page); outlasts && in.State == alert.Resolved {
		if m.Seq, m.Ended = in.Seq, true; m.Latest != nil {
			m.Latest = in
			d.compose(r)
		}
		return nil
	} else if outlasts {
		r, cameBack = d.detach(r, m, now), false
	}
	worse := m.take(in, cameBack, now)
	r.Seq, r.Offered = max(r.Seq+1, in.Seq), now
	returns := cameBack && (r.Ended || len(r.Members) == 1)
	if host := d.review(r, true, now); host != r {
		return host
	}
	if returns {
		d.reopen(r, now)
	}
	if worse {
		d.noteWorse(r, m, now)
	}
	d.split(r)
	return d.holders[in.ID]
}

// Due says when DeliverNext may next have work, which is now at the earliest.
func (d *Dispatcher) Due(now time.Time) (at time.Time, pending bool) {
	d.advance(now)
	if j := d.next(now); j != nil {
		at, pending = later(j.due, now), true
	}
	for id, r := range d.holders {
		if m := r.member(id); !r.Ended && m.Quiet && m.Latest != nil {
			if ends := d.quietEnds(m.Latest, now); !pending || ends.Before(at) {
				at, pending = ends, true
			}
		}
	}
	return at, pending
}

// quietEnds is when the next of a quiet incident's mute and silence ends.
func (d *Dispatcher) quietEnds(in *alert.Incident, now time.Time) time.Time {
	if in.Silenced != nil && in.Silenced.ExpiresAt.After(now) {
		return in.Silenced.ExpiresAt
	}
	return d.mutedUntil(in)
}

// quietUntil is when a firing incident's mutes and silences are over.
func (d *Dispatcher) quietUntil(in *alert.Incident) time.Time {
	if in.Silenced != nil {
		return later(d.mutedUntil(in), in.Silenced.ExpiresAt)
	}
	return d.mutedUntil(in)
}

func (d *Dispatcher) endedQuietly(in *alert.Incident, now time.Time) bool {
	ended := in.At
	if now.Before(ended) {
		ended = now
	}
	return d.mutedUntil(in).After(ended) || len(d.setup.Decisions.During(in, ended, now)) > 0
}

func (d *Dispatcher) mutedUntil(in *alert.Incident) time.Time {
	rule := alertinfo.RuleInForce(in)
	until := rule.MuteUntil
	if !rule.Expires.IsZero() && rule.Expires.Before(until) {
		until = rule.Expires
	}
	if source := d.sources[in.Source]; source != nil {
		until = later(source.MuteUntil.Time, until)
	}
	return until
}

// advance takes up a new policy and new on-call decisions, lets go of what has grown too old, and counts what waits.
func (d *Dispatcher) advance(now time.Time) {
	d.state.Since = cmp.Or(d.state.Since, now)
	d.followPolicy()
	d.annotate(now)
	waiting := 0
	for _, r := range d.state.Records {
		if r.Latest != nil && r.Ended {
			d.expire(r, now)
			d.settle(r)
		}
		age := now.Sub(r.Offered)
		switch {
		case d.waits(r, now):
			waiting++
		case r.Ended && age > remembered, age > abandoned, r.Joined != "" && len(r.Posts) == 0:
			d.remove(r)
		}
	}
	d.setWaiting(waiting)
}

// annotate brings the firing incidents' acknowledgements and silences up to date.
func (d *Dispatcher) annotate(now time.Time) {
	changed := d.setup.Decisions.Changed()
	all := changed != d.decisionsChanged
	d.decisionsChanged = changed
	var firing []*record
	for _, r := range d.state.Records {
		if !r.Ended && r.Latest != nil && r.Joined == "" {
			firing = append(firing, r)
		}
	}
	slices.SortFunc(firing, byTurn) // so that of two whose silence ends, the older is joined by the other
	for _, r := range firing {
		for _, m := range r.Members {
			switch {
			case m.Ended || m.Latest == nil:
			case d.sources[m.Latest.Source] == nil && now.Sub(m.Offered) > recent && !d.waits(r, now):
				m.Latest = nil // nothing will resolve it, so it must not be renewed for days
				r.Seq++
			case all || (m.Latest.Silenced != nil && !oncall.Active(m.Latest.Silenced, now)):
				*m.Latest = d.setup.Decisions.Annotate(*m.Latest, now)
			}
		}
		if r = d.review(r, false, now); r.Latest == nil {
			continue
		}
		for _, p := range r.Posts {
			if p.InDigest && r.Latest.Silenced != nil { // it has no thread in which to say so, and is still owed the silence's end
				p.Heard.Silence = r.Latest.Silenced.ID
			}
		}
	}
}

// waits reports whether a destination is owed anything that is not held back on purpose.
func (d *Dispatcher) waits(r *record, now time.Time) bool {
	if r.Latest == nil {
		return false
	}
	quiet := !r.Ended && d.quietUntil(r.Latest).After(now)
	for key, p := range r.Posts {
		if p.Former && d.sink.Lapses() { // nobody need mend a destination whose alert ends by itself
			continue
		}
		for _, owed := range d.owed(r, key) {
			if owed.why == handled || (owed.why != routine && !quiet) {
				return true
			}
		}
	}
	return false
}

func (d *Dispatcher) setWaiting(incidents int) {
	if d.inUse() || d.waiting > 0 {
		d.setup.Metrics.Undelivered.WithLabelValues(d.name).Set(float64(incidents))
	}
	d.waiting = incidents
}

// expire withdraws the news of an incident's end from those who never heard of
// it, if it is old or from before this sink existed.
func (d *Dispatcher) expire(r *record, now time.Time) {
	switch at := foundAt(r.Latest); {
	case !r.Ended:
	case now.Sub(r.Offered) > remembered:
		d.withdraw(r, resultDropped, func(*post) bool { return true })
	case at.Before(d.state.Since) || now.Sub(at) > recent:
		d.withdraw(r, resultStale, (*post).unheard)
		r.passOverReopening()
	}
}

// foundAt is when an update became news. For logs that come in batches, that is hours after its time. A backlog is old news.
func foundAt(in *alert.Incident) time.Time {
	if in.Backfill {
		return in.At
	}
	return in.At.Add(time.Duration(in.Evidence.DataAgeSeconds * float64(time.Second)))
}

func (d *Dispatcher) withdraw(r *record, result string, which func(*post) bool) {
	for key, p := range r.Posts {
		if which(p) {
			delete(r.Posts, key)
			d.count(result)
		}
	}
}

// settle frees an incident's last update once no destination is owed it.
func (d *Dispatcher) settle(r *record) {
	if r.Ended && !d.owes(r) {
		if threads := d.threadsOf(r); len(threads) > 0 {
			r.Threads = threads
		}
		r.forget()
		r.Posts = nil
	}
}

func (d *Dispatcher) count(result string) {
	if d.inUse() {
		d.setup.Metrics.Deliveries.WithLabelValues(d.name, result).Inc()
	}
}
