package place

import (
	"math"
	"time"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/policy"
)

// maxMicros bounds one record's time, at about nine years, so that sums cannot overflow.
const maxMicros = 1 << 48

// RequestsOf leaves out what a client-side remedy absorbed, which is no load.
func RequestsOf(r *ingest.Record) uint64 { return r.Count - min(r.Absorbed, r.Count) }

// IsProbe reports a collector's own request, which has neither a count nor a cost.
func IsProbe(r *ingest.Record) bool { return r.Count == 0 && r.Has&ingest.FieldCost == 0 }

// Weigh sets l to the load of one record.
func Weigh(l *measure.Load, r *ingest.Record) {
	requests := RequestsOf(r)
	times := requests
	if r.Count == 0 && !IsProbe(r) { // its bytes and cost are sums
		times = 1
	}
	*l = measure.Load{measure.Requests: requests, measure.Reads: requests, measure.Bytes: times * r.Bytes}
	if r.Write {
		l[measure.Reads], l[measure.Writes] = 0, requests
	}
	if r.Internal {
		l[measure.Reads] = 0
	}
	if r.Cache == ingest.CacheMiss {
		l[measure.Misses] = requests
	}
	if r.Throttled {
		l[measure.Throttles] = requests
	}
	if r.Failed {
		l[measure.Errors] = requests
	}
	ms := r.LatencyMS
	if r.Has&ingest.FieldCost != 0 {
		ms = r.CostMS
	}
	if micros := float64(times) * ms * measure.MicrosPerMS; micros > 0 {
		l[measure.Time] = uint64(int64(min(micros+0.5, maxMicros)))
	}
}

// dynamoDBUnit is the weight of one capacity unit in the reads and writes of a
// DynamoDB source, where an eventually consistent read costs half of one.
const dynamoDBUnit = 2

// Scale returns what turns a window's totals into the true load a second.
func Scale(source *policy.Source, window time.Duration) (scale measure.Rates) {
	for m := range scale {
		scale[m] = 1 / (window.Seconds() * source.SampleRate)
	}
	scale[measure.Time] /= measure.MicrosPerMS
	if source.Store == policy.DynamoDB {
		scale[measure.Reads] /= dynamoDBUnit
		scale[measure.Writes] /= dynamoDBUnit
	}
	return scale
}

func weighUnits(r *Request) {
	m, unitBytes := measure.Reads, uint64(4096)
	if r.Write {
		m, unitBytes = measure.Writes, 1024
	}
	weight := dynamoDBUnit * max((r.Bytes+unitBytes-1)/unitBytes, 1)
	switch {
	case r.Has&ingest.FieldUnits != 0 && r.Units > 0: // a throttled call reports none, yet asked for some
		const maxUnits = 1 << 20
		weight = uint64(math.Ceil(min(r.Units, maxUnits) * dynamoDBUnit))
	case r.Transaction:
		weight *= 2
	case !r.Consistent && !r.Write: // DynamoDB's default
		weight /= 2
	}
	r.Load[m] = weight * r.Load[measure.Requests]
}
