package core

// An Outcome is how a request went, as a set of flags.
type Outcome uint8

// A miss is never also a hit, and a throttle is never also a failure.
const (
	IsWrite Outcome = 1 << iota
	IsHit
	IsMiss
	IsThrottled
	IsFailed
	// Requests that lack a figure are summed apart, so as not to dilute its mean.
	hasLatency
	hasUnits
)

// Flag returns o if set is true, and otherwise no flag.
func Flag(set bool, o Outcome) Outcome {
	if set {
		return o
	}
	return 0
}

func (o Outcome) has(flags Outcome) bool { return o&flags != 0 }

// A group is like requests, whatever their keys.
type group struct {
	partition string // at most maxLabelBytes
	op        string // at most maxOpBytes
	outcome   Outcome
	remedy    Action
}

// A series is the requests that one record stands for: those of a group that are
// for one key, or with no key the rest.
type series struct {
	group
	key string
}

// A group's id is these four bytes, its partition and its op. A series' id is that and its key.
const idHeaderBytes = 4

func (g group) id() string {
	return string([]byte{byte(g.outcome), byte(g.remedy), byte(len(g.partition)), byte(len(g.op))}) + g.partition + g.op
}

func groupID(id string) string { return id[:idHeaderBytes+int(id[2])+int(id[3])] }

func parseID(id string) series {
	prefix, opAt := groupID(id), idHeaderBytes+int(id[2])
	g := group{partition: prefix[idHeaderBytes:opAt], op: prefix[opAt:], outcome: Outcome(id[0]), remedy: Action(id[1])}
	return series{group: g, key: id[len(prefix):]}
}

// The measures that are summed. A key that is heavy in any of them is named.
const (
	requests = iota
	nanos
	byteCount
	microUnits
	measures
)

// sums are whole numbers, so that a group's less those of its named keys is exact.
type sums [measures]uint64

func (s *sums) add(other *sums) {
	s[requests] += other[requests]
	s[nanos] += other[nanos]
	s[byteCount] += other[byteCount]
	s[microUnits] += other[microUnits]
}

func (s *sums) subtract(other *sums) {
	for m := range s {
		s[m] -= other[m]
	}
}

// A record is a series with its sums over one span.
type record struct {
	series
	sums sums
}
