package notify

import (
	"maps"
	"slices"

	"github.com/keyheat/keyheat/internal/notify/sink"
	"github.com/keyheat/keyheat/internal/policy"
)

// A destination is one that the dispatcher can reach.
type destination struct {
	sink.Destination
	via     sink.Sink // as set up by the latest policy that had it
	retired bool      // it has left the policy, and is kept only to close its alerts
}

func (d *Dispatcher) followPolicy() {
	if p := d.setup.Policy.Get(); p != d.policy {
		d.adopt(p)
	}
}

// adopt sends by another policy from now on.
func (d *Dispatcher) adopt(p *policy.Policy) {
	d.policy, d.sink = p, sink.New(d.name, p.Notify, d.setup.Transport)
	d.destinations, d.sources = map[string]*destination{}, map[string]*policy.Source{}
	for _, to := range d.sink.Destinations() {
		d.destinations[to.Key] = &destination{Destination: to, via: d.sink}
	}
	for _, n := range d.setup.Policy.FormerNotify() {
		former := sink.New(d.name, n, d.setup.Transport)
		for _, to := range former.Destinations() {
			d.addRetired(to, former)
		}
	}
	for _, source := range p.Sources {
		d.sources[source.Name] = source
	}
	if d.inUse() {
		for _, result := range []string{resultDelivered, resultRetried, resultFailed, resultMuted, resultStale, resultDropped} {
			d.setup.Metrics.Deliveries.WithLabelValues(d.name, result)
		}
	}
	d.reroute()
}

func (d *Dispatcher) addRetired(to sink.Destination, via sink.Sink) {
	if d.destinations[to.Key] == nil {
		to.Label = "the former " + to.Label
		d.destinations[to.Key] = &destination{Destination: to, via: via, retired: true}
	}
}

func (d *Dispatcher) inUse() bool { return len(d.destinations) > 0 }

// reroute fits the state to the policy.
func (d *Dispatcher) reroute() {
	for _, r := range slices.Collect(maps.Values(d.state.Records)) {
		if d.compose(r); r.Latest != nil {
			d.split(r)
			d.route(r)
		}
	}
	for key, l := range d.state.Outboxes {
		if d.destinations[key] == nil {
			delete(d.state.Outboxes, key)
		}
		for _, g := range []*gate{&l.Posts, &l.Edits} {
			if g.Denied { // this is how a new token arrives
				*g = gate{}
			}
		}
	}
}

// route makes sure that r has a post wherever the policy now sends it. What other
// destinations have heard stays, for their alerts are still to be closed.
func (d *Dispatcher) route(r *record) {
	routed := d.sink.Route(r.Latest)
	if r.Joined != "" {
		for key := range r.Posts {
			if d.destinations[key] == nil {
				d.strand(r, key)
				delete(r.Posts, key)
			}
		}
		return
	}
	if r.Posts == nil {
		r.Posts = map[string]*post{}
	}
	sameCluster := slices.ContainsFunc(routed, func(key string) bool {
		p := r.Posts[key]
		return p != nil && !p.Former && p.Seq > 0
	})
	for _, key := range slices.Sorted(maps.Keys(r.Posts)) {
		switch p := r.Posts[key]; {
		case !slices.Contains(routed, key):
			p.Peer = sameCluster && (p.Peer || !p.Former)
			d.leave(r, key)
		case p.Former && p.Unsure && !r.Ended && d.destinations[key].Manner == sink.Pager:
			*p = post{Unsure: true} // its alert may have been closed as moved
		default:
			p.Former, p.Peer, p.Stranded, p.GivenUp = false, false, false, false
		}
	}
	if r.Ended && r.anyPost(func(p *post) bool { return !p.Stranded }) {
		return
	}
	for _, key := range routed {
		if r.Posts[key] == nil {
			r.Posts[key] = &post{}
		}
		// A new channel's readers are likely those of the old one, so they are owed the end that it cannot be told.
		if p := r.Posts[key]; p.Seq == 0 && r.leavesStranded() && d.destinations[key].Manner.Chat() {
			p.Unsure = true
		}
	}
}

// leave settles what becomes of a post that the incident's route no longer leads to.
func (d *Dispatcher) leave(r *record, key string) {
	if to, ok := d.sink.Reach(key); ok {
		d.addRetired(to, d.sink)
	}
	p, to := r.Posts[key], d.destinations[key]
	p.Former = true
	switch {
	case p.unheard(), p.Told.Resolved && to == nil, p.Seq == 0 && (to == nil || to.Manner.Chat()):
		delete(r.Posts, key)
	case to == nil || p.GivenUp:
		d.strand(r, key)
	default:
		p.Stranded = false
	}
}
