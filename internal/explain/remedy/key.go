package remedy

import (
	"fmt"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/action"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/base/slots"
	"github.com/keyheat/keyheat/internal/policy"
)

// A value that never changes can be kept for as long as there is room.
const immutableTTL = time.Hour

func (a *advice) hotKey() {
	a.mendAlone()
	if a.pages() {
		a.limitKey()
	}
	a.endScript()                             // one past its time limit shows no key, so this is not the first step
	if a.ownTrouble() != alert.SignalErrors { // neither a cache nor a split mends a request that fails
		a.cheapen()
		a.relieveKey()
	}
	text := "Adding shards. One key has one owner."
	switch {
	case a.atOrigin():
		text = "Adding cache nodes. The cache does not serve this key."
	case a.Store == policy.DynamoDB:
		text = "Raising the table's capacity, if the throttles' reason is KeyRangeThroughputExceeded: adaptive capacity does not lift a partition's limit. " +
			"DynamoDB spreads a key's items by sort key, unless the table has a local index or the sort key only rises."
	case a.Store == policy.KafkaTopic:
		text = "Adding partitions or consumers. One key goes to one partition, which one consumer of a group reads."
	}
	a.wont("add_shards", text)
}

func (a *advice) limitKey() {
	const price = "Its callers get errors"
	if !a.Posted || !a.suits(action.LimitKey) {
		a.restrain(action.LimitKey, price)
		return
	}
	l := a.culpritLimit()
	text := "Have clients limit this key: give it a rule with apply: [limit_key]."
	if l.size != "" {
		text += " They then hold it" + l.to() + "."
	}
	a.add(alert.Remedy{Action: action.LimitKey, Now: true, Rate: l.requests, Text: sentences(text, a.explain(l, true), a.outcome(l, price), withoutClients)})
}

// relieveKey advises how to send fewer requests to the key's one owner, as far as its data allows.
func (a *advice) relieveKey() {
	switch {
	case a.Store == policy.KafkaTopic:
		a.spreadMessages()
	case a.class == policy.Transactional:
		if a.writeHot() || !a.costly() {
			a.then("serialize", "Send this key's operations through one queue, in order. Callers wait their turn, and one writer's speed is the limit.")
		}
		a.wont(action.SplitKey, "Splitting, batching or caching it. This key is transactional, and those can corrupt it.")
	case publishes(a.commandName()), a.Store == policy.Redis && a.costly() && a.writeHot(): // its parts would cost the one thread as much
	case a.writeHot():
		a.spreadWrites()
	case a.atOrigin():
		a.makeCacheable()
	default:
		a.spreadReads()
	}
}

// spreadMessages is for a key of a Kafka topic, which keeps its messages in order by keeping them on one partition.
func (a *advice) spreadMessages() {
	if a.class == policy.Transactional {
		a.wont(action.SplitKey, "Splitting it. That gives up ordering, and this key is transactional.")
		return
	}
	split := alert.Remedy{Action: action.SplitKey, Text: "Add a suffix to the key, to spread it over several partitions."}
	if parts := a.culpritParts(); parts > 0 {
		split.Shards = max(parts, 2)
		split.Text = "Add a suffix to the key, to spread it over " + phrase.Count(split.Shards, "partition") + "."
	}
	split.Text += " That gives up ordering: its messages may be read out of order, and compaction keeps one for each suffix."
	a.add(split)
	a.then(action.BatchWrites, "If several of its messages can be merged, merge them in the producer. That keeps their order, and delays them.")
}

func (a *advice) makeCacheable() {
	ttl := a.ttl()
	if a.class == policy.Immutable {
		ttl = immutableTTL
	}
	a.cache("make_cacheable", ttl, a.ifStale("let the cache keep it for "+phrase.Duration(ttl))+". That is safe only if every reader may see the same answer.")
}

func (a *advice) spreadReads() {
	if a.class == policy.Immutable {
		keep := phrase.Duration(immutableTTL)
		a.cache("cdn", immutableTTL, "Serve it from a CDN or regional copies, under a versioned key, for "+keep+" or more. A new value then needs a new key.")
		a.cache(action.LocalCache, immutableTTL, "Keep it in each client's memory for "+keep+" or more. It never changes, so that costs only the memory.")
		return
	}
	ttl := a.ttl()
	a.cache(action.LocalCache, ttl, a.ifStale("cache it in each client with a "+phrase.Duration(ttl)+" TTL")+
		". Each process then reads it once a TTL, and can be that far behind.")
	a.then(action.Coalesce, a.ifReads("let concurrent reads share one fetch")+". That is one fetch a process, not one for the fleet.")
	if a.costly() && a.use() <= a.Headroom {
		a.ownReplica()
		return
	}
	remedy := alert.Remedy{Action: "replicas", Text: a.ifReads("spread the reads over replicas.")}
	if copies := a.culpritParts(); copies > 1 {
		remedy.Shards, remedy.Text = copies, a.ifReads("spread the reads over "+a.atLeast(phrase.Number(float64(copies)))+" copies.")
	}
	remedy.Text += " A replica's answer may be out of date."
	a.add(remedy)
}

func (a *advice) ownReplica() {
	a.then("replicas", a.ifReads("send the reads to a replica of their own")+", where they delay nobody else. A replica's answer may be out of date.")
}

func (a *advice) spreadWrites() {
	split, batch := "Split it", "Add up writes in each client and send them once a second"
	switch a.class {
	case policy.Counter:
	case "":
		split = "If these writes commute (a count, not a balance), split it"
		batch = "If these writes commute and a few may be lost, add them up in each client and send them once a second"
	default:
		a.then(action.BatchWrites, "If only the last write matters, send each client's latest once a second. A crash loses what was waiting.")
		a.then("serialize", "If every write matters, send them through one queue, in order. Callers wait their turn.")
		a.wont(action.SplitKey, "Splitting it. The policy does not call it a counter, so its parts could not be added up.")
		return
	}
	a.splitKey(split)
	a.then(action.BatchWrites, batch+". A crash loses the batch.")
}

func (a *advice) splitKey(lead string) {
	shards := a.culpritParts()
	text := lead + " into sub-keys (declare a capacity to be told how many). A read then costs one for each"
	if a.waitsForLock() {
		text = lead + " into several rows. A read then costs one for each"
	}
	if shards > 0 {
		shards = max(shards, 2)
		count := phrase.Number(float64(shards))
		text = lead + " into " + a.atLeast(count) + " sub-keys. A read then costs " + count
	}
	text += ", unless you keep a total. It takes a migration, and the sum can have no floor at zero."
	if partitions := a.Evidence.Partitions; partitions > 0 && (shards > partitions || (partitions == 1 && a.inRedis())) {
		text += fmt.Sprintf(" With only %s, splitting alone is not enough.", phrase.Count(partitions, "partition"))
	}
	if tag := slots.Tag([]byte(a.Key)); a.inRedisCluster() && tag != nil {
		text += fmt.Sprintf(" Its hash tag %s would pin every sub-key to one slot: drop it, or number them inside it.", phrase.Name(string(tag)))
	} else if a.inRedisCluster() {
		text += fmt.Sprintf(" Name them %s#0 and so on, with no braces.", phrase.Name(a.Key))
	}
	a.add(alert.Remedy{Action: action.SplitKey, Shards: shards, Text: text})
}
