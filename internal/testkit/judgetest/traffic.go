package judgetest

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/keyheat/keyheat/ingest"
)

// Partitions is how many the store has: p0 and so on.
const Partitions = 4

// A Stream is like requests, evenly spaced over each second.
type Stream struct {
	Key   string // a * in it stands for one of 1,000 numbers
	Rate  int    // records a second
	Count uint64 // requests in each record; 1 if 0

	Partition, Tenant string // each in turn if empty
	Op, Route         string
	Cache             ingest.Cache

	MS     float64 // the latency, to within a tenth; 2 if 0
	CostMS float64 // logged if set
	// These are shares of the records.
	Failed, Throttled float64

	Alter func(*ingest.Record)
}

// Calm is the ordinary traffic of most tests.
func Calm() Stream { return Stream{Key: "item:*", Rate: 100} }

// Taking returns the stream with another latency.
func (s Stream) Taking(ms float64) Stream { s.MS = ms; return s }

// Failing returns the stream with a share that fails.
func (s Stream) Failing(share float64) Stream { s.Failed = share; return s }

// At returns the stream with another rate.
func (s Stream) At(rate int) Stream { s.Rate = rate; return s }

// On returns the stream with all of its requests on one partition.
func (s Stream) On(partition string) Stream { s.Partition = partition; return s }

// Slug spells a number in letters, so that it does not look like an id.
func Slug(n int) string {
	return strings.Map(func(digit rune) rune { return digit - '0' + 'k' }, strconv.Itoa(n))
}

// record returns the nth of the second that is next.
func (b *Bench) record(s *Stream, nth int) *ingest.Record {
	const keys, tenants = 1000, 7
	serial := b.Second*s.Rate + nth
	inShare := func(share float64) bool { return int(float64(serial+1)*share) > int(float64(serial)*share) }
	r := &ingest.Record{
		Key:       []byte(strings.Replace(s.Key, "*", strconv.Itoa(b.rng.IntN(keys)), 1)),
		Partition: []byte(cmp.Or(s.Partition, fmt.Sprint("p", b.rng.IntN(Partitions)))),
		Tenant:    []byte(cmp.Or(s.Tenant, fmt.Sprint("t", serial%tenants))),
		Op:        []byte(s.Op), Route: []byte(s.Route), Cache: s.Cache,
		UnixNano: At(b.Second) + int64(time.Second)*int64(nth)/int64(s.Rate), Count: max(s.Count, 1),
		LatencyMS: cmp.Or(s.MS, 2) * (0.9 + b.rng.Float64()/5), CostMS: s.CostMS,
		Failed: inShare(s.Failed), Throttled: inShare(s.Throttled),
		Has: ingest.FieldTime | ingest.FieldPartition | ingest.FieldTenant | ingest.FieldLatency | ingest.FieldThrottled,
	}
	if s.CostMS > 0 {
		r.Has |= ingest.FieldCost
	}
	if s.Alter != nil {
		s.Alter(r)
	}
	return r
}
