// Package sink speaks to the systems that are told of incidents. A sink knows
// its routes and its protocol. What to send, and when, is the dispatcher's to decide.
package sink

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/policy"
)

// A Sink is one system, as a policy sets it up.
type Sink interface {
	// Destinations is empty if the policy does not use the sink.
	Destinations() []Destination
	// Route returns the keys of the destinations that take an incident, which may be none.
	Route(in *alert.Incident) []string
	// Reach returns a destination that the policy does not name, if its key is enough to send to it.
	Reach(key string) (to Destination, ok bool)
	// Lapses reports that an alert which is left alone ends by itself.
	Lapses() bool
	// Groups reports that related incidents share an alert. Otherwise its receiver is left to group them.
	Groups() bool
	// Send makes one request. It returns a Ref for each item, or none to leave them
	// as they are. Every error is an *alert.DeliveryError.
	Send(ctx context.Context, to string, call Call) ([]Ref, error)
}

// A Ref is JSON by which a sink finds again what it has sent. Nothing else looks into it.
type Ref = json.RawMessage

// A Destination is one channel, service or address.
type Destination struct {
	Key    string // stands for it in the saved state, so it holds no secret
	Label  string // for people
	Manner Manner

	PostSpacing time.Duration // between calls to it
	EditSpacing time.Duration // between edits anywhere in the sink
}

// A Manner is how much of an incident's life a destination hears, and by which acts.
type Manner int

// The first two are chats, where a storm becomes a digest.
const (
	Threaded   Manner = iota // one message, which is edited and replied to
	AppendOnly               // a message as it opens, escalates and resolves
	Feed                     // every update that is the latest when its turn comes
	Pager                    // an alert that is triggered once, acknowledged and resolved
	Leased                   // an alert that ends by itself unless it is renewed
)

// Chat reports whether people read the destination.
func (m Manner) Chat() bool { return m == Threaded || m == AppendOnly }

// An Act is a kind of call.
type Act string

// Every manner takes Test.
const (
	Open    Act = "open"     // an incident's first message
	Tell    Act = "post"     // the whole incident, as a new message
	Edit    Act = "edit"     // the whole incident, in place
	Reply   Act = "reply"    // news, in the thread
	Advise  Act = "advise"   // the evidence and the other remedies, in the thread
	Note    Act = "note"     // who has acknowledged or silenced it
	Digest  Act = "digest"   // a storm's incidents, and later their ends
	CatchUp Act = "catch_up" // incidents that ended unposted

	Trigger     Act = "trigger"
	Rewrite     Act = "rewrite" // an open alert's text, which wakes nobody
	Acknowledge Act = "acknowledge"
	Resolve     Act = "resolve"

	Move  Act = "move"  // the end of an alert whose incident goes on at another destination
	Renew Act = "renew" // the present state of some incidents
	Test  Act = "test"  // check --notify
)

// A Call is one request.
type Call struct {
	Act   Act
	Items []Item // several only in a Digest, a CatchUp or a Renew
	Now   time.Time

	Heading string // what is new in a Reply or a Tell, or what a Digest or a CatchUp holds
	Loud    bool   // a Reply must reach those who do not follow the thread
	Plain   bool   // it has been refused before, so it goes in its simplest form
	MovedTo string // in a Move, the key of the new destination
	Joins   bool   // in a Move, the incident goes on in a group, and not at another destination
	// About is the incident that the Heading is news of.
	About *alert.Incident
}

// An Item is an incident or a group, and what was last returned for it.
type Item struct {
	AlertID string // stays the same, whichever incident leads
	wording.Page
	Ref Ref
	// Strands says that an earlier alert of the incident is out of reach, and must be closed by hand.
	Strands bool
}

// Names lists the sinks. A name is part of a consumer group's, so it never changes.
var Names = []string{"slack", "webhook", "pagerduty", "alertmanager"}

// New returns the sink of that name. A nil transport is the network.
func New(name string, n policy.Notify, transport http.RoundTripper) Sink {
	switch name {
	case "slack":
		return newSlack(n, transport)
	case "pagerduty":
		return newPagerDuty(n, transport)
	case "alertmanager":
		return newAlertmanager(n, transport)
	}
	return newWebhook(n, transport)
}

// InUse returns the names of the sinks that a policy sends to.
func InUse(n policy.Notify) []string {
	return slices.DeleteFunc(slices.Clone(Names), func(name string) bool { return len(New(name, n, nil).Destinations()) == 0 })
}

// A router gives an incident to the first route that takes it.
type router struct {
	destinations []Destination
	routes       []route
}

type route struct {
	takes func(*alert.Incident) bool
	to    []string
}

func (r *router) add(takes func(*alert.Incident) bool, to ...Destination) {
	added := route{takes: takes}
	for _, d := range to {
		added.to = append(added.to, d.Key)
		if !slices.ContainsFunc(r.destinations, func(known Destination) bool { return known.Key == d.Key }) {
			r.destinations = append(r.destinations, d)
		}
	}
	r.routes = append(r.routes, added)
}

func (r *router) Destinations() []Destination { return r.destinations }

func (r *router) Reach(string) (Destination, bool) { return Destination{}, false }

func (r *router) Lapses() bool { return false }

func (r *router) Groups() bool { return false }

func (r *router) Route(in *alert.Incident) []string {
	for _, route := range r.routes {
		if route.takes(in) {
			return route.to
		}
	}
	return nil
}

// keyFor stands for a secret.
func keyFor(kind, secret string) string {
	digest := sha256.Sum256([]byte(secret))
	return fmt.Sprintf("%s:%x", kind, digest[:6])
}
