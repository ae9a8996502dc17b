package evidence

import (
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/policy"
)

// BlindSpots says what cannot be detected or explained, given the fields that
// a source's records have and whether it has a metrics feed.
func BlindSpots(source *policy.Source, has ingest.Field, fed bool) (spots []string) {
	if source.Collected() { // its collector's survey tells
		return nil
	}
	add := func(blind bool, spot string) {
		if blind {
			spots = append(spots, spot)
		}
	}
	lacks := func(field ingest.Field) bool { return has&field == 0 }
	placed := !lacks(ingest.FieldPartition) || source.Store == policy.RedisCluster
	capacity := source.Capacity
	logsHarm := !lacks(ingest.FieldThrottled | ingest.FieldLatency | ingest.FieldFailed)
	harm := logsHarm || (placed && fed)

	add(!lacks(ingest.FieldShape), "hot_key cannot name one key where a span hides it: the statement's shape is then the key, and stands for all the keys that it is run on")
	add(lacks(ingest.FieldCache), "stampede, mass_expiry and miss_flood cannot fire: no record has a cache field")
	add(!placed && !fed, "hot_partition cannot fire: no record has a partition field")
	add(placed && !harm && !capacity.Declared(), "hot_partition cannot fire: no capacity is declared, and no record has a latency or a status")
	add(!capacity.Declared() && !harm, "hot_key can only be a notice: no capacity is declared, and no record has a latency or a status")
	add(!logsHarm && !fed && !source.TableCapacity.Declared() && (!placed || !capacity.Declared()),
		"overload cannot fire: no record has a latency or a status, nor a partition with a declared capacity")
	add(lacks(ingest.FieldLatency|ingest.FieldCost), "no key can be blamed for its cost: no record has a latency_ms or cost_ms field")
	add(capacity.Writes > 0 && lacks(ingest.FieldOp), "the capacity for writes is never reached: no record has an op field")
	add(capacity.Bytes > 0 && lacks(ingest.FieldBytes), "no key can be hot by bytes: no record has a bytes field")
	add(source.Store == policy.DynamoDB && lacks(ingest.FieldBytes|ingest.FieldUnits), "every call counts as one unit: no record has a bytes or units field")
	add(lacks(ingest.FieldVersion), "a deploy is linked by its keys or tenant, or else by timing alone: no record has a version field")
	return spots
}
