package remedy

import (
	"cmp"
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/action"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/policy/secrets"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

const (
	batchDelay = time.Second
	// Where nothing says how many shards a counter needs, and the most that a client makes.
	blindShards, maxShards = 8, 256
	// Where nothing says how much the store can serve, clients let this part of a key's requests through.
	blindlyKept = 0.5

	withoutClients = "If no client reports doing so, turn off the feature behind the key."
)

// Choose picks, of the actions that a key's rule allows, those that suit its incident.
// One that is on stays on, since what it leaves of the load may look like another kind of incident.
func Choose(in *alert.Incident, context Context, allowed []string) (chosen []string) {
	a := adviceFor(in, context)
	for _, name := range allowed {
		if slices.Contains(in.Apply, name) || a.suits(name) {
			chosen = append(chosen, name)
		}
	}
	return slices.DeleteFunc(chosen, func(name string) bool { return isNeedless(name, chosen) })
}

// isNeedless is true of a split beside batches, which already leave the key one write for each client and delay.
func isNeedless(name string, beside []string) bool {
	return name == action.SplitKey && slices.Contains(beside, action.BatchWrites)
}

func (a *advice) suits(name string) bool {
	switch {
	case a.Key == "" || a.Store == policy.KafkaTopic || secrets.IsMasked(a.Key):
		return false
	case name == action.SplitKey && a.inRedis() && !a.inRedisCluster() && a.Evidence.Partitions == 1: // its shards would share the one thread
		return false
	case name == action.LimitKey: // behind a cache the limit is on fetches, and a client's would refuse hits too
		return a.pages() && a.Kind == alert.HotKey && !a.atOrigin() && a.culpritRequests() > 0
	}
	return a.writeHot() == slices.Contains(action.ForWrites, name)
}

// offer lists the advice that clients could follow by themselves, if the key's rule allowed it.
func (a *advice) offer() {
	a.CouldApply = nil
	for _, r := range a.Remedies {
		if policy.SafeFor(a.class, r.Action) && a.suits(r.Action) && !slices.Contains(a.Apply, r.Action) && !isNeedless(r.Action, a.Apply) {
			a.CouldApply = append(a.CouldApply, r.Action)
		}
	}
}

// sizeOffered gives each action that the hotlist offers its numbers. Those in kept have theirs from before any load was absorbed.
// An action stays advice until clients report it, and is then worded as something that they do.
func (a *advice) sizeOffered(kept []alert.Remedy) {
	for _, name := range a.Apply {
		named := func(r alert.Remedy) bool { return r.Action == name }
		if !slices.ContainsFunc(a.Remedies, named) {
			a.add(alert.Remedy{Action: name})
		}
		r := &a.Remedies[slices.IndexFunc(a.Remedies, named)]
		advised := *r
		if i := slices.IndexFunc(kept, named); i >= 0 {
			r.Rate, r.Shards, r.TTLMS = kept[i].Rate, kept[i].Shards, kept[i].TTLMS
		}
		switch deed := a.complete(r); {
		case alertinfo.Applied(a.Incident, name):
			r.Text, r.Command = "Clients "+deed, ""
		case r.Now && name == action.LimitKey && (a.Posted || a.Mitigation != nil):
			r.Text, r.Command = sentences("Wait a few seconds for clients to "+deed, withoutClients), ""
		case r.Now: // no client may be listening, so what a person can do stands
		case *r != advised || r.Text == "":
			r.Text = "Have clients " + deed
		}
	}
}

// complete fills in the numbers that a client needs, and words what clients do with them.
func (a *advice) complete(r *alert.Remedy) (deed string) {
	lasts := func(otherwise time.Duration) string {
		r.TTLMS = cmp.Or(r.TTLMS, otherwise.Milliseconds())
		return phrase.Duration(time.Duration(r.TTLMS) * time.Millisecond)
	}
	switch r.Action {
	case action.LocalCache:
		return "keep it in memory for " + lasts(a.ttl()) + ". They can be that far behind."
	case action.Coalesce:
		return "share one fetch among their concurrent reads."
	case action.StaleWhileRevalidate:
		return "serve the old value for up to " + lasts(max(a.ttl(), leastStaleness)) + " while one request refreshes it."
	case action.EarlyRefresh:
		return "refresh it shortly before it expires."
	case action.TTLJitter:
		return "vary its TTL, so that their copies do not expire together."
	case action.CacheAbsent:
		return "remember for " + lasts(a.ttl()) + " if it does not exist."
	case action.Lease:
		return "leave its refill to one of them, while the others wait."
	case action.SplitKey:
		r.Shards = min(max(cmp.Or(r.Shards, a.culpritParts(), blindShards), 2), maxShards)
		return "spread its writes over " + phrase.Count(r.Shards, "sub-key") + ". A read of the total costs one for each."
	case action.BatchWrites:
		return "add up its writes for up to " + lasts(batchDelay) + ". A crash loses the batch."
	case action.LimitKey:
		r.Rate = a.refitted(cmp.Or(r.Rate, a.clientsRate()))
		if r.Rate < a.usualRequests() {
			return "shed all but " + phrase.Requests(r.Rate) + " of it. That is less than it usually gets, so ordinary requests get errors."
		}
		return "limit it to " + phrase.Requests(r.Rate) + " in all. The rest get errors."
	}
	return "apply " + phrase.Name(r.Action) + "."
}

// clientsRate is below the usual rate only where a person would be told to block or shed the key. Clients can then let through what fits.
func (a *advice) clientsRate() float64 {
	l, blind := a.culpritLimit(), limitOf(a.culpritRequests(), blindlyKept).requests
	if l.cannotHelp() {
		return cmp.Or(a.culpritRoom().requests, blind)
	}
	return cmp.Or(l.requests, max(blind, roundedUp(a.usualRequests())))
}

// goBeyondClients gives a page a step when the clients' limit, which would be its first, has been tried and has failed.
func (a *advice) goBeyondClients() {
	if a.pages() && alertinfo.Applied(a.Incident, action.LimitKey) && a.Mitigation.NotEnough {
		a.now("shed_load", "Turn off the feature behind this key, since the clients' limit is not enough. Callers without keyheat's client are not limited.")
	}
}

// refitted moves a limit that is refusing requests to the room that a declared capacity now has, if that is far from it.
func (a *advice) refitted(rate float64) float64 {
	const far = 1.25
	m := a.Mitigation
	if m == nil || m.Harm == nil || m.Harm.Signal != alert.SignalCapacity || m.OtherCulprit != "" {
		return rate
	}
	passed, refusing := m.Demand, false
	for _, part := range m.Absorbed {
		passed -= part.Rate
		refusing = refusing || part.Action == action.LimitKey
	}
	capacity := a.Evidence.Capacity * measure.Share(a.culpritRequests(), a.Rate.Low) // in this key's requests
	room := roundedDown(max(passed+(a.Headroom-m.Harm.Now)*capacity, leastRoom*capacity))
	if !refusing || room == 0 || (room < far*rate && rate < far*room) {
		return rate
	}
	return room
}
