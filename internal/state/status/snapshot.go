// Package status describes the present state of one source, as its detector
// publishes it for every replica to serve.
package status

import (
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/stored"
)

// Version is that of a Snapshot's JSON. It need not rise for a new field, measure
// or kind of group: a reader passes over those that it does not know, and takes
// those that are missing for absent. So a new measure goes last, and a new field's
// zero value must mean "not known". Version 1 is read by the same rules.
const Version = 2

// Format frames a snapshot in the status topic.
var Format = stored.Format{Name: "status", Letter: 'T', Version: Version}

// The size of a snapshot, whatever the traffic holds.
const (
	MaxKeys       = 20 // for each measure
	MaxGroups     = 10 // for each kind and measure
	MaxPartitions = 64
	MaxChanges    = 50
	MaxResolved   = 20
)

// A Snapshot is one source's latest judged window and its incidents.
// Rates are a second, scaled by the source's sample_rate.
type Snapshot struct {
	Version   int       `json:"version"`
	Source    string    `json:"source"`
	At        time.Time `json:"at,omitzero"` // the window's end; zero until one is judged
	Published time.Time `json:"published"`   // by the detector's clock
	Expires   time.Time `json:"expires"`     // after this, nobody is known to be watching the source
	// UsualAgeSeconds is how far At may trail the present, for logs that come in batches.
	UsualAgeSeconds float64 `json:"usual_age_seconds,omitempty"`

	Capacity  measure.Rates `json:"capacity"` // of one partition; 0 where none is declared
	Total     measure.Rates `json:"total"`
	HitRate   float64       `json:"hit_rate"`
	KeyError  measure.Rates `json:"key_error"`         // the most that a key missing from the summary can have had
	Unlisted  measure.Rates `json:"unlisted,omitzero"` // the same for a key that is in the summary, and not in Keys
	Imprecise bool          `json:"imprecise"`         // KeyError nears hot_at of capacity

	// These are the whole source's, as a Partition has them, since a log need not name partitions. They are 0 where unknown.
	LatencyMS    float64 `json:"latency_ms,omitempty"`
	LatencyP99MS float64 `json:"latency_p99_ms,omitempty"`

	DistinctKeys    uint64 `json:"distinct_keys"`
	DistinctTenants uint64 `json:"distinct_tenants"`

	Keys           [measure.Count][]Key `json:"keys"`             // heaviest first
	Groups         []Group              `json:"groups,omitempty"` // the heaviest of each kind in each measure
	Partitions     []Partition          `json:"partitions"`       // the strained, then the busiest in each measure
	PartitionCount int                  `json:"partition_count"`
	Mean           measure.Rates        `json:"mean"` // over all partitions

	// Work is in milliseconds a second, without the waiting that the time measure holds. It is estimated from the sample.
	Work     float64 `json:"work,omitempty"`
	WorkKeys []Key   `json:"work_keys,omitempty"` // heaviest first

	// NoBaseline tells a source that has yet to learn its Usual from one whose release does not report it.
	NoBaseline bool `json:"no_baseline,omitempty"`

	Usual  decision.Usual   `json:"usual,omitzero"`
	Spells []decision.Spell `json:"spells,omitempty"` // those that still last; the ones that have not paged are pending

	// These come from a collector. Each blind spot is a phrase that follows "cannot see".
	BlindSpots  []string      `json:"blind_spots,omitempty"`
	Unreachable []Unreachable `json:"unreachable,omitempty"`

	OpenWindows int      `json:"open_windows"`
	WaitingFor  []string `json:"waiting_for,omitempty"` // some Kafka partitions that hold detection back
	// ReadUntil is the event time at which a Kafka partition in a backlog should wait for the slower ones, if any are.
	ReadUntil time.Time `json:"read_until,omitzero"`

	Incidents []alert.Incident   `json:"incidents"` // the firing ones, then the latest resolved
	Cooling   []Cooling          `json:"cooling,omitempty"`
	Demands   []Demand           `json:"demands,omitempty"`
	Readings  map[string]Reading `json:"readings,omitempty"` // of the firing incidents, by id
	Changes   []correlate.Change `json:"changes"`            // newest first
}

// Unreachable is a node from which a collector gets no answer.
type Unreachable struct {
	Node    string    `json:"node"`
	Since   time.Time `json:"since"`
	Problem string    `json:"problem,omitempty"`
}

// Cooling is a firing incident that has been calm, though not yet for long enough to resolve.
type Cooling struct {
	ID          string    `json:"id"`
	Since       time.Time `json:"since"`
	SecondsLeft float64   `json:"seconds_left"`
}

// Bounds returns a key's row in a measure. One that is not listed has at most what an unlisted key can have had.
func (s *Snapshot) Bounds(key, keyBase64 string, m measure.Measure) (row Key, listed bool) {
	for _, k := range s.Keys[m] {
		if k.Key == key && k.KeyBase64 == keyBase64 {
			return k, true
		}
	}
	return Key{Key: key, KeyBase64: keyBase64, High: max(s.KeyError[m], s.Unlisted[m])}, false
}

// LookUp is Bounds for a key that someone may have copied from a page, with its stray bytes spelt out.
func (s *Snapshot) LookUp(key, keyBase64 string, m measure.Measure) (row Key, listed bool) {
	row, listed = s.Bounds(key, keyBase64, m)
	spelt := slices.IndexFunc(s.Keys[m], func(k Key) bool { return k.Key == key })
	if listed || keyBase64 != "" || spelt < 0 {
		return row, listed
	}
	return s.Keys[m][spelt], true
}

// Shows reports whether the window's figures in a measure can be believed. From
// Time on, a total of zero may mean only that the log, or the release that wrote
// the snapshot, lacks the measure.
func (s *Snapshot) Shows(m measure.Measure) bool { return m < measure.Time || s.Total[m] > 0 }

// A Key is one of the heaviest keys in a measure.
type Key struct {
	Key       string  `json:"key"` // as phrase.SpellKey gives it
	KeyBase64 string  `json:"key_base64,omitempty"`
	Partition string  `json:"partition,omitempty"`
	Low       float64 `json:"low"`
	High      float64 `json:"high"`
}

// A Partition is one partition's load, by the logs and the metrics feed together.
type Partition struct {
	Name           string        `json:"name"`
	Rates          measure.Rates `json:"rates"`
	HitRate        float64       `json:"hit_rate"`
	LatencyP99MS   *float64      `json:"latency_p99_ms,omitempty"`
	LatencyMS      *float64      `json:"latency_ms,omitempty"` // the mean, without what the origin of a cache served
	UsualLatencyMS *float64      `json:"usual_latency_ms,omitempty"`
	CPU            *float64      `json:"cpu,omitempty"`
	Strained       bool          `json:"strained,omitempty"`
}
