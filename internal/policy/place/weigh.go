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

// SetLookups makes a record a store's own count of its hits or misses. Other records have their requests, so it gives them all as absorbed.
func SetLookups(r *ingest.Record, outcome ingest.Cache, count uint64) {
	r.Rest, r.Internal, r.Cache, r.Count, r.Absorbed = true, true, outcome, count, count
	r.Has |= ingest.FieldCache
}

// IsLookups reports a record that SetLookups made.
func IsLookups(r *ingest.Record) bool { return r.Rest && r.Internal }

// Weigh sets l to the load of one record.
func Weigh(l *measure.Load, r *ingest.Record) {
	requests := RequestsOf(r)
	times := requests
	if r.Count == 0 && !IsProbe(r) { // its bytes and cost are sums
		times = 1
	}
	// Each measure is set once, with no branch: which of them a record counts in is hard to predict.
	l[measure.Requests], l[measure.Bytes], l[measure.Time] = requests, times*r.Bytes, 0
	l[measure.Reads] = requests * (1 &^ oneIf(r.Write) &^ oneIf(r.Internal))
	l[measure.Writes] = requests * oneIf(r.Write)
	l[measure.Misses] = requests * oneIf(r.Cache == ingest.CacheMiss)
	l[measure.Throttles] = requests * oneIf(r.Throttled)
	l[measure.Errors] = requests * oneIf(r.Failed)
	ms := r.LatencyMS
	if r.Has&ingest.FieldCost != 0 {
		ms = r.CostMS
	}
	if micros := float64(times) * ms * measure.MicrosPerMS; micros > 0 {
		l[measure.Time] = uint64(int64(min(micros+0.5, maxMicros)))
	}
}

func oneIf(condition bool) uint64 {
	if condition {
		return 1
	}
	return 0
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
