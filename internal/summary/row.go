package summary

import (
	"strings"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/policy/place"
)

// A Row is one record of a window's sample. Its names are as the policy shows them.
type Row struct {
	Facts
	Key, Partition, Tenant, Client, Version, Caller string

	Op    string // the operation's name, such as GET or HGETALL; empty if the record gave none
	Route string // the key's family, where the log knows it
}

// Command is the one that a collector names in a Rest row, or "". Such a row's key is otherwise
// empty or a prefix, which ends in a separator or with a hash tag.
func (r *Row) Command() string {
	if r.Is(Rest) && strings.TrimRight(r.Key, ":/#|?}") == r.Key {
		return r.Key
	}
	return ""
}

// Facts are all of a Row but its names.
type Facts struct {
	At     int64   // Unix nanoseconds, with a few more so that equal times keep the log's order
	Weight float64 // the requests that it stands for; records, if it is Uncounted
	Count  float32 // those that the record itself gave

	LatencyMS, CostMS, Bytes float32 // of each request
	place.Provenance
	Flags Flags
}

// Flags say what kind of record a row is. Their values are stored in summaries.
type Flags uint16

// The first seven flags choose a row's stratum.
const (
	Write     Flags = 1 << iota
	ToOrigin        // it missed the cache, or went past it
	Refused         // it failed, or was Throttled
	Uncounted       // it adds no requests: it has a total cost, or is a probe
	bulky           // far larger than the mean so far
	crowded         // on a partition with far more than the mean load so far
	// leading marks a record that is clearly slower than the one before it on its partition.
	// A request that blocks a server is one, and the thousands that queue behind it are not.
	leading
	Throttled
	Hit
	Miss
	Timed  // it has a latency
	Costed // it has a cost
	Apart  // its key has a capacity of its own
	Rest   // it names no one key
	// Abandoned marks one that was Refused only in that its client gave up. The baselines clear Refused where that is usual.
	Abandoned

	stratifying = Throttled - 1
	hints       = bulky | crowded | leading // the first to go when there are too many strata
)

const (
	bulkyFactor   = 8
	crowdedFactor = 2
	leadingFactor = 1.25
)

// Is reports whether the row has any of these flags.
func (f *Facts) Is(flags Flags) bool { return f.Flags&flags != 0 }

// Failed reports a failure other than a throttle.
func (f *Facts) Failed() bool { return f.Flags&(Refused|Throttled) == Refused }

// IsProbe reports a collector's own request. It shows how requests fare, and is no load.
func (f *Facts) IsProbe() bool { return f.Flags&(Uncounted|Costed) == Uncounted }

// TimeMS is the cost of each request, or else its latency.
func (f *Facts) TimeMS() float32 {
	if f.Is(Costed) {
		return f.CostMS
	}
	return f.LatencyMS
}

// Requests returns how many the row stands for.
func (f *Facts) Requests() float64 {
	if f.Is(Uncounted) {
		return 0
	}
	return f.Weight
}

// Load returns what the row stands for in a measure, with time in milliseconds.
func (f *Facts) Load(m measure.Measure) float64 {
	counts := true
	switch m {
	case measure.Bytes:
		return f.Weight * float64(f.Bytes)
	case measure.Time:
		if f.IsProbe() {
			return 0
		}
		return f.Weight * float64(f.TimeMS())
	case measure.Reads:
		counts = !f.Is(Write)
	case measure.Writes:
		counts = f.Is(Write)
	case measure.Misses:
		counts = f.Is(Miss)
	case measure.Throttles:
		counts = f.Is(Throttled)
	case measure.Errors:
		counts = f.Failed()
	}
	if !counts {
		return 0
	}
	return f.Requests()
}

// flagsOf returns the flags that a request has by itself.
func flagsOf(r *place.Request) Flags {
	missed := r.Cache == ingest.CacheMiss
	return flagIf(r.Write, Write) | flagIf(missed || r.Bypassed, ToOrigin) | flagIf(r.Failed || r.Throttled, Refused) |
		flagIf(r.Count == 0, Uncounted) | flagIf(r.Throttled, Throttled) | flagIf(r.Cache == ingest.CacheHit, Hit) | flagIf(missed, Miss) |
		flagIf(r.Has&ingest.FieldLatency != 0, Timed) | flagIf(r.Has&ingest.FieldCost != 0, Costed) | flagIf(r.Apart, Apart) | flagIf(r.Rest, Rest) |
		flagIf(r.Abandoned, Abandoned)
}

func flagIf(set bool, flag Flags) Flags {
	if set {
		return flag
	}
	return 0
}
