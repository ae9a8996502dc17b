package notify

import (
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/notify/sink"
	"github.com/keyheat/keyheat/internal/state/grouping"
)

// A record is what a dispatcher knows of one alert or thread: an incident, or a group of them.
type record struct {
	ID      string    `json:"id"`  // that of its first incident
	Seq     int       `json:"seq"` // rises with each update of a member
	Ended   bool      `json:"ended,omitempty"`
	First   time.Time `json:"first"`   // when it was first offered, or first since it came back
	Offered time.Time `json:"offered"` // when it was last offered
	Members []*member `json:"members"`
	// Posts is by destination key. There are several for a cluster of peers, or when the route has changed.
	Posts map[string]*post `json:"posts,omitempty"`
	// Threads holds the Posts that have a message to edit, once all have heard the end.
	Threads map[string]*post `json:"threads,omitempty"`

	Woke time.Time `json:"woke,omitzero"` // when it last called for someone
	Grew time.Time `json:"grew,omitzero"` // when a member that nobody had acknowledged last began to page
	// Cause is the incident that explains a lead with no culprit, when that is in another record.
	Cause string `json:"cause,omitempty"`
	// Joined is the record in which its incident goes on. This one then only has its Posts to close.
	Joined string `json:"joined,omitempty"`

	Joins      int       `json:"joins,omitempty"`
	Worsenings int       `json:"worsenings,omitempty"`
	Worsened   time.Time `json:"worsened,omitzero"` // the first of the latest run of those
	About      string    `json:"about,omitempty"`   // the member that last joined or got worse

	// These are derived from the members. Latest speaks for them all, and is nil if none has an update.
	Latest    *alert.Incident `json:"-"`
	group     grouping.Group
	outermost *alert.Incident
}

// A post is what one destination has heard of one record.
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
	// OwesAdvice says that its thread has yet to be given the evidence and the other remedies.
	OwesAdvice bool `json:"owes_advice,omitempty"`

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
