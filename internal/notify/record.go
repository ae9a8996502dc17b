package notify

import (
	"cmp"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/alert/slack"
	"github.com/keyheat/keyheat/correlate"
)

// A record is what a dispatcher knows of one incident. It outlives the
// incident for a while, so that a repeated update is known for one.
type record struct {
	ID      string    `json:"id"`
	Seq     int       `json:"seq"`
	Ended   bool      `json:"ended,omitempty"`
	First   time.Time `json:"first"`   // when it was first offered
	Offered time.Time `json:"offered"` // when it was last offered
	// Latest is kept only while some destination is owed it.
	Latest *alert.Incident `json:"latest,omitempty"`
	// Posts is by destination key. There are several when an escalation changed the route.
	Posts map[string]*post `json:"posts,omitempty"`
}

// A post is what one destination has heard of one incident.
type post struct {
	Seq      int       `json:"seq,omitempty"` // the update that it shows; 0 for none yet
	Told     gist      `json:"told,omitzero"`
	Ref      slack.Ref `json:"ref,omitzero"`
	InDigest bool      `json:"in_digest,omitempty"` // it has a line there, and no message of its own
	Unsure   bool      `json:"unsure,omitempty"`    // an attempt may have arrived

	Attempts  int       `json:"attempts,omitempty"` // with an unclear answer, since the last success
	Refusals  int       `json:"refusals,omitempty"`
	NotBefore time.Time `json:"not_before,omitzero"`
}

// A gist is the part of an incident whose change is worth a notification.
type gist struct {
	Kind     alert.Kind `json:"kind"`
	Page     bool       `json:"page,omitempty"`
	HasKey   bool       `json:"has_key,omitempty"`
	Cause    string     `json:"cause,omitempty"`
	Resolved bool       `json:"resolved,omitempty"`
}

func gistOf(in *alert.Incident) gist {
	g := gist{Kind: in.Kind, Page: in.Severity == alert.Page, HasKey: in.Key != "", Resolved: in.State == alert.Resolved}
	if len(in.Changes) > 0 && in.Changes[0].Link == correlate.Evidence {
		const maxCauseRunes = 64
		g.Cause = alert.Printable(cmp.Or(in.Changes[0].ID, in.Changes[0].Title, "unnamed"), maxCauseRunes)
	}
	return g
}

// news words what g adds to an earlier gist. It is empty when there is nothing to say.
func (g gist) news(told gist) string {
	switch {
	case g.Resolved && told.Resolved:
		return ""
	case g.Resolved:
		return "Resolved"
	case g.Page && !told.Page:
		return "Now a page"
	case g.Kind != told.Kind:
		return "New verdict"
	case g.Cause != "" && g.Cause != told.Cause:
		return "Linked to a change"
	}
	return ""
}

// owed returns the calls that would bring a post up to date with in.
func (p *post) owed(in *alert.Incident, s style) []act {
	g := gistOf(in)
	escalates := g.Page && !p.Told.Page && !g.Resolved
	switch {
	case s == feed && p.Seq == in.Seq:
		return nil
	case s == feed:
		return []act{tell}
	case p.Seq == 0 && g.Resolved:
		return []act{catchUp}
	case p.Seq == 0, p.InDigest && escalates:
		return []act{open}
	case p.InDigest && g.Resolved && !p.Told.Resolved:
		return []act{digest}
	case p.InDigest:
		return nil
	case s == appendOnly:
		// A page that comes to name its key escalates too: nothing else would tell it here.
		if g.Resolved != p.Told.Resolved || escalates || g.Page && g.HasKey && !p.Told.HasKey {
			return []act{tell}
		}
		return nil
	}
	var acts []act
	if p.Seq < in.Seq {
		acts = append(acts, edit)
	}
	if g.news(p.Told) != "" {
		acts = append(acts, reply)
	}
	if len(acts) > 0 && p.Ref == (slack.Ref{}) {
		return []act{tell}
	}
	return acts
}
