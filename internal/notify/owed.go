package notify

import (
	"time"

	"github.com/keyheat/keyheat/internal/notify/sink"
)

const (
	// Renewals fall on whole minutes, so that they share a call, and are at least half of one apart.
	renewEvery = time.Minute
	// How long an end is repeated, for a peer that was restarting.
	renewEndFor = 5 * time.Minute
)

// A debt is a call that would bring a post up to date, and why.
type debt struct {
	act sink.Act
	why cause
}

type cause int

const (
	changed  cause = iota // the incident has changed; a mute or a silence holds this back
	worsened              // its harm has got much worse, and may not have finished doing so
	handled               // someone has acknowledged or silenced it
	reminder              // it must wake someone again: its silence is over, it has become a page, or a pager still has it from before it came back
	reopened              // it has come back since it resolved
	routine               // the destination would forget it
	moved                 // the incident is open at another destination
)

// owed returns what one destination is owed of an incident.
func (d *Dispatcher) owed(r *record, key string) []debt {
	p := r.Posts[key]
	if p.Stranded {
		return nil
	}
	if r.Joined != "" {
		return d.owedOnJoining(r)
	}
	manner := d.destinations[key].Manner
	if debts, decided := r.owedInMove(p, manner); decided && !r.Ended {
		return debts
	}
	switch manner {
	case sink.Feed:
		if p.Seq == r.Seq {
			return nil
		}
		return []debt{{sink.Tell, changed}}
	case sink.Pager:
		return r.owedToPager(p)
	case sink.Leased:
		return r.owedOnLease(p)
	default:
		return r.owedInChat(p, manner)
	}
}

func (r *record) escalates(p *post) bool { return r.pages() && !p.Told.Page }

func (r *record) silenceIsOver(p *post) bool {
	return !r.Ended && p.Heard.Silence != "" && r.Latest.Silenced == nil
}

func (r *record) owedInChat(p *post, manner sink.Manner) []debt {
	switch {
	case p.Seq == 0 && r.Ended && r.leavesStranded():
		return []debt{{sink.Tell, changed}}
	case p.Seq == 0 && r.Ended:
		return []debt{{sink.CatchUp, changed}}
	case p.Seq == 0, p.InDigest && !r.Ended && (r.escalates(p) || r.Joins > p.Told.Joins), p.Reopened && !r.Ended && p.Ref == nil:
		return []debt{{sink.Open, changed}}
	case p.InDigest && r.silenceIsOver(p):
		return []debt{{sink.Open, reminder}}
	case p.InDigest && r.Ended && (!p.Told.Resolved || p.Reopened):
		return []debt{{sink.Digest, changed}}
	case p.InDigest:
		return nil
	case manner == sink.AppendOnly:
		return r.owedAsNewMessages(p)
	}
	debts := r.owedInThread(p)
	if len(debts) > 0 && p.Ref == nil {
		return []debt{{sink.Tell, changed}}
	}
	return debts
}

func (r *record) owedAsNewMessages(p *post) (debts []debt) {
	if !r.Ended && handlingOf(r.Latest).adds(p.Heard) {
		debts = append(debts, debt{sink.Note, handled})
	}
	// Nothing else would tell it here that a page has come to name its key.
	g := r.gist()
	namesKey := g.Page && g.HasKey && !p.Told.HasKey
	switch what := g.since(p.Told); {
	case r.silenceIsOver(p):
		debts = append(debts, debt{sink.Tell, reminder})
	case r.Ended != p.Told.Resolved, p.Reopened, namesKey, what != "" && what != newVerdict && what != muchWorse:
		debts = append(debts, debt{sink.Tell, changed})
	case g.Worsenings > p.Told.Worsenings && !r.Ended:
		debts = append(debts, debt{sink.Tell, worsened})
	}
	return debts
}

func (r *record) owedInThread(p *post) (debts []debt) {
	if !r.Ended && handlingOf(r.Latest).adds(p.Heard) {
		debts = append(debts, debt{sink.Note, handled})
	}
	switch {
	case p.Outdated:
		debts = append(debts, debt{sink.Edit, handled})
	case p.Seq < r.Seq:
		debts = append(debts, debt{sink.Edit, changed})
	}
	switch what := r.gist().since(p.Told); {
	case p.Reopened:
		debts = append(debts, debt{sink.Reply, reopened})
	case r.silenceIsOver(p):
		debts = append(debts, debt{sink.Reply, reminder})
	case what != "":
		debts = append(debts, debt{sink.Reply, causeOf(what)})
	}
	if in := r.Latest; p.OwesAdvice && p.Ref != nil && !r.Ended && len(in.Details)+len(in.Remedies) > 1 {
		debts = append(debts, debt{sink.Advise, changed})
	}
	return debts
}

func causeOf(what news) cause {
	if what == muchWorse {
		return worsened
	}
	return changed
}

// owedToPager resolves an alert that must wake someone again, and then triggers
// it afresh: one that has been acknowledged stays quiet whatever else it is sent.
func (r *record) owedToPager(p *post) []debt {
	mayHaveIt := !p.unheard() && !p.Told.Resolved
	unattended := r.silenceIsOver(p) && r.Latest.Acknowledged == nil
	switch {
	case r.Ended && mayHaveIt:
		return []debt{{sink.Resolve, changed}}
	case r.Ended:
		return nil
	case p.Seq == 0 && p.Reopened:
		return []debt{{sink.Resolve, reminder}}
	case p.Seq == 0:
		return []debt{{sink.Trigger, changed}}
	case p.Heard == handling{} && handlingOf(r.Latest).adds(p.Heard):
		return []debt{{sink.Acknowledge, handled}}
	case !p.Former && (unattended || r.escalates(p) || p.Reopened):
		return []debt{{sink.Resolve, reminder}}
	}
	// A trigger would reopen an alert that someone has resolved by hand, so a remedy's news is not worth one.
	g := r.gist()
	g.Mitigated, g.NotEnough = p.Told.Mitigated, p.Told.NotEnough
	if what := g.since(p.Told); what != "" && g.Page && !p.Former {
		return []debt{{sink.Rewrite, causeOf(what)}}
	}
	return nil
}

// owedOnLease goes on renewing through a silence, or the alert would seem to have resolved.
func (r *record) owedOnLease(p *post) []debt {
	switch {
	case r.Ended && p.unheard():
		return nil
	case p.Seq == 0:
		return []debt{{sink.Renew, changed}}
	case p.Seq < r.Seq, p.Outdated, !r.Ended && p.Heard != handlingOf(r.Latest):
		return []debt{{sink.Renew, handled}}
	case r.Ended && p.nextRenewal().Sub(r.Offered) > renewEndFor:
		return nil
	}
	return []debt{{sink.Renew, routine}}
}

func (p *post) nextRenewal() time.Time {
	return p.Renewed.Add(renewEvery / 2).Truncate(renewEvery).Add(renewEvery)
}
