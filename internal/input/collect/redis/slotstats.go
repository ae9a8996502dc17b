package redis

import (
	redigo "github.com/gomodule/redigo/redis"

	"github.com/keyheat/keyheat/internal/base/slots"
)

// A slot is reported if it has this share of a node's commands' time, so there are at most twenty.
const leastSlotShare = 0.05

// slotStats follows CLUSTER SLOT-STATS. Its figures run from the server's start, so all slots are read and compared.
type slotStats struct {
	means
	before map[int]work
}

// work is what some commands cost a server.
type work struct{ micros, bytes float64 }

func (s *slotStats) ask(pipe *pipeline, needed bool) *command {
	if !needed {
		return nil
	}
	return s.means.ask(pipe, "cluster", "slot-stats", "slotsrange", 0, slots.Count-1)
}

// read returns the slots that have done the most since the last poll.
func (s *slotStats) read(asked *command) (busiest map[int]work) {
	before := s.before
	s.before = nil
	if !s.took(asked) {
		return nil
	}
	now, counted := parseSlots(asked.reply)
	if !counted {
		s.refuse()
		return nil
	}
	s.before = now
	gains := map[int]work{}
	var all float64
	for slot, done := range now {
		if earlier, held := before[slot]; held && done.micros > earlier.micros {
			gains[slot] = work{done.micros - earlier.micros, max(done.bytes-earlier.bytes, 0)}
			all += gains[slot].micros
		}
	}
	if before == nil {
		return nil
	}
	busiest = map[int]work{}
	for slot, gain := range gains {
		if gain.micros >= leastSlotShare*all {
			busiest[slot] = gain
		}
	}
	return busiest
}

// parseSlots finds nothing counted where cluster-slot-stats-enabled is off.
func parseSlots(reply any) (bySlot map[int]work, counted bool) {
	list, _ := reply.([]any)
	bySlot = make(map[int]work, len(list))
	for _, item := range list {
		entry, _ := item.([]any)
		if len(entry) != 2 || number(entry[0]) >= slots.Count {
			continue
		}
		fields := pairs(entry[1])
		counted = counted || fields["cpu-usec"] != nil
		bySlot[int(number(entry[0]))] = work{number(fields["cpu-usec"]), number(fields["network-bytes-in"]) + number(fields["network-bytes-out"])}
	}
	return bySlot, counted
}

// askSlotKeys finds the slots that hold one key, whose work is then that key's. Call the result once the pipeline has run.
func askSlotKeys(pipe *pipeline, busiest map[int]work) (named func(*sightings)) {
	replies := map[int]*command{}
	for slot := range busiest {
		replies[slot] = pipe.add("cluster", "getkeysinslot", slot, 2)
	}
	return func(seen *sightings) {
		seen.slotsKnown = busiest != nil
		for slot, asked := range replies {
			if keys, _ := redigo.Strings(asked.reply, asked.err); len(keys) == 1 {
				seen.of(keys[0]).tracked = busiest[slot]
			} else {
				seen.slots[slot] = busiest[slot]
			}
		}
	}
}
