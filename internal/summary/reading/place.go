package reading

import (
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/policy"
)

// A Place names a scope: somewhere that requests can be hurt. Checkpoints hold these names.
type Place string

// The places that are not partitions. The origin serves a cache's misses, and the requests that bypass it.
const (
	WholeSource Place = "source"
	Origin      Place = "origin"
)

const partitionPlace, objectivePlace = "partition:", "objective:"

// PlaceOf returns the place of a partition, by its name as spelt.
func PlaceOf(partition string) Place { return partitionPlace + Place(partition) }

// ObjectivePlace returns the place of the requests that an objective matches.
func ObjectivePlace(o *policy.Objective) Place { return objectivePlace + Place(o.Match) }

// Place returns the partition's.
func (p *Partition) Place() Place { return PlaceOf(p.Name) }

// Scope says what kind of place it is.
func (p Place) Scope() alert.Scope {
	scope, _, _ := strings.Cut(string(p), ":")
	return alert.Scope(scope)
}

// Name is that of the partition, or the objective's match.
func (p Place) Name() string {
	_, name, _ := strings.Cut(string(p), ":")
	return name
}

// IsPartition is false of the source, the origin and an objective.
func (p Place) IsPartition() bool { return strings.HasPrefix(string(p), partitionPlace) }

// IsSlot reports a Redis slot that stands in for an unknown node. It has no queue of its own.
func IsSlot(source *policy.Source, partition string) bool {
	return source.Store == policy.RedisCluster && strings.HasPrefix(partition, "slot-")
}
