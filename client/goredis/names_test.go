package goredis

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/keyheat/keyheat/internal/base/slots"
	"github.com/keyheat/keyheat/internal/testkit/property"
)

var bracedKeys = rapid.StringOfN(rapid.RuneFrom([]rune("{}:a1")), 0, 8, -1)

func TestNamesNeverChange(t *testing.T) {
	want(t, "lease", leaseKey("a"), "keyheat:lease:{a}")
	want(t, "absent", absentKey("a"), "keyheat:absent:{a}")
	want(t, "head", headKey("x{1}"), "keyheat:shards:{1}:x{1}")
	want(t, "list", splitsKey, "keyheat:splits")
	want(t, "a shard", shardKey("views:1", "ID", 1), "keyheat:shard:{1752}:ID:views:1")
	want(t, "version 1's second shard", shardKey("views:1", "", 0), "keyheat:shard:{1752}:1:views:1")
	want(t, "version 1's last shard", shardKey("views:1", "", 254), "keyheat:shard:{44882}:255:views:1")
}

func TestBookkeepingIsInTheKeysSlotAndItsOwn(t *testing.T) {
	owners := map[string]string{}
	property.Check(t, func(t *rapid.T) {
		key := bracedKeys.Draw(t, "key")
		for _, name := range []string{leaseKey(key), absentKey(key), headKey(key), batchLogKey(key, "W")} {
			if slotOf(name) != slotOf(key) {
				t.Fatalf("%q is not in the slot of %q", name, key)
			}
			if owner, isTaken := owners[name]; isTaken && owner != key {
				t.Fatalf("%q and %q share %q", owner, key, name)
			}
			owners[name] = key
		}
	})
}

func TestEverySlotHasATag(t *testing.T) {
	for slot := range slots.Count {
		want(t, "slot", slotOf(tagOf(slot)), slot)
	}
}

func TestShardsSpreadOverSlotsAndNodes(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		key := bracedKeys.Draw(t, "key")
		used, nodes := map[int]bool{}, map[int]bool{}
		for shard := range maxShards {
			slot := slotOf(shardKey(key, "ID", shard))
			used[slot] = true
			if shard < 4 {
				nodes[slot*3/slots.Count] = true
			}
		}
		if got := fmt.Sprint(len(used), len(nodes)); got != "256 3" {
			t.Fatalf("slots of all the shards, and nodes of the first four: %s", got)
		}
	})
}
