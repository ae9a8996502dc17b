// Package series holds the samples of a partition's metrics, and their units.
package series

// Kind is what a sample measures.
type Kind uint8

// The kinds of sample. Their numbers are stored, so new ones go last.
const (
	CPU         Kind = iota // 0 to 1
	Throttles               // a second
	LatencyP99              // milliseconds
	NetBytes                // a second
	LockQueue               // sessions that wait for the most contended lock
	LockWait                // milliseconds, of the longest wait for it
	Unreachable             // 1 while a collector gets no answer from the partition
	KeysUnseen              // 1 while a collector cannot see which keys the partition's cheap requests are for
	WriteShare              // of the time of the partition's commands, 0 to 1
	LockWaiters             // sessions that wait for any lock
	HeldUp                  // those in the longest queue for a row or a table, if they wait for longer than is ever usual
	NumKinds

	// FeedKinds is how many kinds, from the first, a metrics feed can give. The others come from keyheat's own collectors.
	FeedKinds = NetBytes + 1
)

// OpLockWait is the operation of a collector's record whose time is spent in a queue for a lock, and not on work.
const OpLockWait = "lock wait"

// A Sample is one reading of one partition.
type Sample struct {
	UnixNano  int64
	Partition string
	Series    uint64 // tells apart several series that feed one Kind of one partition
	Kind      Kind
	Value     float64
	// Counter marks Value as a running total. Its rate is taken where all
	// samples meet, since two in a row may be read by different replicas.
	Counter bool
	// Latencies is a running histogram, which a counter of LatencyP99 has in place of a Value.
	Latencies *Histogram
}

// Date gives a sample with no time that of its arrival. It is false of one that is later than the latest time to be believed.
func (s *Sample) Date(arrived, latest int64) bool {
	if s.UnixNano == 0 {
		s.UnixNano = arrived
	}
	return s.UnixNano <= latest
}

// Weight is what a sample counts for against a limit on samples: 1, unless it has a histogram.
func (s Sample) Weight() int { return 1 + s.Latencies.weight() }
