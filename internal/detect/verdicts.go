package detect

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/measure"
	"github.com/keyheat/keyheat/internal/summary"
)

// The reasons for a verdict, besides a partition's strain. The runbook explains each.
const (
	keyAtCapacity     = "key_at_capacity"
	keyShare          = "share_of_strained_partition"
	keyThrottleShare  = "share_of_throttles"
	keyPopular        = "popular"
	keyMisses         = "key_misses"
	missRatioRose     = "miss_ratio"
	mostStrained      = "most_partitions_strained"
	tableAtCapacity   = "table_capacity"
	maxFindingsOfKind = 200
)

// A finding is a verdict on one window. It becomes an incident if it lasts.
type finding struct {
	kind     alert.Kind
	severity alert.Severity
	reason   string
	measure  measure.Measure

	key       *summary.Key
	partition *partition   // the subject, the key's owner, or the fullest in an overload
	strained  []*partition // in an overload
	// byShare marks a key that is blamed for its part in others' trouble, at its usual load.
	byShare bool
}

// A subject names what a finding is about, so that an incident can follow it.
type subject string

func keySubject(key string) subject {
	hash := xxh3.HashString128(key)
	return subject(fmt.Sprintf("key:%016x%016x", hash.Hi, hash.Lo))
}

func (f *finding) subject() subject {
	switch {
	case f.key != nil:
		return keySubject(f.key.Name)
	case f.kind == alert.HotPartition:
		return subject(placeOf(f.partition))
	}
	return subject(f.kind)
}

// place is the partition whose strain a finding accounts for. Where the logs
// name none, the source is one place.
func (f *finding) place() string {
	switch {
	case f.kind == alert.MassExpiry, f.key != nil && f.key.Apart:
		return ""
	case f.partition == nil:
		return wholeSource
	}
	return placeOf(f.partition)
}

func placeOf(p *partition) string { return "partition:" + p.name }

const wholeSource = "source"

// sharpness orders the verdicts that one cause can pass through.
func sharpness(kind alert.Kind) int {
	return slices.Index([]alert.Kind{alert.Overload, alert.HotPartition, alert.HotKey, alert.Stampede}, kind)
}

// findings returns the window's verdicts, the sharpest first.
func (r *reading) findings() []*finding {
	hotKeys := r.keysAtCapacity()
	var found []*finding
	if r.basis != partial {
		found = r.cacheFindings()
		hotKeys = append(hotKeys, r.mostThrottledKey(hotKeys)...)
	}
	found = append(append(found, hotKeys...), r.partitionFindings(hotKeys)...)
	if r.basis != partial {
		found = append(found, r.popularKeys(found)...)
	}
	slices.SortStableFunc(found, func(a, b *finding) int { return cmp.Compare(sharpness(b.kind), sharpness(a.kind)) })
	return found
}

// heaviest keeps the findings on keys within their limit.
func heaviest(found []*finding) []*finding {
	slices.SortFunc(found, func(a, b *finding) int {
		return cmp.Or(cmp.Compare(b.key.Low[b.measure], a.key.Low[a.measure]), cmp.Compare(a.key.Name, b.key.Name))
	})
	return found[:min(len(found), maxFindingsOfKind)]
}
