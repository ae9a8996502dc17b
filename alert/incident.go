// Package alert defines incidents as they are stored and sent. The webhook, the
// incidents topic and the HTTP API all give an [Incident] as JSON.
package alert

import (
	"time"

	"github.com/keyheat/keyheat/correlate"
)

// Schema is the version of an Incident's JSON.
const Schema = 1

// State says whether an incident is still going on.
type State string

// An incident is firing until its subject has been seen calm for long enough. It fires again if its cause soon returns.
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
	MissFlood    Kind = "miss_flood"
	Overload     Kind = "overload"
	NoData       Kind = "no_data"
)

// An Incident is one update of one incident, complete in itself. Every string
// in it may hold a stranger's text: escape it before showing it, as %q or html/template does.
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

	// The groups to blame, which are all one cause. Beside a Key, Tenant sends half
	// of the key's load, and Family says that the hot key keeps changing its name.
	Tenant  string `json:"tenant,omitempty"`
	Prefix  string `json:"prefix,omitempty"` // a key prefix or hash tag
	Family  string `json:"family,omitempty"` // a key with * for its varying parts
	Client  string `json:"client,omitempty"`
	Version string `json:"version,omitempty"`
	Caller  string `json:"caller,omitempty"`
	Command string `json:"command,omitempty"` // of Redis, where the server shows no key for it; or the shape of a statement
	Op      string `json:"op,omitempty"`      // the operation, such as DELETE, alone or beside another name

	Measure string `json:"measure"`
	Unit    string `json:"unit,omitempty"` // what Rate counts, when that is not Measure
	Rate    Rate   `json:"rate"`           // of the key or group to blame, or else of the partition or the source
	Harm    *Harm  `json:"harm,omitempty"` // absent when no other request is known to suffer

	StartedAt time.Time `json:"started_at"`
	At        time.Time `json:"at"`                // the end of the window judged, in event time
	EndedAt   time.Time `json:"ended_at,omitzero"` // on resolving, when the trouble was last seen
	// ReopenedAt is when it last fired again after resolving, because its cause came back.
	ReopenedAt time.Time `json:"reopened_at,omitzero"`
	Partial    bool      `json:"partial"`
	// Backfill marks an update from old logs, made while catching up on a backlog.
	Backfill bool `json:"backfill,omitempty"`

	Summary  string   `json:"summary"`           // one line, beginning with the verdict, its subject and the source
	Details  []string `json:"details,omitempty"` // the evidence as sentences, weightiest first
	Evidence Evidence `json:"evidence"`
	Impact   *Impact  `json:"impact,omitempty"` // absent if nobody is hurt, and for a collector, which sees only its own probes
	Worst    *Worst   `json:"worst,omitempty"`  // absent until there has been some Harm
	Rule     *Rule    `json:"rule,omitempty"`

	Changes  []correlate.Suspect `json:"changes"`
	Remedies []Remedy            `json:"remedies"`
	WontHelp []Remedy            `json:"wont_help"`

	// Apply lists the actions of the Remedies that the hotlist offers to clients now, and CouldApply those that the key's rule could add.
	// Those that clients have taken up are in the Mitigation.
	Apply      []string `json:"apply,omitempty"`
	CouldApply []string `json:"could_apply,omitempty"`
	Switches   []Switch `json:"switches,omitempty"` // the latest changes to Apply, oldest first
	// Mitigated says that the harm has gone because clients absorb the demand. Rate, Harm, Details and Evidence are then from before that.
	Mitigated  bool        `json:"mitigated"`
	Mitigation *Mitigation `json:"mitigation,omitempty"`

	Previous *Previous `json:"previous,omitempty"` // the last one with the same subject

	// These are added as it is delivered or served, so neither the incidents topic nor a replay has them.
	URL          string           `json:"url,omitempty"` // of its page
	Acknowledged *Acknowledgement `json:"acknowledged,omitempty"`
	Silenced     *Silence         `json:"silenced,omitempty"`
	// Related is added likewise, and by a replay too.
	Related []Related `json:"related,omitempty"`
}

// Rate bounds a load a second. High is absent while a window is partial.
type Rate struct {
	Low  float64  `json:"low"`
	High *float64 `json:"high,omitempty"`
}

// A Signal is a way in which requests suffer, or in which a store says that they will.
type Signal string

// The signals, each with the unit of a Harm's Usual and Now.
const (
	SignalLatency   Signal = "latency"   // the mean, in milliseconds; the p99 where only metrics show it
	SignalErrors    Signal = "errors"    // the share of requests that fail
	SignalThrottles Signal = "throttles" // the share of requests that are throttled
	SignalCapacity  Signal = "capacity"  // the share of a declared capacity that is in use
	SignalCPU       Signal = "cpu"       // the share of CPU that is in use
	SignalMisses    Signal = "misses"    // cache misses a second
	SignalLocks     Signal = "locks"     // sessions that queue for one lock
)

// Harm is what the requests other than the culprit's suffer, within the evidence's Scope.
type Harm struct {
	Signal Signal  `json:"signal"`
	Usual  float64 `json:"usual"` // 0 if the evidence says NoBaseline
	Now    float64 `json:"now"`
	Share  float64 `json:"share"` // the part of the source's other traffic that is affected
}

// Impact counts the source's other requests, from the incident's start to its latest harm. It is
// estimated from a sample. If the culprit's own requests are all that suffer, they are counted too.
type Impact struct {
	Hurt   uint64 `json:"hurt"`   // those that failed, were throttled or were slow
	Failed uint64 `json:"failed"` // those that failed or were throttled
	Of     uint64 `json:"of"`
}

// Worst is the gravest harm that an incident has done so far, under whichever verdict it had then.
// Failures are graver than throttles, and those than latency.
type Worst struct {
	At      time.Time `json:"at"`
	Harm    Harm      `json:"harm"`
	Summary string    `json:"summary"` // that verdict, and the harm
}

// A Scope is where harm is measured.
type Scope string

// The origin is what serves a cache's misses, and the requests that bypass it.
const (
	ScopePartition Scope = "partition"
	ScopeSource    Scope = "source"
	ScopeOrigin    Scope = "origin"
	ScopeObjective Scope = "objective" // the requests that one of the policy's objectives matches
)

// Victims says who suffers.
type Victims string

// HurtsUnknown means that the log has no other requests by which to tell.
const (
	HurtsOthers  Victims = "others"
	HurtsItself  Victims = "itself"
	HurtsNobody  Victims = "nobody"
	HurtsUnknown Victims = "unknown"
)

// A Fault says what is wrong when no key or group is to blame.
type Fault string

// Either there is more load than can be served, or an ordinary load is served badly.
// A collector's Partial update gives FaultNode while its polls are held up, and the load is not known.
const (
	FaultLoad Fault = "load"
	FaultNode Fault = "node"
)

// Grounds says why a key or group is blamed.
type Grounds string

// ByShare is for what has not changed, but is most of a partition that is full.
// ByOwnHarm is for what has not changed either, but is alone in being slow or refused.
const (
	ByVolume  Grounds = "volume"
	ByCost    Grounds = "cost"
	ByShare   Grounds = "share"
	ByOwnHarm Grounds = "own_harm"
)

// Blame is the case against the culprit, over the last several seconds and within
// the evidence's Scope. Rates are requests a second, and a usual value is 0 for
// what was not seen before.
type Blame struct {
	// Field is the incident's that names it: key, family, prefix, tenant, client, version, caller, op, command or slot.
	// A pair has both, as in "tenant and family".
	Field string  `json:"field"`
	By    Grounds `json:"by"`

	Rate         float64 `json:"rate"`
	UsualRate    float64 `json:"usual_rate"`
	RequestShare float64 `json:"request_share"`
	TimeShare    float64 `json:"time_share,omitempty"` // of the working time, without the others' waiting
	// Metered says that TimeShare is of the store's busy time or of the queue for a lock, by its own account.
	// No usual value is then known, and Rate and RequestShare are 0 unless the store counts the culprit's requests.
	Metered bool `json:"metered,omitempty"`

	CostMS      float64 `json:"cost_ms,omitempty"` // of each request: as logged, or else its latency less the queue
	UsualCostMS float64 `json:"usual_cost_ms,omitempty"`
	Bytes       float64 `json:"bytes,omitempty"` // of each request
	UsualBytes  float64 `json:"usual_bytes,omitempty"`
}

// Evidence holds the measurements behind a verdict. Loads are a second, in the
// incident's measure, and shares run from 0 to 1. What the logs cannot show is absent.
type Evidence struct {
	Reason string `json:"reason"` // the test that was met, as named in the runbook

	Store string `json:"store,omitempty"` // of a collector: redis or postgres

	Scope Scope   `json:"scope,omitempty"`
	Hurts Victims `json:"hurts,omitempty"`
	Blame *Blame  `json:"blame,omitempty"`
	Fault Fault   `json:"fault,omitempty"` // only without Blame
	// Objective is the one that is missed, if that is the Scope.
	Objective *Objective `json:"objective,omitempty"`

	// The scope's requests a second, whatever the measure: all, as a rule, and those that succeed.
	ScopeRate      float64 `json:"scope_rate,omitempty"`
	UsualScopeRate float64 `json:"usual_scope_rate,omitempty"`
	ServedRate     float64 `json:"served_rate,omitempty"`

	NoBaseline       bool    `json:"no_baseline,omitempty"`        // the scope's usual values are not yet known
	Saturated        bool    `json:"saturated,omitempty"`          // requests queue or fail, so the true demand may be higher than any rate here
	MetricAgeSeconds float64 `json:"metric_age_seconds,omitempty"` // of the oldest metric sample shown, when that is older than the window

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
	KeysUnseen  bool `json:"keys_unseen,omitempty"`  // the store does not show the keys of cheap requests, so one may be to blame

	// These come from a collector. Probed says that its own probes, which wait as any request does, show the Harm, or that a busy CPU does none.
	Probed bool      `json:"probed,omitempty"`
	Value  *Value    `json:"value,omitempty"` // of the key
	Lock   *Lock     `json:"lock,omitempty"`
	Lost   *LostKeys `json:"lost_keys,omitempty"`

	ThrottleRate         float64 `json:"throttle_rate,omitempty"`
	ThrottledShare       float64 `json:"throttled_share,omitempty"`
	CPU                  float64 `json:"cpu,omitempty"`
	LatencyP99MS         float64 `json:"latency_p99_ms,omitempty"`
	BaselineLatencyP99MS float64 `json:"baseline_latency_p99_ms,omitempty"`
	LongestWaitMS        float64 `json:"longest_wait_ms,omitempty"` // at least, in the longest queue for a lock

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

	ShortOfTraffic bool    `json:"short_of_traffic,omitempty"` // it is partial because the other keys' traffic is well below the usual
	LateShare      float64 `json:"late_share,omitempty"`       // of the source's latest records, which were rejected as late
	// Unconfirmed says why a resolved incident's cause was not seen to end: "thin", if the other traffic went too,
	// or "unwatched", if its source has left the policy.
	Unconfirmed string `json:"unconfirmed,omitempty"`
}

// An Objective is an entry of the policy, with how its requests have fared over 2 minutes.
type Objective struct {
	Match       string  `json:"match,omitempty"` // absent for every request
	LatencyMS   float64 `json:"latency_ms,omitempty"`
	Errors      float64 `json:"errors,omitempty"`
	SlowShare   float64 `json:"slow_share"`
	FailedShare float64 `json:"failed_share"`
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
	Action string  `json:"action"`
	Now    bool    `json:"now,omitempty"` // it can be done during the incident
	Shards int     `json:"shards,omitempty"`
	Rate   float64 `json:"rate,omitempty"` // a limit, in requests a second
	// Of and Op say which requests the clients' limit is on: "reads" or "writes", and one operation. With neither, it is on all.
	Of    string `json:"of,omitempty"`
	Op    string `json:"op,omitempty"`
	TTLMS int64  `json:"ttl_ms,omitempty"`
	Text  string `json:"text"`
	// Command is the exact text to run, or to add to a server's settings. It may have several lines.
	Command string `json:"command,omitempty"`
}
