package notify

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/notify/sink"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
	"github.com/keyheat/keyheat/internal/state/grouping"
)

// Related incidents that go to the same destination share a record, and so one alert or thread.
// An incident joins a group only when it would otherwise be announced by itself.

const (
	// Whoever was woken longer ago than this may have acknowledged at the pager, or stopped reading.
	stillWatching = 5 * time.Minute
	// A phone shows only a page's first text, and a store's detector is seldom further behind its caller's.
	waitForCause = 5 * time.Second
)

// awaitsCause reports a page with no culprit, on a source that depends on others.
func (d *Dispatcher) awaitsCause(r *record) bool {
	source := d.sources[r.Latest.Source]
	return d.sink.Groups() && r.pages() && source != nil && len(source.DependsOn) > 0 && !r.gist().Named
}

// add begins a record for an incident. It has the incident's id, unless a group that the incident has left does.
func (d *Dispatcher) add(m *member, now time.Time) *record {
	r := &record{ID: m.ID, Seq: m.Seq, First: now, Offered: now, Members: []*member{m}}
	for d.state.Records[r.ID] != nil {
		r.ID += "+"
	}
	d.state.Records[r.ID], d.holders[m.ID] = r, r
	return r
}

func (d *Dispatcher) remove(r *record) {
	delete(d.state.Records, r.ID)
	for _, m := range r.Members {
		if d.holders[m.ID] == r {
			delete(d.holders, m.ID)
		}
	}
}

// detach gives one of a group's members a record of its own.
func (d *Dispatcher) detach(r *record, m *member, now time.Time) *record {
	r.Members = slices.DeleteFunc(r.Members, func(other *member) bool { return other == m })
	if d.compose(r); !r.Ended {
		r.Seq++
	}
	m.Paging = false
	return d.add(m, now)
}

// hostFor returns the nearest group that an incident may join, or nil.
func (d *Dispatcher) hostFor(in *alert.Incident) (host *record) {
	if !d.sink.Groups() || in.Backfill {
		return nil
	}
	route := d.sink.Route(in)
	var nearest time.Duration
	for _, r := range d.state.Records {
		if r.Joined != "" || !r.paging() || r.Latest.Backfill || len(r.Members) >= grouping.MaxMembers || len(route) == 0 {
			continue
		}
		distance, related := r.group.Distance(d.policy, in)
		better := host == nil || cmp.Or(cmp.Compare(distance, nearest), r.First.Compare(host.First), cmp.Compare(r.ID, host.ID)) < 0
		if related && better && slices.Equal(d.sink.Route(r.Latest), route) {
			host, nearest = r, distance
		}
	}
	return host
}

// join moves a lone incident into a group. What is open of its own record stays, until that has been closed.
func (d *Dispatcher) join(host, r *record, now time.Time) {
	m := r.Members[0]
	host.Members, d.holders[m.ID] = append(host.Members, m), host
	host.Seq, host.Offered, host.About = host.Seq+1, now, m.ID
	host.Joins++
	maps.DeleteFunc(r.Posts, func(key string, p *post) bool {
		return p.unheard() || p.Stranded || p.InDigest || (p.Told.Resolved && p.Ref == nil) || (p.Seq == 0 && d.destinations[key].Manner.Chat())
	})
	if len(r.Posts) == 0 {
		d.remove(r)
		return
	}
	r.Joined, r.Members = host.ID, []*member{{ID: m.ID, Seq: m.Seq, Offered: now, Latest: new(*m.Latest)}}
	d.compose(r)
}

// owedOnJoining closes an incident's own alert, once its group's is open.
func (d *Dispatcher) owedOnJoining(r *record) []debt {
	if host := d.state.Records[r.Joined]; host != nil && host.Latest != nil && !host.arrived() {
		return nil
	}
	return []debt{{sink.Move, moved}}
}

// review notes which members now call for someone, and returns the record that they are then in.
// Fresh says that a lone incident has just had an update.
func (d *Dispatcher) review(r *record, fresh bool, now time.Time) *record {
	if len(r.Members) == 1 {
		m := r.Members[0]
		audible := m.Latest != nil && !m.Ended && !d.quietUntil(m.Latest).After(now)
		unannounced := !r.posted() && len(r.Threads) == 0 && (fresh || m.Quiet)
		toldOfPage := !r.Ended && r.anyPost(func(p *post) bool { return p.Told.Page })
		if audible && (unannounced || (fresh && !toldOfPage && m.Latest.Severity == alert.Page)) {
			if host := d.hostFor(m.Latest); host != nil {
				m.Paging = false
				d.join(host, r, now)
				r = host
			}
		}
	}
	attended := r.paging() && r.Latest.Acknowledged == nil && now.Sub(r.Woke) <= stillWatching
	wasOpen, wakes := !r.Ended && r.posted(), false
	for _, m := range r.Members {
		wasQuiet, wasPaging := m.Quiet, m.Paging
		m.Quiet = m.Latest != nil && !m.Ended && d.quietUntil(m.Latest).After(now)
		m.Paging = m.Latest != nil && !m.Ended && !m.Quiet && m.Latest.Severity == alert.Page
		began := m.Paging && !wasPaging
		if began && !r.owns(m.Latest.Acknowledged) {
			r.Grew, wakes = now, wakes || !attended
		}
		if len(r.Members) > 1 && (began || m.Quiet != wasQuiet) {
			r.Seq++
		}
		if len(r.Members) > 1 && began {
			r.Joins, r.About = r.Joins+1, m.ID
		}
	}
	if wakes {
		r.Woke = now
	}
	if d.compose(r); wakes && wasOpen && len(r.Members) > 1 {
		d.reopen(r, now)
	}
	if r.Latest != nil && !r.Ended {
		d.findCause(r)
		r.passLeadOn()
	}
	return r
}

// findCause looks for the culprit of a page that has none, among the pages that go elsewhere.
func (d *Dispatcher) findCause(r *record) {
	var cause *alert.Incident
	if source := d.sources[r.Latest.Source]; d.sink.Groups() && source != nil && len(source.DependsOn) > 0 && !alertinfo.NamesCause(r.Latest) {
		candidates := slices.DeleteFunc(d.known(), func(in *alert.Incident) bool {
			return in.State != alert.Firing || !alertinfo.PagesWithCause(in) || !d.policy.DependsOn(source.Name, in.Source) || r.member(in.ID) != nil
		})
		if len(candidates) > 0 {
			cause = slices.MaxFunc(candidates, func(a, b *alert.Incident) int {
				return cmp.Or(alertinfo.LastOpened(a).Compare(alertinfo.LastOpened(b)), cmp.Compare(a.ID, b.ID))
			})
		}
	}
	if id := cmp.Or(cause, &alert.Incident{}).ID; id != r.Cause {
		r.Cause, r.Seq = id, r.Seq+1
	}
}

// split sends away the members whose routes differ from the group's. The group stays where it is, if any of its pages does.
func (d *Dispatcher) split(r *record) {
	firing := slices.DeleteFunc(slices.Clone(r.Members), func(m *member) bool { return m.Ended || m.Latest == nil })
	var kept []string
	for _, m := range firing {
		route := d.sink.Route(m.Latest)
		stays := len(route) > 0 && r.Posts[route[0]] != nil && !r.Posts[route[0]].Former
		if m.Latest.Severity == alert.Page && (kept == nil || stays) {
			kept = route
		}
	}
	for _, m := range firing {
		if kept != nil && !slices.Equal(d.sink.Route(m.Latest), kept) {
			alone := d.detach(r, m, m.Offered)
			d.compose(alone)
			d.route(alone)
		}
	}
}

// noteWorse makes news of a member's harm, unless a member that is nearer to the users speaks for it.
func (d *Dispatcher) noteWorse(r *record, m *member, now time.Time) {
	if m.Quiet || slices.ContainsFunc(r.Members, func(outer *member) bool {
		return outer.Paging && d.policy.DependsOn(outer.Latest.Source, m.Latest.Source)
	}) {
		return
	}
	r.Worsenings, r.About = r.Worsenings+1, m.ID
	if now.Sub(r.Worsened) > gatherWorse {
		r.Worsened = now
	}
}

// known lists the latest update of every incident that it still has.
func (d *Dispatcher) known() (incidents []*alert.Incident) {
	for id, r := range d.holders {
		if in := r.member(id).Latest; in != nil {
			incidents = append(incidents, in)
		}
	}
	return incidents
}
