package remedy

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/action"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/policy"
)

const (
	// How long past its TTL a value may be served while it is refreshed, if fetches are quick.
	leastStaleness = 10 * time.Second
	// Long enough to stop repeats, and short enough that a new key soon shows.
	absentTTL = 30 * time.Second
)

func (a *advice) stampede() {
	coalesced := a.refillOnceInNginx()
	if a.pages() {
		// One fetch refills the key, so one a second is plenty.
		misses := a.culpritRequests()
		l := limitOf(misses, min(measure.Share(1, misses), mostKeptOfCulprit)).sparing(a.usualRequests(), misses)
		a.impose(action.LimitKey, "Refill this key by hand with a longer TTL, or turn off what reads it.", "its fetches from the origin", l,
			"Its readers wait or fail until one refills it")
	}
	if a.class == policy.Transactional {
		a.then(action.Coalesce, "Let concurrent misses share one fetch, for display only: a read that decides a write must go to the store.")
		a.wont(action.StaleWhileRevalidate, "Serving stale or locally cached copies. This key is transactional.")
	} else {
		if !coalesced {
			a.then(action.Coalesce, "Let concurrent misses share one fetch. That is one fetch a process, not one for the fleet.")
		}
		staleness := max(a.ttl(), leastStaleness)
		a.cache(action.StaleWhileRevalidate, staleness,
			a.ifStale("serve the old value for up to "+phrase.Duration(staleness)+" while one request refreshes it")+". It is stale for as long as a fetch takes.")
		refresh := "Refresh the key shortly before it expires."
		if period := a.Evidence.PeriodSeconds; period > 0 {
			refresh = fmt.Sprintf("Refresh the key before it expires, which it does about every %s s.", phrase.Number(period))
		}
		a.then(action.EarlyRefresh, refresh+" That cannot foresee an invalidation.")
	}
	a.then(action.Lease, "Give one caller in the fleet a lease to refill the key. It needs a time limit, fencing and a fallback for when its holder dies.")
	a.wont("add_shards", "Adding cache nodes. The key is missing, and every miss goes to the origin.")
}

func (a *advice) massExpiry() {
	loss := wording.ChiefLoss(a.Incident)
	if loss == wording.Evicted {
		a.eviction()
		return
	}
	if a.pages() {
		a.impose("shed_load", shedLoad, "the origin's load", a.scopeLimit(), "The excess waits or fails while the cache refills")
	}
	if loss == wording.Deleted {
		a.then("find_deleter", "Find what emptied the cache: FLUSHALL, FLUSHDB, a job that deletes keys, or a restart or failover without the data.")
		a.wont(action.TTLJitter, "TTL jitter. These keys did not expire: they were deleted.")
	} else {
		a.then(action.TTLJitter, "Add 10-20% of random jitter to TTLs, so that keys filled together do not expire together. Some live a little longer.")
		const staleness = time.Minute
		a.cache(action.StaleWhileRevalidate, staleness,
			"Serve old values for up to "+phrase.Duration(staleness)+" while they refresh. Readers see stale data, so leave balances out.")
	}
	if loss == wording.Deleted || slices.ContainsFunc(a.Changes, func(c correlate.Suspect) bool { return c.Kind == "invalidation" }) {
		a.then("warm_up", "Refill the busiest keys before or during an invalidation, at a rate that the origin can take. It delays the switch.")
	}
	a.wont("add_shards", "Adding cache nodes. They start empty, and moving keys to them causes more misses.")
}

func (a *advice) eviction() {
	text := "Find what fills the memory, and stop it. keyheat top --by writes --monitor shows it, and so does redis-cli --memkeys."
	if prefix := a.Evidence.Prefix; prefix != nil {
		text = "Stop what fills the memory. Whatever writes the keys under " + phrase.Name(prefix.Name) + " is the likely cause."
	}
	a.now("free_memory", text+" Its writes then wait or fail, and the cache refills.")
	a.now("raise_memory", "Or raise maxmemory, if the host has memory to spare. A writer that never stops will fill that too.")
	a.wont(action.TTLJitter, "TTL jitter or warming the cache. These keys did not expire: they were evicted to make room.")
}

func (a *advice) missFlood() {
	if a.blamesGroup() {
		a.limitGroups()
	} else {
		a.shed()
	}
	if strings.Contains(a.Family, "?") {
		a.then("normalize_keys", "If the query does not change the answer, leave it out of the cache's key. Otherwise, readers would get each other's answers.")
	}
	if a.Measure == "misses" { // requests that bypass the cache would bypass this too
		a.cache(action.CacheAbsent, absentTTL, "If keys that do not exist are asked for again, cache their absence for "+
			phrase.Duration(absentTTL)+". A new key then takes that long to show.")
	}
	a.wont(action.TTLJitter, "TTL jitter or warming the cache. These keys did not expire: they were never there.")
	a.wont("add_shards", "Adding cache nodes. They would not have these keys either.")
}
