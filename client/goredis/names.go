package goredis

import (
	"math/bits"
	"strconv"
	"strings"
	"sync"

	"github.com/keyheat/keyheat/internal/base/slots"
)

// These names outlive the process and are shared by a fleet of mixed versions, so they can never change.

func leaseKey(key string) string  { return beside(key, "lease") }
func absentKey(key string) string { return beside(key, "absent") }
func headKey(key string) string   { return beside(key, "shards") }

// splitsKey lists the splits that have shards, so that one whose processes have all died is still found.
const splitsKey = "keyheat:splits"

// batchLogKey holds the number of the last batch that one Counter applied to key.
func batchLogKey(key, writer string) string { return beside(key, "batch:"+writer) }

// beside returns a name in the key's slot that no other key shares.
func beside(key, kind string) string {
	prefix := "keyheat:" + kind + ":"
	if key != "" && !strings.Contains(key, "}") {
		return prefix + "{" + key + "}"
	}
	return prefix + tagOf(slotOf(key)) + ":" + key
}

// shardKey names one shard of a split. Version 1's have no id, and its shard 0 was the key itself.
func shardKey(key, id string, shard int) string {
	if id == "" {
		return "keyheat:shard:" + shardTag(key, shard+1) + ":" + strconv.Itoa(shard+1) + ":" + key
	}
	return "keyheat:shard:" + shardTag(key, shard) + ":" + id + ":" + key
}

// shardTag begins at the key's own slot. Each further shard halves the widest gap between the slots of those before
// it, so however many there are, they are spread over the nodes' ranges.
func shardTag(key string, shard int) string {
	const slotBits = 14
	offset := int(bits.Reverse16(uint16(shard)) >> (16 - slotBits))
	return tagOf((slotOf(key) + offset) % slots.Count)
}

func slotOf(key string) int { return slots.Of([]byte(key)) }

func tagOf(slot int) string { return "{" + strconv.Itoa(int(numberInSlot()[slot])) + "}" }

// numberInSlot has, for each slot, the least positive number that Redis places there.
var numberInSlot = sync.OnceValue(func() *[slots.Count]int32 {
	var numbers [slots.Count]int32
	var text []byte
	for number, missing := int32(1), slots.Count; missing > 0; number++ {
		text = strconv.AppendInt(text[:0], int64(number), 10)
		slot := slots.Of(text)
		if numbers[slot] == 0 {
			numbers[slot] = number
			missing--
		}
	}
	return &numbers
})
