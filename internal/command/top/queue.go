package top

import "github.com/keyheat/keyheat/sketch"

const queuedNames = 128

// A nameQueue holds back the names of one count, since they are quicker to look up together.
type nameQueue struct {
	count   *count
	length  int
	names   [queuedNames]sketch.Key
	weights [queuedNames]uint64
	hosts   [queuedNames]uint32
	text    []byte
}

func (q *nameQueue) add(c *count, name []byte, weight uint64, host uint32) {
	if q.count != c || q.length == queuedNames {
		q.drain()
		q.count = c
	}
	q.names[q.length], q.weights[q.length], q.hosts[q.length] = sketch.KeyOf(name).AppendTo(&q.text), weight, host
	q.length++
}

func (q *nameQueue) drain() {
	if q.length == 0 {
		return
	}
	q.count.keys.Prefetch(q.names[:q.length])
	for i, name := range q.names[:q.length] {
		q.count.addName(name, q.weights[i], q.hosts[i])
	}
	q.count, q.length, q.text = nil, 0, q.text[:0]
}
