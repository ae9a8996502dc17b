package notify

import (
	"cmp"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/notify/sink"
)

// A record is what a dispatcher knows of one incident. It outlives the
// incident for a while, so that a repeated update is known for one.
type record struct {
	ID      string    `json:"id"`
	Seq     int       `json:"seq"`
	Ended   bool      `json:"ended,omitempty"`
	First   time.Time `json:"first"`   // when it was first offered, or first since it came back
	Offered time.Time `json:"offered"` // when it was last offered
	// Latest is kept while it fires, and then while some destination is owed it.
	Latest *alert.Incident `json:"latest,omitempty"`
	// Posts is by destination key. There are several for a cluster of peers, or when the route has changed.
	Posts map[string]*post `json:"posts,omitempty"`

	ReopenedAt time.Time `json:"reopened_at,omitzero"` // the latest that it has been offered, in event time
	// Threads holds the Posts that have a message to edit, once all have heard the end.
	Threads map[string]*post `json:"threads,omitempty"`
}

// A post is what one destination has heard of one incident.
type post struct {
	Seq      int       `json:"seq,omitempty"` // the update that it shows; 0 for none yet
	Told     gist      `json:"told,omitzero"`
	Heard    handling  `json:"heard,omitzero"`
	Ref      sink.Ref  `json:"ref,omitempty"`
	Renewed  time.Time `json:"renewed,omitzero"`
	Outdated bool      `json:"outdated,omitempty"`  // it must be sent again, though there is no new update
	Former   bool      `json:"former,omitempty"`    // the incident's route has moved on
	InDigest bool      `json:"in_digest,omitempty"` // it has a line there, and no message of its own
	Unsure   bool      `json:"unsure,omitempty"`    // an attempt may have arrived
	Reopened bool      `json:"reopened,omitempty"`  // it has yet to hear that the incident came back

	// These are only of a Former post.
	Peer     bool `json:"peer,omitempty"`     // its cluster still has the incident, and would pass on an end
	Stranded bool `json:"stranded,omitempty"` // the destination is out of reach
	GivenUp  bool `json:"given_up,omitempty"` // it is Stranded for good, since calls to it fail

	Attempts  int       `json:"attempts,omitempty"` // with an unclear answer, since the last success
	Refusals  int       `json:"refusals,omitempty"`
	NotBefore time.Time `json:"not_before,omitzero"`
}

// unheard reports that nothing of the incident can have reached the destination.
func (p *post) unheard() bool { return p.Seq == 0 && !p.Unsure }

// A gist is the part of an incident whose change is worth a notification.
type gist struct {
	Kind     alert.Kind `json:"kind"`
	Page     bool       `json:"page,omitempty"`
	HasKey   bool       `json:"has_key,omitempty"`
	Cause    string     `json:"cause,omitempty"`
	Resolved bool       `json:"resolved,omitempty"`

	Mitigated bool `json:"mitigated,omitempty"`
	NotEnough bool `json:"not_enough,omitempty"`
}

func gistOf(in *alert.Incident) gist {
	g := gist{Kind: in.Kind, Page: in.Severity == alert.Page, HasKey: in.Key != "", Resolved: in.State == alert.Resolved}
	g.Mitigated, g.NotEnough = in.Mitigated, in.Mitigation != nil && in.Mitigation.NotEnough
	if len(in.Changes) > 0 && in.Changes[0].Link == correlate.Evidence {
		const maxCauseRunes = 64
		g.Cause = phrase.Printable(cmp.Or(in.Changes[0].ID, in.Changes[0].Title, "unnamed"), maxCauseRunes)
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
	return g.newsOfRemedy(told)
}

func (g gist) newsOfRemedy(told gist) string {
	switch {
	case g.Mitigated && !told.Mitigated:
		return "Mitigated"
	case g.NotEnough && !told.NotEnough:
		return "The remedy is not enough"
	case told.Mitigated && !g.Mitigated:
		return "The harm is back"
	}
	return ""
}

// A handling tells one acknowledgement or silence from another.
type handling struct {
	Ack     int64  `json:"ack,omitempty"` // its time
	Silence string `json:"silence,omitempty"`
}

func handlingOf(in *alert.Incident) (h handling) {
	if in.Acknowledged != nil {
		h.Ack = in.Acknowledged.At.UnixMilli()
	}
	if in.Silenced != nil {
		h.Silence = in.Silenced.ID
	}
	return h
}

func (h handling) adds(heard handling) bool {
	return (h.Ack != 0 && h.Ack != heard.Ack) || (h.Silence != "" && h.Silence != heard.Silence)
}
