package core

// An outcome is how a request went, as a set of flags.
type outcome uint8

const (
	isWrite outcome = 1 << iota
	isHit
	isMiss
	isThrottled
	isFailed
	// Requests that lack a figure are summed apart, so as not to dilute its mean.
	hasLatency
	hasUnits
)

func flag(set bool, o outcome) outcome {
	if set {
		return o
	}
	return 0
}

func (o outcome) has(flags outcome) bool { return o&flags != 0 }

// A series is the like requests that one record stands for. With no key, it is
// a group: those of every key.
type series struct {
	key       string
	partition string // at most maxLabelBytes
	outcome   outcome
	remedy    Action
}

// A series' id is these three bytes, its partition and its key. So it starts with its group's id.
const idHeaderBytes = 3

func (s *series) appendGroupID(id []byte) []byte {
	id = append(id, byte(s.outcome), byte(s.remedy), byte(len(s.partition)))
	return append(id, s.partition...)
}

func groupID(id string) string { return id[:idHeaderBytes+int(id[2])] }

func parseID(id string) series {
	group := groupID(id)
	return series{
		key:       id[len(group):],
		partition: group[idHeaderBytes:],
		outcome:   outcome(id[0]),
		remedy:    Action(id[1]),
	}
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
	for m := range s {
		s[m] += other[m]
	}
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
