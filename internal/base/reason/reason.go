// Package reason names the values of an incident's evidence.reason. The runbook explains each.
package reason

// Why a partition is strained.
const (
	Capacity   = "capacity"
	Throttling = "throttling"
	CPU        = "cpu"
	Latency    = "latency"
	Errors     = "errors"
	LockQueue  = "lock_queue"
)

// Why a key, a cache or a whole source has its verdict.
const (
	KeyAtCapacity    = "key_at_capacity"
	KeyShare         = "share_of_strained_partition"
	KeyThrottleShare = "share_of_throttles"
	KeyPopular       = "popular"
	KeyMisses        = "key_misses"
	MissRatio        = "miss_ratio"
	KeyVolume        = "key_volume"
	KeyCost          = "key_cost"
	NewMisses        = "new_misses"
	MostStrained     = "most_partitions_strained"
	TableCapacity    = "table_capacity"
	Objective        = "objective"
)

// Why a source has no usable data.
const (
	Silent      = "silent"
	Rejected    = "rejected"
	Stalled     = "stalled"
	Thin        = "thin"
	Behind      = "behind"
	Ahead       = "ahead"
	Unreachable = "unreachable"
	Skipped     = "skipped"
)

// SchemaRegistry is why a source has no usable data while its values wait for their schemas.
const SchemaRegistry = "schema_registry"

// Unwatched is why the end of a removed source's incident is unconfirmed.
const Unwatched = "unwatched"
