package notify

import (
	"maps"
	"slices"

	"github.com/keyheat/keyheat/internal/notify/sink"
	"github.com/keyheat/keyheat/internal/policy"
)

// adopt sends by another policy from now on.
func (d *Dispatcher) adopt(p *policy.Policy) {
	d.policy, d.sink = p, sink.New(d.name, p.Notify, d.setup.Transport)
	d.destinations, d.sources = map[string]*sink.Destination{}, map[string]*policy.Source{}
	for _, to := range d.sink.Destinations() {
		d.destinations[to.Key] = &to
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

func (d *Dispatcher) inUse() bool { return len(d.destinations) > 0 }

// reroute fits the state to the policy.
func (d *Dispatcher) reroute() {
	for key, l := range d.state.Lanes {
		if d.destinations[key] == nil {
			delete(d.state.Lanes, key)
		}
		for _, g := range []*gate{&l.Posts, &l.Edits} {
			if g.Denied { // this is how a new token arrives
				*g = gate{}
			}
		}
	}
	for _, r := range d.state.Records {
		if r.Latest != nil {
			d.route(r)
		}
	}
}

// route makes sure that r has a post wherever the policy now sends it. What other
// destinations have heard stays, for they are owed its end.
func (d *Dispatcher) route(r *record) {
	routed := d.sink.Route(r.Latest)
	if r.Posts == nil {
		r.Posts = map[string]*post{}
	}
	for _, key := range slices.Sorted(maps.Keys(r.Posts)) {
		p, to := r.Posts[key], d.destinations[key]
		p.Former = !slices.Contains(routed, key)
		switch {
		case !p.Former:
		case to == nil:
			delete(r.Posts, key)
			d.inherit(r, p, routed)
		case p.Seq == 0 && (!p.Unsure || to.Manner.Chat()):
			delete(r.Posts, key)
		}
	}
	if r.Ended && len(r.Posts) > 0 {
		return
	}
	for _, key := range routed {
		if r.Posts[key] == nil {
			r.Posts[key] = &post{}
		}
	}
}

// inherit lets a new webhook or channel take over from the one that it replaces, as
// its readers are likely the same. A new pager has no alert until it is sent one.
func (d *Dispatcher) inherit(r *record, p *post, routed []string) {
	if p.Seq == 0 || len(routed) == 0 || !d.destinations[routed[0]].Manner.Chat() {
		return
	}
	if successor := r.Posts[routed[0]]; successor == nil || successor.Seq == 0 {
		p.Ref, p.Former = nil, false
		r.Posts[routed[0]] = p
	}
}
