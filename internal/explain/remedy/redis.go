package remedy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/internal/base/slots"
	"github.com/keyheat/keyheat/internal/policy"
)

// betterCommands says what to do in place of the commands whose cost grows with their data.
var betterCommands = []struct{ names, instead string }{
	{"hgetall hkeys hvals", "Fetch only the fields needed with HMGET, or page through them with HSCAN."},
	{"smembers", "Test for a member with SISMEMBER, or page through the set with SSCAN."},
	{"sunion sinter sdiff zunion zinter zdiff", "Combine smaller sets, or keep the result ready."},
	{"lrange", "Ask LRANGE for a short range at a time, and cap the list with LTRIM."},
	{"zrange zrevrange zrangebyscore zrevrangebyscore zrangebylex zrevrangebylex", "Ask for a short range at a time, by rank or with LIMIT."},
	{"xrange xrevrange", "Ask for a few entries at a time with COUNT, and cap the stream with XTRIM."},
	{"sort sort_ro", "Keep the members in a sorted set, and read a short range of it."},
	{"del", "Delete with UNLINK, which frees the memory in the background."},
	{"flushall flushdb", "Flush with ASYNC, which frees the memory in the background."},
	{"keys", "Use SCAN, or keep the keys' names in a set."},
	{"eval evalsha eval_ro evalsha_ro fcall fcall_ro", "Have the script do less in each call, since nothing else runs until it ends."},
	{"publish", "Publish fewer messages, or batch them: each is copied to every subscriber. In a cluster, use sharded pub/sub (SPUBLISH)."},
	{"spublish", "Publish fewer messages, or batch them: each is copied to every subscriber."},
}

func publishes(command string) bool { return command == "publish" || command == "spublish" }

// betterCommand is empty for a command that has no better, and for one that is cheap and only too frequent.
func (a *advice) betterCommand() string {
	name := a.commandName()
	if a.Key != "" && !a.costly() && a.Measure != "bytes" && !publishes(name) {
		return ""
	}
	return insteadOf(name)
}

func insteadOf(name string) string {
	for _, better := range betterCommands {
		if slices.Contains(strings.Fields(better.names), name) {
			return better.instead
		}
	}
	return ""
}

func (a *advice) findKey(lead string) {
	a.now("find_key", lead+", with keyheat top --monitor. That needs a login that may use MONITOR. "+
		"keyheat does so by itself while others wait, if its own login may and collect.monitor is not false. MONITOR shows values to keyheat.")
}

// hashTag is the one that all of a group's keys have, if they do.
func (a *advice) hashTag() string {
	if !a.inRedis() {
		return ""
	}
	familyTag := string(slots.Tag([]byte(a.Family)))
	if strings.Contains(familyTag, "*") {
		familyTag = ""
	}
	return cmp.Or(string(slots.Tag([]byte(a.Prefix))), familyTag)
}

// inOneSlot reports that no number of shards would spread the load. A cluster's log that names no node has its slots for partitions.
func (a *advice) inOneSlot() bool {
	return a.Slot != nil || a.hashTag() != "" || (a.Store == policy.RedisCluster && strings.HasPrefix(a.Partition, "slot-"))
}

func (a *advice) clearSlotsNode() {
	a.then("rebalance", "Move the node's other slots away from it. The move itself adds load.")
}

func (a *advice) wontSplitSlot() { a.wont("add_shards", "Adding shards. A slot cannot be split.") }

func (a *advice) hotSlot() {
	a.findKey("Find the key within the slot")
	a.clearSlotsNode()
	a.wontSplitSlot()
}

func (a *advice) costlyCommand() {
	a.endScript()
	a.restrain("limit_command", "Its callers get errors")
	if a.Evidence.KeysUnseen {
		a.findKey("Find the keys that it is run on")
	}
	a.then("cheaper_command", cmp.Or(a.betterCommand(), "Have each do less.")+" It takes a change of code.")
	if a.access() == reads {
		a.ownReplica()
	}
}
