package notify

import (
	"cmp"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/notify/sink"
)

const (
	maxRenewals = 100 // in one call

	stormWindow  = time.Minute
	stormOpens   = 5               // messages for new incidents, in one window and destination
	gatherDigest = 2 * time.Second // the rest of a storm is usually close behind

	// Harm is measured over some seconds, so a leap in it shows in steps.
	gatherWorse = 5 * time.Second

	holdBackfill  = time.Minute
	gatherCatchUp = 5 * time.Second
	maxCatchUp    = 10 * time.Minute // the longest that a trickle of old updates defers a page or a digest
)

// An outbox is the pacing and health of one destination. Posts and edits are
// limited apart, so that a throttled edit need not hold up a page.
type outbox struct {
	Posts    gate      `json:"posts,omitzero"`
	Edits    gate      `json:"edits,omitzero"`
	LastPost time.Time `json:"last_post,omitzero"`
	// Pages have an allowance of their own, which notices cannot use up.
	All   allowance `json:"all,omitzero"`
	Pages allowance `json:"pages,omitzero"`
}

type allowance struct {
	Opens  []time.Time `json:"opens,omitempty"` // the latest stormOpens of them
	Digest time.Time   `json:"digest,omitzero"`
}

func (a *allowance) nextOpen() time.Time {
	if len(a.Opens) < stormOpens {
		return time.Time{}
	}
	return a.Opens[0].Add(stormWindow)
}

func (a *allowance) spend(what sink.Act, now time.Time) {
	switch what {
	case sink.Open:
		a.Opens = append(a.Opens, now)
		a.Opens = a.Opens[max(len(a.Opens)-stormOpens, 0):]
	case sink.Digest:
		a.Digest = now
	default:
	}
}

func (l *outbox) allowanceFor(r *record) *allowance {
	if r.pages() {
		return &l.Pages
	}
	return &l.All
}

func (r *record) pages() bool { return !r.Ended && r.Latest.Severity == alert.Page }

// next returns the job to do now or, if none is due, the one due soonest. It
// returns nil when nothing is owed.
func (d *Dispatcher) next(now time.Time) *job {
	jobs := d.plan(now)
	if len(jobs) == 0 {
		return nil
	}
	first := slices.MinFunc(jobs, func(a, b *job) int {
		return cmp.Or(later(a.due, now).Compare(later(b.due, now)), a.rank-b.rank, a.post().Attempts-b.post().Attempts,
			byTurn(a.records[0], b.records[0]), formerLast(a.post(), b.post()), cmp.Compare(a.to.Key, b.to.Key), cmp.Compare(a.act, b.act))
	})
	if first.act == sink.Renew {
		withOtherRenewals(first, jobs, now)
	}
	return first
}

func formerLast(a, b *post) int {
	switch {
	case a.Former == b.Former:
		return 0
	case a.Former:
		return 1
	}
	return -1
}

// byTurn puts pages first and then what has waited longest.
func byTurn(a, b *record) int {
	class := func(r *record) int {
		switch {
		case r.pages():
			return 0
		case !r.Ended:
			return 1
		}
		return 2
	}
	return cmp.Or(class(a)-class(b), a.First.Compare(b.First), cmp.Compare(a.ID, b.ID))
}

func (d *Dispatcher) plan(now time.Time) []*job {
	type group struct {
		to *destination
		debt
	}
	var jobs []*job
	groups := map[group][]*record{}
	for _, r := range d.state.Records {
		if r.Latest == nil {
			continue
		}
		for key, p := range r.Posts {
			to := d.destinations[key]
			for _, owed := range d.owed(r, key) {
				ready := d.ready(r, p, owed)
				if room := d.outbox(to).allowanceFor(r).nextOpen(); owed.act == sink.Open && !ready.After(now) && room.After(now) {
					// It goes in the next digest or by itself, whichever is allowed first.
					digest := group{to, debt{sink.Digest, changed}}
					groups[digest], ready = append(groups[digest], r), room
				}
				if owed.act == sink.Digest || owed.act == sink.CatchUp {
					groups[group{to, owed}] = append(groups[group{to, owed}], r)
				} else {
					jobs = append(jobs, single(owed, to, r, ready))
				}
			}
		}
	}
	for g, records := range groups {
		jobs = append(jobs, d.gathered(g.debt, g.to, records))
	}
	for _, j := range jobs {
		j.due = later(j.due, d.outboxReady(j))
	}
	return jobs
}

// withOtherRenewals adds to a renewal those that are due at its destination.
// One that has been refused goes alone, so that it cannot keep the others out.
func withOtherRenewals(j *job, jobs []*job, now time.Time) {
	for _, other := range jobs {
		fits := len(j.records) < maxRenewals && j.post().Refusals+other.post().Refusals == 0
		if other != j && other.to == j.to && other.act == j.act && !other.due.After(now) && fits {
			j.records = append(j.records, other.records[0])
		}
	}
}

func (d *Dispatcher) ready(r *record, p *post, owed debt) time.Time {
	switch owed.why {
	case handled, moved:
		return p.NotBefore
	case worsened:
		return later(d.heldUntil(r, p), p.NotBefore, r.Worsened.Add(gatherWorse))
	case routine:
		return later(p.nextRenewal(), p.NotBefore)
	default:
		return later(d.heldUntil(r, p), p.NotBefore)
	}
}

// heldUntil is when a mute, a silence or the wait for an old incident's fate or for a cause, is over.
func (d *Dispatcher) heldUntil(r *record, p *post) time.Time {
	switch {
	case r.Ended:
		return time.Time{}
	case r.Latest.Backfill && (p.Seq == 0 || p.Reopened):
		wait := min(r.Offered.Sub(r.First)+holdBackfill, maxCatchUp)
		return later(d.quietUntil(r.Latest), r.First.Add(wait))
	case p.unheard() && d.awaitsCause(r):
		return later(d.quietUntil(r.Latest), r.First.Add(waitForCause))
	}
	return d.quietUntil(r.Latest)
}

func single(owed debt, to *destination, r *record, ready time.Time) *job {
	j := &job{debt: owed, to: to, records: []*record{r}, rank: rankNotice, due: ready}
	wakesAgain := owed.why == reminder || j.post().Reopened
	unattended := wakesAgain && r.pages() && r.Latest.Acknowledged == nil
	switch p := j.post(); {
	case owed.why == routine, owed.act == sink.Advise, r.Ended && p.Seq == 0:
		j.rank = rankCatchUp
	case r.Ended, owed.act == sink.Acknowledge:
		j.rank = rankResolution
	case owed.act == sink.Edit, owed.act == sink.Rewrite, owed.why == moved:
		j.rank = rankEdit
	case owed.act != sink.Note && (r.escalates(p) || unattended):
		j.rank = rankPage
	case to.Manner == sink.Feed && p.Seq > 0:
		j.rank = rankEdit
	}
	return j
}

func (d *Dispatcher) gathered(owed debt, to *destination, records []*record) *job {
	slices.SortFunc(records, byTurn)
	j := &job{debt: owed, to: to, records: records, rank: rankCatchUp, due: records[0].Posts[to.Key].NotBefore}
	if owed.why == moved {
		j.rank = rankEdit
		return j
	}
	if owed.act == sink.CatchUp {
		var quiet time.Time
		for _, r := range records {
			wait := gatherCatchUp
			if r.Latest.Backfill {
				wait = holdBackfill
			}
			quiet = later(quiet, r.Offered.Add(wait))
		}
		if deadline := oldestOffer(records).Add(maxCatchUp); deadline.Before(quiet) {
			quiet = deadline
		}
		j.due = later(j.due, quiet)
		return j
	}
	j.rank = rankNotice
	if records[0].pages() {
		j.rank = rankPageDigest
	}
	began := later(records[0].First, d.heldUntil(records[0], records[0].Posts[to.Key]))
	if records[0].Ended {
		began = oldestOffer(records)
	}
	j.due = later(j.due, began.Add(gatherDigest), d.outbox(to).allowanceFor(records[0]).Digest.Add(stormWindow))
	return j
}

func oldestOffer(records []*record) time.Time {
	return slices.MinFunc(records, func(a, b *record) int { return a.Offered.Compare(b.Offered) }).Offered
}

// outboxReady is when the destination will take the job. A new page is not
// spaced: a chat allows a short burst, and the storm rule keeps it short.
func (d *Dispatcher) outboxReady(j *job) time.Time {
	l := d.outbox(j.to)
	switch {
	case j.edits():
		return later(l.Edits.NotBefore, d.state.NextEdit)
	case j.act == sink.Open && j.rank == rankPage:
		return l.Posts.NotBefore
	}
	return later(l.Posts.NotBefore, l.LastPost.Add(j.to.PostSpacing))
}

func (d *Dispatcher) outbox(to *destination) *outbox {
	if d.state.Outboxes[to.Key] == nil {
		d.state.Outboxes[to.Key] = &outbox{}
	}
	return d.state.Outboxes[to.Key]
}

func later(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
