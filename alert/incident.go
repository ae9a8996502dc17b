// Package alert defines incidents as they are stored and sent, and words them
// for people.
package alert

import (
	"time"

	"github.com/keyheat/keyheat/correlate"
)

// Schema is the version of an Incident's JSON.
const Schema = 1

// State says whether an incident is still going on.
type State string

// An incident is firing until its subject has been seen calm for long enough.
const (
	Firing   State = "firing"
	Resolved State = "resolved"
)

// Severity says whether to wake someone.
type Severity string

// A notice may become a page under the same id, never the reverse.
const (
	Page   Severity = "page"
	Notice Severity = "notice"
)

// Kind is an incident's verdict.
type Kind string

// The verdicts. Each has a section of that name in the runbook.
const (
	HotKey       Kind = "hot_key"
	HotPartition Kind = "hot_partition"
	Stampede     Kind = "stampede"
	MassExpiry   Kind = "mass_expiry"
	Overload     Kind = "overload"
	NoData       Kind = "no_data"
)

// An Incident is one update of one incident, complete in itself. Every string
// in it may hold a stranger's text: pass it through Printable before showing it.
type Incident struct {
	Schema   int      `json:"schema"`
	ID       string   `json:"id"`
	Seq      int      `json:"seq"` // from 1, rising with each update
	State    State    `json:"state"`
	Severity Severity `json:"severity"`
	Source   string   `json:"source"`
	Kind     Kind     `json:"kind"`

	// Key spells bytes that are not UTF-8 as \xNN; KeyBase64 then holds them exactly.
	Key       string `json:"key,omitempty"`
	KeyBase64 string `json:"key_base64,omitempty"`
	Partition string `json:"partition,omitempty"`
	Slot      *int   `json:"slot,omitempty"`
	Tenant    string `json:"tenant,omitempty"` // when it sends half of the load
	Prefix    string `json:"prefix,omitempty"` // a key prefix or hash tag that carries half

	Measure string `json:"measure"`
	Unit    string `json:"unit,omitempty"` // what Rate counts, when that is not Measure
	Rate    Rate   `json:"rate"`

	StartedAt time.Time `json:"started_at"`
	At        time.Time `json:"at"`                // the end of the window judged, in event time
	EndedAt   time.Time `json:"ended_at,omitzero"` // on resolving, when the trouble was last seen
	Partial   bool      `json:"partial"`
	// Backfill marks an update from old logs, made while catching up on a backlog.
	Backfill bool `json:"backfill,omitempty"`

	Summary  string   `json:"summary"`           // one line, beginning with the Headline
	Details  []string `json:"details,omitempty"` // the evidence as sentences, weightiest first
	Evidence Evidence `json:"evidence"`
	Rule     *Rule    `json:"rule,omitempty"`

	Changes  []correlate.Suspect `json:"changes"`
	Remedies []Remedy            `json:"remedies"`
	WontHelp []Remedy            `json:"wont_help"`
}

// Rate bounds a load a second. High is absent while a window is partial.
type Rate struct {
	Low  float64  `json:"low"`
	High *float64 `json:"high,omitempty"`
}

// Evidence holds the measurements behind a verdict. Loads are a second, in the
// incident's measure, and shares run from 0 to 1. What the logs cannot show is absent.
type Evidence struct {
	Reason string `json:"reason"` // the test that was met, as named in the runbook

	Capacity           float64  `json:"capacity,omitempty"`
	PartitionRate      float64  `json:"partition_rate,omitempty"`
	MedianRate         *float64 `json:"median_partition_rate,omitempty"` // of the other partitions
	PartitionShare     float64  `json:"partition_share,omitempty"`
	SourceShare        float64  `json:"source_share,omitempty"`
	BaselineRate       float64  `json:"baseline_rate,omitempty"`
	PeakRate           float64  `json:"peak_rate,omitempty"` // the highest lower bound since it fired
	Partitions         int      `json:"partitions,omitempty"`
	StrainedPartitions int      `json:"strained_partitions,omitempty"`
	WorstPartition     string   `json:"worst_partition,omitempty"` // in an overload, the one that these figures describe

	OwnCapacity bool `json:"own_capacity,omitempty"` // Capacity is the key's, from its rule
	MetricsOnly bool `json:"metrics_only,omitempty"` // no record names the partition, so its keys are unknown

	ThrottleRate         float64 `json:"throttle_rate,omitempty"`
	ThrottledShare       float64 `json:"throttled_share,omitempty"`
	CPU                  float64 `json:"cpu,omitempty"`
	LatencyP99MS         float64 `json:"latency_p99_ms,omitempty"`
	BaselineLatencyP99MS float64 `json:"baseline_latency_p99_ms,omitempty"`

	HitRatio         *float64 `json:"hit_ratio,omitempty"`
	BaselineHitRatio *float64 `json:"baseline_hit_ratio,omitempty"`
	WriteShare       *float64 `json:"write_share,omitempty"`
	PeriodSeconds    float64  `json:"period_seconds,omitempty"`

	Tenant  *Share `json:"leading_tenant,omitempty"`
	Version *Share `json:"leading_version,omitempty"`
	Prefix  *Share `json:"leading_prefix,omitempty"`

	DistinctKeys       uint64 `json:"distinct_keys,omitempty"`
	DistinctTenants    uint64 `json:"distinct_tenants,omitempty"`
	DistinctMissedKeys uint64 `json:"distinct_missed_keys,omitempty"`

	SampleRate     float64  `json:"sample_rate,omitempty"` // when below 1
	DataAgeSeconds float64  `json:"data_age_seconds"`      // from At to the verdict; 0 in a replay
	Completeness   float64  `json:"completeness"`          // the share of Kafka partitions that had passed At
	WaitingFor     []string `json:"waiting_for,omitempty"` // some of those that had not
}

// A Share is the part of the subject's load that one tenant, version or prefix has.
type Share struct {
	Name   string   `json:"name"`
	Share  float64  `json:"share"`
	OfRest *float64 `json:"share_of_rest,omitempty"` // its part of all other traffic
}

// A Rule is the policy's entry for the incident's key.
type Rule struct {
	Match     string    `json:"match"`
	Data      string    `json:"data,omitempty"`
	Owner     string    `json:"owner,omitempty"`
	Reason    string    `json:"reason,omitempty"`
	Runbook   string    `json:"runbook,omitempty"`
	Expires   time.Time `json:"expires,omitzero"`
	Expired   bool      `json:"expired,omitempty"` // it matched, but no longer applies
	MuteUntil time.Time `json:"mute_until,omitzero"`
}

// A Remedy is an action with its size and price, or the reason that it won't help.
type Remedy struct {
	Action string `json:"action"`
	Now    bool   `json:"now,omitempty"` // it can be done during the incident
	Shards int    `json:"shards,omitempty"`
	Text   string `json:"text"`
}
