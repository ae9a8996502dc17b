// Package queuemodel is what the detector's simulations share: virtual time, workers behind a queue,
// and a log that feeds a detector. All times in it are seconds.
package queuemodel

// A Clock runs events in order of virtual time.
type Clock struct {
	Now    float64
	events events
}

type event struct {
	at float64
	do func()
}

// At schedules an event.
func (c *Clock) At(when float64, do func()) { c.events.push(event{when, do}) }

// After schedules an event from now.
func (c *Clock) After(delay float64, do func()) { c.At(c.Now+delay, do) }

// AdvanceTo runs every event before a time.
func (c *Clock) AdvanceTo(when float64) {
	for len(c.events) > 0 && c.events[0].at < when {
		next := c.events.pop()
		c.Now = next.at
		next.do()
	}
	c.Now = when
}

// events is a binary heap, the earliest first. Unlike container/heap, it allocates nothing for an event.
type events []event

func (e *events) push(added event) {
	*e = append(*e, added)
	heap, hole := *e, len(*e)-1
	for hole > 0 {
		parent := (hole - 1) / 2
		if heap[parent].at <= added.at {
			break
		}
		heap[hole], hole = heap[parent], parent
	}
	heap[hole] = added
}

func (e *events) pop() event {
	heap, size := *e, len(*e)-1
	first, last := heap[0], heap[size]
	hole := 0
	for child := 1; child < size; child = 2*hole + 1 {
		if child+1 < size && heap[child+1].at < heap[child].at {
			child++
		}
		if last.at <= heap[child].at {
			break
		}
		heap[hole], hole = heap[child], child
	}
	heap[hole] = last
	*e = heap[:size]
	return first
}
