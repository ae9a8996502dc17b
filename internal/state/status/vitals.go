package status

import (
	"cmp"

	"github.com/keyheat/keyheat/internal/base/measure"
)

// Vitals say how a source's requests fared. Each is 0 where the log does not show it.
type Vitals struct {
	LatencyMS    float64 `json:"latency_ms,omitempty"`     // the mean
	SlowestP99MS float64 `json:"slowest_p99_ms,omitempty"` // of any partition, or of the source
	FailedShare  float64 `json:"failed_share,omitempty"`   // with those that were throttled
	MissRatio    float64 `json:"miss_ratio,omitempty"`
}

// Vitals returns those of the window. Where the source's mean latency is unknown, that of the listed partitions stands in.
func (s *Snapshot) Vitals() Vitals {
	misses := s.Total[measure.Misses]
	v := Vitals{
		SlowestP99MS: s.LatencyP99MS,
		FailedShare:  min(measure.Share(s.Total[measure.Errors]+s.Total[measure.Throttles], s.Total[measure.Requests]), 1),
		MissRatio:    measure.Share(misses, misses+s.HitRate),
	}
	var waited, requests float64
	for _, p := range s.Partitions {
		if p.LatencyMS != nil {
			weight := max(p.Rates[measure.Requests], 1) // a node that is probed may serve nothing else
			waited, requests = waited+weight*(*p.LatencyMS), requests+weight
		}
		if p.LatencyP99MS != nil {
			v.SlowestP99MS = max(v.SlowestP99MS, *p.LatencyP99MS)
		}
	}
	v.LatencyMS = cmp.Or(s.LatencyMS, measure.Share(waited, requests))
	return v
}

// Max returns the higher of each value.
func (v Vitals) Max(other Vitals) Vitals {
	return Vitals{
		max(v.LatencyMS, other.LatencyMS), max(v.SlowestP99MS, other.SlowestP99MS),
		max(v.FailedShare, other.FailedShare), max(v.MissRatio, other.MissRatio),
	}
}
